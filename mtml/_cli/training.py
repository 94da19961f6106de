"""The rows that a command learns from, gathered from all its files."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._text import listed
from .._types import Array
from .._warnings import warn
from . import columns
from .delimited import Wanted
from .formats import read_table
from .row_index import index_columns
from .spelling import column_key
from .table import Table


@dataclass(frozen=True)
class Training:
    X: Any  # a DataFrame of shape (n_samples, n_features)
    y: Array  # (n_samples,) like the next two
    task: Array
    groups: Array | None


def read_training(args: Namespace, only_numbers: str = "") -> Training:
    """``only_numbers`` names the model, if it takes neither gaps nor categories."""
    if not args.files or (args.label is None and args.target is None):
        raise ValueError(
            "Name one or more files, and their column of classes with --label, or of numbers to "
            "predict with --target."
        )
    named = [name for name in (args.label, args.task, args.groups) if name is not None]
    targets = [args.target] * (args.target is not None)
    if args.task and column_key(args.task) == column_key(args.label or args.target):
        raise ValueError(f"Column {args.task!r} cannot be both the task and what is predicted.")
    wanted = Wanted([*named, *args.categorical], [*targets, *args.drop])
    tables = [read_table(path, args, wanted) for path in args.files]
    for table in tables:
        table.find([*named, *targets])
    for name in [*args.drop, *args.categorical, *args.feature]:
        next((table for table in tables if name in table), tables[0]).find([name])
    if args.target is None:
        y = columns.labels(tables, args.label)
    else:
        y = columns.numbers(
            tables, args.target, "a target needs a value. Fill it in, or remove the row."
        )
    task = _file_tasks(tables) if args.task is None else columns.ids(tables, args.task)
    groups = None if args.groups is None else columns.ids(tables, args.groups)
    names = _feature_names(
        tables, [*named, *targets, *args.drop], [*args.feature, *args.categorical]
    )
    if only_numbers:
        no_gaps = f"{only_numbers} takes no gaps. Fill it in, or --drop the column."
        remedy = f"Or --drop the column: {only_numbers} takes no categories."
        X = {name: columns.numbers(tables, name, no_gaps, remedy) for name in names}
    else:
        _note_lacking(tables, names)
        # A predictor finds its columns by name, but their order would seed its folds.
        names.sort(key=column_key)
        declared = [*args.categorical, *(name for table in tables for name in table.categorical)]
        keys = set(map(column_key, declared))
        X = {name: columns.feature(tables, name, column_key(name) in keys) for name in names}
    return Training(pd.DataFrame(X, copy=False), y, task, groups)


def _file_tasks(tables: list[Table]) -> Array:
    names = [table.name for table in tables]
    if len(set(names)) < len(names):
        raise ValueError("Each file is a task, named after it, but two have one name. Rename one.")
    return np.repeat(np.array(names, dtype=object), [len(table) for table in tables])


def _feature_names(tables: list[Table], left_out: list[str], insisted: list[str]) -> list[str]:
    """Those of all the tables, each as it is first spelled."""
    names: dict[str, str] = {}
    for table in tables:
        for name in table.features or table.frame.columns:
            names.setdefault(column_key(name), name)
    for name in left_out:
        names.pop(column_key(name), None)
    indices = {column_key(name) for table in tables for name in index_columns(table)}
    for key in sorted(indices.intersection(names) - set(map(column_key, insisted))):
        if (name := names.pop(key)).startswith("__"):
            warn("The saved row index is left out of the features.")
        else:
            warn(f"Column {name!r} is left out, as a row index. To use it, name it in --feature.")
    if not names:
        raise ValueError(f"{tables[0].path} has no column left to be a feature.")
    return list(names.values())


def _note_lacking(tables: list[Table], names: list[str]) -> None:
    shared = [name for name in names if all(name in table for table in tables)]
    for table in tables:
        if lacking := [name for name in names if name not in table]:
            lacks = f"{table.path} lacks the columns {listed(lacking)}"
            if 2 * len(shared) < len(names):
                raise ValueError(
                    f"{lacks}, and the files share under half of theirs. Name them alike or, for "
                    "tasks with different features, use mtml.HMTML from Python."
                )
            warn(f"{lacks}, which count as gaps there.")
