"""What a solver asks of an objective, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeAlias, TypeVar

from .._types import Array

Value = TypeVar("Value")
Gradient = TypeVar("Gradient")


@dataclass(frozen=True)
class Request:
    """How exact an evaluation must be. A loss that never estimates can ignore it.

    Attributes
    ----------
    exact : bool
        No estimate will do. The first and last evaluations of a fit are exact.
    renew : bool
        A step begins, so what estimates rest on may be replaced. Inside a step it must not be, or
        its trial points could not be compared.
    trust : float
        Starts at 1, and is halved whenever estimates have misled the solver.
    """

    exact: bool = True
    renew: bool = False
    trust: float = 1.0


@dataclass(frozen=True)
class Evaluation(Generic[Value, Gradient]):
    """A value with its gradient.

    Attributes
    ----------
    value, gradient
    is_exact : bool, default=True
        False for an estimate, which may be too low but, beyond rounding, never too high.
    is_stale : bool, default=False
        Estimates have drifted, so the solver should evaluate its point again before the next step.
    """

    value: Value
    gradient: Gradient
    is_exact: bool = True
    is_stale: bool = False


# From the parameters x, of shape (n_parameters,), to the value and a gradient of that shape.
Objective: TypeAlias = Callable[[Array, Request], Evaluation[float, Array]]


def always_exact(function: Callable[[Array], tuple[float, Array]]) -> Objective:
    return lambda x, request: Evaluation(*function(x))


@dataclass(frozen=True)
class Point:
    x: Array  # (n_parameters,)
    value: float
    gradient: Array  # (n_parameters,)
    is_exact: bool


Probe: TypeAlias = Callable[[Array], Point]


class Solver(Protocol):
    """A rule for getting from one point to a lower one."""

    # The stop rule averages the fall in value over this many steps.
    patience: int

    def step(self, probe: Probe, point: Point) -> Point | None:
        """A lower point, or None if none can be found."""
        ...

    def state(self) -> dict[str, Array]:
        """What the solver has learned from its steps, for a checkpoint."""
        ...

    def restore(self, state: dict[str, Array]) -> None: ...
