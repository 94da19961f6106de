"""Fitting and applying the metric inside a classifier, whatever kind of transformer it is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from .._base.metric import MultiTaskMetric
from .._base.steps import call_steps, fit_steps, routes_task, steps_of, takes_task
from .._base.transformer import embed_unchecked
from .._data.dataset import Dataset
from .._io.state import NAMES
from .._types import Array, Matrix
from .._validation.matrices import Columns, read_matrix, with_names
from .._validation.memory import check_memory
from .._warnings import warn


def unfitted_metric(metric: Any, data: Dataset, params: Mapping[str, Any]) -> Any:
    """A clone of ``metric``, once it is known to suit the tasks and the other keywords."""
    if metric is None:
        if params:
            raise ValueError(f"With metric=None nothing takes {', '.join(params)}. Drop it.")
        return None
    if not hasattr(metric, "transform"):
        raise ValueError(f"metric must be a metric learner, or None for Euclidean; got {metric!r}.")
    if not routes_task(metric) and (len(data.ids) > 1 or data.keyed):
        raise ValueError(
            f"{type(metric).__name__} knows nothing of tasks. Wrap it in "
            "mtml.baselines.PerTask or mtml.baselines.Pooled."
        )
    return clone(metric)


def metric_arguments(
    metric: BaseEstimator, data: Dataset, weights: Array | None, arguments: dict[str, Any]
) -> dict[str, Any]:
    """The ``arguments`` X, y, task and so on, as this metric's ``fit`` or ``add_task`` takes them.

    ``weights`` is (n_samples,). A metric that takes none gets each row that many times.
    """
    if weights is None:
        return arguments
    learner = next(filter(takes_task, steps_of(metric)), metric)
    if has_fit_parameter(learner, "sample_weight"):
        return arguments | {"sample_weight": data.shaped(weights)}
    counts = _counts(metric, data, weights, arguments)
    if data.keyed:
        rows = {
            task: np.repeat(np.arange(len(part)), part)
            for task, part in zip(data.ids, data.by_task([counts]), strict=True)
            if part.any()
        }
        return arguments | {
            name: {task: _take(arguments[name][task], part) for task, part in rows.items()}
            for name in ("X", "y")
        }
    names = ["X", "y"] + ["task"] * (np.ndim(arguments["task"]) > 0)
    index = np.repeat(np.arange(len(counts)), counts)
    return arguments | {name: _take(arguments[name], index) for name in names}


def _counts(
    metric: BaseEstimator, data: Dataset, weights: Array, arguments: dict[str, Any]
) -> Array:
    name = type(metric).__name__
    if any(arguments.get(tuples) is not None for tuples in ("pairs", "triplets")):
        raise ValueError(
            f"{name} takes no sample_weight, and repeating rows would renumber its pairs. "
            "Leave one of the two out."
        )
    if (weights != np.round(weights)).any():
        warn(
            f"{name} takes no sample_weight, so it is fitted on the rows with a positive weight, "
            "all alike; the vote is weighted. Whole-number weights would repeat its rows."
        )
        weights = weights > 0
    n_features = max(columns.count for columns in data.columns)
    check_memory(
        weights.sum() * n_features, f"Repeating the rows for {name}", "Use smaller weights."
    )
    return weights.astype(np.int64)


def _take(values: Any, index: Array) -> Any:
    return _safe_indexing(values.tocsr() if hasattr(values, "tocsr") else values, index)


def fit_metric(metric: Any, X: Any, y: Any = None, task: Any = None, **params: Any) -> Any:
    if routes_task(metric):
        return fit_steps(metric, X, y, task, params)
    return metric.fit(X, y, **params)


def embed(metric: Any, X: Matrix, task: Any, columns: Columns) -> Matrix:
    """The rows X of one task under the metric: (n_samples, n_features) to (n_samples, rank).

    ``columns`` are those that the task had in the metric's fit.
    """
    if metric is None:
        return X
    if isinstance(metric, MultiTaskMetric) and type(metric) in NAMES:  # and no subclass of one
        Z = embed_unchecked(metric, X, task)
    else:
        Z = call_steps(metric, "transform", with_names(X, columns), task)
    return read_matrix(Z, "The metric's output")[0]
