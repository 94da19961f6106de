"""The error of kernel heads: it grows with the distance to the training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from ..._io import checks
from ..._io.state import Field, saved
from ..._search.neighbors import nearest_rows
from ..._splits.narrowing import runs_of
from ..._types import Array

SUPPORT = 3  # nearest rows, whose mean squared distance counts
COVERAGE = 0.9
LEAST_DIFFERENCE = 0.02  # between tasks, as the variance of the log of their errors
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

    @classmethod
    def of(cls, errors: Array, squares: Array, weights: Array, tasks: Array) -> Self:
        """From held-out rows, each (n_tested,): nine in ten errors lie within 1.645 deviations."""
        if len(errors) < 2 or not errors.any():
            return cls(np.array([1.0 if len(errors) < 2 else 1e-12, 0, 1]), np.ones(1))
        usual = squares.mean() or 1.0
        options = [np.array([1 - growth, growth, usual]) for growth in (0.05, 0.15, 0.3, 0.5, 0.8)]

        def deviance(terms: Array) -> float:
            found = _variances(squares, terms)
            size = weights @ np.abs(errors / np.sqrt(found))
            return np.log(size) + np.average(np.log(found), weights=weights) / 2

        terms = min(options, key=deviance)
        sizes = np.abs(errors) / np.sqrt(_variances(squares, terms))
        factors = _task_factors(sizes, weights, tasks, tasks.max() + 1)
        sizes /= factors[tasks]
        level = min(COVERAGE * (1 + 1 / len(errors)), 1)
        reach = np.quantile(sizes, level, weights=weights, method="inverted_cdf")
        scale = max(reach / stats.norm.ppf((1 + COVERAGE) / 2), 0.1 * sizes.mean())
        return cls(terms * [scale**2, scale**2, 1], factors**2)

    def deviations(self, Z: Array, queries: Array, task: int, n_threads: int) -> Array:
        """For each query of a task whose embedded training rows are Z: (n_queries,)."""
        factor = self.factors[task] if 0 <= task < len(self.factors) else 1
        return np.sqrt(factor * _variances(_squares(Z, queries, n_threads), self.terms))

    def _verify_saved(self) -> None:
        is_sound = self.terms.shape == (3,) and self.terms.min() >= 0 and self.terms[2] > 0
        checks.require(is_sound and self.factors.min() >= 0, "is odd")


def support(Z: Array, tasks: Array, queries: Array, query_tasks: Array) -> Array:
    """Each query's mean squared distance to the nearest rows of its task: (n_queries,)."""
    runs = dict(runs_of(tasks))
    return np.concatenate([_squares(Z[runs[t]], queries[at], 1) for t, at in runs_of(query_tasks)])


def _squares(Z: Array, queries: Array, n_threads: int) -> Array:
    return nearest_rows(queries, Z, min(SUPPORT, len(Z)), n_threads)[0].mean(axis=1)


def _variances(squares: Array, terms: Array) -> Array:
    floor, growth, usual = terms
    return floor + growth * np.minimum(squares / usual, FARTHEST)


def _task_factors(sizes: Array, weights: Array, tasks: Array, n_tasks: int) -> Array:
    """Each task's mean size of error, over that of all; trusted as far as tasks truly differ."""
    counts = np.bincount(tasks, minlength=n_tasks)
    overall = np.average(sizes, weights=weights)
    totals = np.bincount(tasks, weights, n_tasks)
    means = np.bincount(tasks, weights * sizes, n_tasks) / np.where(totals > 0, totals, 1)
    logs = np.log(np.maximum(means / overall, 1e-6))
    is_known = counts > 0
    noise = 0.7 / np.maximum(counts, 1e-9)  # about the variance of such a log
    between = max(np.mean((logs**2 - noise)[is_known]), LEAST_DIFFERENCE)
    return np.exp(logs * between / (between + noise))
