"""The commands that apply a saved model to tables: ``predict`` and ``transform``."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.pipeline import make_pipeline

import mtml

from .._base.steps import call_steps, steps_of, takes_task
from .._predict.base import Predictor
from .._text import listed
from .._warnings import warn
from . import columns
from .delimited import Wanted
from .formats import read_table
from .learning import FILE_TASK
from .row_index import index_columns
from .spelling import INTEGER, column_key, matched
from .table import Table
from .writing import check_output, write_table


@dataclass(frozen=True)
class Model:
    """A saved model, and what it asks of a table."""

    steps: list[Any]
    task_column: str | None
    tasks: list[Any]
    features: list[str]

    @classmethod
    def load(cls, path: Path, method: str) -> Self:
        model = mtml.load(path)
        steps = steps_of(model.estimator_ if isinstance(model, mtml.TaskColumn) else model)
        if method == "transform" and isinstance(steps[-1], mtml.MultiTaskKNN):
            steps[-1] = steps[-1].metric_
        if not hasattr(steps[-1], method) or not hasattr(steps[0], "feature_names_in_"):
            raise ValueError(f"{path} cannot {method} tables. Make one with `mtml fit`.")
        column = getattr(model, "column", "task")
        return cls(
            steps,
            column if isinstance(column, str) and column != FILE_TASK else None,
            next((step.tasks_.tolist() for step in steps if takes_task(step)), [0]),
            list(steps[0].feature_names_in_),
        )

    @property
    def categories(self) -> dict[str, list[str]]:
        first = self.steps[0]
        known = first._schema.kinds if isinstance(first, Predictor) else {}
        return {self.features[at]: k.words for at, k in known.items() if hasattr(k, "words")}

    def read_features(self, table: Table) -> Any:
        if not isinstance(self.steps[0], Predictor):
            table.find(self.features)
            no_gaps = "this model takes no gaps. Fill it in."
            X = pd.DataFrame({n: columns.numbers([table], n, no_gaps) for n in self.features})
            return X if isinstance(self.steps[0], mtml.EmbeddingAdapter) else X.astype(float)
        # The predictor refuses a lacking column itself, unless the task never had it.
        present = [name for name in self.features if name in table] or table.find(self.features)
        known = self.categories
        return pd.DataFrame(
            {
                name: columns.known_categories(table, name, known[name])
                if name in known
                else columns.numbers([table], name)
                for name in present
            }
        )

    def read_tasks(self, table: Table, given: str | None) -> tuple[Any, Any]:
        """Each row's task as the output shows it, and as the model takes it. Both are (n_rows,)."""
        if given is None and self.task_column and self.task_column in table:
            words = columns.Words.of([table], self.task_column)
            words.refuse("".__eq__, "so the row has no task. Fill it in, or pass --task-id.")
            names, codes = words.distinct, words.codes
        else:
            only = given or (str(self.tasks[0]) if len(self.tasks) == 1 else table.name)
            names, codes = [only], np.zeros(len(table), dtype=int)
        found = matched(names, self.tasks)
        if unknown := [name for name, task in zip(names, found, strict=True) if task is None]:
            lacks = f"{table.path}: the model has no task {listed(unknown)}"
            if not any(getattr(step, "unseen_tasks", None) == "shared" for step in self.steps):
                raise ValueError(
                    f"{lacks}; it has {listed(self.tasks)}. Name one in the task column or with "
                    "--task-id, or fit with --unseen-tasks shared."
                )
            warn(f"{lacks}, and answers from what its tasks share.")
        shown = [name if task is None else task for name, task in zip(names, found, strict=True)]
        # Ids must be of one type, so among numbers an unseen task is an unused number.
        if unknown and not isinstance(self.tasks[0], str):
            taken = [max(self.tasks) + 1 if task is None else task for task in found]
            return np.array(shown, dtype=str)[codes], np.array(taken)[codes]
        return np.array(shown)[codes], np.array(shown)[codes]

    def call(self, X: Any, task: Any, method: str, **options: Any) -> Any:
        return call_steps(make_pipeline(*self.steps), method, X, task, **options)


def transform(args: Namespace) -> None:
    check_output(args.output, [args.model, *args.files])
    model = Model.load(args.model, "transform")
    _apply(args, model, lambda call: pd.DataFrame(np.asarray(call("transform"))).add_prefix("z"))


def predict(args: Namespace) -> None:
    check_output(args.output, [args.model, *args.files])
    model = Model.load(args.model, "predict")
    last = model.steps[-1]
    if args.probabilities and not hasattr(last, "predict_proba"):
        raise ValueError("--probabilities needs a model of classes. For numbers, use --interval.")
    if args.interval and not isinstance(last, mtml.MultiTaskRegressor):
        raise ValueError("--interval needs a model from `mtml fit --target`. Try --probabilities.")

    def answer(call: Callable[..., Any]) -> Any:
        if args.interval:
            mean, std = call("predict", return_std=True)
            half = ndtri(0.5 + args.interval / 2) * std
            return pd.DataFrame({"prediction": mean, "low": mean - half, "high": mean + half})
        frame = pd.DataFrame({"prediction": np.ravel(call("predict"))})
        if args.probabilities:
            names = [f"p_{label}" for label in last.classes_]
            return frame.join(pd.DataFrame(call("predict_proba"), columns=names))
        return frame

    _apply(args, model, answer)


def _apply(args: Namespace, model: Model, answer: Callable[[Callable[..., Any]], Any]) -> None:
    task_column = [model.task_column] if model.task_column else []
    wanted = Wanted([*task_column, *model.categories, *args.keep], model.features)
    parts = []
    for path in args.files:
        table = read_table(path, args, wanted)
        copied = _copied(table, args.keep, [*model.features, *task_column])
        X = model.read_features(table)
        shown, task = model.read_tasks(table, args.task_id)
        try:
            found = answer(partial(model.call, X, task))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        if lacking := [name for name in model.features if name not in table]:
            warn(f"{path} lacks the columns {listed(lacking)}, which count as gaps.")
        copied = copied.rename(columns={name: f"{name} (input)" for name in ("task", *found)})
        parts.append(pd.concat([pd.DataFrame({"task": shown}), found, copied], axis=1))
    write_table(pd.concat(parts, ignore_index=True), args.output)


def _copied(table: Table, asked: list[str], used: list[str]) -> Any:
    """The row index and the columns asked for, as they were typed."""
    keys = set(map(column_key, used))
    indices = [name for name in index_columns(table) if column_key(name) not in keys]
    copied = {}
    for name in dict.fromkeys([*indices, *table.find(asked)]):
        column = table[name].reset_index(drop=True)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if all(isinstance(cell, str) and INTEGER.fullmatch(cell) for cell in column):
            column = column.astype(np.int64)
        is_unnamed = name == "__index_level_0__" and "index" not in table
        copied["index" if is_unnamed else name] = column
    return pd.DataFrame(copied, pd.RangeIndex(len(table)))
