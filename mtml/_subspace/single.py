"""What the single-task estimators share with metric-learn's."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.learner import MetricLearner
from .._base.metric import TaskMetric
from .._fit import statistics
from .._fit.backend import Backend, Shards
from .._fit.fit import Fit, Parametrize
from .._fit.penalties import Penalties, fading_alpha, read_alpha
from .._fit.training import TrainingTask
from .._io import checks
from .._io.state import ABSENT, Field, saved
from .._types import Array, MatrixLike, TaskIds
from .._validation.supervision import SideInformation
from .._validation.tasks import TaskRows
from .parametrization import Subspace
from .plan import WarmStart, read_init, read_start
from .starts import starting_map


@saved(
    components=Field("components_", checks.floats("n_components", "n_features")),
    alpha=Field("alpha_", checks.number, ABSENT),
)
class SingleTaskMetric(MetricLearner, TaskMetric):
    """One linear map, ``components_``: a shared subspace with a single task."""

    components_: Array
    n_components: int | None
    init: str | ArrayLike
    alpha: float | str
    preprocessor: Any
    warm_start: bool

    def fit(
        self, X: MatrixLike, y: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X : matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            Class labels.
        sample_weight : array of shape (n_samples,)
            As in `SharedSubspace.fit`.
        """
        if type(X) is dict:
            raise ValueError(
                f"{type(self).__name__} learns one metric from one matrix. For several tasks use "
                "a multi-task estimator, or wrap this one in mtml.baselines.PerTask or Pooled."
            )
        return self._fit(
            self._threads(self._look_up(X, 1), None),
            SideInformation(y, sample_weight=sample_weight),
        )

    def _parametrize(self, backend: Backend, tasks: list[TrainingTask]) -> Parametrize[Subspace]:
        if len(backend.data.ids) > 1:
            raise ValueError(
                f"{type(self).__name__} learns one metric, but X holds several tasks. Wrap it in "
                "mtml.baselines.PerTask or Pooled."
            )
        warm = None
        if self._starts_warm(backend.data.ids, backend.data.columns):
            warm = WarmStart(self.components_, np.eye(len(self.components_))[None])
        n_neighbors = self._method().n_neighbors
        rank, start = read_start(backend, tasks, self.n_components, self.init, warm, n_neighbors)
        cold = read_init(self.init)
        labels = tasks[0].supervision.labels
        assert labels is not None
        if isinstance(cold, str) and cold == "auto" and rank <= labels.max():
            cold = "lda" if rank < backend.data.columns[0].count else cold
        start = cold if warm is None else start
        penalties = Penalties(self._alpha(backend.data, tasks), coupling=0)

        def parametrize(shards: Shards, random_state: np.random.RandomState) -> Subspace:
            prior = L0 = starting_map(start, rank, shards, random_state)
            stiffness = None
            if penalties.alpha:
                stiffness = statistics.column_shares(
                    statistics.close_scatter(shards, diagonal=True)
                )
                # A random map is no prior, and the last fit's would drift from fit to fit.
                if isinstance(cold, str) and cold == "random":
                    prior = starting_map("auto", rank, shards, random_state)
                elif warm is not None and (isinstance(cold, str) or cold.shape == L0.shape):
                    prior = starting_map(cold, rank, shards, random_state)
            return Subspace(shards, penalties, prior, L0, np.eye(rank)[None], stiffness=stiffness)

        return parametrize

    def _alpha(self, data: TaskRows, tasks: list[TrainingTask]) -> float:
        if (alpha := read_alpha(self.alpha)) is not None:
            return alpha
        faded = fading_alpha(data.columns[0].count, len(tasks[0].rows))
        return self._method().loss.prior_scale * faded

    def _keep(self, fit: Fit[Subspace], data: TaskRows, tasks: list[TrainingTask]) -> None:
        self.components_, _ = fit.parametrization.factors(fit.x)
        self.n_components_ = len(self.components_)
        self.alpha_ = self._alpha(data, tasks)

    def fit_transform(  # type: ignore[override]
        self, X: MatrixLike, y: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, then transform the same rows, to shape (n_samples, n_components)."""
        return self.fit(X, y, sample_weight=sample_weight).transform(X)

    def pair_distance(self, pairs: ArrayLike, task: TaskIds | None = None) -> Array:
        """The learned distance within each of ``pairs``, of shape (n_pairs, 2, n_features)."""
        return super().pair_distance(self._look_up(pairs, 2), task)

    def score_pairs(self, pairs: ArrayLike) -> Array:
        """metric-learn's older name for `pair_distance`."""
        return self.pair_distance(pairs)

    def _look_up(self, given: Any, index_ndim: int) -> Any:
        """The rows that ``given`` names, if it holds indices for the preprocessor."""
        if self.preprocessor is None or np.ndim(given) != index_ndim:
            return given
        indices = np.asarray(given)
        if not callable(self.preprocessor):
            return np.asarray(self.preprocessor)[indices]
        return np.reshape(self.preprocessor(indices.ravel()), (*indices.shape, -1))

    def _read(self, X: Any, task: Any) -> tuple[TaskRows, list[int]]:
        return super()._read(self._look_up(X, 1), task)

    def _linear(self, index: int) -> Array:
        return self.components_

    def _centre(self, index: int) -> Array:
        return np.zeros(self.components_.shape[1])
