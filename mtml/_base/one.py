"""A metric of one task, with the methods of metric-learn's estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.dataset import Dataset
from .._data.reading import is_keyed
from .._data.task_stack import TaskStack
from .._io import checks
from .._io.state import Field, saved
from .._types import Array, Preprocessor, TaskIds
from .metric import TaskMetric


@saved(components=Field("components_", checks.floats("n_components", "n_features")))
class OneMetric(TaskMetric):
    """One linear map, ``components_``. Indices for the ``preprocessor`` may stand for rows."""

    components_: Array
    preprocessor: Preprocessor | None

    def pair_distance(self, pairs: ArrayLike, task: TaskIds | None = None) -> Array:
        """The learned distance within each of ``pairs``, of shape (n_pairs, 2, n_features)."""
        return super().pair_distance(self._look_up(pairs, 2), task)

    def score_pairs(self, pairs: ArrayLike) -> Array:
        """metric-learn's older name for `pair_distance`."""
        return self.pair_distance(pairs)

    def _training_matrix(self, X: Any) -> Any:
        if is_keyed(X) or isinstance(X, TaskStack):
            raise ValueError(
                f"{type(self).__name__} learns one metric from one matrix. For several tasks use "
                "a multi-task estimator, or wrap this one in mtml.baselines.PerTask or Pooled."
            )
        return self._look_up(X, 1)

    def _look_up(self, given: Any, index_ndim: int) -> Any:
        """The rows that ``given`` names, if it holds indices for the preprocessor."""
        if self.preprocessor is None or np.ndim(given) != index_ndim:
            return given
        indices = np.asarray(given)
        if callable(self.preprocessor):
            return np.reshape(self.preprocessor(indices.ravel()), (*indices.shape, -1))
        points = np.asarray(self.preprocessor)
        if points.ndim != 2:
            raise ValueError("preprocessor must be a matrix of points, a function, or None.")
        if (
            indices.dtype.kind not in "iu"
            or ((indices < -len(points)) | (indices >= len(points))).any()
        ):
            raise ValueError(
                f"Indices for the preprocessor must be integers from 0 to {len(points) - 1}. "
                "Pass those, or the points themselves."
            )
        return points[indices]

    def _read(self, X: Any, task: Any) -> tuple[Dataset, list[int]]:
        return super()._read(self._look_up(X, 1), task)

    def _linear(self, index: int) -> Array:
        return self.components_

    def _centre(self, index: int) -> Array:
        return np.zeros(self.components_.shape[1])
