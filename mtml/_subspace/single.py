"""What the single-task estimators share with metric-learn's."""

from typing import Any, Self

import numpy as np

from .._base.metric import TaskMetric
from .._io import checks
from .._io.state import ITERATIONS, Field, saved
from .._types import Array
from .._validation.tasks import TaskRows
from .estimator import SharedSubspace


@saved(components=Field("components_", checks.floats("n_components", "n_features")), **ITERATIONS)
class SingleTaskMetric(TaskMetric):
    """One linear map, ``components_``, fitted as a multi-task model with a single task."""

    components_: Array
    preprocessor: Any
    warm_start: bool

    def _as_multi_task(self) -> SharedSubspace:
        raise NotImplementedError

    def _common_parameters(self) -> dict[str, Any]:
        names = ["n_components", "init", "max_iter", "verbose", "n_jobs", "random_state"]
        names += ["checkpoint", "checkpoint_seconds"]
        return {name: getattr(self, name) for name in names} | {"alpha": 0.0}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the metric from rows X and their class labels y."""
        if type(X) is dict:
            raise ValueError(
                f"{type(self).__name__} learns one metric from one matrix. For several tasks use "
                "a multi-task estimator, or wrap this one in mtml.baselines.PerTask or Pooled."
            )
        model = self._delegate()
        return self._adopt(model._fit(type(self).__name__, self._look_up(X, 1), None, y))

    def _delegate(self) -> SharedSubspace:
        model, is_warm = self._as_multi_task(), self.warm_start and hasattr(self, "components_")
        return model.set_params(init=self.components_) if is_warm else model

    def _adopt(self, model: SharedSubspace) -> Self:
        self.components_, self.n_components_ = model.shared_components_, model.n_components_
        self.n_iter_, self.history_ = model.n_iter_, model.history_
        self._remember([None], model._columns)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # type: ignore[override]
        """Fit, then transform the same rows."""
        return self.fit(X, y).transform(X)

    def pair_distance(self, pairs: Any, task: Any = None) -> Array:
        """The learned distance within each of ``pairs``, of shape (n_pairs, 2, n_features)."""
        return super().pair_distance(self._look_up(pairs, 2), task)

    def score_pairs(self, pairs: Any) -> Array:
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
