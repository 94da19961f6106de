"""Wild rows: those so far from all the others, as a missing-value code is, that they would rule."""

from typing import Any

import numpy as np

from .._linalg.rows import squared_distances
from .._linalg.segments import task_of_rows
from .._types import Array, Matrix
from .._warnings import warn
from .tasks import listed

# A row is wild at this many times the distance from the others that nine in ten rows keep within.
WILD_RATIO = 4.0
# A row's distance from the others is the median of those from this many of them.
N_REFERENCES = 7


def find_wild_rows(X: Matrix, index: Array, starts: Array, groups: Array, n_threads: int) -> Array:
    """A mask of the rows ``X[index]`` that are far both from their task and from their class.

    Task t has the positions ``starts[t]:starts[t + 1]``. ``index``, the result and ``groups``, a
    code for each row's class that no other task uses, are (n_samples,).
    """
    tasks = task_of_rows(starts)
    from_task = _from_the_others(X, index, tasks, n_threads)
    ranked = from_task[np.lexsort((from_task, tasks))]
    usual = ranked[np.maximum(starts[1:] - 1 - -(-np.diff(starts) // 10), starts[:-1])]
    limits = np.where(usual > 0, WILD_RATIO**2 * usual, np.inf)[tasks]
    is_wild = from_task > limits
    if is_wild.any():
        # A small class may rightly lie far off, if its rows lie there together.
        mates = np.flatnonzero(np.isin(groups, groups[is_wild]))
        from_class = _from_the_others(X, index[mates], groups[mates], n_threads)
        is_alone = np.bincount(groups)[groups[mates]] == 1
        is_wild[mates] &= is_alone | (from_class > limits[mates])
    return is_wild


def _from_the_others(X: Matrix, index: Array, groups: Array, n_threads: int) -> Array:
    """Each row's median squared distance from some evenly spaced rows of its group."""
    members = index[np.argsort(groups, kind="stable")]
    sizes = np.bincount(groups)
    firsts = (np.cumsum(sizes) - sizes)[groups]
    sizes = sizes[groups]
    squares = np.empty((N_REFERENCES, len(index)))
    for at in range(N_REFERENCES):
        references = members[firsts + (2 * at + 1) * sizes // (2 * N_REFERENCES)]
        squares[at] = squared_distances(X, np.column_stack([index, references]), n_threads)
    # In a group of two, each row is its own reference about half of the time.
    return np.where(sizes == 2, squares.max(axis=0), np.median(squares, axis=0))


def warn_of_wild_rows(rows: dict[str, Any], are_left_out: bool = True) -> None:
    """``rows`` holds the numbers of the wild rows, by the name of the matrix that they are in."""
    places = [
        f"{'row' if len(own) == 1 else 'rows'} {listed(sorted(map(int, own)))} of {name}"
        for name, own in rows.items()
        if len(own)
    ]
    if places:
        more = f" and in {len(places) - 3} more places" * (len(places) > 3)
        effect = "are left out of the fit" if are_left_out else "may ruin this published method"
        warn(
            f"Wild values, far from all other rows, are in {', '.join(places[:3])}{more}. Such "
            f"rows {effect}. Look for missing-value codes or wrong units; if the values are "
            "right, transform the heavy-tailed columns, for example by a logarithm."
        )
