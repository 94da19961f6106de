"""The two ways to use a single-task learner on several tasks: share nothing, or everything."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from .._base.transformer import TaskTransformer
from .._data.dataset import Dataset
from .._data.outliers import counting_rows
from .._data.reading import read_training_rows
from .._data.supervision import has_targets
from .._data.targets import read_targets
from .._io import checks
from .._io.checkpoint import KeptPath, discard
from .._io.foreign import check_input_width, output_width
from .._io.state import Field, saved
from .._linalg.matrices import dense
from .._text import listed
from .._types import Array, Matrix, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode
from .._warnings import gathered_warnings, warn
from ..losses._named import NAMED_LOSSES


def _embed(estimator: Any, X: Matrix) -> Array:
    return dense(X if estimator is None else estimator.transform(X), X.dtype)


class _Wrapper(TaskTransformer):
    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def _fresh(self) -> Any:
        if not hasattr(self.estimator, "transform"):
            raise ValueError(f"estimator must be a transformer; got {self.estimator!r}.")
        estimator = clone(self.estimator)
        # A clone gets its rows as one task, so there are no tasks to weigh by name.
        named = [
            name
            for name, value in estimator.get_params().items()
            if name.split("__")[-1] == "task_weights" and isinstance(value, Mapping)
        ]
        return estimator.set_params(**dict.fromkeys(named))

    @property
    def _takes_numbers(self) -> bool:
        loss = getattr(self.estimator, "loss", None)
        loss = NAMED_LOSSES.get(loss) if isinstance(loss, str) else loss
        return getattr(loss, "target", None) == "numbers"

    def _read_training(self, X: Any, y: Any, task: Any) -> tuple[Dataset, Array]:
        """The rows, and the label or, if the estimator's loss is for numbers, number of each."""
        data = read_targets(read_training_rows(X, task), y, self._takes_numbers)
        return data, np.asarray(data.y if data.classes is None else data.classes[data.y])

    def _teaches(self, y: Array) -> bool:
        if self._takes_numbers:
            return len(y) > 2 and bool(np.ptp(y) > 0)
        return has_targets(encode(y)[1])

    def _verify_widths(self, widths: list[int | None]) -> None:
        """Check the output widths of the loaded estimators, where all of them say."""
        known = [width for width in widths if width is not None]
        is_widest = len(known) < len(widths) or max(known) == self.n_components_
        checks.require(is_widest, "holds estimators of another output width")


@saved(
    "mtml.baselines.PerTask",
    estimators=Field(
        "estimators_", checks.per_task(checks.optional(checks.instance(BaseEstimator)))
    ),
)
class PerTask(_Wrapper):
    """Fit a clone of ``estimator`` to each task alone.

    Tasks may have different columns. Narrower outputs are padded with zeros, which leaves their
    distances as they are. If the estimator needs labels, a task with one class, or one row of
    each, keeps the Euclidean metric. If it has a ``checkpoint``, later tasks add a number to that
    path, and all the files are kept until the last task ends.

    Parameters
    ----------
    estimator : transformer

    Attributes
    ----------
    estimators_ : list
        One for each of ``tasks_``; None for a task that stays Euclidean.
    """

    def fit(
        self, X: TaskMatrices, y: TaskValues | None = None, *, task: TaskIds | None = None
    ) -> Self:
        """Fit each task. X, y and ``task`` are as for `~mtml.MultiTaskLMCA`."""
        needs_labels = get_tags(self._fresh()).target_tags.required
        data, labels = self._read_training(X, y, task)
        usable = set(range(len(data.ids)))
        if needs_labels and len(usable) > 1:
            usable = {i for i in usable if self._teaches(labels[data.positions[i]])} or usable
        with gathered_warnings():
            estimators: list[Any] = [None] * len(data.ids)
            for number, i in enumerate(sorted(usable)):
                rows = data.positions[i]
                with counting_rows(partial(data.locate, rows)):
                    estimators[i] = self._fit_part(number, data.matrix(i), labels[rows])
            for number in range(len(usable)):
                for path in self._checkpoints(number).values():
                    discard(path)
            if idle := [task for i, task in enumerate(data.ids) if i not in usable]:
                warn(
                    f"Task {listed(idle)} has only one class, or one row of each, and keeps the "
                    "Euclidean metric. Label more rows to learn from it."
                )
        widths = [_embed(e, data.matrix(i)[:1]).shape[1] for i, e in enumerate(estimators)]
        self.estimators_ = estimators
        self.n_components_ = max(widths)
        self._remember(data.ids, data.columns)
        return self

    def _checkpoints(self, number: int) -> dict[str, KeptPath]:
        """The files of the fit with that number, by the parameters that name them."""
        return {
            name: KeptPath(f"{os.fspath(path)}.{number}" if number else os.fspath(path))
            for name, path in self.estimator.get_params().items()
            if name.split("__")[-1] == "checkpoint" and isinstance(path, str | os.PathLike)
        }

    def _fit_part(self, number: int, X: Matrix, y: Array) -> Any:
        files = self._checkpoints(number)
        estimator = self._fresh()
        if not files:
            return estimator.fit(X, y)
        estimator.set_params(**files).fit(X, y)
        return estimator.set_params(**{name: self.estimator.get_params()[name] for name in files})

    def _verify_saved(self) -> None:
        super()._verify_saved()
        widths = []
        for estimator, columns in zip(self.estimators_, self._columns, strict=True):
            check_input_width(estimator, columns.count)
            widths.append(columns.count if estimator is None else output_width(estimator))
        self._verify_widths(widths)

    def _apply(self, index: int, X: Matrix, rows: Array) -> Array:
        Z = _embed(self.estimators_[index], X[rows])
        return np.pad(Z, ((0, 0), (0, self.n_components_ - Z.shape[1])))


@saved("mtml.baselines.Pooled", estimator=Field("estimator_", checks.instance(BaseEstimator)))
class Pooled(_Wrapper):
    """Fit one clone of ``estimator`` to the rows of all tasks together.

    Use it only if a label means the same in every task.

    Parameters
    ----------
    estimator : transformer

    Attributes
    ----------
    estimator_ : the fitted clone
    """

    def fit(
        self, X: TaskMatrices, y: TaskValues | None = None, *, task: TaskIds | None = None
    ) -> Self:
        """Fit all tasks as one. X, y and ``task`` are as for `~mtml.MultiTaskLMCA`."""
        estimator = self._fresh()
        data, labels = self._read_training(X, y, task)
        X = data.as_one_matrix()
        with counting_rows(partial(data.locate, np.arange(data.n_samples))):
            estimator.fit(X, labels)
        self.estimator_ = estimator
        self.n_components_ = _embed(estimator, X[:1]).shape[1]
        self._remember(data.ids, data.columns)
        return self

    def _verify_saved(self) -> None:
        super()._verify_saved()
        check_input_width(self.estimator_, self._columns[0].count)
        self._verify_widths([output_width(self.estimator_)])

    def _apply(self, index: int, X: Matrix, rows: Array) -> Array:
        return _embed(self.estimator_, X[rows])
