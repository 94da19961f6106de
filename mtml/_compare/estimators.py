"""The kinds of estimator that can be compared, and the one that is chosen when none is named."""

import re
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from .._adapter.estimator import EmbeddingAdapter
from .._base.column import TaskColumn
from .._base.steps import check_reachable, steps_of, takes_task
from .._columns.selecting import all_columns
from .._data.dataset import Dataset
from .._hmtml.estimator import HMTML
from .._knn.estimator import MultiTaskKNN
from .._predict.classifier import MultiTaskClassifier
from .._predict.regressor import MultiTaskRegressor
from .._validation.ids import is_missing, looks_continuous
from .._warnings import warn

FEW_VALUES = 10  # so many whole numbers are always classes, as digits and grades are
_SCORES_NUMBERS = re.compile(r"r2|explained_variance|.*_(error|deviance)|d2_absolute_error_score")


def predicts(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and (is_classifier(step) or is_regressor(step))


def is_metric(step: Any) -> bool:
    """Whether it is a multi-task metric, or a vote under one."""
    metric = step.metric if isinstance(step, MultiTaskKNN) else step
    return hasattr(metric, "transform") and takes_task(metric) and not predicts(metric)


def is_predictor(step: Any) -> bool:
    return isinstance(step, MultiTaskClassifier | MultiTaskRegressor)


def check_estimator(estimator: Any) -> list[Any]:
    """Its steps, once the last is known to be of a kind that can be compared."""
    last = [None, *steps_of(estimator)][-1]
    if isinstance(last, TaskColumn):
        raise ValueError("compare takes task=, so pass the estimator inside the TaskColumn.")
    check_reachable(steps_of(estimator))
    is_known = predicts(last) or (hasattr(last, "fit") and hasattr(last, "transform"))
    if not is_known or (isinstance(last, MultiTaskKNN) and not is_metric(last)):
        raise ValueError(
            "estimator must be a classifier, a regressor, a transformer, a multi-task metric, a "
            "MultiTaskKNN around one, or a Pipeline that ends in one of those; got "
            f"{type(estimator).__name__}."
        )
    return steps_of(estimator)


def default_estimator(data: Dataset, y: Any, scoring: Any, searches: bool, aligned: bool) -> Any:
    """Chosen without a look at X's values, so that one missing cell cannot change the model."""
    values = _numbers_in(data, y)
    if looks_continuous(values) and not searches:
        return MultiTaskRegressor()
    if aligned or _are_different_spaces(data):
        return HMTML(random_state=0)
    if searches:
        return EmbeddingAdapter()
    if isinstance(scoring, str):
        return MultiTaskRegressor() if _SCORES_NUMBERS.fullmatch(scoring) else MultiTaskClassifier()
    return MultiTaskRegressor() if _are_counts(values) else MultiTaskClassifier()


def holds_numbers(last: Any, data: Dataset, y: Any) -> bool:
    """Whether y is a quantity. Unless the estimator's last step says, whole numbers are classes."""
    if predicts(last):
        return is_regressor(last)
    if getattr(last, "loss", None) == "mlkr":
        return True
    return not is_metric(last) and looks_continuous(_numbers_in(data, y))


def for_unseen_tasks(step: Any) -> Any:
    """A copy of the step that answers for tasks that it was not fitted on."""
    names = [name for name in step.get_params() if name.split("__")[-1] == "unseen_tasks"]
    if takes_task(step) and not names:
        raise ValueError(
            f"Whole tasks are held out, and {type(step).__name__} cannot answer for a task that it "
            "has not seen. Hold out rows, or pass an estimator that has unseen_tasks."
        )
    return clone(step).set_params(**dict.fromkeys(names, "shared"))


def _are_different_spaces(data: Dataset) -> bool:
    """Tables that share a column's name are one table, of which each task may lack a part."""
    if data.keyed and len(data.ids) > 1 and all(columns.names for columns in data.columns):
        return all_columns(data.columns).count == sum(columns.count for columns in data.columns)
    return len({columns.count for columns in data.columns}) > 1


def _numbers_in(data: Dataset, y: Any) -> np.ndarray:
    """The values that y has, as floats; none if they are words, truth values or categories."""
    parts = [part for part, *_ in data.beside(y, "y") if part is not None]
    if not parts or any("categor" in str(getattr(part, "dtype", "")).lower() for part in parts):
        return np.empty(0)
    values = np.concatenate([np.asarray(part, dtype=object).ravel() for part in parts])
    values = np.array(values[~is_missing(values)].tolist())
    return values.astype(float) if values.dtype.kind in "iuf" else np.empty(0)


def _are_counts(values: np.ndarray) -> bool:
    """Whether whole numbers are counts or measurements, and not the codes of classes."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= FEW_VALUES:
        return False
    coverage = len(distinct) / (np.ptp(distinct) + 1)
    # Codes run without a break, or else each of them is used again and again.
    if coverage < 1 and np.mean(counts == 1) >= 0.2:
        return True
    has_thin_tail = counts[-(len(counts) // 4) :].mean() < 0.3 * counts.mean()
    is_range = coverage > 0.8 and len(distinct) > 2 * FEW_VALUES and abs(distinct[0]) > 1
    if has_thin_tail or is_range:
        warn(
            f"y takes {len(distinct)} whole values, which look like counts or measurements and are "
            "scored as numbers. If they are classes, pass scoring='accuracy'."
        )
    return bool(has_thin_tail or is_range)
