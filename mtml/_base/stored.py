"""A base for estimators that keep each task's whole map."""

from typing import Self

from .._data.dataset import Dataset
from .._io import checks
from .._io.state import Field, saved
from .._types import Array
from .metric import MultiTaskMetric


@saved(
    maps=Field("_maps", checks.per_task(checks.floats("n_components", "task_features"))),
    centres=Field("_centres", checks.per_task(checks.floats("task_features"))),
)
class StoredMaps(MultiTaskMetric):
    def _store(self, data: Dataset, maps: list[Array], centres: list[Array]) -> Self:
        self._maps = maps
        self._centres = centres
        self.n_components_ = len(maps[0])
        self._remember(data.ids, data.columns)
        return self

    def _linear(self, index: int) -> Array:
        return self._maps[index]

    def _centre(self, index: int) -> Array:
        return self._centres[index]
