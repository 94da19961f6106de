"""The posterior's mode, by conjugate gradients with a Gaussian stand-in as the preconditioner."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..._types import Array
from ..protocol import Problem
from .covariance import Covariance
from .likelihoods import Likelihood

TOLERANCE = 1e-5  # of the log posterior, for each row
STRICT_TOLERANCE = 1e-15
STEPS_BETWEEN_FACTORS = 4
MOST_STEPS = 40


class System(Protocol):
    """The process at the training rows, as a linear function of weights: (n_weights, n_outputs)."""

    n_weights: int

    def values(self, weights: Array) -> Array:
        """f, of shape (n_samples, n_outputs)."""
        ...

    def factor(self, noise: Array) -> None:
        """Prepare `step` for observations with these variances: (n_samples,)."""
        ...

    def step(self, weights: Array, score: Array) -> Array:
        """Newton's, where the log likelihood has the gradient ``score`` in f."""
        ...

    def prior_product(self, weights: Array, step: Array, change: Array) -> float:
        """Their product under the prior's precision. ``change`` is ``values(step)``."""
        ...


@dataclass(frozen=True)
class Observed:
    """Some training rows under a likelihood."""

    problem: Problem
    likelihood: Likelihood
    rows: Array
    covariance: Covariance

    def at(self, f: Array) -> tuple[Array, Array]:
        """The score in f, (n_rows, n_outputs), and the stand-in's variances, (n_rows,)."""
        dispersion = self.covariance.noise[self.problem.data.task[self.rows]]
        working = self.likelihood.working(self.problem, self.rows, f, dispersion)
        noise = working.noise(dispersion)
        return (working.z - f) / noise[:, None], noise


class Mode(NamedTuple):
    weights: Array
    f: Array
    noise: Array  # (n_samples,) for which the system is now factored


def find_mode(
    system: System, observed: Observed, start: Array, n_factors: int, is_strict: bool = False
) -> Mode:
    """``start`` is a guess at f. The system is factored at most ``n_factors`` times."""
    score, noise = observed.at(start)
    system.factor(noise)
    weights = np.zeros((system.n_weights, start.shape[1]))
    f = np.zeros_like(start)
    step = system.step(weights, score + start / noise[:, None])
    change = system.values(step)
    # The stand-in's own mode can overshoot where it is far from the likelihood's.
    length = 1.0 if start.any() else _step_length(system, observed, weights, f, step, change)
    weights, f = length * step, length * change
    earlier = None
    for count in range(MOST_STEPS):
        score, now = observed.at(f)
        is_due = (
            count % STEPS_BETWEEN_FACTORS == 1 and count < (n_factors - 1) * STEPS_BETWEEN_FACTORS
        )
        if is_due and np.mean(np.abs(np.log(now / noise))) > 0.05:
            system.factor(noise := now)
            earlier = None
        newton = system.step(weights, score)
        newton_change = system.values(newton)
        gain = np.vdot(score, newton_change) - system.prior_product(weights, newton, newton_change)
        if not gain > (STRICT_TOLERANCE if is_strict else TOLERANCE) * len(f):
            break
        momentum = 0.0
        if earlier is not None:  # as Polak and Ribière have it
            old_weights, old_score, old_gain = earlier
            overlap = np.vdot(old_score, newton_change) - system.prior_product(
                old_weights, newton, newton_change
            )
            momentum = max(0.0, (gain - overlap) / old_gain)
        earlier = weights, score, gain
        step = newton + momentum * step
        change = newton_change + momentum * change
        length = _step_length(system, observed, weights, f, step, change)
        weights = weights + length * step
        f = f + length * change
    return Mode(weights, f, noise)


def _step_length(
    system: System, observed: Observed, weights: Array, f: Array, step: Array, change: Array
) -> float:
    """About where the log posterior stops rising along the step."""
    pull, curvature = (system.prior_product(w, step, change) for w in (weights, step))

    def slope(length: float) -> float:
        return np.vdot(observed.at(f + length * change)[0], change) - pull - length * curvature

    first = slope(0.0)
    if not first > 0:
        return 0.0
    low, low_slope, high, high_slope = 0.0, first, np.inf, 0.0
    length = 1.0
    for _ in range(10):
        found = slope(length)
        if abs(found) < 0.1 * first:
            return length
        if found > 0:
            low, low_slope = length, found
        else:
            high, high_slope = length, found
        fraction = np.clip(low_slope / (low_slope - high_slope), 0.1, 0.9)
        length = 2 * low if high == np.inf else low + fraction * (high - low)
    return low
