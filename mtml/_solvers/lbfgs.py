"""Limited-memory BFGS with a preconditioner and a weak Wolfe line search.

SciPy's L-BFGS-B takes no preconditioner and hides its state, and its strong Wolfe search wastes
evaluations at the kinks of a hinge. The weak conditions suit those (Lewis and Overton 2013).
"""

from collections.abc import Callable

import numpy as np

from .._kernels.vectors import add_and_dot, combined, dot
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
    first_slack = 0.1

    def __init__(
        self, precondition: Callable[[Array], Array] = np.copy, n_threads: int = 1
    ) -> None:
        self.precondition = precondition
        self.n_threads = n_threads
        # Recent steps s, changes of gradient y, and s.y for each.
        self.memory: list[tuple[Array, Array, float]] = []

    def step(self, probe: Probe, point: Point) -> Point | None:
        found = _search_line(probe, point, self._direction(point), self.n_threads)
        if found is None:
            if not self.memory:
                return None
            self.memory.clear()
            return self.step(probe, point)
        s = combined(1, found.x, -1, point.x, self.n_threads)
        y = combined(1, found.gradient, -1, point.gradient, self.n_threads)
        curvature = dot(s, y, self.n_threads)
        if curvature > 1e-10 * abs(dot(s, point.gradient, self.n_threads)):
            self.memory = [*self.memory[1 - MEMORY :], (s, y, curvature)]
        return found

    def state(self) -> dict[str, Array]:
        return {
            "s": np.array([s for s, _, _ in self.memory]),
            "y": np.array([y for _, y, _ in self.memory]),
        }

    def restore(self, state: dict[str, Array]) -> None:
        pairs = zip(state.get("s", ()), state.get("y", ()), strict=True)
        self.memory = [(s, y, dot(s, y, self.n_threads)) for s, y in pairs]

    def _direction(self, point: Point) -> Array:
        n_threads = self.n_threads
        if not self.memory:
            q = self.precondition(-point.gradient)
            slope = -float(q @ point.gradient)
            return q * (FIRST_FALL * (abs(point.value) or 1) / slope) if slope > 1e-280 else 0 * q
        # The two-loop recursion. Each pass adds the last term that was found, and finds the next.
        q = combined(-1, point.gradient, 0, point.gradient, n_threads)
        alphas = []
        weight = 0.0
        term = q
        for s, y, curvature in reversed(self.memory):
            alphas.append(add_and_dot(q, weight, term, s, n_threads) / curvature)
            weight = -alphas[-1]
            term = y
        _, y, curvature = self.memory[-1]
        scale = float(np.divide(curvature, dot(y, self.precondition(y), n_threads)))
        q = self.precondition(combined(scale, q, scale * weight, term, n_threads))
        weight = 0.0
        for (s, y, curvature), alpha in zip(self.memory, reversed(alphas), strict=True):
            weight = alpha - add_and_dot(q, weight, term, y, n_threads) / curvature
            term = s
        return combined(1, q, weight, term, n_threads)


def _search_line(probe: Probe, start: Point, direction: Array, n_threads: int) -> Point | None:
    slope = dot(start.gradient, direction, n_threads)
    best = None
    low = 0.0
    high = np.inf
    length = 1.0
    for _ in range(MAX_TRIALS):
        if not -slope * length > 1e-15 * abs(start.value):
            break
        trial = probe(combined(1, start.x, length, direction, n_threads))
        rise = trial.value - start.value
        if rise <= SUFFICIENT_FALL * length * slope:
            best = trial
            low = length
            if dot(trial.gradient, direction, n_threads) >= SUFFICIENT_FLATTENING * slope:
                break
            length = 3 * length if high == np.inf else (low + high) / 2
        elif best is not None and trial.is_stale:
            break  # the rise may be only the seam between an estimate and the true value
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
