"""Minimises HMTML's objective: all factors at once, or one after another as published."""

import numpy as np

from .._fit import solving
from .._fit.run import Run
from .._solvers.evaluation import always_exact
from .._solvers.lbfgs import LBFGS
from .._solvers.minimize import Status, check_start
from .._solvers.projected import descend
from .._types import Array
from .objective import HMTMLObjective
from .settings import Settings

MAX_BLOCK_STEPS = 200


def solve(
    objective: HMTMLObjective, factors: list[Array], settings: Settings, run: Run
) -> tuple[list[Array], Status]:
    """The factors, each (n_features, rank), from the start ``factors``; and how it ended."""
    if settings.solver == "lbfgs":
        stage = solving.first_stage(run, objective.pack(factors))
        x, status = solving.solve(run, stage, always_exact(objective), LBFGS())
        factors = objective.unpack(x)
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            factors, status = _cycle(objective, factors, settings, run)
    solving.warn_if_unfinished(run, status)
    return factors, status


def _cycle(
    objective: HMTMLObjective, factors: list[Array], settings: Settings, run: Run
) -> tuple[list[Array], Status]:
    floor = 0 if settings.nonnegative else -np.inf
    stage = solving.first_stage(run, np.maximum(objective.pack(factors), floor))
    factors = objective.unpack(solving.resume(run, stage))
    smoothed, gradient = objective(objective.pack(factors))
    check_start(smoothed, gradient)
    last = np.inf
    while True:
        plain = smoothed + objective.smoothing_gap(factors)
        if solving.report(run, stage, None, objective.pack(factors), smoothed, unsmoothed=plain):
            return factors, "stopped"
        # Without its constant the objective may be near zero or below it.
        if abs(last - plain) <= run.tol * max(abs(plain), 1e-12):
            return factors, "converged"
        if run.monitor.n_iter >= run.max_iter:
            return factors, "max_iter"
        last = plain
        for t in objective.own:
            block = objective.block(t, factors)
            factors[t] = descend(block, factors[t], floor, MAX_BLOCK_STEPS, settings.inner_tol)
        smoothed = block.value(factors[t]) + objective.value_without(t, factors)
