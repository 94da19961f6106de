"""Running a solver so that it is observed, can be resumed, and warns if it ends short."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._io.checkpoint import State
from .._solvers.evaluation import Objective, Point, Solver
from .._solvers.minimize import Status, minimize
from .._types import Array
from .._warnings import warn
from .run import Run

# The series of a history that counts the rows behind each record, if a fit takes samples.
SAMPLE_SERIES = "n_samples"


@dataclass(frozen=True)
class Stage:
    """A stretch of a fit with one objective. Each sample or refresh of targets begins another."""

    number: int  # of refreshes so far
    start: Array  # (n_parameters,)


def first_stage(run: Run, start: Array) -> Stage:
    """Stage 0 at ``start``, of shape (n_parameters,), unless the fit is resumed."""
    if run.checkpoint is None or (saved := run.checkpoint.saved) is None:
        return Stage(0, start)
    if saved.x.shape != start.shape:
        raise run.checkpoint.mismatch("it has another number of parameters")
    return Stage(saved.stage, saved.stage_start)


def resumed_sample(run: Run) -> int:
    """The rows in the sample that a checkpoint was written on; 0 if there is no such thing."""
    if run.checkpoint is None or (saved := run.checkpoint.saved) is None:
        return 0
    return int(saved.history.get(SAMPLE_SERIES, [0])[-1])


def resume(run: Run, stage: Stage, solver: Solver | None = None) -> Array:
    """The point to go on from: the stage's start or, once, the checkpoint's, with its past."""
    if run.checkpoint is None or (saved := run.checkpoint.take()) is None:
        return stage.start
    run.monitor.continue_from(saved.history)
    if solver is not None:
        solver.restore(saved.solver)
    return saved.x


def report(
    run: Run, stage: Stage, solver: Solver | None, x: Array, value: float, **others: float
) -> bool:
    """Make one point, of shape (n_parameters,), known. Returns whether the user asks to stop."""
    run.monitor.record(value, **others)
    if run.checkpoint is not None:
        run.checkpoint.offer(
            lambda: State(
                x,
                stage.number,
                stage.start,
                run.monitor.history(),
                {} if solver is None else solver.state(),
            )
        )
    return run.monitor.asks_to_stop(x)


def solve(
    run: Run,
    stage: Stage,
    objective: Objective,
    solver: Solver,
    is_settled: Callable[[Point], bool] = lambda point: False,
) -> tuple[Array, Status]:
    """Run ``solver`` for the iterations that are left. Returns its last point, and how it ended."""
    # A later stage starts where the last one ended, which is no new iteration.
    is_repeat = run.monitor.n_records > 0
    x = resume(run, stage, solver)

    def observe(point: Point) -> bool:
        nonlocal is_repeat
        if is_repeat:
            is_repeat = False
            return False
        return report(run, stage, solver, point.x, point.value)

    n_left = run.max_iter - run.monitor.n_records + is_repeat
    # A step that overflows is refused by the line search, so it needs no warning.
    with np.errstate(over="ignore", invalid="ignore"):
        result = minimize(objective, x, solver, n_left, run.tol, observe, is_settled)
    run.monitor.correct_last(result.point.value)
    return result.point.x, result.status


def warn_if_unfinished(run: Run, status: Status) -> None:
    if status == "max_iter":
        warn(
            f"{run.name} stopped at max_iter={run.max_iter} before it converged. "
            "Raise max_iter or tol.",
            ConvergenceWarning,
        )
    if status == "stalled":
        warn(
            f"{run.name} stalled after {run.monitor.n_iter} steps: no step along the gradient "
            "lowers the objective. If the loss is your own, check its derivative against finite "
            "differences; otherwise scale the features, or try another init.",
            ConvergenceWarning,
        )
