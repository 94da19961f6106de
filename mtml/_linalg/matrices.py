"""Small operations that treat dense and sparse matrices alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import hashes
from .._types import Array, Matrix


def column_means(*parts: Matrix) -> Array:
    """The mean row of all the parts, summed in float64 and rounded to their precision."""
    total = np.sum([X.sum(axis=0, dtype=np.float64) for X in parts], axis=0)
    dtype = np.result_type(*(X.dtype for X in parts))
    return (total / sum(X.shape[0] for X in parts)).astype(dtype)


def dense(X: Matrix, dtype: Any = float) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=dtype)


def join_rows(parts: Sequence[Matrix]) -> Matrix:
    """The parts one below another; sparse if any of them is."""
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
