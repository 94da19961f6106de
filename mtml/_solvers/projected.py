"""Projected gradient with the step search of Lin (2007, Algorithm 4)."""

from typing import Protocol

import numpy as np

from .._types import Array

SUFFICIENT_FALL = 0.01
SHRINKAGE = 0.1
MAX_TRIALS = 20


class Smooth(Protocol):
    """Trial steps need only values, so the gradient is asked for apart."""

    def value(self, x: Array) -> float: ...

    def gradient(self) -> Array:
        """The gradient at the point last given to `value`."""
        ...


def descend(function: Smooth, x: Array, floor: float, max_steps: int, tol: float) -> Array:
    """Minimise over ``x >= floor``, until a step gains less than ``tol`` of all gained so far.

    The result has the shape of x.
    """
    start = value = function.value(x)
    gradient = function.gradient()
    rate = 1.0
    for _ in range(max_steps):
        found = _search(function, x, value, gradient, floor, rate)
        if found is None:
            break
        last = value
        x, value, gradient, rate = found
        if last - value <= tol * (start - value):
            break
    return x


def _search(
    function: Smooth, x: Array, value: float, gradient: Array, floor: float, rate: float
) -> tuple[Array, float, Array, float] | None:
    """Grow the rate while steps are good, or shrink it until one is."""
    best = None
    growing = False
    for trial in range(MAX_TRIALS):
        moved = np.maximum(x - rate * gradient, floor)
        if best is not None and np.array_equal(moved, best[0]):
            break
        lower = function.value(moved)
        is_good = lower - value <= SUFFICIENT_FALL * np.vdot(gradient, moved - x)
        growing = growing or (trial == 0 and bool(is_good))
        if is_good:
            best = (moved, lower, function.gradient(), rate)
        if is_good != growing:
            break
        rate = rate / SHRINKAGE if growing else rate * SHRINKAGE
    return best
