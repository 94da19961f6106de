"""Small operations that treat dense and sparse matrices alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import hashes
from .._kernels.batches import batches
from .._types import Array, Matrix


def column_means(X: Matrix) -> Array:
    """The mean row, of shape (n_features,), rounded to the precision of X."""
    return (column_sums(X) / X.shape[0]).astype(X.dtype)


def column_sums(X: Matrix, index: Array | None = None) -> Array:
    """The sum of ``X[index]``, of shape (n_features,), taken row after row in float64."""
    if index is None or np.array_equal(index, np.arange(X.shape[0])):
        return X.sum(axis=0, dtype=np.float64)
    if sparse.issparse(X):
        return column_sums(X[index])
    total = np.zeros(X.shape[1])
    for first, stop in batches(len(index), 1 + (1 << 16) // X.shape[1]):
        total = np.vstack([total, X[index[first:stop]]]).sum(axis=0)
    return total


def dense(X: Matrix, dtype: Any = float) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=dtype)


def join_rows(parts: Sequence[Matrix]) -> Matrix:
    """The parts one below another; sparse if any of them is. Each is (n_samples, n_features)."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(list(map(sparse.csr_array, parts)))
    return np.concatenate(parts)


def evenly_spaced(count: int, most: int) -> Array:
    """At most ``most`` evenly spaced indices out of ``count``."""
    size = min(count, most)
    return np.arange(size) * count // max(size, 1)


def row_hashes(X: Matrix, n_threads: int) -> Array:
    """A uint64 for each row, of shape (n_samples,), that depends on its values alone."""
    if not sparse.issparse(X):
        return hashes.dense_hashes(X, n_threads)
    values, columns = map(np.ascontiguousarray, (X.data, X.indices))
    return hashes.sparse_hashes(values, columns, X.indptr.astype(np.int64))
