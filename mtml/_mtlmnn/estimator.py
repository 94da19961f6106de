"""Multi-task large margin nearest neighbour, at full rank."""

from typing import Any, Self

import numpy as np

from .._base.learner import MetricLearner
from .._base.stored import StoredMaps
from .._data.dataset import Dataset
from .._data.supervision import SideInformation
from .._fit.backend import Backend, Shards
from .._fit.fit import Fit, Method, Parametrize
from .._fit.monitor import Callback
from .._fit.statistics import unit_length
from .._fit.training import TrainingTask
from .._io import checks
from .._io.state import Field, saved
from .._linalg.principal import square_root
from .._types import TaskIds, TaskMatrices, TaskValues
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_number, read_rank
from ..losses._lmca import LargeMargin
from .parametrization import SumOfMetrics


@saved(
    "mtml.MultiTaskLMNN",
    shared_components=Field("shared_components_", checks.floats("n_components", "n_features")),
)
class MultiTaskLMNN(MetricLearner, StoredMaps):
    """Multi-task LMNN (Parameswaran and Weinberger 2010): task t uses the metric ``M_0 + M_t``.

    ``M_0`` is drawn to the identity and each ``M_t`` to zero. It keeps a features x features
    matrix for each task, so reduce wide data first. Two points are our reading, as we could not
    check the paper: that it constrains each ``M_t`` as "strict" does, and that it weights both
    terms by 1, which is ``push_weight=0.5`` with the gammas halved.

    Parameters
    ----------
    n_components : int or None, default=None
        Cut each metric to its leading axes after the fit. None keeps them all.
    n_neighbors : int, default=3
    push_weight : float, default=0.5
    gamma_shared, gamma_task : float, default=50.0
        Weights of the two penalties. The loss is a sum, so they count for less as the rows grow.
    constraint : {"relaxed", "strict"}, default="relaxed"
        "strict" keeps each ``M_t`` positive semi-definite, so a task can only add to the shared
        metric. "relaxed", as in the authors' code, asks that only of ``M_0 + M_t``.
    normalize : bool, default=True
        Measure in units of the typical distance between target neighbours, not in those of X, and
        merge duplicates and leave out outliers.
    solver : {"auto", "lbfgs"}, default="auto"
        As in `SharedSubspace`: "auto" fits many rows by samples, and "lbfgs" takes every pair,
        as ``normalize=False`` does.
    max_iter : int, default=1000
    tol, callback, verbose, n_jobs
        As in `SharedSubspace`.

    Attributes
    ----------
    shared_components_ : ndarray of shape (n_components, n_features)
        The map of ``M_0``.
    tasks_, n_components_, n_iter_, history_, status_
        As in `SharedSubspace`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 3,
        push_weight: float = 0.5,
        gamma_shared: float = 50.0,
        gamma_task: float = 50.0,
        constraint: str = "relaxed",
        normalize: bool = True,
        solver: str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        callback: Callback | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.push_weight = push_weight
        self.gamma_shared = gamma_shared
        self.gamma_task = gamma_task
        self.constraint = constraint
        self.normalize = normalize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published problem, which is convex: strict constraints, in the units of X.

        The paper tunes the gammas; here they are 1.
        """
        settings: dict[str, Any] = {"constraint": "strict", "normalize": False}
        settings |= {"gamma_shared": 1.0, "gamma_task": 1.0}
        return cls(**(settings | overrides))

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        sample_weight: TaskValues | None = None,
    ) -> Self:
        """Learn the metrics. Arguments are as for `SharedSubspace.fit`."""
        return self._fit(self._threads(X, task), SideInformation(y, sample_weight=sample_weight))

    def _method(self) -> Method:
        check_choice("normalize", self.normalize, (True, False))
        check_choice("solver", self.solver, ("auto", "lbfgs"))
        push_weight = check_number("push_weight", self.push_weight, high=1, positive=True)
        return Method(
            LargeMargin(push_weight),
            self.n_neighbors,
            self._n_threads(),
            cleans_rows=self.normalize,
            solver=self.solver,
        ).exact_if(not self.normalize)

    def _parametrize(
        self, backend: Backend, tasks: list[TrainingTask]
    ) -> Parametrize[SumOfMetrics]:
        check_choice("constraint", self.constraint, ("relaxed", "strict"))
        gamma_shared = check_number("gamma_shared", self.gamma_shared, positive=True)
        gamma_task = check_number("gamma_task", self.gamma_task, positive=True)
        n_features = backend.data.columns[0].count
        self._rank(n_features)
        check_memory(
            n_features * (35 * n_features * (len(tasks) + 1) + 4 * backend.n_samples_here),
            "This fit",
            "Reduce the features.",
        )
        is_strict = self.constraint == "strict"

        def parametrize(shards: Shards, random_state: np.random.RandomState) -> SumOfMetrics:
            unit = unit_length(shards, None) if self.normalize else 1.0
            return SumOfMetrics(shards, unit, gamma_shared, gamma_task, is_strict)

        return parametrize

    def _rank(self, n_features: int) -> int:
        return read_rank(self.n_components, n_features, n_features)

    def _keep(self, fit: Fit[SumOfMetrics], data: Dataset, tasks: list[TrainingTask]) -> None:
        rank = self._rank(fit.extent.n_features)
        shared, own = (
            square_root(M)[..., :rank, :] / fit.parametrization.unit
            for M in fit.parametrization.metrics(fit.x)
        )
        maps = [shared] * len(data.ids)
        for task, L in zip(tasks, own, strict=True):
            maps[task.index] = L
        self.shared_components_ = shared
        self._store(data, maps, [fit.extent.centre] * len(maps))
