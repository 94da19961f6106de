"""The error of a regressor saved in format 2: it grows with the distance to the training rows."""

from dataclasses import dataclass

import numpy as np

from ..._io import checks
from ..._io.state import Field, saved
from ..._search.neighbors import nearest_rows
from ..._types import Array

SUPPORT = 3  # nearest rows, whose mean squared distance counts
FARTHEST = 25.0  # times the usual squared distance: a row further off is no less certain for it


@saved(
    "mtml.predictor.Spread",
    terms=Field("terms", checks.floats("n_terms")),
    factors=Field("factors", checks.floats("n_calibrated")),
)
@dataclass(frozen=True)
class Spread:
    terms: Array  # (3,) the variance at no distance, its growth, and the usual squared distance
    factors: Array  # of the variance, for each task that was there at fit

    def deviations(self, Z: Array, queries: Array, task: int, n_threads: int) -> Array:
        """For each query of a task whose embedded training rows are Z: (n_queries,)."""
        factor = self.factors[task] if 0 <= task < len(self.factors) else 1
        squares = nearest_rows(queries, Z, min(SUPPORT, len(Z)), n_threads)[0].mean(axis=1)
        floor, growth, usual = self.terms
        return np.sqrt(factor * (floor + growth * np.minimum(squares / usual, FARTHEST)))

    def _verify_saved(self) -> None:
        is_sound = self.terms.shape == (3,) and self.terms.min() >= 0 and self.terms[2] > 0
        checks.require(is_sound and self.factors.min() >= 0, "is odd")
