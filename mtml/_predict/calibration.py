"""Turning mixed scores into probabilities, and held-out errors into a standard deviation."""

import numpy as np
from scipy import optimize, special, stats

from .._types import Array

# Scores estimate probabilities, but stray below zero. Their logarithm is softened at this scale.
SOFT_FLOOR = 0.03
FIRST_SLOPES = np.array([2.0, 0.5])
COVERAGE = 0.9
LEAST_DIFFERENCE = 0.02  # between tasks, as the variance of the log of their errors
FARTHEST = 25.0  # times the usual squared distance: a row further off is no less certain for it


def _terms(scores: Array) -> Array:
    softened = SOFT_FLOOR * np.logaddexp(0, scores / SOFT_FLOOR) + SOFT_FLOOR / 10
    return np.stack([scores, np.log(softened)], axis=-1)


def probabilities(scores: Array, slopes: Array, is_possible: Array) -> Array:
    """Softmax of ``slopes``, (2,), times the scores and their logs; all (n_samples, n_classes).

    The slopes are positive, so the order of the scores stays.
    """
    return special.softmax(np.where(is_possible, _terms(scores) @ slopes, -np.inf), axis=1)


def fit_slopes(scores: Array, y: Array, weights: Array, is_possible: Array) -> Array:
    """The slopes, of shape (2,), with the least log loss on the held-out classes y: (n_tested,)."""
    if len(y) == 0:
        return FIRST_SLOPES.copy()
    terms = _terms(scores)
    # As in Platt's scaling, n rows that are all right prove an error rate of only about 1 / n.
    truth = is_possible / is_possible.sum(axis=1, keepdims=True) * 2 / (len(y) + 2)
    truth[np.arange(len(y)), y] += len(y) / (len(y) + 2)

    def loss(slopes: Array) -> tuple[float, Array]:
        logs = special.log_softmax(np.where(is_possible, terms @ slopes, -1e30), axis=1)
        value = -weights @ np.sum(truth * logs, axis=1)
        return value, np.einsum("i,ic,ics->s", weights, np.exp(logs) - truth, terms)

    return optimize.minimize(loss, FIRST_SLOPES, jac=True, bounds=[(0.01, 100), (0, 10)]).x


def variances(squares: Array, terms: Array) -> Array:
    """A variance for each squared distance to the training rows; both (n_samples,).

    ``terms`` holds the variance at no distance, its growth, and the usual squared distance.
    """
    floor, growth, usual = terms
    return floor + growth * np.minimum(squares / usual, FARTHEST)


def fit_variances(
    errors: Array, squares: Array, weights: Array, tasks: Array, n_tasks: int
) -> tuple[Array, Array]:
    """The terms of `variances`, (3,), and a factor for each task, (n_tasks,), from held-out rows.

    The arguments are (n_tested,). They are scaled so that nine in ten of those errors lie within
    1.645 deviations, whether or not errors are Gaussian.
    """
    if len(errors) < 2 or not errors.any():
        return np.array([1.0 if len(errors) < 2 else 1e-12, 0, 1]), np.ones(n_tasks)
    usual = squares.mean() or 1.0
    options = [np.array([1 - growth, growth, usual]) for growth in (0.05, 0.15, 0.3, 0.5, 0.8)]

    def deviance(terms: Array) -> float:
        own = variances(squares, terms)
        return (
            np.log(weights @ np.abs(errors / np.sqrt(own)))
            + np.average(np.log(own), weights=weights) / 2
        )

    terms = min(options, key=deviance)
    sizes = np.abs(errors) / np.sqrt(variances(squares, terms))
    factors = _task_factors(sizes, weights, tasks, n_tasks)
    level = min(COVERAGE * (1 + 1 / len(errors)), 1)
    reach = np.quantile(sizes / factors[tasks], level, weights=weights, method="inverted_cdf")
    scale = max(reach / stats.norm.ppf((1 + COVERAGE) / 2), 0.1 * np.mean(sizes / factors[tasks]))
    return terms * [scale**2, scale**2, 1], factors**2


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
