"""The one splitter: it holds out rows, groups, tasks, the future or classes."""

from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .._data.dataset import Dataset
from .._types import Array
from .folds import assign_groups, assign_rows

HoldOut: TypeAlias = Literal["rows", "groups", "tasks", "future", "classes"]
HOLD_OUTS = get_args(HoldOut)
PAST_SHARE = 0.5  # of the rows, which always train when the future is held out


class Split(NamedTuple):
    train: Array  # (n_train,) ascending rows
    test: Array  # (n_test,) ascending rows


def make_splits(
    data: Dataset, hold_out: HoldOut, n_splits: int, rng: np.random.RandomState | None
) -> list[Split]:
    """At most ``n_splits``, each with rows on both sides. No row is tested twice.

    "rows" and "groups" spread each class of each task, and keep the rows of a ``data.group``
    together. A tested task may have no training row. Without ``rng`` nothing is shuffled.
    """
    if hold_out == "future":
        assert data.time is not None
        return _later_stretches(data.time, n_splits)
    if hold_out == "tasks":
        folds = assign_groups(np.zeros_like(data.task), data.task, n_splits, rng)
    elif hold_out == "classes":
        assert data.y is not None
        cells, inverse = np.unique(
            np.column_stack([data.task, data.y]), axis=0, return_inverse=True
        )
        folds = assign_groups(cells[:, 0], cells[:, 1], n_splits, rng)[inverse.ravel()]
    elif data.group is None or len(np.unique(data.group)) == data.n_samples:
        folds = assign_rows(strata(data), n_splits, rng)
    else:
        folds = assign_groups(strata(data), data.group, n_splits, rng)
    splits = (
        Split(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(n_splits)
    )
    return [split for split in splits if len(split.train) and len(split.test)]


def strata(data: Dataset) -> Array:
    """A code for each class of each task or, for numbers, each task: (n_samples,)."""
    keys = data.task if data.classes is None else data.task * len(data.classes) + data.y
    return np.unique(keys, return_inverse=True)[1]


def _later_stretches(time: Array, n_splits: int) -> list[Split]:
    """Each stretch is predicted from all before it. No cut goes through a moment.

    A row whose time is unknown is on neither side.
    """
    known = time[~np.isnan(time)]
    if len(known) == 0:
        return []
    levels = np.linspace(PAST_SHARE, 1, n_splits + 1)
    cuts = np.unique(np.quantile(known, levels, method="inverted_cdf"))
    if len(cuts) == 1:  # most rows are of the last moment
        cuts = np.unique(known)[-2:]
    return [
        Split(np.flatnonzero(time <= start), np.flatnonzero((time > start) & (time <= stop)))
        for start, stop in pairwise(cuts)
    ]
