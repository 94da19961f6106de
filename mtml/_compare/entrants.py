"""Ways to fit an estimator on one fold's training rows, and to answer for its test rows.

An *entrant* takes the two parts of a fold and gives `Answers`. Most functions here wrap another.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from .._base.steps import call_steps, carried, fit_transform_step, steps_of, takes_task
from .._columns.schema import Schema
from .._columns.table import read_table
from .._data.reading import read_rows, read_tables
from .._data.task_stack import TaskStack
from .._members.features import Features
from .._types import Array


@dataclass(frozen=True)
class Part:
    """Some rows. The arrays are (n_samples,)."""

    X: Any  # a matrix, a table, or stacked tasks
    y: Array
    ids: Array  # each row's task
    groups: Array | None
    classes: Array | None  # (n_classes,) of all the rows, not only these; None for numbers
    params: Mapping[str, Any] = field(default_factory=dict)  # for a metric's fit: aligned rows

    def __getitem__(self, rows: Array) -> "Part":
        groups = None if self.groups is None else self.groups[rows]
        X = _safe_indexing(self.X, rows)
        return Part(X, self.y[rows], self.ids[rows], groups, self.classes, self.params)

    @property
    def task(self) -> Array | None:
        return None if isinstance(self.X, TaskStack) else self.ids

    def of_task(self, id_: Any) -> "Part":
        own = self[np.flatnonzero(self.ids == id_)]
        if isinstance(own.X, TaskStack):
            return replace(own, X=read_rows(own.X, None).matrix(0))
        return own


@dataclass(frozen=True)
class Answers:
    predicted: Array  # (n_samples,)
    shares: Array | None  # (n_samples, n_classes) probabilities, if the estimator has them

    @classmethod
    def joined(cls, parts: list["Answers"], order: Array | slice = slice(None)) -> "Answers":
        shares = [own.shares for own in parts if own.shares is not None]
        predicted = np.concatenate([own.predicted for own in parts])[order]
        return cls(predicted, np.vstack(shares)[order] if len(shares) == len(parts) else None)


Entrant: TypeAlias = Callable[[Part, Part], Answers]


def multi_task(model: Any, takes_params: bool = False) -> Entrant:
    """An estimator that takes the task."""

    def run(train: Part, test: Part) -> Answers:
        arguments = {**(train.params if takes_params else {}), **_groups(model, train)}
        fitted = clone(model).fit(train.X, train.y, task=train.task, **arguments)
        return _answers(fitted, lambda name: getattr(fitted, name)(test.X, task=test.task), test)

    return run


def plain(model: Any) -> Entrant:
    """An estimator that is told nothing of the tasks."""

    def run(train: Part, test: Part) -> Answers:
        if train.classes is not None and np.all(train.y == train.y[0]):
            return trivial(train, test)  # most classifiers refuse a single class
        fitted = clone(model).fit(train.X, train.y, **_groups(model, train))
        return _answers(fitted, lambda name: getattr(fitted, name)(test.X), test)

    return run


def trivial(train: Part, test: Part) -> Answers:
    """The commonest class, or the mean."""
    n_tested = len(test.y)
    if train.classes is None:
        return Answers(np.full(n_tested, train.y.mean()), None)
    counts = np.bincount(np.searchsorted(train.classes, train.y), minlength=len(train.classes))
    predicted = train.classes[np.full(n_tested, counts.argmax())]
    return Answers(predicted, np.tile(counts / counts.sum(), (n_tested, 1)))


def each_task(entrant: Entrant) -> Entrant:
    def run(train: Part, test: Part) -> Answers:
        parts = [entrant(train.of_task(id_), test.of_task(id_)) for id_ in np.unique(test.ids)]
        return Answers.joined(parts, np.argsort(np.argsort(test.ids, kind="stable")))

    return run


def transformed(
    steps: list[Any], train: Part, test: Part, params: Mapping[str, Any] | None = None
) -> tuple[Part, Part]:
    """What some transformers, fitted to the training rows of all tasks, make of both parts.

    ``params`` go to each one's fit.
    """
    for step in map(clone, steps):
        X = fit_transform_step(step, train.X, train.y, train.task, params or {})
        train = replace(train, X=X, params=carried(step, train.params))
        test = replace(test, X=call_steps(step, "transform", test.X, test.task))
    return train, test


def after(steps: list[Any], entrant: Entrant) -> Entrant:
    return lambda train, test: entrant(*transformed(steps, train, test))


def encoded(entrant: Entrant) -> Entrant:
    """On scaled numbers, with gaps and categories as the predictors treat them."""

    def run(train: Part, test: Part) -> Answers:
        if sparse.issparse(train.X):
            return entrant(train, test)
        schema = Schema.of(read_tables(train.X, None).sources)
        cells = [schema.cells(read_table(own.X, "X"), "X", "compare") for own in (train, test)]
        features = Features.of(cells[0], schema.roles, schema.sources)
        X, X_test = (features.plain(own) for own in cells)
        return entrant(replace(train, X=X), replace(test, X=X_test))

    return run


def with_task_flags(entrant: Entrant) -> Entrant:
    """On X and one more column for each task, which is 1 in its rows."""

    def run(train: Part, test: Part) -> Answers:
        return entrant(*(_flagged(own, np.unique(train.ids)) for own in (train, test)))

    return run


def _flagged(part: Part, tasks: Array) -> Part:
    flags = (part.ids[:, None] == tasks).astype(np.float32)
    X = part.X
    if sparse.issparse(X):
        return replace(part, X=sparse.hstack([X, sparse.csr_array(flags)], format="csr"))
    if not all(isinstance(name, str) for name in getattr(X, "columns", [None])):
        return replace(part, X=np.hstack([X, flags]))
    named = {f"is task {t}": column for t, column in enumerate(flags.T)}
    return replace(part, X=X.assign(**named) if hasattr(X, "iloc") else X.with_columns(**named))


def _groups(model: Any, train: Part) -> dict[str, Array]:
    is_wanted = train.groups is not None and has_fit_parameter(model, "groups")
    return {"groups": train.groups} if is_wanted and train.groups is not None else {}


def _answers(fitted: Any, call: Callable[[str], Array], test: Part) -> Answers:
    last = steps_of(fitted)[-1]
    if test.classes is None or not hasattr(last, "predict_proba"):
        return Answers(np.ravel(call("predict")), None)
    found = call("predict_proba")
    shares = np.zeros((len(found), len(test.classes)))
    shares[:, np.searchsorted(test.classes, last.classes_)] = found
    # This package's classifiers predict their likeliest class. Others, such as SVC, need not.
    predicted = last.classes_[found.argmax(axis=1)] if takes_task(last) else call("predict")
    return Answers(np.ravel(predicted), shares)
