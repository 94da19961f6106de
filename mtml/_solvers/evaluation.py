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
        No estimate will do. The last evaluation of a fit is exact.
    renew : bool
        A step begins, so what estimates rest on may be replaced. Inside a step it must not be, or
        its trial points could not be compared.
    trust : float
        Starts at 1, and is halved whenever estimates have misled the solver.
    slack : float
        While steps are long, a sample of the loss will do, if its minimum is within this share of
        the true one. It only shrinks during a fit.
    """

    exact: bool = True
    renew: bool = False
    trust: float = 1.0
    slack: float = 0.0


@dataclass(frozen=True)
class Evaluation(Generic[Value, Gradient]):
    """A value with its gradient.

    Attributes
    ----------
    value, gradient
    is_exact : bool, default=True
        False for an estimate. Beyond rounding and the request's slack, it is never too high.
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
    is_stale: bool = False


Probe: TypeAlias = Callable[[Array], Point]


class Solver(Protocol):
    """A rule for getting from one point to a lower one."""

    # The stop rule averages the fall in value over this many steps.
    patience: int
    # The slack of a fit's first requests.
    first_slack: float

    def step(self, probe: Probe, point: Point) -> Point | None:
        """A lower point, or None if none can be found."""
        ...

    def state(self) -> dict[str, Array]:
        """What the solver has learned from its steps, for a checkpoint."""
        ...

    def restore(self, state: dict[str, Array]) -> None: ...
