"""The loop that runs a solver, and says how it ended."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from .._types import Array
from .evaluation import Objective, Point, Request, Solver

# "stalled": no lower point was found, though the gradient promises one.
# "stopped": the observer asked.
Status: TypeAlias = Literal["converged", "stalled", "stopped", "max_iter"]

# Estimates are trusted half as far whenever less than this share of the fall they showed is real.
LEAST_REAL_FALL = 0.25
# A change this much smaller than the first value is lost in the rounding of its terms.
ROUNDING = 1e-14
# A sample may mislead by this share of what a recent step gained. A short fit gets no slack, as
# it may start near the minimum and could not undo a detour. Chosen on `python -m bench.large`.
SLACK_PER_FALL = 0.3
LEAST_SLACK_STEPS = 10


@dataclass(frozen=True)
class Result:
    point: Point  # evaluated exactly
    status: Status


class _Probe:
    """Evaluates points under the solver's current request."""

    def __init__(self, objective: Objective, request: Request) -> None:
        self.objective = objective
        self.request = request
        self.is_stale = False

    def __call__(self, x: Array) -> Point:
        found = self.objective(x, self.request)
        self.request = replace(self.request, renew=False)
        self.is_stale = found.is_stale
        return Point(x, found.value, found.gradient, found.is_exact, found.is_stale)


def check_start(value: float, gradient: Array) -> None:
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise ValueError(
            "The objective is not finite at the starting point. Rescale X, or use a smaller init."
        )


def minimize(
    objective: Objective,
    x: Array,
    solver: Solver,
    max_iter: int,
    tol: float,
    observe: Callable[[Point], bool] = lambda point: False,
    is_settled: Callable[[Point], bool] = lambda point: False,
) -> Result:
    """Take up to ``max_iter`` steps from x, of shape (n_parameters,).

    ``observe`` sees the start and each step; True stops. ``is_settled`` sees each step; True counts
    as converged. Steps are taken on estimates, if the objective offers them, and the result is
    checked exactly.
    """
    slack = solver.first_slack if max_iter >= LEAST_SLACK_STEPS else 0.0
    probe = _Probe(objective, Request(exact=max_iter < 1, renew=True, slack=slack))
    point = probe(x)
    check_start(point.value, point.gradient)
    is_stopped = observe(point)
    values = [point.value]
    noise = ROUNDING * abs(point.value)
    last_sure = point.value
    trust = 1.0
    while True:
        status = _status(is_stopped, values, solver.patience, max_iter, tol, noise)
        if status is None:
            slack = min(slack, SLACK_PER_FALL * _recent_fall(values))
            probe.request = Request(exact=False, renew=True, trust=trust, slack=slack)
            if probe.is_stale:
                shown_fall = last_sure - point.value
                point = probe(point.x)
                if last_sure - point.value < LEAST_REAL_FALL * shown_fall:
                    trust /= 2
                last_sure = point.value
            if (lower := solver.step(probe, point)) is not None:
                point = lower
                is_stopped = observe(point)
                values.append(point.value)
                if is_stopped or not is_settled(point):
                    continue
            is_done = lower is not None or _is_stationary(point, values, tol, noise)
            status = "converged" if is_done else "stalled"
        estimate = point.value
        if not point.is_exact:
            probe.request = Request(exact=True)
            point = probe(point.x)
        if status in ("stopped", "max_iter") or point.value - estimate <= tol * abs(estimate):
            return Result(point, status)
        # It had only come to rest on the estimate. Infinity keeps the stop rule from firing.
        recent = slice(-solver.patience - 1, None)
        values[recent] = [np.inf] * len(values[recent])
        values[-1] = last_sure = point.value
        trust /= 2


def _status(
    is_stopped: bool, values: list[float], patience: int, max_iter: int, tol: float, noise: float
) -> Status | None:
    if is_stopped:
        return "stopped"
    # A value that falls to zero never settles, by any share of itself.
    if _has_settled(values, patience, tol) or abs(values[-1]) < noise:
        return "converged"
    return "max_iter" if len(values) > max_iter else None


def _recent_fall(values: list[float]) -> float:
    """The largest share by which one of the last three steps lowered the value."""
    falls = [(before - after) / (abs(after) or 1) for before, after in pairwise(values[-4:])]
    return max(0.0, *falls) if falls else np.inf


def _has_settled(values: list[float], patience: int, tol: float) -> bool:
    """Whether the last ``patience`` steps changed the value by less than ``tol`` of it, each."""
    if len(values) <= patience:
        return False
    return abs(values[-1 - patience] - values[-1]) < patience * tol * abs(values[-1])


def _is_stationary(point: Point, values: list[float], tol: float, noise: float) -> bool:
    """Whether a point from which no step leads down is a minimum, as far as ``tol`` can tell.

    At a smooth minimum the gradient promises nothing. At the kink of a hinge it never vanishes,
    but the steps that led there have died away.
    """
    negligible = max(tol * abs(point.value), noise)
    promised_fall = np.linalg.norm(point.gradient) * (np.linalg.norm(point.x) or 1)
    last_fall = values[-2] - values[-1] if len(values) > 1 else np.inf
    return bool(promised_fall <= negligible or last_fall <= negligible)
