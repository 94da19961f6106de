"""Rows that are laid out once, and then searched many times."""

import numpy as np
from scipy import sparse

from .._kernels import neighbors as kernel
from .._kernels.batches import batches
from .._kernels.ordering import tree_order
from .._kernels.simd import LEAF_ROWS
from .._threads import serial_blas
from .._types import Array, Matrix
from .layout import Frame, fill_slots
from .neighbors import PACKED_VALUES, Heaps, nearest_rows

# Up to this many multiply-adds, direct subtraction beats any preparation.
DIRECT_WORK = 1 << 19
# Up to this many queries, each scans the gallery alone. More share its passes through the cache.
FEW_QUERIES = 4


class Gallery:
    """The rows X, of shape (n_samples, n_features), and a packed copy of them if they are many.

    A search changes nothing in it, so any number may run at once.
    """

    def __init__(self, X: Matrix, n_threads: int) -> None:
        self.X = X if sparse.issparse(X) else np.ascontiguousarray(X)
        self._leaves = None
        if not sparse.issparse(X) and _work(1, X) > DIRECT_WORK:
            with serial_blas():
                self._frame = Frame.of(self.X, np.arange(len(X)), len(X))
            self._leaves = self._frame.pack(self.X, _slots(self.X, n_threads), n_threads)

    def nearest(self, Q: Matrix, k: int, n_threads: int) -> tuple[Array, Array]:
        """As `nearest_rows`. Q is (n_queries, n_features), and both results (n_queries, k)."""
        X = self.X
        if sparse.issparse(Q) or sparse.issparse(X):
            return nearest_rows(Q, X, k, n_threads)
        if self._leaves is None and _work(len(Q), X) > 2 * DIRECT_WORK:
            return nearest_rows(Q, X, k, n_threads)
        Q = np.ascontiguousarray(Q)
        heaps = Heaps(len(Q), k)
        if self._leaves is None:
            kernel.search_directly(Q, X, heaps.distances, heaps.indices)
            return heaps.result()
        slots = _slots(Q, n_threads)
        results = (heaps.distances, heaps.indices, n_threads)
        for first, stop in batches(len(slots), 1 + PACKED_VALUES // (LEAF_ROWS * X.shape[1])):
            asked = self._frame.pack(Q, slots[first:stop], n_threads)
            if len(Q) <= FEW_QUERIES:
                kernel.search_singly(Q, asked, X, self._leaves, *results)
            else:
                kernel.search_leaves(Q, asked, X, self._leaves, False, *results)
        return heaps.result()


def _work(n_queries: int, X: Array) -> int:
    return n_queries * len(X) * (X.shape[1] + 16)


def _slots(X: Array, n_threads: int) -> Array:
    rows = np.arange(len(X))
    starts = np.array([0, len(X)])
    return fill_slots(
        tree_order(X, rows, starts, n_threads) if len(X) > LEAF_ROWS else rows, starts
    )
