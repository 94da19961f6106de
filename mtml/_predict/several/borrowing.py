"""Each target's forecast, corrected by the forecasts of the others.

The correction is a Bayesian linear regression of held-out errors on all targets' signals. Its prior
mean draws a signal towards those of the targets that it is correlated with.
"""

from itertools import product

import numpy as np
from scipy import special

from ..._types import Array
from .readings import HeldOut, Reading, correlations, standardised_values

# Each pair of these is a hypothesis, and the evidence weighs them. The first is no borrowing.
PULLS = (0.0, 0.25, 0.5, 1.0)  # of the prior mean
WIDTHS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0)  # of the prior, over all coefficients together
MOST_HINT = 3.0  # in log odds, that the other targets' evidence gives a hypothesis
LARGEST_ERROR = 5.0  # in deviations


def borrowing(held: list[HeldOut]) -> tuple[Array, list[Reading]]:
    """The coefficients, (1 + n_variables, n_variables), and each target's forecasts under them.

    The first line is the intercept. In those forecasts, no row's own error plays a part.
    """
    signals = np.hstack([part.reading.signals for part in held])
    centres = signals.mean(axis=0)
    signals -= centres
    owners = np.repeat(range(len(held)), [part.reading.n_variables for part in held])
    towards = _smoothing(held, signals, owners)
    fits = [
        _hypotheses(signals, *working, towards[:, np.searchsorted(owners, at) + variable])
        for at, part in enumerate(held)
        for variable, working in enumerate(_working(part))
    ]
    total = np.sum([evidence for evidence, _, _ in fits], axis=0)
    coefficients = np.zeros((len(owners), len(owners)))
    changes = np.zeros_like(signals)
    for at, (evidence, found, left_out) in enumerate(fits):
        hints = (total - evidence) / max(len(fits) - 1, 1)
        weights = special.softmax(evidence + np.maximum(hints - hints.max(), -MOST_HINT))
        coefficients[:, at] = weights @ found
        changes[:, at] = weights @ left_out
    moved = [part.reading.moved(changes[:, owners == at]) for at, part in enumerate(held)]
    return np.vstack([-centres @ coefficients, coefficients]), moved


def _smoothing(held: list[HeldOut], signals: Array, owners: Array) -> Array:
    """What takes the signals to their shared part, at their own size: (n_variables,) * 2."""
    identity = np.eye(len(owners))
    C, _ = correlations(standardised_values(held))
    C = np.where(owners[:, None] == owners, identity, C)
    values, vectors = np.linalg.eigh(C)
    shared = vectors * (np.maximum(values, 0) / (np.maximum(values, 0) + 1)) @ vectors.T
    sizes = signals.std(axis=0)
    shared /= np.where(sizes > 1e-9, sizes, np.inf)[:, None]
    return shared * sizes / np.maximum((signals @ shared).std(axis=0), 1e-9) - identity


def _working(held: HeldOut) -> list[tuple[Array, Array]]:
    """For each variable: errors of variance 1, and their slope in its signal. 0 marks no error."""
    reading, y, weights = held
    errors = np.nan_to_num(reading.errors(y))
    if reading.problem.are_numbers:
        weights = weights / max(weights.sum(), 1e-300) * np.count_nonzero(weights)
        variances = np.full_like(errors, np.sum(weights * errors[:, 0] ** 2))
        variances = np.maximum(variances / max(np.count_nonzero(weights), 1), 1e-24)
        slopes = reading.units / reading.spreads
    else:
        p, rates = reading.mean[:, 1:], reading.problem.base_rates[1:]
        variances = slopes = np.maximum(p * (1 - p), 0.02 * rates * (1 - rates))
    factors = np.sqrt(weights[:, None] / variances)
    errors = np.clip(factors * errors, -LARGEST_ERROR, LARGEST_ERROR)
    return list(zip(errors.T, (factors * slopes).T, strict=True))


def _hypotheses(
    signals: Array, errors: Array, slopes: Array, towards: Array
) -> tuple[Array, Array, Array]:
    """For each one: its log evidence, its coefficients, and each row's change without that row."""
    rows = np.flatnonzero(slopes)
    A = signals[rows] * slopes[rows, None]
    values, vectors = np.linalg.eigh(A.T @ A)
    values = np.maximum(values, 0)
    rotated = A @ vectors
    evidence, coefficients, left_out = [], [], []
    for pull, width in product(PULLS, WIDTHS):
        prior = width**2 / len(towards)
        variances = prior / (1 + prior * values)
        rest = errors[rows] - pull * A @ towards
        sums = rest @ rotated
        evidence.append((sums**2 @ variances - np.log1p(prior * values).sum() - rest @ rest) / 2)
        coefficients.append(pull * towards + vectors @ (variances * sums))
        change = signals @ coefficients[-1]
        leverage = np.minimum(rotated**2 @ variances, 0.99)
        change[rows] = (change[rows] - leverage * errors[rows] / slopes[rows]) / (1 - leverage)
        left_out.append(change)
    return np.array(evidence), np.array(coefficients), np.array(left_out)
