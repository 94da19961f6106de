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
) -> Array:
    """Half of the 95 % interval of ``difference(rows)`` for each task, and then for their mean.

    It is a jackknife: each block of rows is left out in turn, in all tasks at once.
    ``blocks`` is (n_samples,), and the result (n_tasks + 1,). ``spans`` is the usual range of each
    task's score.
    """
    names = np.unique(blocks[np.concatenate(tasks)])
    changes = np.zeros((len(tasks), len(names)))
    counts = []
    for t, rows in enumerate(tasks):
        present = np.unique(blocks[rows])
        counts.append(len(present))
        if len(present) > 1:
            left_out = np.array([difference(rows[blocks[rows] != block]) for block in present])
            factor = np.sqrt(1 - 1 / len(present))
            changes[t, np.searchsorted(names, present)] = factor * (left_out - left_out.mean())
    floors = PHANTOM_ROWS * (spans / np.array([len(rows) for rows in tasks])) ** 2
    variances = np.append(
        (changes**2).sum(axis=1) + floors,
        np.sum(changes.mean(axis=0) ** 2) + floors.sum() / len(tasks) ** 2,
    )
    # With one block, or a score that is undefined without one, nothing can be said.
    widths = stats.t.ppf(0.975, np.subtract([*counts, len(names)], 1)) * np.sqrt(variances)
    return np.where(np.isnan(widths), np.inf, widths)
