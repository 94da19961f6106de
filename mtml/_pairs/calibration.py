"""The probability that a pair is the same, as a logistic function of its distance."""

import numpy as np
from scipy import optimize, special

from .._types import Array

# Draws a task's intercept and slope, on standardised distances, to those of all tasks.
PULL = 1.0


def fit_curves(distances: Array, is_same: Array, tasks: list[Array]) -> Array:
    """For each task, a and b in ``expit(a - b × distance)``, of shape (n_tasks, 2).

    The first two are (n_pairs,), and ``tasks`` holds each task's positions in them.
    """
    terms, truth, centre, unit = _standardised(distances, is_same)
    shared = _fit(terms, truth, np.zeros(2), 0)
    a, b = np.transpose([_fit(terms[at], truth[at], shared, PULL) for at in tasks])
    return np.column_stack([a + b * centre / unit, b / unit])


def least_precisions(
    distances: Array, is_same: Array, confidence: float, effect: float
) -> tuple[Array, Array]:
    """The sorted distances and, if the curve is right, a bound on the precision up to each.

    All arrays are (n_pairs,), and ``effect`` pairs count as one.
    """
    order = np.argsort(distances, kind="stable")
    terms, truth, _, _ = _standardised(distances[order], is_same[order])
    chances = np.clip(special.expit(terms @ _fit(terms, truth, np.zeros(2), 0)), 1e-9, 1 - 1e-9)
    slopes = (chances * (1 - chances))[:, None] * terms
    hits, alarms = np.cumsum(chances), np.cumsum(1 - chances)
    # The delta method, on the precision's log odds.
    gradients = np.cumsum(slopes, axis=0) * (1 / hits + 1 / alarms)[:, None]
    variances = effect * np.sum(gradients @ np.linalg.pinv(terms.T @ slopes) * gradients, axis=1)
    margins = special.ndtri(confidence) * np.sqrt(np.maximum(variances, 0))
    return distances[order], special.expit(np.log(hits / alarms) - margins)


def _standardised(distances: Array, is_same: Array) -> tuple[Array, Array, float, float]:
    """A curve's terms, (n_pairs, 2), and targets, (n_pairs,); and the terms' centre and unit."""
    centre = np.median(distances)
    unit = np.median(np.abs(distances - centre)) or distances.std() or 1.0
    terms = np.column_stack([np.ones(len(distances)), (centre - distances) / unit])
    # As in Platt's scaling, n pairs that are all right prove an error rate of only about 1 / n.
    n_same = is_same.sum()
    truth = np.where(is_same, (n_same + 1) / (n_same + 2), 1 / (len(is_same) - n_same + 2))
    return terms, truth, float(centre), float(unit)


def probabilities(distances: Array, curve: Array) -> Array:
    """Of "different" and of "same", of shape (n_pairs, 2)."""
    logits = curve[0] - curve[1] * distances
    return special.expit(np.column_stack([-logits, logits]))


def _fit(terms: Array, truth: Array, prior: Array, pull: float) -> Array:
    def loss(x: Array) -> tuple[float, Array]:
        logits = terms @ x
        value = np.sum(np.logaddexp(0, logits) - truth * logits)
        gradient = (special.expit(logits) - truth) @ terms
        return value + pull / 2 * np.sum((x - prior) ** 2), gradient + pull * (x - prior)

    # A pair never grows likelier with distance.
    return optimize.minimize(loss, prior, jac=True, bounds=[(None, None), (0, None)]).x
