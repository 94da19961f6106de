"""Leaves HMTML's outliers out, and keeps one of each set of labelled duplicates."""

from dataclasses import replace

import numpy as np

from .._data.distinct import distinct_rows
from .._data.outliers import find_outliers, warn_of_outliers
from .._linalg.matrices import row_hashes
from .._types import Array, Matrix
from .data import ViewData
from .problem import Task


def outlier_rows(X: Matrix, n_threads: int) -> Array:
    """The numbers of the outliers of unlabelled X, of shape (n_samples, n_features)."""
    rows = np.arange(X.shape[0])
    return np.flatnonzero(find_outliers(X, rows, np.array([0, len(rows)]), 0 * rows, n_threads))


def others(n_samples: int, rows: list[Array]) -> Array:
    """The row numbers that are in none of ``rows``."""
    return np.setdiff1d(np.arange(n_samples), np.concatenate(rows))


def cleaned(data: ViewData, n_threads: int) -> ViewData:
    """An outlier among one task's aligned rows leaves every task. Remote ones have left already."""
    outliers: dict[str, list[int]] = {}
    tasks = dict(data.tasks)
    for t, task in data.tasks.items():
        if task.X is not None:
            tasks[t], found = _cleaned_task(task, task.X, n_threads)
            name, row_numbers = data.origins[t]
            outliers.setdefault(name, []).extend(row_numbers[found])
    groups = list(data.unlabeled)
    for g, group in enumerate(groups if data.remote is None else ()):
        by_task = {t: outlier_rows(X, n_threads) for t, X in group.items()}
        outliers |= {aligned_name(g, len(groups), data.ids[t]): list(by_task[t]) for t in group}
        if any(map(len, by_task.values())):
            kept = others(next(iter(group.values())).shape[0], list(by_task.values()))
            groups[g] = {t: X[kept] for t, X in group.items()}
    warn_of_outliers(outliers)
    return replace(data, tasks=tasks, unlabeled=groups)


def aligned_name(group: int, n_groups: int, task: object) -> str:
    return f"unlabeled{f'[{group}]' * (n_groups > 1)}[{task!r}]"


def _cleaned_task(task: Task, X: Matrix, n_threads: int) -> tuple[Task, Array]:
    supervision = task.supervision
    kept, outliers = distinct_rows(X, supervision.labels, n_threads)
    # Tuples tell duplicates apart. And a class that is one repeated row has no other pairs.
    if supervision.has_tuples or supervision.has_targets != supervision.take(kept).has_targets:
        return task.take(others(X.shape[0], [outliers])), outliers
    if supervision.weights is None:
        return task.take(kept), outliers
    # Duplicates count once, at their mean weight.
    labels = np.zeros(X.shape[0]) if supervision.labels is None else supervision.labels
    keys = np.column_stack([row_hashes(X, n_threads), labels.astype(np.uint64)])
    sets = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    means = np.bincount(sets, supervision.weights) / np.bincount(sets)
    return task.take(kept, means[sets[kept]]), outliers
