"""The rows that a command learns from, gathered from all its files."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from .._files.formats import read_table
from .._files.spelling import column_key, is_number, whole
from .._files.stack import Stack
from .._files.table import empty_rows
from .inputs import request

FEW_CLASSES = 20


@dataclass(frozen=True)
class Training:
    stack: Stack  # where the rows came from
    X: Any  # a DataFrame of shape (n_samples, n_columns)
    y: Any  # (n_samples,), or a DataFrame with a column for each target
    task: np.ndarray  # (n_samples,) like the groups
    groups: np.ndarray | None
    time: str | None  # a column of X
    kinds: dict[str, str]  # for columns=


def read_training(args: Namespace, only_numbers: str = "") -> Training:
    """``only_numbers`` names the model, if it takes no missing values and no other kinds."""
    outcomes = list({column_key(name): name for name in args.label or args.target or ()}.values())
    if not args.files or not outcomes:
        raise ValueError(
            "Name one or more files, and their column of classes with --label, or of numbers to "
            "predict with --target."
        )
    if args.task and column_key(args.task) in map(column_key, outcomes):
        raise ValueError(f"Column {args.task!r} cannot be both the task and what is predicted.")
    if only_numbers and (args.categorical or args.column):
        raise ValueError(
            f"Leave out --categorical and --column: {only_numbers} takes only numbers."
        )
    kinds, as_text = column_kinds(args)
    named = [name for name in (args.task, args.groups) if name is not None]
    timed = [args.time] * (args.time is not None)
    wanted = request(args, [*named, *(args.label or ()), *as_text], [*outcomes, *args.drop])
    tables = [read_table(path, wanted) for path in args.files]
    for table in tables:
        # A file may lack some targets, which were not measured there.
        table.find([*named, *timed, *([name for name in outcomes if name in table] or outcomes)])
    for name in [*outcomes, *args.drop, *kinds]:
        next((table for table in tables if name in table), tables[0]).find(
            [name], name in args.drop
        )

    stack, y = _labelled(Stack(tables), outcomes, args.label is None)
    task = _file_tasks(stack) if args.task is None else _ids(stack, args.task)
    groups = None if args.groups is None else _ids(stack, args.groups)
    names = stack.feature_names([*named, *outcomes, *args.drop])
    names = without_row_indexes(stack, names, [*kinds, *timed], bool(only_numbers))
    spelled = {column_key(name): name for name in names}
    if only_numbers:
        no_missing = f"{only_numbers} takes no missing values. Fill it in, or --drop the column."
        X = {name: stack.numbers(name, no_missing) for name in names}
    else:
        stack.note_lacking(names)
        keys = set(map(column_key, as_text))
        X = {name: stack.values(name, column_key(name) in keys) for name in names}

    def spelling(name: str) -> str:
        return name if name in X else spelled.get(column_key(name), name)

    kinds = {spelling(name): kind for name, kind in kinds.items() if spelling(name) in X}
    time = args.time and spelling(args.time)
    return Training(stack, pd.DataFrame(X, copy=False), y, task, groups, time, kinds)


def column_kinds(args: Namespace) -> tuple[dict[str, str], list[str]]:
    """The kinds that the options give, and the columns that must therefore be kept as typed."""
    kinds = dict.fromkeys(args.feature, "feature") | dict.fromkeys(args.categorical, "category")
    kinds |= dict(args.column)
    return kinds, [name for name, kind in kinds.items() if kind not in ("feature", "number")]


def check_labels(stack: Stack, name: str, y: np.ndarray, are_numbers: bool) -> None:
    """``y`` has an entry for each row of the stack, which may be missing."""
    n_given = np.count_nonzero(_is_given(y))
    if n_given == 0:
        raise ValueError(f"Column {name!r} is empty in every row. Label some rows.")
    if not are_numbers:
        distinct = set(y) - {None}
        is_varied = len(distinct) > max(n_given / 5, min(n_given / 2, FEW_CLASSES))
        if is_varied and all(map(is_number, distinct)):
            problem = "a measurement and not a class. To predict a number, use --target."
            is_broken = [word is not None and whole(word) is None for word in y]
            stack.refuse(name, y, np.array(is_broken), problem)


def _is_given(values: np.ndarray) -> np.ndarray:
    """A missing id is None, and no id is empty. This is several times as quick as pandas' test."""
    return values.astype(bool) if values.dtype == object else ~np.isnan(values)


def _labelled(stack: Stack, names: list[str], are_numbers: bool) -> tuple[Stack, Any]:
    """The rows that have a label, and their labels. Other rows need not even have a task."""
    y = {name: stack.numbers(name) if are_numbers else stack.ids(name) for name in names}
    for name in names:
        check_labels(stack, name, y[name], are_numbers)
    is_labelled = np.any([_is_given(own) for own in y.values()], axis=0)
    n_rows = sum(np.count_nonzero(~empty_rows(table.cells)) for table in stack.tables)
    if n_unlabelled := n_rows - np.count_nonzero(is_labelled):
        warn(f"{n_unlabelled:,} of {n_rows:,} rows have no label, and are left out.", stacklevel=1)
    y = y if is_labelled.all() else {name: own[is_labelled] for name, own in y.items()}
    return stack.only(is_labelled), pd.DataFrame(y) if len(y) > 1 else y[names[0]]


def _ids(stack: Stack, name: str) -> np.ndarray:
    ids = stack.ids(name)
    stack.refuse(
        name, ids, ~_is_given(ids), "but every row needs one. Fill it in, or remove the row."
    )
    return ids


def _file_tasks(stack: Stack) -> np.ndarray:
    names = [table.name for table in stack.tables]
    if len(set(names)) < len(names):
        raise ValueError("Each file is a task, named after it, but two have one name. Rename one.")
    return np.repeat(np.array(names, dtype=object), [len(table) for table in stack.tables])


def without_row_indexes(
    stack: Stack, names: list[str], insisted: list[str], is_blind: bool
) -> list[str]:
    """A predictor finds ids itself, but sees neither a format's marks nor where each file ends."""
    kept = []
    for name in names:
        having = [table for table in stack.tables if name in table]
        is_marked = any(table.find([name])[0] in table.index for table in having)
        is_index = (is_blind or len(having) > 1) and all(t.is_row_index(name) for t in having)
        if column_key(name) in map(column_key, insisted) or not (is_marked or is_index):
            kept.append(name)
        elif name.startswith("__"):
            warn("The saved row index is left out of the features.", stacklevel=1)
        else:
            message = (
                f"Column {name!r} is left out, as a row index. To use it, name it in --feature."
            )
            warn(message, stacklevel=1)
    if not kept:
        raise ValueError(f"{stack.tables[0].path} has no column left to be a feature.")
    return kept
