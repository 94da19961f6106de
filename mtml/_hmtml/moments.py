"""The mean tensor C of aligned rows, seen only through its products with the factors.

For mode m the product is J_m = C_(m) B', where B is the Khatri-Rao product of the other factors.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Protocol

import numpy as np
from scipy import linalg, sparse

from .._kernels import tensor
from .._kernels.batches import batches
from .._types import Array, Matrix

# The explicit tensor is never larger than this many values (16 MiB).
LARGEST_EXPLICIT = 1 << 21


class Moment(Protocol):
    def products(self, factors: Sequence[Array], wanted: Sequence[int]) -> list[Array]:
        """J_m for each mode in ``wanted``. Each factor, like its J, is (n_features, rank)."""
        ...


class ImplicitMoment:
    """One pass over the rows for each call; no memory beyond them."""

    def __init__(self, views: Sequence[Matrix], n_threads: int) -> None:
        self.views = views
        self.n_threads = n_threads

    def products(self, factors: Sequence[Array], wanted: Sequence[int]) -> list[Array]:
        if any(map(sparse.issparse, self.views)):
            sums = self._sparse_products(factors, wanted)
        else:
            sums = tensor.mode_products(self.views, factors, wanted, self.n_threads)
        return [total / self.views[0].shape[0] for total in sums]

    def _sparse_products(self, factors: Sequence[Array], wanted: Sequence[int]) -> list[Array]:
        sums = [np.zeros_like(factors[m]) for m in wanted]
        for first, stop in batches(self.views[0].shape[0], 1 << 14):
            blocks = [view[first:stop] for view in self.views]
            projected = [block @ U for block, U in zip(blocks, factors, strict=True)]
            for total, m in zip(sums, wanted, strict=True):
                total += blocks[m].T @ product_without(projected, m)
        return sums


class ExplicitMoment:
    """One pass in all; later calls cost nothing that grows with the rows."""

    def __init__(self, views: Sequence[Array], n_threads: int) -> None:
        self.C = tensor.moment(views, n_threads) / len(views[0])

    def products(self, factors: Sequence[Array], wanted: Sequence[int]) -> list[Array]:
        return [self._product(factors, m) for m in wanted]

    def _product(self, factors: Sequence[Array], m: int) -> Array:
        ones = np.ones((1, factors[0].shape[1]))
        before, after = (
            reduce(linalg.khatri_rao, side, ones) for side in (factors[:m], factors[m + 1 :])
        )
        # Contracting the longer side first leaves the smaller intermediate.
        if len(after) >= len(before):
            partial = (self.C.reshape(-1, len(after)) @ after).reshape(len(before), -1, ones.size)
            return np.einsum("bmq,bq->mq", partial, before)
        partial = (self.C.reshape(len(before), -1).T @ before).reshape(-1, len(after), ones.size)
        return np.einsum("maq,aq->mq", partial, after)


def product_without(matrices: Sequence[Array], m: int) -> Array:
    """The element-wise product of all but the m-th."""
    return reduce(np.multiply, [matrix for k, matrix in enumerate(matrices) if k != m])


def cheaper_moment(views: Sequence[Matrix], rank: int, n_calls: int, n_threads: int) -> Moment:
    """The form that takes fewer multiply-adds for about ``n_calls`` calls on all modes.

    Each view is (n_samples, n_features).
    """
    n_samples = views[0].shape[0]
    widths = [view.shape[1] for view in views]
    size = math.prod(widths)
    # Contractions run in float64 on one thread: about four times slower than the fused pass.
    explicit = size * (n_samples + 4 * n_calls * rank * len(views))
    implicit = 2 * n_calls * n_samples * rank * sum(widths)
    if size <= LARGEST_EXPLICIT and explicit < implicit and not any(map(sparse.issparse, views)):
        return ExplicitMoment(views, n_threads)
    return ImplicitMoment(views, n_threads)
