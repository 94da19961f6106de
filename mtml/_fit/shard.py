"""The tasks that one process holds, and the sums over them that a shared-subspace fit needs.

Every statistic adds up over shards, so a fit is the same wherever the rows are held.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.utils.extmath import row_norms

from .._kernels.batches import batches
from .._kernels.ordering import tree_order
from .._kernels.pairs import pair_distances
from .._kernels.simd import BLOCK_ROWS
from .._linalg.matrices import dense, evenly_spaced
from .._linalg.rows import Rows
from .._linalg.scatter import segment_scatter
from .._linalg.segments import multiply_segments
from .._search.neighbors import nearest_in_groups
from .._subspace.maps import LocalDataTerm
from .._types import Array, Matrix
from .._validation.parameters import check_integer
from ..losses._protocol import Recipe, target_pairs
from .layout import Stack
from .sampling import Sampling

# Lists of candidate pairs hold rows as int32, which halves the memory that they take.
MOST_ROWS = 2**31 - 1
# Larger classes are stacked in tree order, so that rows which interact lie near in memory.
LOCAL_CLASS_ROWS = 512
# Rows this many times longer than their distance to a target keep four digits of it in float32.
LONGEST_SINGLE = 1e3


@dataclass(frozen=True)
class Shard:
    rows: Rows
    stack: Stack
    weights: Array
    recipe: Recipe
    sampling: Sampling | None
    targets: Array

    @classmethod
    def build(
        cls,
        X: Matrix,
        centre: Array,
        stack: Stack,
        weights: Array,
        recipe: Recipe,
        sampling: Sampling | None,
        k: int,
        n_threads: int,
    ) -> Self:
        check_integer("The number of rows on one machine", len(stack.index), 1, MOST_ROWS)
        k = max(1, min(k, np.diff(stack.class_starts).max() - 1))
        in_order = (
            np.diff(stack.class_starts).max() > LOCAL_CLASS_ROWS
            and isinstance(X, np.ndarray)
            and not any(supervision.has_tuples for supervision in stack.supervision)
        )
        if in_order:
            stack = replace(stack, index=tree_order(X, stack.index, stack.class_starts, n_threads))
        groups = _target_groups(stack.class_starts, sampling)
        targets = nearest_in_groups(X, stack.index, groups, k, n_threads, in_order)[1]
        return cls(
            Rows(X, stack.index, centre, n_threads), stack, weights, recipe, sampling, targets
        )

    @property
    def n_features(self) -> int:
        return self.rows.shape[1]

    @property
    def sizes(self) -> Array:
        return np.diff(self.stack.starts)

    def each(self, statistic: Callable[..., Array], *arguments: Any) -> list[Array]:
        return [statistic(self, *arguments)]

    @cached_property
    def term(self) -> LocalDataTerm:
        loss = self.recipe.build(self.stack, self.targets, self.sampling, self.rows.n_threads)
        return LocalDataTerm(
            self.rows, self.stack.starts, self.weights, loss, self._survives_rounding()
        )

    def _survives_rounding(self) -> bool:
        """Whether float32 has the range for the rows, and the digits for their close pairs."""
        sample = evenly_spaced(len(self.targets), 1 + (1 << 14) // self.n_features)
        sample = sample[self.targets[sample, 0] >= 0]
        ends = self.rows.take(sample), self.rows.take(self.targets[sample, 0])
        length, close = np.linalg.norm(ends[0]), np.linalg.norm(ends[0] - ends[1])
        return bool(close > 1e-12 and length < min(LONGEST_SINGLE * close, 1e12))

    def __getstate__(self) -> dict[str, Any]:
        """Dask pickles a shard to move or spill it. The loss's caches stay behind."""
        return {name: value for name, value in vars(self).items() if name != "term"}

    def __call__(self, L0: Array, R: Array) -> tuple[float, Array, Array]:
        return self.term(L0, R)

    def expire(self, final: bool, trust: float) -> bool:
        return self.term.loss.expire(final, trust)

    def retargeted(self, L0: Array, R: Array) -> Self:
        stack, n_threads = self.stack, self.rows.n_threads
        Z = multiply_segments(self.rows.project(L0), stack.starts, R, n_threads)
        groups, k = _target_groups(stack.class_starts, self.sampling), self.targets.shape[1]
        _, targets = nearest_in_groups(Z, np.arange(len(Z)), groups, k, n_threads)
        return replace(self, targets=targets)

    def with_anchors(self, part: int, n_parts: int) -> Self:
        """The same rows, of which one share keeps its targets. LMCA's loss adds up over shares."""
        n_samples = len(self.targets)
        is_anchor = (
            np.arange(n_samples) // min(BLOCK_ROWS, -(-n_samples // n_parts)) % n_parts == part
        )
        return replace(self, targets=np.where(is_anchor[:, None], self.targets, -1))

    @cached_property
    def close_pairs(self) -> Array:
        """The pairs that the loss holds together. They set its unit, ridge and preconditioner."""
        given = [
            first + pairs
            for first, supervision in zip(self.stack.starts, self.stack.supervision, strict=False)
            if supervision.has_tuples
            for pairs in (supervision.similar, supervision.triplets[:, :2])
        ]
        return np.vstack([target_pairs(self.targets), *given])

    def _tasks_of(self, pairs: Array) -> Array:
        return np.searchsorted(self.stack.starts, pairs[:, 0], side="right") - 1

    def spread(self, share: float, basis: Array | None, by_class: bool = False) -> Array:
        """``basis`` times the scatter about each task's mean, or each class's."""
        starts = self.stack.class_starts if by_class else self.stack.starts
        return segment_scatter(self.rows, starts, share, basis)

    def lengths(self, L0: Array) -> Array:
        """Under L0: the close pairs' summed squared distance, their number, and Σ|z|²."""
        Z = self.rows.project(L0)
        close = pair_distances(Z, self.close_pairs, self.rows.n_threads)
        return np.array([close.sum(), len(close), np.vdot(Z, Z)])

    def close_traces(self) -> Array:
        """Each task's Σ|δ|² over its close pairs."""
        rows, pairs = self.rows, self.close_pairs
        lengths = np.empty(len(pairs))
        for first, stop in batches(len(pairs), 1 << 15):
            if rows.is_sparse:
                lengths[first:stop] = row_norms(rows.differences(pairs[first:stop]), squared=True)
            else:
                lengths[first:stop] = pair_distances(
                    rows.X, rows.index[pairs[first:stop]], rows.n_threads
                )
        return np.bincount(self._tasks_of(pairs), lengths, len(self.weights))

    def close_scatter(self, share: float, diagonal: bool) -> Array:
        """The weighted Σδδ' of the close pairs, or its diagonal, estimated from a share of them."""
        n_pairs = len(self.close_pairs)
        pairs = self.close_pairs[evenly_spaced(n_pairs, int(np.ceil(share * n_pairs)))]
        weights = self.weights[self._tasks_of(pairs)] * n_pairs / max(len(pairs), 1)
        total = np.zeros(self.n_features if diagonal else (self.n_features, self.n_features))
        step = 1 << 14 if self.rows.is_sparse and diagonal else 256
        for first, stop in batches(len(pairs), step):
            deltas = self.rows.differences(pairs[first:stop])
            if diagonal:
                total += (deltas**2).T @ weights[first:stop]
            else:
                deltas = dense(deltas) * np.sqrt(weights[first:stop, None])
                total += deltas.T @ deltas
        return total


def _target_groups(class_starts: Array, sampling: Sampling | None) -> Array:
    """When sampling, a large class is searched in runs of its tree order, in linear time."""
    if sampling is None:
        return class_starts
    runs = (
        np.linspace(first, stop, 1 - (first - stop) // sampling.batch_size).astype(np.int64)
        for first, stop in pairwise(class_starts)
        if stop - first > sampling.batch_size
    )
    return np.unique(np.concatenate([class_starts, *runs]))
