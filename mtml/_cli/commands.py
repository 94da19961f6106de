"""The commands that work on tables."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtml

from .._base.steps import call_steps, steps_of, takes_task
from .._io.drafts import check_target
from .._types import Array
from .._validation.tasks import listed
from .tables import Table, read_table, write_table

# Where each file is a task, the saved model keeps the file's name in a column called this.
FILE_TASK = "(file)"


def _check_output(output: Path | None, inputs: list[Path]) -> None:
    if output is not None:
        check_target(output)
        if output.resolve() in [path.resolve() for path in inputs]:
            raise ValueError(f"{output} is also an input. Write to another file.")


def _training_rows(args: Namespace) -> tuple[Any, Array, Array, Array | None]:
    """Features, labels, tasks and groups."""
    if not args.files or args.label is None:
        raise ValueError("Name one or more files, and their column of class labels with --label.")
    _check_output(args.output, args.files)
    if args.task is None and len({path.stem for path in args.files}) < len(args.files):
        raise ValueError("Each file is a task, named after it, but two have one name. Rename one.")
    groups = getattr(args, "groups", None)
    special = [name for name in (args.label, args.task, groups) if name is not None]
    tables = [read_table(path, args, special) for path in args.files]
    names = []
    for table in tables:
        left_out = table.find(special + args.drop)
        names.append(
            [c for c in table.frame.attrs.get("features", table.frame) if c not in left_out]
        )
        if not 0 < len(names[-1]) == len(names[0]):
            raise ValueError(
                f"{table.path} has {len(names[-1])} feature columns and {tables[0].path} has "
                f"{len(names[0])}. Each file needs the same ones, at least one; for tasks that "
                "differ, use mtml.HMTML."
            )
    X = pd.concat([table.numbers(names[0]) for table in tables], ignore_index=True)

    def ids(name: str | None) -> Array:
        return np.concatenate(
            [t.ids(name) if name else np.full(len(t.frame), t.path.stem, object) for t in tables]
        )

    return X, ids(args.label), ids(args.task), ids(groups) if groups else None


def _pipeline(args: Namespace, verbose: bool) -> Any:
    make = mtml.MultiTaskNCA if args.loss == "nca" else mtml.MultiTaskLMCA
    rank = "auto" if args.components is None else args.components
    voter = mtml.MultiTaskKNN(make(rank, verbose=verbose, random_state=args.seed), args.neighbors)
    return make_pipeline(*[StandardScaler()] * (not args.no_scale), voter)


def compare(args: Namespace) -> None:
    X, y, task, groups = _training_rows(args)
    result = mtml.compare(
        X, y, task=task, estimator=_pipeline(args, False), cv=args.cv, scoring=args.scoring,
        groups=groups, shared_labels=args.shared_labels, verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )  # fmt: skip
    print(result)
    if args.output:
        write_table(result.to_frame().reset_index(), args.output)


def fit(args: Namespace) -> None:
    X, y, task, _ = _training_rows(args)
    model = mtml.TaskColumn(_pipeline(args, sys.stderr.isatty()), args.task or FILE_TASK)
    mtml.save(model.fit(X.assign(**{str(model.column): task}), y), args.output)
    print(f"Saved {args.output}: {len(X)} rows, {X.shape[1]} features, {len(set(task))} tasks.")


def _tasks(table: Table, column: Any, known: list[Any], given: str | None) -> list[Any]:
    """Each row's task, as the model spells it."""
    spelled = {str(task).removesuffix(".0").casefold(): task for task in known}
    spelled |= {str(task): task for task in known}
    if given is None and isinstance(column, str) and table.has(column):
        names = list(table.ids(column))
    else:
        only = given or (str(known[0]) if len(known) == 1 else table.path.stem)
        names = [only] * len(table.frame)
    found = [spelled.get(name, spelled.get(name.casefold())) for name in names]
    if unknown := sorted({name for name, task in zip(names, found, strict=True) if task is None}):
        raise ValueError(
            f"{table.path}: the model has no task {listed(unknown)}; it has {listed(known)}. "
            "Name one in the task column, or with --task-id."
        )
    return found


def _apply(args: Namespace, method: str) -> None:
    _check_output(args.output, [args.model, *args.files])
    model = mtml.load(args.model)
    column = getattr(model, "column", "task")
    steps = steps_of(model.estimator_ if isinstance(model, mtml.TaskColumn) else model)
    if method == "transform" and isinstance(steps[-1], mtml.MultiTaskKNN):
        steps[-1] = steps[-1].metric_
    if not hasattr(steps[-1], method) or not hasattr(steps[0], "feature_names_in_"):
        raise ValueError(f"{args.model} cannot {method} tables. Make one with `mtml fit`.")
    known = next((step.tasks_.tolist() for step in steps if takes_task(step)), [0])
    parts = []
    for path in args.files:
        table = read_table(path, args, [column] * (isinstance(column, str) and column != FILE_TASK))
        X = table.numbers(list(steps[0].feature_names_in_))
        task = _tasks(table, column, known, args.task_id)
        result = np.asarray(call_steps(make_pipeline(*steps), method, X, task))
        names = ["prediction"] if method == "predict" else [f"z{i}" for i in range(result.shape[1])]
        parts.append(pd.DataFrame({"task": task}).join(pd.DataFrame(result, columns=names)))
    write_table(pd.concat(parts, ignore_index=True), args.output)


def transform(args: Namespace) -> None:
    _apply(args, "transform")


def predict(args: Namespace) -> None:
    _apply(args, "predict")
