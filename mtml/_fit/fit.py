"""The one fit: a loss, a parametrization and a solver, over the rows that a back end holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Generic, Self, TypeAlias, TypeVar

import numpy as np

from .._data.supervision import SideInformation
from .._data.weights import TaskWeights
from .._io.fingerprint import digest
from .._solvers.descent import GradientDescent
from .._solvers.evaluation import Evaluation, Request, Solver
from .._solvers.lbfgs import LBFGS
from .._solvers.minimize import Status
from .._types import Array
from .._validation.parameters import check_choice, check_integer
from ..losses._protocol import Loss
from ..losses._sampling import Sampling
from .backend import Backend, Extent, Shards
from .held_out import has_improved
from .parametrization import Parametrization
from .run import Run, running
from .samples import MATES, Samples, first_size, is_ample
from .settling import Settling
from .shard import Features, ShardSettings
from .solving import SAMPLE_SERIES, Stage, first_stage, resumed_sample, solve, warn_if_unfinished
from .training import TrainingTask, identifying_arrays, read_training_tasks

# A smaller tol asks for the minimum itself, so "auto" then takes every row, and every step.
LEAST_AUTO_TOL = 1e-5
# Closer than this, a sample's minimum is not worth finding.
SAMPLE_TOL = 1e-3

P = TypeVar("P", bound=Parametrization)
# Makes a parametrization, once the shards are there to take its start and its priors from.
# It is called again for each larger sample, and must then keep the prior's axes.
Parametrize: TypeAlias = Callable[[Shards, np.random.RandomState], P]


@dataclass(frozen=True)
class Method:
    """The loss, and how it is minimised."""

    loss: Loss
    n_neighbors: int
    n_threads: int  # for the solver's own arithmetic
    cleans_rows: bool  # merge duplicates and leave out outliers, as no published objective does
    n_refreshes: int = 0
    solver: str = "lbfgs"
    batch_size: int = 0
    stops_on_neighbours: bool = False  # for one task: also end when those have settled
    features: Features | None = None

    def checked(self) -> Self:
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_integer("n_refreshes", self.n_refreshes, 0)
        check_choice("solver", self.solver, ("auto", "lbfgs", "gd", "stochastic"))
        if self.solver == "stochastic":
            if not self.loss.takes_batches:
                raise ValueError(
                    "solver='stochastic' needs a loss that takes batches, such as 'lmca' or 'nca'."
                )
            check_integer("batch_size", self.batch_size, 8)
        return self

    def exact_if(self, condition: bool) -> Self:
        """Under ``condition``, "auto" takes no samples."""
        return replace(self, solver="lbfgs") if condition and self.solver == "auto" else self

    def settings(self, sampling: Sampling | None) -> ShardSettings:
        return ShardSettings(self.loss, self.n_neighbors, sampling, self.features)


@dataclass(frozen=True)
class Fit(Generic[P]):
    parametrization: P
    x: Array  # (n_parameters,) where the solver ended
    status: Status
    extent: Extent  # of the rows that it ended on


def read_tasks(
    backend: Backend,
    given: SideInformation,
    method: Method,
    task_weights: TaskWeights = None,
    adding: bool = False,
) -> list[TrainingTask]:
    """The tasks that ``method`` can learn from. Unless ``adding`` to a model, there must be one."""
    inspector = backend if method.cleans_rows else None
    return read_training_tasks(backend.data, given, method.loss, task_weights, inspector, adding)


def fit_maps(
    backend: Backend,
    tasks: list[TrainingTask],
    method: Method,
    parametrize: Parametrize[P],
    run: Run,
    centre: Array | None = None,
) -> Fit[P]:
    """Minimise the tasks' losses and the parametrization's penalties.

    ``centre``, of shape (n_features,), is subtracted from the rows. None means their mean.
    """
    if run.checkpoint is not None:
        run.checkpoint.check_data(digest(identifying_arrays(tasks, backend.row_hashes)))
    size = _first_sample_size(tasks, method, run)
    with running(run):
        if size is not None:
            fit = _fit_samples(backend, tasks, method, parametrize, run, centre, size)
        else:
            sampling = None
            if method.solver == "stochastic":
                sampling = Sampling(method.batch_size, run.random_state.randint(2**31))
            shards = backend.shards(tasks, method.settings(sampling), centre)
            parametrization = parametrize(shards, run.random_state)
            stage = first_stage(run, parametrization.start())
            fit = _descend(shards, parametrization, method, run, stage, method.n_refreshes)
        warn_if_unfinished(run, fit.status)
    return fit


def _first_sample_size(tasks: list[TrainingTask], method: Method, run: Run) -> int | None:
    """None stands for all rows. A resumed fit goes on as it began."""
    size = first_size(tasks, method.loss) if method.solver == "auto" else None
    if run.checkpoint is None or run.checkpoint.saved is None:
        return size if run.tol >= LEAST_AUTO_TOL else None
    if not resumed_sample(run):
        return None
    if size is None:
        raise run.checkpoint.mismatch("it was fitted on samples, by solver='auto'")
    return size


def _fit_samples(
    backend: Backend,
    tasks: list[TrainingTask],
    method: Method,
    parametrize: Parametrize[P],
    run: Run,
    centre: Array | None,
    size: int,
) -> Fit[P]:
    """Fit ``size`` rows of each task, then twice as many, while held-out rows gain by it."""
    loss = method.loss
    seed = run.random_state.randint(2**31)
    samples = Samples(tasks, backend.row_hashes, loss, seed)
    sampling = Sampling(loss.batch_rows, seed, MATES) if loss.takes_batches else None
    run = replace(run, tol=max(run.tol, SAMPLE_TOL))
    n_resumed = resumed_sample(run)
    stage = None
    for n_doublings in count():
        sample = samples.of_size(size << n_doublings)
        n_samples = sum(len(task.rows) for task in sample)
        held_out = samples.held_out(sample)
        is_past = n_samples < n_resumed and bool(held_out)
        # The first sample sets the centre and the prior, so even a resumed fit needs it.
        if is_past and n_doublings > 0:
            continue
        is_batched = max(len(task.rows) for task in sample) > loss.batch_rows
        shards = backend.shards(sample, method.settings(sampling if is_batched else None), centre)
        centre = shards.extent.centre
        parametrization = parametrize(shards, run.random_state)
        stage = stage or first_stage(run, parametrization.start())
        if is_past:
            continue
        run.monitor.constants = {SAMPLE_SERIES: float(n_samples)}
        if stage.number > 0:
            break
        if n_doublings > 0 and loss.sums_over_anchors:
            # A new sample needs new targets, and the map so far finds better ones than X does.
            shards = shards.retargeted(parametrization.maps(stage.start))
        fit = _descend(shards, parametrization, method, run, stage, 0)
        if fit.status in ("stopped", "max_iter"):
            return fit
        is_last = not held_out or is_ample(size << n_doublings, n_samples, len(fit.x))
        if n_doublings > 0 and not is_last:
            maps = [parametrization.maps(x) for x in (stage.start, fit.x)]
            is_last = not has_improved(backend, held_out, method.features, centre, *maps)
        if is_last:
            if method.n_refreshes == 0:
                return fit
            stage = Stage(1, fit.x)
            break
        stage = Stage(0, fit.x)
        del fit  # or this sample's buffers would be held beside those of the next
    assert stage is not None
    return _descend(shards, parametrization, method, run, stage, method.n_refreshes)


def _descend(
    shards: Shards, parametrization: P, method: Method, run: Run, stage: Stage, n_refreshes: int
) -> Fit[P]:
    """Solve ``stage``, and those that follow it up to the last refresh of the targets."""
    new_solver = _solver_maker(method, parametrization)
    while True:
        if stage.number > 0:
            shards = shards.retargeted(parametrization.maps(stage.start))
        objective = partial(evaluate, shards, parametrization)
        settling = [Settling(shards, parametrization)] * method.stops_on_neighbours
        x, status = solve(run, stage, objective, new_solver(), *settling)
        if stage.number >= n_refreshes or status in ("stopped", "max_iter"):
            return Fit(parametrization, x, status, shards.extent)
        stage = Stage(stage.number + 1, x)


def evaluate(
    shards: Shards, parametrization: Parametrization, x: Array, request: Request
) -> Evaluation[float, Array]:
    """The whole objective at x, of shape (n_parameters,)."""
    loss = shards.evaluate(parametrization.maps(x), request)
    value, gradient = parametrization.objective(x, loss.value, loss.gradient)
    return Evaluation(value, gradient, loss.is_exact, loss.is_stale)


def _solver_maker(method: Method, parametrization: Parametrization) -> Callable[[], Solver]:
    if method.solver == "gd":
        return GradientDescent
    return partial(LBFGS, parametrization.preconditioner(), method.n_threads)
