"""Turning mixed scores into probabilities."""

import numpy as np
from scipy import optimize, special

from ..._types import Array

# Scores estimate probabilities, but stray below zero. Their logarithm is softened at this scale.
SOFT_FLOOR = 0.03
FIRST_SLOPES = np.array([2.0, 0.5])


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
