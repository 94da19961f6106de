"""Which rows `compare` holds out."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._splits.splits import HOLD_OUTS, HoldOut, Split, make_splits, strata
from .._text import listed
from .._validation.parameters import check_choice, check_integer
from .._warnings import warn
from .fitting import arguments

LEAST_CLASSES = 2  # of a task in a fold of retrieval: with one, every search succeeds


def choose_hold_out(hold_out: Any, cv: Any, searches: bool, groups: Any, time: Any) -> Any:
    """None if ``cv`` has its own splits."""
    if not isinstance(cv, Integral):
        if hold_out is not None:
            raise ValueError("cv already says which rows are held out. Leave it or hold_out out.")
        return None
    check_integer("cv", cv, 2)
    if hold_out is None and time is not None:
        return "future"
    if hold_out is None:
        return "classes" if searches else "rows" if groups is None else "groups"
    check_choice(
        "hold_out", hold_out, [name for name in HOLD_OUTS if searches or name != "classes"]
    )
    if hold_out == "groups" and groups is None:
        raise ValueError(
            "hold_out='groups' needs groups=, such as the name of a column of subjects."
        )
    return hold_out


def held_out(
    data: Dataset, hold_out: HoldOut, n_splits: Any, rng: np.random.RandomState
) -> list[Split]:
    if hold_out == "classes":
        n_splits = min(n_splits, _most_folds_of_classes(data))
    splits = make_splits(data, hold_out, n_splits, rng)
    if not splits:
        unit = "time" if hold_out == "future" else "group"
        raise ValueError(f"All rows have one {unit}, so none can be held out. Change hold_out.")
    if hold_out == "future" and (n_undated := np.isnan(np.asarray(data.time)).sum()):
        warn(f"{n_undated:,} of {data.n_samples:,} rows have no time, and are left out.")
    if hold_out != "tasks" or data.group is None:
        return splits
    group = data.group
    apart = [Split(train[~np.isin(group[train], group[test])], test) for train, test in splits]
    if all(2 * len(new.train) >= len(old.train) for new, old in zip(apart, splits, strict=True)):
        return apart
    warn(
        "Most groups, or copies of a row, are in several tasks, so they stay in training when a "
        "task is held out. The scores are those of a new task on known subjects."
    )
    return splits


def given_splits(cv: Any, passed: Dataset, data: Dataset) -> list[Split]:
    """The user's splits, which count all the rows ``passed``, for the labelled ones in ``data``."""
    place = np.full(passed.n_samples, -1)
    place[data.row_numbers[:, 0]] = np.arange(data.n_samples)
    if hasattr(cv, "split"):
        # A row with no label borrows the last one's, and is dropped below.
        assert data.y is not None
        X, y, _ = arguments(replace(passed, y=data.y[place], classes=data.classes))
        cv = cv.split(X, y, None if data.group is None else data.group[place])
    sides = [(place[train], place[test]) for train, test in cv]
    splits = [Split(train[train >= 0], test[test >= 0]) for train, test in sides]
    if splits := [split for split in splits if len(split.train) and len(split.test)]:
        return splits
    raise ValueError("cv has no split with labelled rows on both sides. Pass a number of folds.")


def testable(splits: list[Split], data: Dataset) -> tuple[list[Split], bool]:
    """The splits to run, and whether they hold out whole tasks.

    If they do not, test rows whose task has no training row are dropped.
    """
    known = [
        Split(train, test[np.isin(data.task[test], data.task[train])]) for train, test in splits
    ]
    if known := [split for split in known if len(split.test)]:
        return known, False
    return splits, True


def _most_folds_of_classes(data: Dataset) -> int:
    if data.group is not None:
        raise ValueError(
            "Retrieval holds out whole classes, which would cut through groups. Leave groups out, "
            "or pass hold_out='groups'."
        )
    counts = np.bincount(data.task[np.unique(strata(data), return_index=True)[1]])
    if few := [data.ids[t] for t in np.flatnonzero(counts < 2 * LEAST_CLASSES)]:
        raise ValueError(
            f"Retrieval holds out whole classes, and task {listed(few)} has fewer than four. Leave "
            "it out, or pass hold_out='rows'."
        )
    return int(counts.min()) // LEAST_CLASSES
