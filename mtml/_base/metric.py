"""The methods of a fitted metric, for any estimator that gives each task an affine map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._linalg.rows import apply_map
from .._types import Array, Id, Matrix
from .._validation.memory import check_memory
from .._validation.parameters import check_choice
from .affine import AffineMap
from .landmarks import Landmarks
from .transformer import TaskTransformer


class Computed(Sequence[Array]):
    """A read-only sequence whose items are computed when asked for."""

    def __init__(self, item: Callable[[int], Array], length: int) -> None:
        self._item = item
        self._length = length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, at: Any) -> Any:
        chosen = range(self._length)[at]
        if isinstance(chosen, range):
            return [self[i] for i in chosen]
        item = self._item(chosen).view()
        item.flags.writeable = False
        return item

    def __repr__(self) -> str:
        return f"<one array for each of {self._length} tasks>"


@dataclass(frozen=True)
class Distance:
    """The distance ``|L (u - v)|`` between two vectors, as a function that can be pickled."""

    L: Array
    landmarks: Landmarks | None = None  # if there are any, L acts on their features

    def __call__(self, u: Any, v: Any, squared: bool = False) -> float:
        n_features = (self.L if self.landmarks is None else self.landmarks.rows).shape[1]
        ends = [np.asarray(end, dtype=float).squeeze() for end in (u, v)]
        if any(end.size != n_features or end.ndim > 1 for end in ends):
            raise ValueError(
                f"The metric takes two vectors of {n_features} features; got shapes "
                f"{np.shape(u)} and {np.shape(v)}. For many pairs, use pair_distance."
            )
        if self.landmarks is not None:
            ends = list(self.landmarks(np.vstack(ends), 1))
        z = self.L @ (ends[0] - ends[1]).ravel()
        return float(z @ z if squared else np.sqrt(z @ z))


class TaskMetric(TaskTransformer):
    """Each task's embedding is an affine map: of the rows, or of their landmark features."""

    _landmarks: Landmarks | None = None

    def _linear(self, index: int) -> Array:
        """The matrix of a task's map. It has shape (n_components, n_features)."""
        raise NotImplementedError

    def _centre(self, index: int) -> Array:
        """The point that a task's map sends to zero. It has shape (n_features,)."""
        raise NotImplementedError

    def _apply(self, index: int, X: Matrix, rows: Array) -> Array:
        L = self._linear(index)
        if self._landmarks is not None:
            return self._landmarks.embed(X[rows], L, self._centre(index), self._n_threads())
        return apply_map(X, rows, L, self._centre(index), self._n_threads())

    def for_task(self, task: Id | None = None, *, dtype: DTypeLike | None = None) -> AffineMap:
        """One task's metric as a plain, fitted transformer that needs no ``task``.

        ``dtype`` is "float32", as FAISS wants, or "float64"; None follows the input.
        """
        index = self._index(task)
        name = None if dtype is None else np.dtype(dtype).name
        check_choice("dtype", name, (None, "float32", "float64"))
        L = self._linear(index).copy()
        centre = self._centre(index).copy()
        return AffineMap()._hold(
            L, centre, self._columns[index], self.get_feature_names_out(), name, self._landmarks
        )

    def get_metric(self, task: Id | None = None) -> Callable[..., float]:
        """One task's distance as a picklable function ``metric(u, v, squared=False)``."""
        return Distance(self._linear(self._index(task)).copy(), self._landmarks)

    def get_mahalanobis_matrix(self, task: Id | None = None) -> Array:
        """One task's matrix M, whose squared distance is ``(u - v) @ M @ (u - v)``.

        It has shape (n_features, n_features).
        """
        L = self._linear(self._index(task))
        if self._landmarks is not None:
            raise ValueError(
                "A kernel metric has no Mahalanobis matrix: it stretches each part of the space "
                "differently. Use transform, pair_distance or get_metric, or fit with kernel=None."
            )
        check_memory(L.shape[1] ** 2, "The Mahalanobis matrix", "Use components_ instead.")
        return L.T @ L


class MultiTaskMetric(TaskMetric):
    """Task ``tasks_[i]`` maps x to ``components_[i] @ x + offsets_[i]``."""

    @property
    def components_(self) -> Sequence[Array]:
        """Each task's matrix, of shape (n_components, n_features), computed on access."""
        return Computed(self._linear, len(self.tasks_))

    @property
    def offsets_(self) -> Sequence[Array]:
        """Each task's offset, of shape (n_components,), computed on access."""
        return Computed(lambda i: -self._linear(i) @ self._centre(i), len(self.tasks_))
