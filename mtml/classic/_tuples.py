"""Pairs, triplets and quadruplets of points."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._linalg.matrices import row_hashes
from .._types import Array
from .._validation.matrices import Columns

NAMES = {2: "pairs", 3: "triplets", 4: "quadruplets"}


@dataclass(frozen=True)
class Tuples:
    points: Array  # (n_points, n_features)
    indices: Array  # (n_tuples, size) into the points
    columns: Columns

    def differences(self, first: int = 0, second: int = 1) -> Array:
        """Between two places of each tuple, of shape (n_tuples, n_features)."""
        return self.points[self.indices[:, first]] - self.points[self.indices[:, second]]

    def distinct(self) -> Self:
        """The same tuples, over only the points that they name, each held once."""
        hashes = row_hashes(self.points, 1)[self.indices.ravel()]
        _, firsts, indices = np.unique(hashes, return_index=True, return_inverse=True)
        points = self.points[self.indices.ravel()[firsts]]
        return type(self)(points, indices.reshape(self.indices.shape), self.columns)


def check_tuples(given: Any, size: int) -> Array:
    """``given`` as an array of shape (n_tuples, size, n_features)."""
    tuples = np.asarray(given)
    if tuples.ndim != 3 or tuples.shape[1] != size or tuples.size == 0:
        raise ValueError(
            f"{NAMES[size]} must have shape (n_{NAMES[size]}, {size}, n_features); got "
            f"{tuples.shape}. For indices into X, pass preprocessor=X to the estimator."
        )
    return tuples
