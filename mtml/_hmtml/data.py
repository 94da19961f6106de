"""Reading HMTML's input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.aligned import read_aligned
from .._data.reading import read_training_rows
from .._data.supervision import SideInformation, Supervision
from .._data.unlabelled import read_supervision_and_weights
from .._linalg.matrices import row_hashes
from .._text import listed
from .._types import Array, Matrix
from .._validation.ids import read_ids
from .._validation.matrices import Columns
from .._validation.units import warn_if_units_differ
from .._warnings import warn
from .problem import RemoteRows, Task

_NOTHING = Supervision(None, *(np.empty((0, size), dtype=np.int64) for size in (2, 2, 3)))


@dataclass(frozen=True)
class ViewData:
    """Checked input, with tasks numbered in the order of ``ids``."""

    ids: list[Any]
    columns: list[Columns]
    tasks: dict[int, Task]
    unlabeled: list[dict[int, Matrix]]
    origins: dict[int, tuple[str, Array]]  # the name of each task's X, and its rows' numbers there
    remote: RemoteRows | None = None  # set if ``unlabeled`` is a sample of rows held elsewhere
    remote_hashes: Iterable[Array] = ()  # of each matrix of those

    @property
    def most_classes(self) -> int:
        labels = [task.supervision.labels for task in self.tasks.values()]
        return max([int(codes.max()) + 1 for codes in labels if codes is not None], default=0)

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
    X: Any, task: Any, side: SideInformation, unlabeled: Any, known: dict[Any, Columns]
) -> ViewData:
    """Read the tasks to fit. Those in ``known`` are fitted already, and come first."""
    columns = dict(known)
    given = {}
    origins = {}
    if X is not None:
        data = read_training_rows(X, task)
        supervision, weights = read_supervision_and_weights(data, side)
        if data.ids == [None] and unlabeled is not None:
            raise ValueError("With unlabeled=, name the tasks: pass X as a dict, or pass task=.")
        for i, (t, rows) in enumerate(zip(data.ids, data.positions, strict=True)):
            if len(kept := np.flatnonzero(weights[rows])):
                columns[t] = data.columns[i]
                given[t] = Task(data.matrix(i), supervision[i]).take(kept, weights[rows[kept]])
                origins[t] = (data.name(i), kept if data.keyed else rows[kept])
    groups = read_aligned(unlabeled, columns)
    new = [t for t in columns if t not in known]
    if new != [None]:
        read_ids([*known, *new], "The set of task ids", len(columns))
    ids = [*known, *sorted(new)]
    tasks = {ids.index(t): given.get(t, Task(None, _NOTHING)) for t in ids[len(known) :]}
    numbered = [{ids.index(t): U for t, U in group.items()} for group in groups]
    _check_information(ids, tasks, numbered, bool(known))
    for i, found in tasks.items():
        matrix = next((group[i] for group in numbered if i in group), found.X)
        warn_if_units_differ(matrix, columns[ids[i]])
    return ViewData(
        ids,
        [columns[t] for t in ids],
        tasks,
        numbered,
        {ids.index(t): origin for t, origin in origins.items()},
    )


def _check_information(
    ids: list[Any], tasks: dict[int, Task], groups: list[dict[int, Matrix]], adding: bool
) -> None:
    linked = {t for group in groups if len(group) > 1 for t in group}
    supervision = {
        t for t, task in tasks.items() if task.has_classes or task.supervision.has_tuples
    }
    if not (supervision or linked or adding):
        raise ValueError(
            "There is nothing to learn from: every task has only one class or 1 sample, and no "
            "rows are aligned. Label two classes in some task, or pass unlabeled=."
        )
    if idle := [ids[t] for t in tasks if t not in supervision | linked]:
        warn(
            f"Task {listed(idle)} has only one class, or no labels, and no aligned rows, so it "
            "learns nothing. Label more rows, or add it to unlabeled."
        )
