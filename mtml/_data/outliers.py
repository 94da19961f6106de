"""Outliers: rows so far from all others, as a missing-value code is, that they would dominate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from .._kernels.batches import batches
from .._linalg.rows import squared_distances
from .._linalg.segments import order_of_codes, task_of_rows
from .._text import listed
from .._threads import in_threads
from .._types import Array, Matrix
from .._warnings import warn

# An outlier lies this many times as far from the others as nine in ten rows do at most.
OUTLIER_RATIO = 4.0
# A row's distance from the others is the median of those from this many of them, an odd number.
N_REFERENCES = 7

Locate: TypeAlias = Callable[[int], tuple[str, int]]
_locators: ContextVar[tuple[Locate, ...]] = ContextVar("locators", default=())


def find_outliers(X: Matrix, index: Array, starts: Array, groups: Array, n_threads: int) -> Array:
    """A mask of the rows ``X[index]`` that are far both from their task and from their class.

    Task t has the positions ``starts[t]:starts[t + 1]``. ``index``, the result and ``groups``, a
    code for each row's class that no other task uses, are (n_samples,).
    """
    tasks = task_of_rows(starts)
    from_task = _from_the_others(X, index, tasks, n_threads)
    ranked = np.concatenate([np.sort(part) for part in np.split(from_task, starts[1:-1])])
    usual = ranked[np.maximum(starts[1:] - 1 - -(-np.diff(starts) // 10), starts[:-1])]
    limits = np.where(usual > 0, OUTLIER_RATIO**2 * usual, np.inf)[tasks]
    is_outlier = from_task > limits
    if is_outlier.any():
        # A small class may rightly lie far off, if its rows lie there together.
        mates = np.flatnonzero(np.isin(groups, groups[is_outlier]))
        from_class = _from_the_others(X, index[mates], groups[mates], n_threads)
        is_alone = np.bincount(groups)[groups[mates]] == 1
        is_outlier[mates] &= is_alone | (from_class > limits[mates])
    return is_outlier


def _from_the_others(X: Matrix, index: Array, groups: Array, n_threads: int) -> Array:
    """Each row's median squared distance from some evenly spaced rows of its group."""
    members = index[order_of_codes(groups)]
    sizes = np.bincount(groups)
    firsts = np.cumsum(sizes) - sizes
    turns = 2 * np.arange(N_REFERENCES) + 1
    places = firsts[:, None] + turns * sizes[:, None] // (2 * N_REFERENCES)
    references = members[places]  # (n_groups, N_REFERENCES)

    def measure(bounds: tuple[int, int]) -> Array:
        at = slice(*bounds)
        pairs = np.stack(np.broadcast_arrays(index[at, None], references[groups[at]]), axis=2)
        squares = np.sort(squared_distances(X, pairs.reshape(-1, 2), 1).reshape(-1, N_REFERENCES))
        # In a group of two, each row is its own reference about half of the time.
        return np.where(sizes[groups[at]] == 2, squares[:, -1], squares[:, N_REFERENCES // 2])

    return np.concatenate(in_threads(measure, list(batches(len(index), 1 << 13)), n_threads))


@contextmanager
def counting_rows(locate: Locate) -> Iterator[None]:
    """For an inner fit on some of the user's rows: says where each row of its X came from."""
    token = _locators.set((locate, *_locators.get()))
    try:
        yield
    finally:
        _locators.reset(token)


def _as_the_user_counts(rows: dict[str, Any]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for inner_name, numbers in rows.items():
        for inner_row in numbers:
            name = inner_name
            row = int(inner_row)
            for locate in _locators.get():
                name, row = locate(row) if name == "X" else (name, row)
            found.setdefault(name, []).append(row)
    return found


def warn_of_outliers(rows: dict[str, Any], are_left_out: bool = True) -> None:
    """``rows`` holds the numbers of the outliers, by the name of the matrix that they are in."""
    places = [
        f"{'row' if len(numbers) == 1 else 'rows'} {listed(sorted(numbers))} of {name}"
        for name, numbers in _as_the_user_counts(rows).items()
    ]
    if places:
        more = f" and in {len(places) - 3} more places" * (len(places) > 3)
        effect = "are left out of the fit" if are_left_out else "may ruin this published method"
        warn(
            f"Outliers, far from all other rows, are in {', '.join(places[:3])}{more}. Such "
            f"rows {effect}. Look for missing-value codes or wrong units; if the values are "
            "right, transform the heavy-tailed columns, for example by a logarithm."
        )
