"""What HMTML and its cross-validated form share: using the fitted views."""

from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from .._base.metric import MultiTaskMetric
from .._io import checks
from .._io.state import ITERATIONS, Field, saved
from .._linalg.rows import Rows
from .._search.neighbors import nearest_rows
from .._types import Array, Id, MatrixLike, TaskIds, TaskMatrices
from .._validation.matrices import Columns
from .._validation.memory import check_memory
from .._validation.parameters import check_integer
from .view import View


@saved(views=Field("_views", checks.per_task(checks.instance(View))), **ITERATIONS)
class ViewMetric(MultiTaskMetric):
    """A metric for each of several tasks whose features differ."""

    _views: list[View]

    def _verify_saved(self) -> None:
        super()._verify_saved()
        for view, columns in zip(self._views, self._columns, strict=True):
            checks.require(len(view.centre) == columns.count, "has a view of other columns")
            checks.require(view.factor.shape[1] == self.n_components_, "has a view of another rank")

    def _columns_of_any_task(self, task: Any) -> Columns | None:
        return self._columns[0] if task is None else None

    def _linear(self, index: int) -> Array:
        return self._views[index].on_columns(self._views[index].factor)

    def _centre(self, index: int) -> Array:
        return self._views[index].centre

    def transform_aligned(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """Map rows to a space in which the same object lies near itself in every task.

        `transform` compares rows of one task only; this is for search across tasks. Arguments
        and shapes are the same, and each row has unit length.
        """
        rows, indices = self._read(X, task)
        parts = []
        for i, index in enumerate(indices):
            view = self._views[index]
            source, chosen = rows.part(i)
            if view.aligned is None:
                raise ValueError(
                    f"Task {self.tasks_.tolist()[index]!r} has no aligned space. Fit with "
                    "aligned_space=True, and with unlabelled rows that link it to another task."
                )
            centred = Rows(source, chosen, view.centre, self._n_threads())
            Z = centred.project(view.on_columns(view.aligned[:-1])) + view.aligned[-1]
            parts.append(normalize(Z).astype(source.dtype))
        return rows.assemble(parts)

    def search(
        self,
        X: MatrixLike,
        gallery: MatrixLike,
        *,
        task: Id,
        gallery_task: Id,
        n_neighbors: int = 10,
    ) -> tuple[Array, Array]:
        """For each row of X, the nearest rows of ``gallery``, which belongs to another task.

        Returns distances in the aligned space and row indices, nearest first, each of shape
        (n_samples, n_neighbors).
        """
        families = {self._views[self._index(t)].family for t in (task, gallery_task)}
        queries = self.transform_aligned(X, task)
        rows = self.transform_aligned(gallery, gallery_task)
        if len(families) > 1:
            raise ValueError(
                f"No aligned rows link task {task!r} to task {gallery_task!r}. Fit with some."
            )
        k = check_integer("n_neighbors", n_neighbors, 1, len(rows))
        check_memory(3 * len(queries) * k, "This search", "Ask for fewer rows at a time.")
        squares, indices = nearest_rows(queries, rows, k, self._n_threads())
        return np.sqrt(squares).astype(queries.dtype), indices
