"""Smaller parts of a split, for work that must stay cheap. Rows run task by task."""

import numpy as np

from .._linalg.matrices import evenly_spaced
from .._types import Array
from .splits import Split

LEAST_TASKS = 4  # kept when whole tasks are left out


def narrowed(split: Split, tasks: Array, most: int, most_in_task: int, most_tested: int) -> Split:
    """With at most that many rows, and no test row of a task without training rows.

    Whole tasks go first, so that the others keep their size. ``tasks`` is (n_samples,).
    """
    train = thinned(split.train, tasks, most_in_task)
    if len(train) > most:
        present = np.unique(tasks[train])
        n_kept = max(LEAST_TASKS, len(present) * most // len(train))
        train = train[np.isin(tasks[train], present[evenly_spaced(len(present), n_kept)])]
        train = train[evenly_spaced(len(train), most)]
    test = split.test[np.isin(tasks[split.test], tasks[train])]
    return Split(train, test[evenly_spaced(len(test), most_tested)])


def thinned(rows: Array, tasks: Array, most: int) -> Array:
    """At most ``most`` evenly spaced rows of each task among the ascending ``rows``."""
    owners = tasks[rows]
    ranks = np.arange(len(rows)) - np.searchsorted(owners, owners)
    return rows[ranks * most % np.bincount(owners)[owners] < most]


def runs_of(tasks: Array) -> list[tuple[int, slice]]:
    """Each task in the ascending ``tasks``, of shape (n_samples,), and its rows."""
    present, firsts = np.unique(tasks, return_index=True)
    stops = [*firsts[1:], len(tasks)]
    return [(int(t), slice(a, b)) for t, a, b in zip(present, firsts, stops, strict=False)]
