"""The warning about columns in very different units."""

import numpy as np
from scipy import sparse

from .._linalg.matrices import evenly_spaced
from .._types import Array, Matrix
from .._warnings import warn
from .matrices import Columns

# Euclidean neighbours ignore a typical column once another is this many times wider.
WIDEST_RANGE = 1e3


def column_ranges(X: Matrix, index: Array | None = None) -> Array:
    """The range of each column, of shape (n_features,), in a sample of ``X[index]``."""
    index = np.arange(X.shape[0]) if index is None else index
    sample = X[index[evenly_spaced(len(index), 1 + (1 << 17) // min(X.shape[1], 512))]]
    if sparse.issparse(X):
        return (sample.max(axis=0) - sample.min(axis=0)).toarray().ravel()
    return np.ptp(sample, axis=0)


def warn_if_units_differ(X: Matrix, columns: Columns) -> None:
    warn_if_ranges_differ([column_ranges(X)], columns)


def warn_if_ranges_differ(parts: list[Array], columns: Columns) -> None:
    """``parts`` holds the `column_ranges` of each part of the rows. Each is (n_features,)."""
    ranges = np.max(parts, axis=0)
    varying = np.sort(ranges[ranges > 0]).astype(float)
    ratio = varying[-1] / varying[(len(varying) - 1) // 2] if len(varying) else 1
    if ratio > WIDEST_RANGE:
        widest = int(np.argmax(ranges))
        warn(
            f"Column {repr(columns.names[widest]) if columns.names else widest} spreads "
            f"{ratio:.2g} times wider than a typical column, so it alone decides which rows "
            "start as neighbours. Scale the features first, for example with StandardScaler."
        )
