"""Applies any scikit-learn scorer to stored predictions."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from .._types import Array
from .._validation.ids import encode


class _Replay(ClassifierMixin, BaseEstimator):
    """Answers a scorer with predictions that were made earlier. X holds their positions."""

    def __init__(self, classes: Array, labels: Array, shares: Array) -> None:
        self.classes = classes
        self.labels = labels
        self.shares = shares
        self.classes_ = classes

    def predict(self, X: Array) -> Array:
        return self.labels[X]

    def predict_proba(self, X: Array) -> Array:
        return self.shares[X]


class Judge:
    """Scores one task's share, ``rows``, of all the held-out predictions."""

    def __init__(
        self,
        scorer: Any,
        truth: Array,
        rows: Array,
        own_labels: Array,
        predictions: dict[str, list[Any]],
    ) -> None:
        self.scorer = scorer
        self.truth = truth
        self.rows = rows
        self.replays = {}
        classes = encode(own_labels)[0]
        for name, folds in predictions.items():
            labels = []
            shares = []
            first = 0
            for known, predicted, votes in folds:
                own = rows[(first <= rows) & (rows < first + len(predicted))] - first
                labels.append(predicted[own])
                shares.append(votes[own] @ (known[:, None] == classes))
                first += len(predicted)
            self.replays[name] = _Replay(classes, np.concatenate(labels), np.vstack(shares))

    def score(self, name: str, rows: Array) -> float:
        # Small tasks often lack a class, which scorers remark on each time.
        with warnings.catch_warnings(action="ignore"):
            return self.scorer(
                self.replays[name], np.searchsorted(self.rows, rows), self.truth[rows]
            )

    def gain(self, rows: Array) -> float:
        try:
            return self.score("shared", rows) - self.score("per task", rows)
        except ValueError:  # some scorers raise, and others give NaN, once a class is left out
            return np.nan
