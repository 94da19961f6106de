"""The base of the estimators in which each task refines a shared map, under any loss."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.dataset import Dataset
from .._data.reading import one_id
from .._data.supervision import SideInformation
from .._fit.backend import Extent
from .._fit.fit import Fit, Method, Parametrize, fit_maps, read_tasks
from .._fit.penalties import Penalties, fading_alpha, read_alpha
from .._fit.run import read_run
from .._fit.training import TrainingTask
from .._io import checks
from .._io.state import ABSENT, Field, saved
from .._types import Array, Id, MatrixLike, TaskIds, TaskMatrices, TaskValues
from .._validation.matrices import saved_columns
from .._validation.parameters import check_choice, check_number
from ..losses._named import read_loss
from ..losses._protocol import Loss
from .learner import MetricLearner
from .metric import MultiTaskMetric


@saved(
    columns=Field("_columns", checks.per_task(saved_columns("n_features"))),
    centre=Field("_mean", checks.floats("n_features")),
    alpha=Field("alpha_", checks.number, ABSENT),
)
class SharedAndOwn(MetricLearner, MultiTaskMetric):
    """A subclass keeps the shared part. Each task's own part is kept here, in ``_own``."""

    loss: Any
    alpha: float | str
    alpha_: float
    coupling: float
    n_neighbors: int
    n_refreshes: int
    solver: str
    batch_size: int
    unseen_tasks: str
    _least_alpha: ClassVar = 0.0  # of `_auto_alpha`
    _own: Array  # (n_tasks, ...)
    _mean: Array  # (n_features,)

    def _keep_shared(self, fit: Fit[Any]) -> Array:
        """Store the shared part and ``n_components_``, and return the own parts."""
        raise NotImplementedError

    def _neutral(self) -> Array:
        """The own part that leaves the stored shared part as it is."""
        raise NotImplementedError

    def _auto_alpha(self, n_features: int, n_samples: int) -> float:
        """What "auto" means for that many distinct rows, under a loss as steep as LMCA's."""
        raise NotImplementedError

    def _parametrize_new_task(self, penalties: Penalties) -> Parametrize[Any]:
        """A parametrization of one task's own part, with the stored shared part fixed."""
        raise NotImplementedError

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        pairs: TaskValues | None = None,
        pair_labels: TaskValues | None = None,
        triplets: TaskValues | None = None,
        sample_weight: TaskValues | None = None,
    ) -> Self:
        """Learn the metrics.

        Parameters
        ----------
        X : matrix of shape (n_samples, n_features), or dict of them keyed by task
        y : array of shape (n_samples,), or dict of them
            Class labels, of which each task has its own set; or numbers, if the loss is for them.
            A shared subspace also takes (n_samples, n_labels), with gaps, in place of ``task``.
        task : array of shape (n_samples,)
            Each row's task. None means a single task.
        pairs, pair_labels : arrays of shape (n_pairs, 2) and (n_pairs,), or dicts of them
            Row indices into X, and 1 for similar or -1 for dissimilar.
        triplets : array of shape (n_triplets, 3), or dict of them
            Row indices; the first row should be nearer to the second than to the third.
            Cross-validation cannot renumber pairs or triplets: split them yourself.
        sample_weight : array of shape (n_samples,), or dict of them
            A weight of k equals k copies of the row, and 0 drops it. Only their ratios matter.
            Without any penalty the objective is the published one, in which copies are each
            other's neighbours; a weight then only multiplies its row's terms.
        """
        given = SideInformation(y, pairs, pair_labels, triplets, sample_weight)
        return self._fit(self._threads(X, task), given)

    def add_task(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        *,
        task: Id,
        pairs: ArrayLike | None = None,
        pair_labels: ArrayLike | None = None,
        triplets: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit one more task under the shared map, in place. The others' outputs do not change.

        X is one matrix of shape (n_samples, n_features), and ``task`` one new id. The rest are as
        for `fit`.
        """
        X, new = self._new_task(X, task)
        name = type(self).__name__
        method = replace(self._method().checked(), features=self._landmarks)
        run = read_run(name, {**self._run_params(), "checkpoint": None})
        backend = self._threads(X, one_id(new))
        self._columns[0].check(backend.data.columns[0], "X", name)
        given = SideInformation(y, pairs, pair_labels, triplets, sample_weight)
        own = self._neutral()[None]
        if tasks := read_tasks(backend, given, method, adding=True):
            parametrize = self._parametrize_new_task(self._penalties_of_new_task(tasks))
            fit = fit_maps(backend, tasks, method, parametrize, run, self._mean)
            own = fit.parametrization.maps(fit.x).own
        self._own = np.concatenate([self._own, own])
        self._remember([*self.tasks_.tolist(), new], [*self._columns, self._columns[0]])
        return self

    def _loss(self) -> Loss:
        return read_loss(self.loss)

    def _penalties(self, n_features: int, extent: Extent) -> Penalties:
        alpha = read_alpha(self.alpha)
        if alpha is None:
            alpha = self._auto_alpha(n_features, extent.n_samples)
            if extent.is_sampled:  # tasks this large can fit their own parts
                alpha = min(alpha, fading_alpha(extent.n_features, int(extent.sizes.mean())))
            alpha *= self._loss().prior_scale
        return Penalties(alpha, self.coupling)

    def _penalties_of_new_task(self, tasks: list[TrainingTask]) -> Penalties:
        """A new task is held as firmly as the others were, unless they were very large."""
        if read_alpha(self.alpha) is None and hasattr(self, "alpha_"):
            least = self._loss().prior_scale * self._least_alpha
            return Penalties(max(self.alpha_, least), self.coupling)
        return self._penalties(self._columns[0].count, Extent.of(tasks, self._mean))

    def _method(self) -> Method:
        check_choice("unseen_tasks", self.unseen_tasks, ("raise", "shared"))
        has_penalty = check_number("coupling", self.coupling) > 0
        has_penalty |= read_alpha(self.alpha) != 0
        return Method(
            self._loss(),
            self.n_neighbors,
            self._n_threads(),
            has_penalty,
            self.n_refreshes,
            self.solver,
            self.batch_size,
        ).exact_if(read_alpha(self.alpha) == 0)

    def _keep(self, fit: Fit[Any], data: Dataset, tasks: list[TrainingTask]) -> None:
        learned = self._keep_shared(fit)
        self._own = np.array([self._neutral()] * len(data.ids))
        self._own[[task.index for task in tasks]] = learned
        self._mean = fit.extent.centre
        self.alpha_ = self._penalties(data.columns[0].count, fit.extent).alpha

    def _last_own(self, data: Dataset, tasks: list[TrainingTask]) -> Array:
        """For a warm start: the tasks' own parts in the last fit, of shape (n_tasks, ...)."""
        last = dict(zip(self.tasks_.tolist(), self._own, strict=True))
        return np.array([last.get(data.ids[task.index], self._neutral()) for task in tasks])

    def _serves_unseen_tasks(self) -> bool:
        return self.unseen_tasks == "shared"

    def _centre(self, index: int) -> Array:
        return self._mean
