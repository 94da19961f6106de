"""The commands that apply a saved model to tables: ``predict`` and ``transform``."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Self
from warnings import warn

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

import mtml

from .._files.formats import read_table
from .._files.spelling import column_key, matched
from .._files.stack import Stack
from .._files.table import Table, empty_rows
from .._files.writing import check_output, write_table
from .inputs import few, locating_faults, request
from .learning import FILE_TASK


def _steps(estimator: Any) -> list[Any]:
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    return [estimator] if hasattr(estimator, "fit") else []


@dataclass(frozen=True)
class Model:
    """A saved model, and what it asks of a table."""

    steps: list[Any]
    task_column: str | None
    tasks: list[Any]
    features: list[str]
    kinds: dict[str, str]  # of a predictor's columns, with the ids that it left out

    @classmethod
    def load(cls, path: Path, method: str, unseen_tasks: str | None) -> Self:
        model = mtml.load(path)
        if views := getattr(model, "views_", None):
            raise ValueError(
                f"{path} is a model of the views {few(views)}. Give `mtml predict` their tables, "
                f"as in --view {views[0]}=FILE."
            )
        steps = _steps(model.estimator_ if isinstance(model, mtml.TaskColumn) else model)
        if method == "transform" and isinstance(steps[-1], mtml.MultiTaskKNN):
            steps[-1] = steps[-1].metric_
        if not hasattr(steps[-1], method) or not hasattr(steps[0], "feature_names_in_"):
            raise ValueError(f"{path} cannot {method} tables. Make one with `mtml fit`.")
        for step in steps:
            if unseen_tasks and hasattr(step, "unseen_tasks"):
                step.set_params(unseen_tasks=unseen_tasks)
        column = getattr(model, "column", "task")
        kinds = getattr(steps[0], "column_kinds_", {})
        return cls(
            steps,
            column if isinstance(column, str) and column != FILE_TASK else None,
            next((step.tasks_.tolist() for step in steps if hasattr(step, "tasks_")), [0]),
            [name for name in steps[0].feature_names_in_ if kinds.get(name) != "id"],
            kinds,
        )

    def read_features(self, table: Table) -> Any:
        present = [name for name in self.features if name in table]
        if len(set(found := table.find(present))) < len(found):
            alike = [name for name, own in zip(present, found, strict=True) if found.count(own) > 1]
            raise ValueError(f"{table.path} has one column for {few(alike)}. Give it each of them.")
        if not self.kinds:
            table.find(self.features)
            no_missing = "this model takes no missing values. Fill it in."
            X = pd.DataFrame({n: Stack([table]).numbers(n, no_missing) for n in self.features})
            return X if isinstance(self.steps[0], mtml.EmbeddingAdapter) else X.astype(float)
        # The predictor refuses a lacking column itself, unless the task never had it.
        present = present or table.find(self.features)
        return pd.DataFrame({n: table.values(n, self.kinds[n] != "number") for n in present})

    def has_task_in(self, table: Table, given: str | None) -> bool:
        return given is None and self.task_column is not None and self.task_column in table

    def read_tasks(self, table: Table, given: str | None) -> Any:
        """Each row's task, spelled as the model has it: (n_rows,)."""
        if self.task_column and self.has_task_in(table, given):
            stored = table.stored_words(self.task_column)
            words = stored.by_row(stored.items)
            problem = "so the row has no task. Fill it in, or pass --task-id."
            Stack([table]).refuse(self.task_column, words, words == "", problem)
            codes, names = pd.factorize(words)
        else:
            only = given or (str(self.tasks[0]) if len(self.tasks) == 1 else table.name)
            names, codes = [only], np.zeros(len(table), dtype=int)
        found = matched(names, self.tasks)
        if unknown := [name for name, task in zip(names, found, strict=True) if task is None]:
            lacks = f"{table.path}: the model has no task {few(unknown)}"
            options = {step.unseen_tasks for step in self.steps if hasattr(step, "unseen_tasks")}
            if "shared" not in options:
                remedy = "pass" if options else "fit the default model with"
                raise ValueError(
                    f"{lacks}; it has {few(self.tasks)}. Name one in the task column or with "
                    f"--task-id, or {remedy} --unseen-tasks shared."
                )
            warn(f"{lacks}, and answers from what its tasks share.", stacklevel=1)
        shown = [name if task is None else task for name, task in zip(names, found, strict=True)]
        return np.array(shown, dtype=str if unknown else None)[codes]

    def read_known(self, table: Table) -> Any:
        """A frame of the targets that the table has, with classes spelled as the model has them."""
        last, stack, known = self.steps[-1], Stack([table]), {}
        for at, target in enumerate(last.targets_):
            if (name := str(target)) not in table:
                continue
            if not hasattr(last, "classes_"):
                known[target] = stack.numbers(name)
                continue
            labels, classes = stack.ids(name), last.classes_[at].tolist()
            codes, words = pd.factorize(labels)
            known[target] = np.array([*matched(words, classes), None], dtype=object)[codes]
            problem = f"but its classes are {few(classes)}. Fix the cell, or empty it."
            stack.refuse(name, labels, (codes >= 0) & pd.isna(known[target]), problem)
        if not known:
            raise ValueError(
                f"{table.path} has none of the targets {few(list(last.targets_))}. Add one, or "
                "leave --known out."
            )
        return pd.DataFrame(known)

    def call(self, X: Any, task: Any, method: str, **options: Any) -> Any:
        def routed(function: Any) -> Any:
            takes_task = "task" in signature(function).parameters
            return partial(function, task=task) if takes_task else function

        for step in self.steps[:-1]:
            X = routed(step.transform)(X)
        return routed(getattr(self.steps[-1], method))(X, **options)


def transform(args: Namespace) -> None:
    check_output(args.output, [args.model, *args.files])
    model = Model.load(args.model, "transform", args.unseen_tasks)
    _apply(args, model, lambda call: pd.DataFrame(np.asarray(call("transform"))).add_prefix("z"))


def predict(args: Namespace) -> None:
    if not args.files:
        raise ValueError("Name the tables to predict for or, for a model of views, pass --view.")
    check_output(args.output, [args.model, *args.files])
    model = Model.load(args.model, "predict", args.unseen_tasks)
    _apply(args, model, predicting(args, model.steps[-1]))


def predicting(args: Namespace, last: Any) -> Callable[[Callable[..., Any]], Any]:
    """What makes the table of predictions, given a way to call the model's methods by name."""
    if args.probabilities and not hasattr(last, "predict_proba"):
        raise ValueError("--probabilities needs a model of classes. For numbers, use --interval.")
    if args.interval and not hasattr(last, "predict_quantiles"):
        raise ValueError("--interval needs a model from `mtml fit --target`. Try --probabilities.")

    targets = getattr(last, "targets_", None)
    if args.known and targets is None:
        raise ValueError("--known needs a model of several targets. Leave it out.")

    def answer(call: Callable[..., Any]) -> Any:
        def of_each(method: str, **options: Any) -> Any:
            found = call(method, **options)
            if targets is None:
                return [found]
            return found if isinstance(found, list) else np.swapaxes(found, 0, 1)

        parts = [{"prediction": np.ravel(own)} for own in of_each("predict")]
        if args.interval:
            ends = [0.5 - args.interval / 2, 0.5 + args.interval / 2]
            for part, own in zip(parts, of_each("predict_quantiles", quantiles=ends), strict=True):
                part["low"], part["high"] = own.T
        if args.probabilities:
            classes = [last.classes_] if targets is None else last.classes_
            for part, labels, own in zip(parts, classes, of_each("predict_proba"), strict=True):
                part |= {f"p_{label}": own[:, at] for at, label in enumerate(labels)}
        prefixes = [""] if targets is None else [f"{target}_" for target in targets]
        frames = map(pd.DataFrame.add_prefix, map(pd.DataFrame, parts), prefixes)
        return pd.concat(frames, axis=1)

    return answer


def _apply(args: Namespace, model: Model, answer: Callable[[Callable[..., Any]], Any]) -> None:
    task_column = [model.task_column] if model.task_column else []
    worded = [name for name, kind in model.kinds.items() if kind != "number"]
    targets = list(map(str, model.steps[-1].targets_)) if getattr(args, "known", False) else []
    worded += targets * hasattr(model.steps[-1], "classes_")
    wanted = request(args, [*task_column, *worded, *args.keep], [*model.features, *targets])
    parts = []
    for path in args.files:
        whole = read_table(path, wanted)
        copied = _copied(whole, model, args.keep)
        # A row of totals, or an empty one with no task to answer for, only keeps its place.
        is_filled = ~empty_rows(whole.cells)
        is_gappy = (
            is_filled.any() and not is_filled.all() and model.has_task_in(whole, args.task_id)
        )
        table = whole.only(is_filled) if is_gappy else whole
        X = model.read_features(table)
        task = model.read_tasks(table, args.task_id)
        options = {"known": model.read_known(table)} if targets else {}
        with locating_faults(Stack([table])):
            found = answer(partial(model.call, X, task, **options))
        if lacking := [name for name in model.features if name not in table]:
            warn(f"{path} lacks the columns {few(lacking)}, which count as missing.", stacklevel=1)
        found.insert(0, "task", task)
        copied = copied.rename(columns={name: f"{name} (input)" for name in found})
        lines = whole.lines if whole.all_lines is None else whole.all_lines
        parts.append(_placed(found, table.lines, lines).join(_placed(copied, whole.lines, lines)))
    write_table(pd.concat(parts, ignore_index=True), args.output)


def _placed(frame: Any, lines: np.ndarray, all_lines: np.ndarray) -> Any:
    """With an empty row for each line that it lacks."""
    if len(lines) < len(all_lines):
        integers = frame.select_dtypes("integer").columns
        frame = frame.assign(**{name: frame[name].convert_dtypes() for name in integers})
        frame = frame.set_axis(lines).reindex(all_lines)
    return frame.reset_index(drop=True)


def _copied(table: Table, model: Model, asked: list[str]) -> Any:
    """Row indexes, the ids that the model left out, and the columns asked for."""
    used = set(map(column_key, [*model.features, model.task_column]))
    ids = {column_key(name) for name, kind in model.kinds.items() if kind == "id"}
    names = [
        name
        for name in table.cells.column_names
        if (key := column_key(name)) in ids or (key not in used and table.is_row_index(name))
    ]
    shown = {} if "index" in table else {"__index_level_0__": "index"}
    copied = {
        shown.get(name, name): table.copy(name) for name in [*names, *table.find(asked, True)]
    }
    return pd.DataFrame(copied, pd.RangeIndex(len(table)))
