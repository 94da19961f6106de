"""Task scorers: each scores the held-out predictions of one task, or gives NaN if it cannot."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from .._data.dataset import Dataset
from .._types import Array
from .fitting import Predictions

# From predictions and their true y, of shape (n_samples,): numbers, or indices of classes.
TaskScorer: TypeAlias = Callable[[Predictions, Array], float]

# R² divides by the spread of y. With fewer rows its error is so heavy-tailed that one task would
# rule the mean.
LEAST_ROWS_FOR_R2 = 5


def task_scorer(scoring: Any, data: Dataset) -> TaskScorer:
    """The commonest are computed here: the jackknife calls them thousands of times."""
    if data.classes is not None and scoring == "accuracy":
        return lambda found, y: float(np.mean(found.values == y))
    if data.classes is not None and scoring == "neg_log_loss":
        return partial(_neg_log_loss, 1 / (data.n_samples + 1))
    if data.classes is not None and scoring == "neg_brier_score":
        return _neg_brier_score
    scorer = _r2 if scoring == "r2" else partial(_replay, get_scorer(scoring), data.classes)
    if not isinstance(scoring, str) or scoring.startswith(("neg_", "balanced_")):
        return scorer
    # The others, such as R², F1 and AUC, mean nothing where y is constant.
    least = LEAST_ROWS_FOR_R2 if data.classes is None else 2
    return lambda found, y: scorer(found, y) if len(y) >= least and np.ptp(y) > 0 else np.nan


def mean_score(found: Predictions, y: Array) -> float:
    """For retrieval, where each row comes with the score of its search."""
    return float(found.values.mean())


def perfect(data: Dataset, rows: Array) -> Predictions:
    assert data.y is not None
    y = data.y[rows]
    if data.classes is None:
        return Predictions(y)
    return Predictions(y, (y[:, None] == np.arange(len(data.classes))).astype(float))


def _r2(found: Predictions, y: Array) -> float:
    return float(1 - np.mean((found.values - y) ** 2) / y.var())


def _probabilities(found: Predictions) -> Array:
    if found.probabilities is None:
        raise AttributeError("predict_proba")  # as scikit-learn's scorers do
    return found.probabilities


def _neg_log_loss(floor: float, found: Predictions, y: Array) -> float:
    """A class that a model never saw gets ``floor``, so that one row cannot settle the matter."""
    given = _probabilities(found)[np.arange(len(y)), y]
    return float(np.log(np.where(given > 0, np.maximum(given, np.finfo(float).eps), floor)).mean())


def _neg_brier_score(found: Predictions, y: Array) -> float:
    given = _probabilities(found)
    errors = given - (y[:, None] == np.arange(given.shape[1]))
    return float(-np.sum(errors**2) / len(y) / (2 if given.shape[1] == 2 else 1))


class _Replay(BaseEstimator):
    """Answers a scikit-learn scorer with predictions that were made earlier."""

    def __init__(self, found: Predictions) -> None:
        self.found = found

    def predict(self, X: Array) -> Array:
        return self.found.values


class _NumberReplay(RegressorMixin, _Replay):
    pass


class _ClassReplay(ClassifierMixin, _Replay):
    classes_: Array

    @available_if(lambda self: self.found.probabilities is not None)
    def predict_proba(self, X: Array) -> Array:
        """They sum to 1 again, where a model gave some to other tasks' classes."""
        given = _probabilities(self.found)
        filled = np.where(given.sum(axis=1, keepdims=True) > 1 - 1e-9, given, given + 1e-12)
        return filled / filled.sum(axis=1, keepdims=True)


def _replay(scorer: Any, classes: Array | None, found: Predictions, y: Array) -> float:
    model: Any = _NumberReplay(found)
    if classes is not None:
        present = np.unique(y) if len(classes) > 2 else np.arange(len(classes))
        given = None if found.probabilities is None else found.probabilities[:, present]
        model = _ClassReplay(Predictions(classes[found.values], given))
        model.classes_ = classes[present]
        y = classes[y]
    # Small tasks often lack a class, which scorers remark on each time.
    with warnings.catch_warnings(action="ignore"):
        return float(scorer(model, np.arange(len(y)), y))
