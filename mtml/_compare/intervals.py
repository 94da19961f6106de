"""Intervals for a paired difference of any score, from held-out predictions."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from .._types import Array

N_BLOCKS = 20
# The variance of this many changed rows is always added. Without it, three lucky rows out of
# twenty would count as proof; with it, the verdict is close to that of an exact sign test.
PHANTOM_ROWS = 2


def half_widths(
    difference: Callable[[Array], float],
    tasks: list[Array],
    blocks: Array,
    spans: Array | float = 1.0,
    are_sampled: bool = False,
) -> Array:
    """Half of the 95 % interval of ``difference(rows)`` for each task, and then for their mean.

    It is a jackknife: each block of rows is left out in turn, in all tasks at once.
    ``blocks`` is (n_samples,), and the result (n_tasks + 1,). ``spans`` is the usual range of each
    task's score. A task with one block, or whose score is undefined without one, has an infinite
    interval. In the mean's it counts as a single draw, as all do if the tasks ``are_sampled``.
    """
    names = np.unique(blocks[np.concatenate(tasks)])
    changes = np.zeros((len(tasks), len(names)))
    counts = np.array([len(np.unique(blocks[rows])) for rows in tasks])
    for t, rows in enumerate(tasks):
        present = np.unique(blocks[rows])
        if len(present) > 1:
            left_out = np.array([difference(rows[blocks[rows] != block]) for block in present])
            factor = np.sqrt(1 - 1 / len(present))
            changes[t, np.searchsorted(names, present)] = factor * (left_out - left_out.mean())
    floors = PHANTOM_ROWS * (spans / np.array([len(rows) for rows in tasks])) ** 2
    is_unknown = (counts < 2) | np.isnan(changes).any(axis=1)
    is_draw = is_unknown | are_sampled
    total = np.sum(changes[~is_draw].sum(axis=0) ** 2) + floors.sum()
    if is_draw.any() and len(tasks) > 1:
        differences = np.array([difference(rows) for rows in tasks])
        total += np.sum((differences - differences.mean())[is_draw] ** 2) / (1 - 1 / len(tasks))
    n_units = len(tasks) if is_draw.mean() > 0.5 else len(names)
    variances = np.append((changes**2).sum(axis=1) + floors, total / len(tasks) ** 2)
    widths = stats.t.ppf(0.975, np.append(counts, n_units) - 1) * np.sqrt(variances)
    return np.where(np.isnan(widths), np.inf, widths)
