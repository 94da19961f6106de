"""The loop that runs a method until it converges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._types import Array
from .point import Function, Method, Point, evaluate

Status = Literal["converged", "max_iter", "stopped"]
Expire = Callable[[bool, float], bool]

# Estimates are trusted half as far whenever less than this share of the fall they showed is real.
LEAST_REAL_FALL = 0.25


def always_exact(final: bool, trust: float) -> bool:
    return False


@dataclass(frozen=True)
class Result:
    point: Point
    status: Status


def has_settled(values: list[float], patience: int, tol: float) -> bool:
    """Whether the last ``patience`` steps changed the value by less than ``tol`` of it, each."""
    if len(values) <= patience:
        return False
    return abs(values[-1 - patience] - values[-1]) < patience * tol * abs(values[-1])


def check_start(value: float, gradient: Array) -> None:
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise ValueError(
            "The objective is not finite at the starting point. Rescale X, or use a smaller init."
        )


def minimize(
    function: Function,
    x: Array,
    method: Method,
    max_iter: int,
    tol: float,
    observe: Callable[[Point], bool] = lambda point: False,
    expire: Expire = always_exact,
) -> Result:
    """Take up to ``max_iter`` steps. ``observe`` sees the start and each step; True stops.

    The function may give cheap underestimates. ``expire(final, trust)`` then says whether to
    evaluate the point again, exactly: now and then between steps, and always before the end.
    ``trust`` starts at 1 and shrinks when they mislead, or steps could circle on them for ever.
    """
    point = evaluate(function, x)
    check_start(point.value, point.gradient)
    values, is_stopped = [point.value], observe(point)
    last_exact, trust = point.value, 1.0
    while True:
        has_converged = has_settled(values, method.patience, tol)
        status = _status(is_stopped, has_converged, len(values) > max_iter)
        if status is None:
            if expire(False, trust):
                shown, point = last_exact - point.value, evaluate(function, point.x)
                trust /= 2 if last_exact - point.value < LEAST_REAL_FALL * shown else 1
                last_exact = point.value
            if (lower := method.step(function, point)) is not None:
                point, is_stopped = lower, observe(lower)
                values.append(point.value)
                continue
        estimate, point = point.value, evaluate(function, point.x) if expire(True, trust) else point
        if status in ("stopped", "max_iter") or point.value - estimate <= tol * abs(estimate):
            return Result(point, status or "converged")
        # It had only converged on the underestimate. Infinity keeps the stop rule from firing.
        values[-method.patience - 1 :] = [np.inf] * len(values[-method.patience - 1 :])
        values[-1], last_exact, trust = point.value, point.value, trust / 2


def _status(is_stopped: bool, has_converged: bool, is_spent: bool) -> Status | None:
    if is_stopped:
        return "stopped"
    if has_converged:
        return "converged"
    return "max_iter" if is_spent else None
