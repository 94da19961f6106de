"""What HMTML and its cross-validated form share: reading tasks, and using the fitted views."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from .._fitting.hmtml.problem import RemoteRows, Task
from .._fitting.hmtml.view import View
from .._input.aligned import read_aligned
from .._input.cautions import caution_about_units, warn
from .._input.ids import read_ids
from .._input.matrices import Columns
from .._input.memory import check_memory
from .._input.parameters import check_integer
from .._input.supervision import Supervision, read_supervision
from .._input.tasks import listed, read_rows
from .._io import checks
from .._io.state import ITERATIONS, Field, saved
from .._rows import Rows, row_hashes
from .._search.neighbors import nearest_rows
from .._types import Array, Matrix
from .metric import MultiTaskMetric

_NOTHING = Supervision(None, *(np.empty((0, size), dtype=np.int64) for size in (2, 2, 3)))


@dataclass(frozen=True)
class ViewData:
    """Checked input, with tasks numbered in the order of ``ids``."""

    ids: list[Any]
    columns: list[Columns]
    tasks: dict[int, Task]
    unlabeled: list[dict[int, Matrix]]
    remote: RemoteRows | None = None  # set if ``unlabeled`` is a sample of rows held elsewhere
    remote_hashes: Iterable[Array] = ()  # of each matrix of those

    def arrays(self, n_threads: int) -> Iterator[Array | None]:
        """What a checkpoint's fingerprint covers."""
        for task in self.tasks.values():
            yield None if task.X is None else row_hashes(task.X, n_threads)
            yield from task.supervision.arrays()
        for group in self.unlabeled:
            yield np.array(list(group))
        if self.remote is not None:
            yield from self.remote_hashes
            return
        for group in self.unlabeled:
            yield from (row_hashes(X, n_threads) for X in group.values())


def read_views(
    X: Any,
    y: Any,
    task: Any,
    unlabeled: Any,
    pairs: Any,
    pair_labels: Any,
    known: dict[Any, Columns],
) -> ViewData:
    """Read the tasks to fit. Those in ``known`` are fitted already, and come first."""
    columns, given = dict(known), {}
    if X is not None:
        data = read_rows(X, task)
        told = read_supervision(data, y, pairs, pair_labels)
        if data.ids == [None] and unlabeled is not None:
            raise ValueError("With unlabeled=, name the tasks: pass X as a dict, or pass task=.")
        columns |= dict(zip(data.ids, data.columns, strict=True))
        given = {t: Task(data.matrix(i), told[i]) for i, t in enumerate(data.ids)}
    groups = read_aligned(unlabeled, columns)
    new = [t for t in columns if t not in known]
    if new != [None]:
        read_ids([*known, *new], "The set of task ids", len(columns))
    ids = [*known, *sorted(new)]
    tasks = {ids.index(t): given.get(t, Task(None, _NOTHING)) for t in ids[len(known) :]}
    numbered = [{ids.index(t): U for t, U in group.items()} for group in groups]
    _check_information(ids, tasks, numbered, bool(known))
    for i, found in tasks.items():
        rows = next((group[i] for group in numbered if i in group), found.X)
        caution_about_units(rows, columns[ids[i]])
    return ViewData(ids, [columns[t] for t in ids], tasks, numbered)


def _check_information(
    ids: list[Any], tasks: dict[int, Task], groups: list[dict[int, Matrix]], adding: bool
) -> None:
    linked = {t for group in groups if len(group) > 1 for t in group}
    told = {t for t, task in tasks.items() if task.has_classes or task.supervision.has_tuples}
    if not (told or linked or adding):
        raise ValueError(
            "There is nothing to learn from: every task has only one class or 1 sample, and no "
            "rows are aligned. Label two classes in some task, or pass unlabeled=."
        )
    if idle := [ids[t] for t in tasks if t not in told | linked]:
        warn(
            f"Task {listed(idle)} has only one class, or no labels, and no aligned rows, so it "
            "learns nothing. Label more rows, or add it to unlabeled."
        )


@saved(views=Field("_views", checks.per_task(checks.instance(View))), **ITERATIONS)
class ViewMetric(MultiTaskMetric):
    """A metric for each of several tasks whose features differ."""

    _views: list[View]

    def _verify_saved(self) -> None:
        super()._verify_saved()
        for view, columns in zip(self._views, self._columns, strict=True):
            checks.require(len(view.centre) == columns.count, "has a view of other columns")
            checks.require(view.factor.shape[1] == self.n_components_, "has a view of another rank")

    def _linear(self, index: int) -> Array:
        return self._views[index].on_columns(self._views[index].factor)

    def _centre(self, index: int) -> Array:
        return self._views[index].centre

    def transform_aligned(self, X: Any, task: Any = None) -> Any:
        """Map rows to a space in which the same object lies near itself in every task.

        `transform` compares rows of one task only; this is for search across tasks. Arguments
        and shapes are the same, and each row has unit length.
        """
        rows, indices = self._read(X, task)
        parts = []
        for i, index in enumerate(indices):
            view, (source, chosen) = self._views[index], rows.part(i)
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
        self, X: Any, gallery: Any, *, task: Any, gallery_task: Any, n_neighbors: int = 10
    ) -> tuple[Array, Array]:
        """For each row of X, the nearest rows of ``gallery``, which belongs to another task.

        Returns distances in the aligned space and row indices, nearest first, each of shape
        (n_samples, n_neighbors).
        """
        families = {self._views[self._index(t)].family for t in (task, gallery_task)}
        queries, rows = (
            self.transform_aligned(X, task),
            self.transform_aligned(gallery, gallery_task),
        )
        if len(families) > 1:
            raise ValueError(
                f"No aligned rows link task {task!r} to task {gallery_task!r}. Fit with some."
            )
        k = check_integer("n_neighbors", n_neighbors, 1, len(rows))
        check_memory(3 * len(queries) * k, "This search", "Ask for fewer rows at a time.")
        squares, indices = nearest_rows(queries, rows, k, self._n_threads())
        return np.sqrt(squares).astype(queries.dtype), indices
