"""Rows at unit length."""

import numpy as np
from numpy.typing import DTypeLike

from .._types import Array


def unit_rows(X: Array, dtype: DTypeLike | None = None) -> Array:
    """The rows of X, of shape (n_samples, n_features), over their lengths. Zeros stay zeros."""
    X = X.astype(np.result_type(X, np.float32), copy=False)
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
    unit = np.empty(X.shape, dtype or X.dtype)
    is_odd = ~((lengths > 1e-15) & (lengths < 1e15))
    np.multiply(X, 1 / np.where(is_odd, np.inf, lengths)[:, None], out=unit, casting="same_kind")
    if is_odd.any():
        # Their squares are out of range, until they are divided by their largest values.
        peaks = np.abs(X[is_odd]).max(axis=1, keepdims=True)
        scaled = X[is_odd] / np.where(peaks > 0, peaks, 1)
        unit[is_odd] = scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1)
    return unit
