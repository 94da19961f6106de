"""Ways to fit an estimator on one fold's training rows, and to predict its test rows.

A *candidate* takes a `Fold` and gives `Predictions`. Most functions here wrap another.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._base.steps import call_steps, carried, fit_transform_step, takes_task
from .._columns.selecting import column_names
from .._data.dataset import Dataset
from .._data.task_stack import TaskStack
from .._types import Array
from .._validation.ids import id_array
from .._validation.matrices import Columns
from .._warnings import gathered_warnings, warn

FEW_ROWS = 20  # an estimator may refuse a task with fewer, as five neighbours refuse four rows


@dataclass(frozen=True)
class Fold:
    train: Dataset
    test: Dataset
    params: Mapping[str, Any] = field(default_factory=dict)  # of fit, for whatever takes them

    def with_matrices(self, train: Any, test: Any) -> Self:
        return replace(self, train=_with_X(self.train, train), test=_with_X(self.test, test))

    def of_task(self, t: int) -> Self:
        train, test = (
            data.take(data.positions[t]).without_empty_tasks() for data in (self.train, self.test)
        )
        return replace(self, train=train, test=test)


@dataclass(frozen=True)
class Predictions:
    values: Array  # (n_samples,) numbers, indices of classes, or the scores of searches
    probabilities: Array | None = None  # (n_samples, n_classes)

    def take(self, rows: Array) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return type(self)(self.values[rows], probabilities)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        found = [part.probabilities for part in parts if part.probabilities is not None]
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.vstack(found) if len(found) == len(parts) else None)


Candidate: TypeAlias = Callable[[Fold], Predictions]


def arguments(data: Dataset) -> tuple[Any, Array, Array | None]:
    """X, y and task, as an estimator takes them."""
    assert data.y is not None
    y = data.y if data.classes is None else data.classes[data.y]
    if len(data.blocks) > 1:
        return TaskStack(data.without_empty_tasks()), y, None
    return data.sources[0], y, id_array(data.ids)[data.task]


def _with_X(data: Dataset, X: Any) -> Dataset:
    if not isinstance(X, TaskStack):
        return data.with_matrix(X, Columns(0, None))  # a step's output may be of any shape
    found = dict(zip(X.data.ids, X.data.blocks, strict=True))
    blocks = [found.get(id_, block) for id_, block in zip(data.ids, data.blocks, strict=True)]
    return replace(data, blocks=blocks)


def multi_task(model: Any, takes_unlabeled: bool = False) -> Candidate:
    """An estimator that takes the task. A vote hands ``unlabeled`` on without naming it."""

    def run(fold: Fold) -> Predictions:
        X, y, task = arguments(fold.train)
        params = _params(model, fold)
        if takes_unlabeled and "unlabeled" in fold.params:
            params["unlabeled"] = fold.params["unlabeled"]
        fitted = clone(model).fit(X, y, task=task, **params)
        X, _, task = arguments(fold.test)
        return _predictions(fitted, X, fold.test.classes, task=task)

    return run


def plain(model: Any) -> Candidate:
    """An estimator that is told nothing of the tasks."""

    def run(fold: Fold) -> Predictions:
        X, y, _ = arguments(fold.train)
        if np.all(y == y[0]):
            return trivial(fold)  # most classifiers refuse a single class
        fitted = clone(model).fit(X, y, **_params(model, fold))
        return _predictions(fitted, fold.test.sources[0], fold.test.classes)

    return run


def trivial(fold: Fold) -> Predictions:
    """The commonest class, or the mean."""
    y = fold.train.y
    assert y is not None
    n_tested = fold.test.n_samples
    if fold.train.classes is None:
        return Predictions(np.full(n_tested, y.mean()))
    counts = np.bincount(y, minlength=len(fold.train.classes))
    return Predictions(np.full(n_tested, counts.argmax()), np.tile(counts / len(y), (n_tested, 1)))


def each_task(candidate: Candidate, others: Mapping[int, Candidate] | None = None) -> Candidate:
    """On each task alone. ``others`` stand in for some tasks, by their index."""

    def alone(fold: Fold, t: int) -> Predictions:
        part = fold.of_task(t)
        try:
            return quiet((others or {}).get(t, candidate))(part)
        except ValueError:
            if part.train.n_samples >= FEW_ROWS:
                raise
        warn("Some tasks have too few rows to be fitted alone, and get the trivial guess there.")
        return trivial(part)

    def run(fold: Fold) -> Predictions:
        parts = [alone(fold, t) for t in np.unique(fold.test.task)]
        return Predictions.joined(parts).take(np.argsort(np.concatenate(fold.test.positions)))

    return run


def quiet(candidate: Candidate) -> Candidate:
    """Without this package's warnings, which the shared fit gives too."""

    def run(fold: Fold) -> Predictions:
        with gathered_warnings(ignoring=Warning):
            return candidate(fold)

    return run


def transformed(steps: list[Any], fold: Fold) -> Fold:
    """What some transformers, fitted to the training rows of all tasks, make of both sides."""
    for step in map(clone, steps):
        train = fit_transform_step(step, *arguments(fold.train), _params(step, fold))
        X, _, task = arguments(fold.test)
        fold = fold.with_matrices(train, call_steps(step, "transform", X, task))
        fold = replace(fold, params=carried(step, fold.params))
    return fold


def after(steps: list[Any], candidate: Candidate) -> Candidate:
    return lambda fold: candidate(transformed(steps, fold))


def with_task_flags(candidate: Candidate) -> Candidate:
    """On X and one more column for each trained task, which is 1 in its rows."""

    def run(fold: Fold) -> Predictions:
        tasks = np.unique(fold.train.task)
        return candidate(fold.with_matrices(*(_flagged(d, tasks) for d in (fold.train, fold.test))))

    return run


def _flagged(data: Dataset, tasks: Array) -> Any:
    flags = (data.task[:, None] == tasks).astype(np.float32)
    X = data.sources[0]
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(flags)], format="csr")
    if not all(isinstance(name, str) for name in column_names(X) or [None]):
        return np.hstack([X, flags])
    frame = nw.from_native(X, eager_only=True)
    added = [
        nw.new_series(f"is task {t}", column, backend=frame.implementation)
        for t, column in enumerate(flags.T)
    ]
    return frame.with_columns(added).to_native()


def _params(model: Any, fold: Fold) -> dict[str, Any]:
    known = {**fold.params, "groups": fold.train.group}
    return {k: v for k, v in known.items() if v is not None and has_fit_parameter(model, k)}


def _predictions(fitted: Any, X: Any, classes: Array | None, **task: Any) -> Predictions:
    if classes is None:
        return Predictions(np.ravel(fitted.predict(X, **task)))
    if not hasattr(fitted, "predict_proba"):
        return Predictions(np.searchsorted(classes, np.ravel(fitted.predict(X, **task))))
    found = fitted.predict_proba(X, **task)
    probabilities = np.zeros((len(found), len(classes)))
    probabilities[:, np.searchsorted(classes, fitted.classes_)] = found
    # This package's classifiers predict their likeliest class. Others, such as SVC, need not.
    if takes_task(fitted):
        return Predictions(probabilities.argmax(axis=1), probabilities)
    return Predictions(np.searchsorted(classes, np.ravel(fitted.predict(X))), probabilities)
