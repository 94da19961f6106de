"""Keeping the task id in a column of X."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._columns.selecting import column_names, spelled_as, split_column
from .._data.dataset import take_rows
from .._data.outliers import counting_rows
from .._data.reading import read_task
from .._io import checks
from .._io.foreign import check_input_width
from .._io.state import Field, saved
from .._types import Array, MatrixLike
from .._validation.ids import exact_array, group_positions
from .._validation.matrices import Columns, saved_columns
from .._validation.numbers import read_numbers
from .steps import (
    add_rows_to_steps,
    add_task_to_steps,
    call_steps,
    fit_steps,
    in_order_of,
    learner_of,
    steps_of,
    takes_task,
)


def _row_of_x(rows: Array, at: int) -> tuple[str, int]:
    return "X", int(rows[at])


def _last_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr([None, *steps_of(self.estimator)][-1], method)


@saved(
    "mtml.TaskColumn",
    estimator=Field("estimator_", checks.instance(BaseEstimator)),
    n_features_in=Field("n_features_in_", checks.size("n_features")),
    columns=Field("_columns", checks.optional(saved_columns("n_features")), None),
)
class TaskColumn(MetaEstimatorMixin, BaseEstimator):
    """Take each row's task from a column of X, so that scikit-learn's tools cannot lose it.

    The column is removed before any step sees X, and handed to each step that takes ``task``.

    Parameters
    ----------
    estimator : a multi-task estimator, or a Pipeline that holds one
    column : str or int
        The name of the column in a frame, or its position.

    Attributes
    ----------
    estimator_ : the fitted clone
    n_features_in_, feature_names_in_
        They count the task column.

    Examples
    --------
    >>> from mtml import MultiTaskKNN
    >>> X = [["oslo", 0], ["oslo", 1], ["bergen", 0], ["bergen", 1]]
    >>> model = TaskColumn(MultiTaskKNN(n_neighbors=1), column=0).fit(X, [5, 6, 6, 5])
    >>> model.predict([["bergen", 0.1]])
    array([6])
    """

    _columns: Columns | None  # None in a model from format 1 or 2

    def __init__(self, estimator: BaseEstimator, column: str | int = "task") -> None:
        self.estimator = estimator
        self.column = column

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(steps_of(self.estimator)[-1])
        tags.estimator_type = inner.estimator_type
        for kind in ("target", "classifier", "regressor", "transformer"):
            setattr(tags, f"{kind}_tags", getattr(inner, f"{kind}_tags"))
        tags.input_tags.allow_nan = get_tags(steps_of(self.estimator)[0]).input_tags.allow_nan
        return tags

    def fit(self, X: MatrixLike, y: ArrayLike | None = None, **params: Any) -> Self:
        """Fit a clone. Other keywords, such as ``unlabeled``, go to the first multi-task step.

        ``sample_weight`` also goes to every other step that takes it.
        """
        if get_config()["enable_metadata_routing"] and params:
            params = process_routing(self, "fit", **params).estimator.fit
        rest, task = split_column(X, self.column)
        self.estimator_ = fit_steps(clone(self.estimator), rest, y, task, params)
        self.n_features_in_ = rest.shape[1] + 1
        self._columns = Columns.of(X, self.n_features_in_)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """With routing on, ``fit`` takes what the first multi-task step requests."""
        steps = steps_of(self.estimator)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=steps[learner_of(steps)], method_mapping=mapping)

    def _split(self, X: Any) -> tuple[Any, Array]:
        check_is_fitted(self)
        if (columns := self._columns) is None:
            return split_column(X, self.column)
        if columns.names and not set(columns.names) <= set(column_names(X) or columns.names):
            X = spelled_as(nw.from_native(X), columns).to_native()
        return split_column(columns.select(X), self.column)

    def add_task(self, X: MatrixLike, y: ArrayLike | None = None, **params: Any) -> Self:
        """Add the tasks in the column of X, all of them new. Preprocessing is not refitted."""
        return self._add(add_task_to_steps, X, y, params)

    @available_if(_last_has("add_rows"))
    def add_rows(self, X: MatrixLike, y: ArrayLike, **params: Any) -> Self:
        """Give the last step more rows of fitted tasks. No other step changes."""
        return self._add(add_rows_to_steps, X, y, params)

    def _add(self, add: Callable[..., None], X: Any, y: Any, params: dict[str, Any]) -> Self:
        rest, task = self._split(X)
        y, params = in_order_of(X, y, params)
        labels = None if y is None else exact_array(y)
        if labels is not None and len(labels) != len(task):
            raise ValueError(f"y has {len(labels)} labels, but there are {len(task)} rows.")
        weights = params.get("sample_weight", 1)
        if np.ndim(weights) > 0:
            weights = read_numbers(params["sample_weight"], "sample_weight", len(task))
        estimator = copy.deepcopy(self.estimator_)
        ids, codes = read_task(task, len(task))
        for id_, rows in zip(ids, group_positions(codes, len(ids)), strict=True):
            part = take_rows(rest, rows)
            if isinstance(weights, np.ndarray):
                params["sample_weight"] = weights[rows]
            own_labels = None if labels is None else labels[rows]
            with counting_rows(partial(_row_of_x, rows)):
                add(estimator, part, own_labels, id_, params)
        self.estimator_ = estimator
        return self

    def _verify_saved(self) -> None:
        steps = steps_of(self.estimator_)
        learners = [step for step in steps if takes_task(step)]
        are_fitted = learners and all(hasattr(step, "tasks_") for step in learners)
        checks.require(are_fitted, "holds no fitted multi-task estimator")
        check_input_width(steps[0], self.n_features_in_ - 1)

    def _last(self) -> Any:
        check_is_fitted(self)
        return steps_of(self.estimator_)[-1]

    def _call(self, method: str, X: Any, *arguments: Any, **options: Any) -> Any:
        rest, task = self._split(X)
        return call_steps(self.estimator_, method, rest, task, *arguments, **options)

    @available_if(_last_has("predict"))
    def predict(self, X: MatrixLike, **options: Any) -> Any:
        """The last step's ``predict``."""
        return self._call("predict", X, **options)

    @available_if(_last_has("predict_proba"))
    def predict_proba(self, X: MatrixLike, **options: Any) -> Any:
        """The last step's ``predict_proba``."""
        return self._call("predict_proba", X, **options)

    @available_if(_last_has("predict_quantiles"))
    def predict_quantiles(self, X: MatrixLike, *arguments: Any, **options: Any) -> Any:
        """The last step's ``predict_quantiles``."""
        return self._call("predict_quantiles", X, *arguments, **options)

    @available_if(_last_has("predict_set"))
    def predict_set(self, X: MatrixLike, **options: Any) -> Any:
        """The last step's ``predict_set``."""
        return self._call("predict_set", X, **options)

    @available_if(_last_has("decision_function"))
    def decision_function(self, X: MatrixLike, **options: Any) -> Any:
        """The last step's ``decision_function``."""
        return self._call("decision_function", X, **options)

    @available_if(_last_has("kneighbors"))
    def kneighbors(self, X: MatrixLike, **options: Any) -> Any:
        """The last step's ``kneighbors``."""
        return self._call("kneighbors", X, **options)

    @available_if(_last_has("score_samples"))
    def score_samples(self, X: MatrixLike) -> Any:
        """The last step's ``score_samples``."""
        return self._call("score_samples", X)

    @available_if(_last_has("summary"))
    def summary(self) -> str:
        """The last step's ``summary``."""
        return self._last().summary()

    @available_if(_last_has("task_effects"))
    def task_effects(self) -> list[Any]:
        """The last step's ``task_effects``."""
        return self._last().task_effects()

    @available_if(_last_has("column_effects"))
    def column_effects(self) -> list[Any]:
        """The last step's ``column_effects``."""
        return self._last().column_effects()

    @available_if(_last_has("calibration_curve"))
    def calibration_curve(self) -> list[Any]:
        """The last step's ``calibration_curve``."""
        return self._last().calibration_curve()

    @available_if(_last_has("score"))
    def score(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **options: Any
    ) -> float:
        """The last step's ``score``."""
        y, options = in_order_of(X, y, options | {"sample_weight": sample_weight})
        return self._call("score", X, y, **options)

    @available_if(_last_has("transform"))
    def transform(self, X: MatrixLike) -> Any:
        """The last step's ``transform``. The task column is not in the result."""
        return self._call("transform", X)

    @available_if(_last_has("transform"))
    def fit_transform(self, X: MatrixLike, y: ArrayLike | None = None, **params: Any) -> Any:
        """Fit, then transform the same rows."""
        return self.fit(X, y, **params).transform(X)

    @available_if(_last_has("set_output"))
    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the output of every step, as `~sklearn.pipeline.Pipeline.set_output` does."""
        for estimator in (self.estimator, getattr(self, "estimator_", self.estimator)):
            estimator.set_output(transform=transform)
        return self

    @available_if(_last_has("get_feature_names_out"))
    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """The last step's names."""
        return steps_of(self.estimator_)[-1].get_feature_names_out()

    @property
    def feature_names_in_(self) -> Array:
        """The columns of X at ``fit``, if text named them."""
        if self._columns is None or self._columns.names is None:
            raise AttributeError("X had no feature names.")
        return np.array(self._columns.names, dtype=object)

    @property
    def feature_importances_(self) -> Array:
        """The last step's, of shape (n_tasks, n_columns). The task column is not among them."""
        return steps_of(self.estimator_)[-1].feature_importances_

    @property
    def column_kinds_(self) -> dict[Any, str]:
        """The last step's. The task column is not among them."""
        return self._last().column_kinds_

    @property
    def classes_(self) -> Array:
        """The last step's classes."""
        return steps_of(self.estimator_)[-1].classes_
