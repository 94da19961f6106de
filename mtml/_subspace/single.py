"""The fit that `LMNN` and `NCA` share."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.learner import MetricLearner
from .._base.one import OneMetric
from .._data.dataset import Dataset
from .._data.supervision import SideInformation
from .._fit import statistics
from .._fit.backend import Backend, Shards
from .._fit.fit import LEAST_AUTO_TOL, Fit, Method, Parametrize
from .._fit.penalties import fading_alpha, read_alpha
from .._fit.run import Run
from .._fit.threads import ThreadBackend
from .._fit.training import TrainingTask
from .._io import checks
from .._io.state import ABSENT, Field, saved
from .._types import Array, FilePath, MatrixLike
from .._validation.parameters import check_choice
from ..losses._protocol import Loss
from .one_map import Ridge, WholeMap
from .plan import WarmStart, check_fit_memory, read_init, read_rank_and_start
from .span import Span, is_smaller
from .starts import Starts

DEAR_VALUES = 1 << 19  # rows times rank


@saved(alpha=Field("alpha_", checks.number, ABSENT))
class SingleTaskMetric(MetricLearner, OneMetric):
    """A shared subspace with a single task."""

    n_components: int | None
    init: str | ArrayLike
    alpha: float | str
    solver: str
    warm_start: bool
    callback: Any
    checkpoint: FilePath | None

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
        backend = self._threads(self._training_matrix(X), None)
        return self._fit(backend, SideInformation(y, sample_weight=sample_weight))

    def _method_of(self, loss: Loss, n_neighbors: int) -> Method:
        check_choice("solver", self.solver, ("auto", "lbfgs"))
        is_published = read_alpha(self.alpha) == 0
        method = Method(loss, n_neighbors, self._n_threads(), not is_published, solver=self.solver)
        return method.exact_if(is_published)

    def _solve(
        self, backend: Backend, tasks: list[TrainingTask], method: Method, run: Run
    ) -> Fit[WholeMap | Span]:
        # A point in the span of one sample is none in that of the next.
        n_features = backend.data.columns[0].count
        rank = self.n_components if isinstance(self.n_components, Integral) else n_features
        may_use_span = is_smaller(len(tasks[0].rows), n_features, int(rank))
        return super()._solve(backend, tasks, method.exact_if(may_use_span), run)

    def _parametrize(
        self, backend: Backend, tasks: list[TrainingTask]
    ) -> Parametrize[WholeMap | Span]:
        if len(backend.data.ids) > 1:
            raise ValueError(
                f"{type(self).__name__} learns one metric, but X holds several tasks. Wrap it in "
                "mtml.baselines.PerTask or Pooled."
            )
        warm = None
        if self._starts_warm(backend.data.ids, backend.data.columns):
            warm = WarmStart(self.components_, np.eye(len(self.components_))[None])
        method = self._method()
        n_features = backend.data.columns[0].count
        n_samples = len(tasks[0].rows)
        cold = read_init(self.init)
        rank, start = read_rank_and_start(n_features, tasks, self.n_components, self.init, warm)
        labels = tasks[0].supervision.labels
        assert labels is not None
        if _is_named(cold, "auto") and rank <= labels.max() and rank < n_features:
            cold = "lda"
        start = cold if warm is None else start
        in_span = is_smaller(n_samples, n_features, rank) and self._may_use_span(
            backend, cold, warm
        )
        n_parameters = rank * n_features
        n_held = n_parameters + 6 * n_samples * n_features if in_span else 30 * n_parameters
        check_fit_memory(backend, rank, method.n_neighbors, n_held)
        starts = Starts(rank)

        def parametrize(shards: Shards, random_state: np.random.RandomState) -> WholeMap | Span:
            alpha = self._alpha(backend.data, shards.extent.n_samples)
            ridge = Ridge.of(shards, alpha)
            if in_span and rank == n_features and _is_named(start, "auto", "identity"):
                unit = statistics.unit_length(shards, None) if start == "auto" else 1
                return Span(shards, ridge, float(1 / unit), method.n_threads)
            prior = L0 = starts.of(start, shards, random_state)
            if in_span:
                return Span(shards, ridge, prior, method.n_threads)
            # A random map is no prior, and the last fit's would drift from fit to fit.
            if alpha and _is_named(cold, "random"):
                prior = starts.of("auto", shards, random_state)
            elif alpha and warm is not None and (isinstance(cold, str) or cold.shape == L0.shape):
                prior = starts.of(cold, shards, random_state)
            return WholeMap(shards, ridge, prior, L0, method.n_threads)

        return parametrize

    def _may_use_span(self, backend: Backend, cold: str | Array, warm: WarmStart | None) -> bool:
        """It starts at the prior, needs all rows here, and never holds the whole map."""
        starts_at_prior = warm is None and not _is_named(cold, "random")
        is_watched = self.callback is not None or self.checkpoint is not None
        return starts_at_prior and not is_watched and isinstance(backend, ThreadBackend)

    def _stops_on_neighbours(self, data: Dataset, run: Run) -> bool:
        """Only for the defaults, and where steps are dear: a set objective is minimised in full."""
        rank = self.n_components or data.columns[0].count
        is_dear = isinstance(rank, Integral) and data.n_samples * int(rank) >= DEAR_VALUES
        return is_dear and read_alpha(self.alpha) is None and run.tol >= LEAST_AUTO_TOL

    def _alpha(self, data: Dataset, n_samples: int) -> float:
        if (alpha := read_alpha(self.alpha)) is not None:
            return alpha
        faded = fading_alpha(data.columns[0].count, n_samples)
        return self._method().loss.prior_scale * faded

    def _keep(self, fit: Fit[WholeMap | Span], data: Dataset, tasks: list[TrainingTask]) -> None:
        self.components_ = fit.parametrization.matrix(fit.x)
        self.n_components_ = len(self.components_)
        self.alpha_ = self._alpha(data, fit.extent.n_samples)

    def fit_transform(  # type: ignore[override]
        self, X: MatrixLike, y: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit, then transform the same rows, to shape (n_samples, n_components)."""
        return self.fit(X, y, sample_weight=sample_weight).transform(X)


def _is_named(start: str | Array, *names: str) -> bool:
    return isinstance(start, str) and start in names
