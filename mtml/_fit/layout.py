"""The order in which a shard holds its rows: task by task, and class by class."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from .._data.supervision import Supervision
from .._linalg.segments import order_of_codes
from .._types import Array
from .training import TrainingTask


@dataclass(frozen=True)
class Layout:
    index: Array  # (n_samples,) the row of X at each position
    row_numbers: Array  # (n_samples,) the same rows, as the user counts them
    starts: Array  # (n_tasks + 1,) bounds of each task
    # (n_groups + 1,) bounds of the runs in which target neighbours are sought: each class, or each
    # task whose y holds numbers. A row without a y stands alone.
    group_starts: Array
    supervision: list[Supervision]  # of each task, counting positions from its start
    task_weights: Array  # (n_tasks,)

    @classmethod
    def of(cls, tasks: list[TrainingTask], rows: list[Array]) -> Self:
        """``rows[t]`` says where in X the rows of ``tasks[t]`` stand."""
        groups = [_groups(task) for task in tasks]
        orders = list(map(order_of_codes, groups))
        group_sizes = np.concatenate([np.bincount(part) for part in groups])
        return cls(
            np.concatenate([part[order] for part, order in zip(rows, orders, strict=True)]),
            np.concatenate([t.row_numbers[order] for t, order in zip(tasks, orders, strict=True)]),
            np.append(0, np.cumsum(list(map(len, rows)))),
            np.append(0, np.cumsum(group_sizes)),
            [task.supervision.take(order) for task, order in zip(tasks, orders, strict=True)],
            np.array([task.weight for task in tasks]),
        )

    def reordered(self, index: Array) -> Self:
        """The layout for another ``index``, which has moved rows only inside their groups."""
        position = np.empty(self.index.max() + 1, dtype=np.int64)
        order = np.empty_like(index)
        for first, stop in pairwise(self.starts):  # a row of X may serve in several tasks
            position[self.index[first:stop]] = np.arange(first, stop)
            order[first:stop] = position[index[first:stop]]
        supervision = [
            known.take(order[first:stop] - first)
            for known, (first, stop) in zip(self.supervision, pairwise(self.starts), strict=True)
        ]
        return replace(
            self, index=index, row_numbers=self.row_numbers[order], supervision=supervision
        )

    def y(self) -> Array:
        """Each row's number, or else a code for its group, of shape (n_samples,)."""
        if self.supervision[0].values is not None:
            return np.concatenate([np.asarray(known.values) for known in self.supervision])
        sizes = np.diff(self.group_starts)
        return np.repeat(np.arange(len(sizes)), sizes)

    def weights(self) -> Array | None:
        """Each row's weight in its task, of shape (n_samples,); None if there is no difference."""
        if all(known.weights is None for known in self.supervision):
            return None
        parts = zip(self.supervision, np.diff(self.starts), strict=True)
        return np.concatenate(
            [np.ones(n) if known.weights is None else known.weights for known, n in parts]
        )


def _groups(task: TrainingTask) -> Array:
    if task.supervision.labels is not None:
        return task.supervision.labels
    if task.supervision.values is not None:
        return np.zeros(len(task.rows), dtype=np.int64)
    return np.arange(len(task.rows))
