"""Limited-memory BFGS with a preconditioner and a weak Wolfe line search.

SciPy's L-BFGS-B takes no preconditioner and hides its state, and its strong Wolfe search wastes
evaluations at the kinks of a hinge. The weak conditions suit those (Lewis and Overton 2013).
"""

from collections.abc import Callable

import numpy as np

from .._kernels.vectors import add_and_dot
from .._types import Array
from .evaluation import Point, Probe

MEMORY = 10
SUFFICIENT_FALL = 1e-4
SUFFICIENT_FLATTENING = 0.9
MAX_TRIALS = 60  # enough to bisect down to rounding, as the wall of a hinge can need
# With no curvature known yet, a step aims to remove at most this share of the value. A longer
# one can collapse the rows onto each other, where every pair is an impostor.
FIRST_FALL = 0.5


class LBFGS:
    """``precondition`` multiplies a gradient by a rough inverse Hessian, up to a constant."""

    patience = 3

    def __init__(
        self, precondition: Callable[[Array], Array] = np.copy, n_threads: int = 1
    ) -> None:
        self.precondition = precondition
        self.n_threads = n_threads
        # Recent steps s, changes of gradient y, and s.y for each.
        self.memory: list[tuple[Array, Array, float]] = []

    def step(self, probe: Probe, point: Point) -> Point | None:
        found = _search_line(probe, point, self._direction(point))
        if found is None:
            if not self.memory:
                return None
            self.memory.clear()
            return self.step(probe, point)
        s = found.x - point.x
        y = found.gradient - point.gradient
        curvature = float(s @ y)
        if curvature > 1e-10 * abs(s @ point.gradient):
            self.memory = [*self.memory[1 - MEMORY :], (s, y, curvature)]
        return found

    def state(self) -> dict[str, Array]:
        return {
            "s": np.array([s for s, _, _ in self.memory]),
            "y": np.array([y for _, y, _ in self.memory]),
        }

    def restore(self, state: dict[str, Array]) -> None:
        pairs = zip(state.get("s", ()), state.get("y", ()), strict=True)
        self.memory = [(s, y, float(s @ y)) for s, y in pairs]

    def _direction(self, point: Point) -> Array:
        q = -point.gradient
        if not self.memory:
            q = self.precondition(q)
            slope = -float(q @ point.gradient)
            return q * (FIRST_FALL * (abs(point.value) or 1) / slope) if slope > 1e-280 else 0 * q
        # The two-loop recursion. Each pass adds the last term that was found, and finds the next.
        alphas = []
        weight = 0.0
        term = q
        for s, y, curvature in reversed(self.memory):
            alphas.append(add_and_dot(q, weight, term, s, self.n_threads) / curvature)
            weight = -alphas[-1]
            term = y
        _, y, curvature = self.memory[-1]
        q = self.precondition(q + weight * term)
        q *= curvature / (y @ self.precondition(y))
        weight = 0.0
        for (s, y, curvature), alpha in zip(self.memory, reversed(alphas), strict=True):
            weight = alpha - add_and_dot(q, weight, term, y, self.n_threads) / curvature
            term = s
        return q + weight * term


def _search_line(probe: Probe, start: Point, direction: Array) -> Point | None:
    slope = float(start.gradient @ direction)
    best = None
    low = 0.0
    high = np.inf
    length = 1.0
    for _ in range(MAX_TRIALS):
        if not -slope * length > 1e-15 * abs(start.value):
            break
        trial = probe(start.x + length * direction)
        rise = trial.value - start.value
        if rise <= SUFFICIENT_FALL * length * slope:
            best = trial
            low = length
            if trial.gradient @ direction >= SUFFICIENT_FLATTENING * slope:
                break
            length = 3 * length if high == np.inf else (low + high) / 2
        elif best is not None:
            # A wall lies between. Only a point on it shows the next step which way it runs.
            high = length
            length = (low + high) / 2
        else:
            # The minimum of the parabola through what is known, kept well inside the interval.
            share = -slope * length / (2 * (rise - slope * length)) if np.isfinite(rise) else 0
            high = length
            length = length * min(max(share, 0.1), 0.5)
    return best
