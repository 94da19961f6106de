"""Leaves HMTML's wild rows out, and keeps one of each set of labelled copies."""

from dataclasses import replace

import numpy as np

from .._data.distinct import distinct_rows
from .._data.outliers import find_wild_rows, warn_of_wild_rows
from .._types import Array, Matrix
from .data import ViewData
from .problem import Task


def wild_rows(X: Matrix, n_threads: int) -> Array:
    """The numbers of the wild rows of unlabelled X, of shape (n_samples, n_features)."""
    rows = np.arange(X.shape[0])
    return np.flatnonzero(find_wild_rows(X, rows, np.array([0, len(rows)]), 0 * rows, n_threads))


def others(n_samples: int, rows: list[Array]) -> Array:
    """The row numbers that are in none of ``rows``."""
    return np.setdiff1d(np.arange(n_samples), np.concatenate(rows))


def cleaned(data: ViewData, n_threads: int) -> ViewData:
    """An aligned row that is wild in one task leaves them all. Remote ones have left already."""
    wild: dict[str, list[int]] = {}
    tasks = dict(data.tasks)
    for t, task in data.tasks.items():
        if task.X is not None:
            tasks[t], found = _cleaned_task(task, task.X, n_threads)
            name, row_numbers = data.origins[t]
            wild.setdefault(name, []).extend(row_numbers[found])
    groups = list(data.unlabeled)
    for g, group in enumerate(groups if data.remote is None else ()):
        by_task = {t: wild_rows(X, n_threads) for t, X in group.items()}
        wild |= {aligned_name(g, len(groups), data.ids[t]): list(by_task[t]) for t in group}
        if any(map(len, by_task.values())):
            kept = others(next(iter(group.values())).shape[0], list(by_task.values()))
            groups[g] = {t: X[kept] for t, X in group.items()}
    warn_of_wild_rows(wild)
    return replace(data, tasks=tasks, unlabeled=groups)


def aligned_name(group: int, n_groups: int, task: object) -> str:
    return f"unlabeled{f'[{group}]' * (n_groups > 1)}[{task!r}]"


def _cleaned_task(task: Task, X: Matrix, n_threads: int) -> tuple[Task, Array]:
    supervision = task.supervision
    kept, wild = distinct_rows(X, supervision.labels, n_threads)
    # Tuples tell copies apart. And where each class is one repeated row, they are its only pairs.
    if supervision.has_tuples or supervision.has_targets != supervision.take(kept).has_targets:
        kept = others(X.shape[0], [wild])
    if len(kept) == X.shape[0]:
        return task, wild
    return Task(X[kept], supervision.take(kept)), wild
