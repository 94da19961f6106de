"""The one fit: a loss, a parametrization and a solver, over the rows that a back end holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
from .backend import Backend, Shards
from .parametrization import Parametrization
from .run import Run, running
from .settling import Settling
from .shard import Features, ShardSettings
from .solving import Stage, first_stage, solve, warn_if_unfinished
from .training import TrainingTask, identifying_arrays, read_training_tasks

P = TypeVar("P", bound=Parametrization)
# Makes a parametrization, once the shards are there to take its start and its priors from.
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
        check_choice("solver", self.solver, ("lbfgs", "gd", "stochastic"))
        if self.solver == "stochastic":
            if not self.loss.takes_batches:
                raise ValueError(
                    "solver='stochastic' needs a loss that takes batches, such as 'lmca' or 'nca'."
                )
            check_integer("batch_size", self.batch_size, 8)
        return self


@dataclass(frozen=True)
class Fit(Generic[P]):
    parametrization: P
    x: Array  # (n_parameters,) where the solver ended
    status: Status
    centre: Array  # (n_features,)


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
    sampling = None
    if method.solver == "stochastic":
        sampling = Sampling(method.batch_size, run.random_state.randint(2**31))
    with running(run):
        settings = ShardSettings(method.loss, method.n_neighbors, sampling, method.features)
        shards = backend.shards(tasks, settings, centre)
        parametrization = parametrize(shards, run.random_state)
        new_solver = _solver_maker(method, parametrization)
        stage = first_stage(run, parametrization.start())
        while True:
            if stage.number > 0:
                shards = shards.retargeted(parametrization.maps(stage.start))
            objective = partial(evaluate, shards, parametrization)
            settling = [Settling(shards, parametrization)] * method.stops_on_neighbours
            x, status = solve(run, stage, objective, new_solver(), *settling)
            if stage.number >= method.n_refreshes or status in ("stopped", "max_iter"):
                break
            stage = Stage(stage.number + 1, x)
        warn_if_unfinished(run, status)
    return Fit(parametrization, x, status, shards.extent.centre)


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
