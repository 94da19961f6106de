"""The files of several views, joined by their subjects' ids."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self
from warnings import warn

import numpy as np
import pandas as pd

from .._files.formats import read_table
from .._files.spelling import column_key, whole
from .._files.stack import Stack
from .._files.table import Table, empty_rows
from .inputs import few, request
from .training import check_labels, column_kinds, without_row_indexes


@dataclass(frozen=True)
class Keyed:
    """A table with one row for each subject."""

    table: Table
    ids: Any  # a pandas Index

    def frame(self, names: Sequence[str], as_text: Sequence[str]) -> Any:
        keys = set(map(column_key, as_text))
        columns = {name: self.table.values(name, column_key(name) in keys) for name in names}
        return pd.DataFrame(columns, copy=False).set_axis(self.ids)

    def only(self, is_kept: np.ndarray) -> Self:
        return self if is_kept.all() else type(self)(self.table.only(is_kept), self.ids[is_kept])


def keyed(tables: list[Table], name: str) -> list[Keyed]:
    """By the column ``name``, whose ids match as typed. If all are whole, 3.0 is 3."""
    tables = [table.only(~empty_rows(table.cells)) for table in tables]
    columns = [table.stored_words(name) for table in tables]
    ids = np.concatenate([column.by_row(column.items) for column in columns])
    ids[ids == ""] = None
    problem = "but every row needs an id. Fill it in, or remove it."
    Stack(tables).refuse(name, ids, pd.isna(ids), problem)
    if all(map(whole, ids)):
        ids = np.array(list(map(whole, ids)), dtype=object)
    parts = np.split(ids, np.cumsum([len(table) for table in tables])[:-1])
    result = [Keyed(table, pd.Index(own)) for table, own in zip(tables, parts, strict=True)]
    for table, own in ((each.table, each.ids) for each in result if not each.ids.is_unique):
        row = int(own.duplicated().argmax())
        first = table.lines[np.argmax(own == own[row])]
        raise ValueError(
            f"{table.place(row)}: the id {own[row]!r} is also on {table.unit} {first}. The ids "
            f"that repeat are {few(own[own.duplicated()].unique().tolist())}. Keep one row for "
            "each subject or, to learn from repeated measurements, give each an id of its own and "
            "name the subjects' column in --groups."
        )
    return result


def view_paths(args: Namespace) -> dict[str, Any]:
    paths = dict(args.view)
    if len(paths) < len(args.view):
        raise ValueError("Two views have one name. Give each --view its own, and one file.")
    if args.files:
        raise ValueError(
            f"With --view, every table needs a name: pass --view NAME={args.files[0]}."
        )
    return paths


def all_subjects(indexes: Iterable[Any]) -> Any:
    """Their ids, in the order in which they first appear."""
    return pd.Index(np.concatenate(list(indexes))).unique()


def note_gaps(X: dict[str, Any], subjects: Any) -> None:
    for name, frame in X.items():
        if lacking := subjects[~subjects.isin(frame.index)].tolist():
            warn(
                f"View {name!r} has nothing for {len(lacking):,} of {len(subjects):,} subjects "
                f"({few(lacking, 5)}).",
                stacklevel=1,
            )


def by_subject(tables: Sequence[Keyed], name: str, subjects: Any) -> Any:
    """A Series of each subject's task or group, from the first table that gives it one."""
    having = [each for each in tables if name in each.table] or tables[:1]
    words = Stack([each.table for each in having]).ids(name)
    found = pd.Series(words, np.concatenate([each.ids for each in having]), object).dropna()
    return found[~found.index.duplicated()].reindex(subjects)


@dataclass(frozen=True)
class ViewTraining:
    stacks: dict[str, Stack]  # where each view's rows came from
    X: dict[str, Any]  # DataFrames, indexed by subject like the Series below
    y: Any
    params: dict[str, Any]  # task and groups
    kinds: dict[str, dict[str, str]]  # for columns=. The first of each view is the subjects' id


def read_view_training(args: Namespace) -> ViewTraining:
    paths = view_paths(args)
    outcome = args.target if args.label is None else args.label
    if None in (args.labels, args.id, outcome):
        raise ValueError(
            "With --view, name the file of labels with --labels, its column of classes with "
            "--label or of numbers with --target, and every file's column of subjects with --id."
        )
    kinds, as_text = column_kinds(args)
    named = [name for name in (args.id, args.label, args.task, args.groups) if name is not None]
    wanted = request(args, [*named, *as_text], [outcome, *args.drop])
    labels, *views = keyed([read_table(p, wanted) for p in (args.labels, *paths.values())], args.id)
    for name in [*args.drop, *kinds]:
        next((view for view in views if name in view.table), views[0]).table.find([name])

    X, stacks, columns = {}, {}, {}
    for name, view in zip(paths, views, strict=True):
        # A view's file may hold the labels too, and must not give them away.
        features = Stack([view.table]).feature_names([*named, outcome, *args.drop])
        features = without_row_indexes(Stack([view.table]), features, list(kinds), False)
        frame = view.frame(features, as_text)
        is_filled = frame.notna().any(axis=1).to_numpy()
        if not is_filled.any():
            raise ValueError(f"{view.table.path} holds nothing but ids. Leave view {name!r} out.")
        stacks[name] = Stack([view.only(is_filled).table])
        # The model keeps the id among its columns, so that `predict` need not be told again.
        ids = frame.index.to_frame(name=args.id)
        X[name] = pd.concat([ids, frame], axis=1)[is_filled]
        spelled = {column_key(feature): feature for feature in features}
        own = {spelled[key]: kinds[n] for n in kinds if (key := column_key(n)) in spelled}
        columns[name] = {args.id: "id"} | own
    subjects = all_subjects(frame.index for frame in X.values())
    y = _labels(labels, outcome, args.label is None, subjects)
    note_gaps(X, subjects)
    return ViewTraining(stacks, X, y, _params(args, [labels, *views], subjects), columns)


def _labels(labels: Keyed, name: str, are_numbers: bool, subjects: Any) -> Any:
    stack = Stack([labels.table])
    values = stack.numbers(name) if are_numbers else stack.ids(name)
    y = pd.Series(values, labels.ids).dropna()
    check_labels(stack, name, values, are_numbers)
    path, is_matched = labels.table.path, y.index.isin(subjects)
    if not is_matched.any():
        raise ValueError(
            f"No labelled subject of {path} is in a view. Its ids are like "
            f"{few(y.index[:3].tolist())}, and theirs like {few(subjects[:3].tolist())}. "
            "Spell them alike."
        )
    if lost := y.index[~is_matched].tolist():
        message = f"{len(lost):,} labelled subjects of {path} are in no view, and are left out"
        warn(f"{message} ({few(lost, 5)}).", stacklevel=1)
    if absent := subjects[~subjects.isin(labels.ids)].tolist():
        message = f"{len(absent):,} subjects are not in {path}, and count as unlabelled"
        warn(f"{message} ({few(absent, 5)}).", stacklevel=1)
    return y[is_matched]


def _params(args: Namespace, tables: list[Keyed], subjects: Any) -> dict[str, Any]:
    params = {}
    for key, name in (("task", args.task), ("groups", args.groups)):
        if name is not None:
            params[key] = by_subject(tables, name, subjects)
            if lacking := subjects[params[key].isna()].tolist():
                raise ValueError(
                    f"Column {name!r} has nothing for the subjects {few(lacking)}. Give each "
                    "one, labelled or not, in any of the files."
                )
    return params
