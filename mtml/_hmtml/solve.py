"""Minimises HMTML's objective: all factors at once, or one after another as published."""

import numpy as np

from .._fit.monitor import Progress
from .._solvers.lbfgs import LBFGS
from .._solvers.minimize import check_start
from .._solvers.projected import descend
from .._types import Array
from .objective import HMTMLObjective
from .settings import Settings

MAX_BLOCK_STEPS = 200


def solve(
    objective: HMTMLObjective, factors: list[Array], settings: Settings, progress: Progress
) -> list[Array]:
    """The factors, from the start ``factors``."""
    if settings.solver == "lbfgs":
        return objective.unpack(
            progress.minimize(objective, objective.pack(factors), LBFGS(), settings.tol)[0]
        )
    with np.errstate(over="ignore", invalid="ignore"):
        return _cycle(objective, factors, settings, progress)


def _cycle(
    objective: HMTMLObjective, factors: list[Array], settings: Settings, progress: Progress
) -> list[Array]:
    floor = 0 if settings.nonnegative else -np.inf
    start = np.maximum(objective.pack(factors), floor)
    factors = objective.unpack(progress.resume(start))
    smoothed, gradient = objective(objective.pack(factors))
    check_start(smoothed, gradient)
    last = np.inf
    while True:
        plain = smoothed + objective.smoothing_gap(factors)
        stop = progress.record(objective.pack(factors), smoothed, unsmoothed=plain)
        # Without its constant the objective may be near zero or below it.
        if stop or abs(last - plain) <= settings.tol * max(abs(plain), 1e-12):
            return factors
        if progress.n_iter >= progress.max_iter:
            progress.warn_unconverged()
            return factors
        last = plain
        for t in objective.own:
            block = objective.block(t, factors)
            factors[t] = descend(block, factors[t], floor, MAX_BLOCK_STEPS, settings.inner_tol)
        smoothed = block.value(factors[t]) + objective.value_without(t, factors)
