"""Chosen rows of a dense or sparse matrix, centred, as a linear operator."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._kernels import products
from .._kernels.batches import batches
from .._kernels.buffers import aligned_empty
from .._kernels.pairs import pair_distances
from .._threads import in_threads
from .._types import Array, Matrix
from .matrices import dense

# A fit copies its rows only if they are at most this many times wider than their projection, and
# hold at most this many values.
WIDEST_COPY = 4
LARGEST_COPY = 1 << 25


class Rows:
    """``X[index] - centre``, never formed: dense X is not copied, and sparse X stays sparse."""

    def __init__(self, X: Matrix, index: Array, centre: Array, n_threads: int) -> None:
        self.is_sparse = sparse.issparse(X)
        self.X = X[index] if self.is_sparse else X
        self.index: Array = np.arange(len(index)) if self.is_sparse else index
        self.centre = centre.astype(X.dtype, copy=False)
        self.n_threads = n_threads
        self.shape = (len(index), X.shape[1])
        self._whole = np.array([0, len(index)])

    def project(self, L: Array, out: Array | None = None) -> Array:
        """``rows @ L.T``, in the precision of L. Dense rows write it to ``out``, if given.

        L is (rank, n_features), and the result (n_samples, rank).
        """
        if self.is_sparse:
            wide = L.astype(float, copy=False)
            return (self.X @ wide.T - wide @ self.centre).astype(L.dtype, copy=False)
        return self.project_segments(L[None], self._whole, out)

    def back_project(self, W: Array) -> Array:
        """``W.T @ rows``

        W is (n_samples, rank), and the result (rank, n_features).
        """
        if self.is_sparse:
            W = W.astype(float, copy=False)
            return (self.X.T @ W).T - np.outer(W.sum(axis=0), self.centre)
        return self.back_project_segments(W, self._whole)[0]

    def project_segments(self, maps: Array, starts: Array, out: Array | None = None) -> Array:
        """`project` with a map for each segment: ``maps`` is (n_segments, rank, n_features)."""
        if self.is_sparse:
            parts = zip(self._segments(starts), maps, strict=True)
            return np.vstack([rows.project(L) for rows, L in parts])
        return products.project(self.X, self.index, self.centre, starts, maps, self.n_threads, out)

    def back_project_segments(self, W: Array, starts: Array) -> Array:
        """`back_project` for each segment apart, of shape (n_segments, rank, n_features)."""
        if self.is_sparse:
            parts = zip(self._segments(starts), np.split(W, starts[1:-1]), strict=True)
            return np.array([rows.back_project(part) for rows, part in parts])
        return products.back_project(self.X, self.index, self.centre, starts, W, self.n_threads)

    def _segments(self, starts: Array) -> Iterator["Rows"]:
        for first, stop in pairwise(starts):
            yield Rows(self.X, self.index[first:stop], self.centre, self.n_threads)

    def revisited(self) -> "Rows":
        """The same rows, for a fit that projects them at every step."""
        return RevisitedRows(self)

    def take(self, positions: Array) -> Array:
        """A few of the rows, as a dense float64 array. It has shape (n_positions, n_features)."""
        return dense(self.X[self.index[positions]]) - self.centre

    def differences(self, pairs: Array) -> Matrix:
        """``x_i - x_j`` for each pair of positions, sparse if the rows are.

        ``pairs`` is (n_pairs, 2), and the result (n_pairs, n_features).
        """
        first, second = (self.X[self.index[side]].astype(float, copy=False) for side in pairs.T)
        return first - second


class RepeatedRows(Rows):
    """Rows that come several times, as with a task for each label. One map meets each only once."""

    def __init__(self, X: Matrix, index: Array, centre: Array, n_threads: int) -> None:
        distinct, self._copies = np.unique(index, return_inverse=True)
        self._distinct = Rows(X, distinct, centre, n_threads)
        vars(self).update(vars(self._distinct))
        self.index = self._distinct.index[self._copies]
        self.shape = (len(index), X.shape[1])
        ones = np.ones(len(index), np.float32)
        self._sums = sparse.csr_array((ones, (self._copies, np.arange(len(index)))))

    def project(self, L: Array, out: Array | None = None) -> Array:
        # With the default mode, NumPy would fill a buffer first.
        return self._distinct.project(L).take(self._copies, axis=0, out=out, mode="clip")

    def back_project(self, W: Array) -> Array:
        return self._distinct.back_project(self._sums @ W)

    def revisited(self) -> Rows:
        return self


class RevisitedRows(Rows):
    """Rows that are projected at every step. For float32 maps they are gathered only once."""

    def __init__(self, rows: Rows) -> None:
        vars(self).update(vars(rows))

    def project_segments(self, maps: Array, starts: Array, out: Array | None = None) -> Array:
        if not self._uses_copy(maps.dtype, maps.shape[1]):
            return super().project_segments(maps, starts, out)
        return products.project(self._copy, None, None, starts, maps, self.n_threads, out)

    def back_project_segments(self, W: Array, starts: Array) -> Array:
        if not self._uses_copy(W.dtype, W.shape[1]):
            return super().back_project_segments(W, starts)
        return products.back_project(self._copy, None, None, starts, W, self.n_threads)

    def _uses_copy(self, dtype: np.dtype, rank: int) -> bool:
        n_samples, n_features = self.shape
        is_small = n_features <= WIDEST_COPY * rank and n_samples * n_features <= LARGEST_COPY
        return dtype == np.float32 and is_small and not self.is_sparse

    @cached_property
    def _copy(self) -> Array:
        copy = aligned_empty(self.shape, np.float32)

        def gather(bounds: tuple[int, int]) -> None:
            block = slice(*bounds)
            np.subtract(self.X.take(self.index[block], axis=0), self.centre, out=copy[block])

        blocks = batches(len(copy), 1 + (1 << 16) // self.shape[1])
        in_threads(gather, list(blocks), self.n_threads)
        return copy


def squared_distances(X: Matrix, pairs: Array, n_threads: int) -> Array:
    """Between the rows of X in each of ``pairs``, of shape (n_pairs, 2), by direct subtraction."""
    squares = np.empty(len(pairs))
    n_values = 1 << 19 if sparse.issparse(X) else 1 << 22  # sparse rows are copied several times
    for first, stop in batches(len(pairs), 1 + n_values // max(128, X.size // X.shape[0])):
        block = pairs[first:stop]
        if sparse.issparse(X):
            deltas = X[block[:, 0]].astype(float) - X[block[:, 1]]
            squares[first:stop] = row_norms(deltas, squared=True)
        else:
            squares[first:stop] = pair_distances(X, block, n_threads)
    return squares


def apply_map(
    X: Matrix, index: Array | None, L: Array, centre: Array, n_threads: int, dtype: Any = None
) -> Array:
    """``(X[index] - centre) @ L.T``, by default for all rows and in the precision of X.

    L is (rank, n_features), ``centre`` (n_features,), and the result (n_samples, rank).
    """
    index = np.arange(X.shape[0]) if index is None else index
    with np.errstate(over="ignore", invalid="ignore"):
        L = L if sparse.issparse(X) else L.astype(X.dtype, copy=False)
        return finite_outputs(Rows(X, index, centre, n_threads).project(L), dtype or X.dtype)


def finite_outputs(Z: Array, dtype: DTypeLike) -> Array:
    """Transformed rows, of shape (n_samples, rank), C-contiguous in ``dtype``."""
    Z = np.ascontiguousarray(Z, dtype)
    if not np.isfinite(Z).all():
        raise ValueError(
            f"The transformed rows overflow {Z.dtype}. Pass rows in the training rows' units."
        )
    return Z
