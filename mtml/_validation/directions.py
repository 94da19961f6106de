"""Rows of which only the direction counts."""

import numpy as np
from scipy import sparse

from .._kernels.batches import batches
from .._types import Matrix

SCANNED_ROWS = 8192


def check_directions(X: Matrix, name: str) -> None:
    """Refuse X, of shape (n_samples, n_features), unless it is dense and has no row of zeros."""
    if sparse.issparse(X):
        raise TypeError(
            f"{name} is sparse, but the adapter is for dense embeddings. Pass {name}.toarray(), "
            "or use MultiTaskLMCA, which keeps sparse rows sparse."
        )
    # Few rows start with a zero, so few need reading in full.
    suspects = np.flatnonzero(X[:, 0] == 0)
    for first, stop in batches(len(suspects), SCANNED_ROWS):
        rows = suspects[first:stop]
        for row in rows[~X[rows].any(axis=1)][:1]:
            raise ValueError(
                f"Row {row} of {name} is all zeros, so it has no direction. An encoder may give "
                "that for empty input. Drop the row."
            )
