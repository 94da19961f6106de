"""Soft neighbours: row i picks another row j of its batch with chance ∝ w_j exp(-|z_i - z_j|²)."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from .._kernels.softmax import NeighbourMeans
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._gram import GramMeans, suits
from ._near import NearNeighbours, NearPasses
from ._protocol import LossData

# Batches from this size are estimated in float32, and from the next are searched for near pairs.
LEAST_SINGLE_ROWS = 256
LEAST_SEARCHED_ROWS = 1024
# Past this share of near pairs, all pairs cost less; by the bytes of their precision.
MOST_NEAR = {4: 0.07, 8: 0.18}
# Past this squared length, float32 dot products leave a logit under four decimals.
LONGEST_SINGLE = 500.0
MOST_SINGLE_CLASSES = 1 << 24
# See `Loss`. Chosen with `python -m bench.million --tune`.
SAMPLE_ROWS = 4096
BATCH_ROWS = 1000


def allows_float32(data: LossData) -> bool:
    return bool(np.bincount(data.batches()[0]).max() >= LEAST_SINGLE_ROWS)


class SoftNeighbours:
    """Lays the rows out batch by batch, and picks the kernel that suits the softmax's breadth."""

    def __init__(self, data: LossData, y: Array, are_numbers: bool = False) -> None:
        """``y`` is (n_samples,): class codes, unless they ``are_numbers``."""
        batches, _ = data.batches()
        self.order: Array | slice = slice(None)
        self.position: Array | slice = slice(None)
        if np.any(np.diff(batches) < 0):
            self.order = np.argsort(batches, kind="stable")
            self.position = np.argsort(self.order)
        self.starts = np.append(0, np.cumsum(np.bincount(batches)))
        self.are_numbers = are_numbers
        self.y = y[self.order]
        self.weights = np.ones(len(y)) if data.weights is None else data.weights
        self.n_threads = data.n_threads
        self.near = None
        if np.diff(self.starts).max() >= LEAST_SEARCHED_ROWS:
            weights = self.weights[self.order]
            self.near = NearNeighbours(self.y, are_numbers, weights, self.starts, self.n_threads)

    def __call__(self, Z: Array, request: Request) -> Evaluation[Array, Callable[[Array], Array]]:
        """Each row's chance of picking its own class, or its picks' mean y; and the way back.

        The first is (n_samples,). The second turns a gradient in that into one in Z, of shape
        (n_samples, n_components).
        """
        found = self._first_pass(_taken(Z, self.order), request)

        def backward(slopes: Array) -> Array:
            return _taken(found.gradient(slopes[self.order]), self.position)

        is_near = isinstance(found, NearPasses)
        is_exact = request.exact or not is_near
        is_stale = isinstance(found, NearPasses) and found.is_stale
        return Evaluation(found.means[self.position], backward, is_exact, is_stale)

    @cached_property
    def _room(self) -> Array:
        """It is kept, as touching fresh pages is slow."""
        return np.empty(len(self.y) ** 2)

    def _first_pass(self, Z: Array, request: Request) -> NeighbourMeans | GramMeans | NearPasses:
        # Distances come from dot products, which are most exact about each batch's mean.
        centred = _centred(Z, self.starts)
        if Z.dtype == np.float32:
            is_short = np.einsum("ij,ij->i", centred, centred).max() < LONGEST_SINGLE
            if not (is_short and self.y.max() < MOST_SINGLE_CLASSES):
                centred = centred.astype(float)
        if self.near is not None:
            reach = self.near.reach(Z, request)
            is_finite = np.isfinite(reach).all()
            if is_finite and self.near.share_within(Z, reach) < MOST_NEAR[centred.itemsize]:
                return self.near(Z, reach, request)
        weights = self.weights[self.order]
        if len(self.starts) == 2 and suits(*Z.shape):
            return GramMeans(centred, self.y, self.are_numbers, weights, self._room, self.n_threads)
        return NeighbourMeans(
            centred, self.y, self.are_numbers, weights, self.starts, self.n_threads
        )


def _centred(Z: Array, starts: Array) -> Array:
    """Z, of shape (n_samples, rank), less each batch's mean, in its own precision."""
    if len(starts) == 2:
        return Z - Z.mean(axis=0)
    means = np.add.reduceat(Z, starts[:-1]) / np.diff(starts)[:, None]
    spread = np.repeat(means.astype(Z.dtype), np.diff(starts), axis=0)
    return np.subtract(Z, spread, out=spread)


def _taken(Z: Array, rows: Array | slice) -> Array:
    """``Z[rows]``. For whole rows, ``take`` is the quicker."""
    return Z[rows] if isinstance(rows, slice) else Z.take(rows, axis=0)
