"""The regressor for several related tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._data.dataset import Dataset
from .._io.state import saved
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
from .calibration import read_levels
from .explaining import ExplainedPredictor


@saved("mtml.MultiTaskRegressor")
class MultiTaskRegressor(RegressorMixin, ExplainedPredictor):
    """Predict a number for the rows of several related tables, with nothing to tune.

    It is `MultiTaskClassifier` for a y of numbers, with the same methods, and gives each prediction
    a standard deviation. A fitted or saved model holds its training rows.

    Parameters
    ----------
    shared_labels : "auto", True or False, default="auto"
        Whether y is the same quantity in every task, so that their rows may be pooled. Each task
        keeps a level of its own either way.
    columns, unseen_tasks, verbose, n_jobs, random_state
        As in `MultiTaskClassifier`.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
    shared_labels_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MultiTaskRegressor().fit(X[:400], y[:400], task=[1, 2] * 200)
    >>> mean, std = model.predict(X[400:], task=1, return_std=True)
    >>> bool(np.mean(abs(mean - y[400:]) < 1.645 * std) > 0.8)
    True
    """

    _are_numbers = True

    def __init__(
        self,
        *,
        columns: Mapping[Any, str] | None = None,
        shared_labels: bool | str = "auto",
        unseen_tasks: str = "raise",
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.columns = columns
        self.shared_labels = shared_labels
        self.unseen_tasks = unseen_tasks
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(
        self,
        X: TaskMatrices,
        task: TaskIds | None = None,
        *,
        return_std: bool = False,
        known: TaskValues | None = None,
    ) -> Any:
        """The predictions, of shape (n_samples,) or (n_samples, n_targets); a dict for a dict.

        With ``return_std``, also the standard deviation of each one's error, noise included. That
        is scaled on held-out rows so that 1.645 of them either way cover nine in ten.

        ``known`` holds the targets that are already measured for these rows, with NaN elsewhere:
        a frame with any of their columns, or an array with all. They sharpen the others, and are
        given back as they are.
        """
        data, answers = self._answers(X, task, return_std, known)
        means = self._shaped(data, [answer.mean[:, 0] for answer in answers])
        if not return_std:
            return means
        return means, self._shaped(data, [answer.deviations() for answer in answers])

    def predict_quantiles(
        self,
        X: TaskMatrices,
        quantiles: ArrayLike = (0.05, 0.5, 0.95),
        task: TaskIds | None = None,
        *,
        known: TaskValues | None = None,
    ) -> Any:
        """For each row, the values that its y lies below with the probabilities ``quantiles``.

        It gives (n_samples, n_quantiles) or (n_samples, n_targets, n_quantiles); a dict for a dict.
        They follow the skew and the tails of the held-out errors. Those of counts are whole, and of
        amounts never negative. ``known`` is as for `predict`.
        """
        levels = read_levels(quantiles)
        data, answers = self._answers(X, task, True, known)
        found = [
            np.round(answer.quantiles(levels)) if problem.are_counts else answer.quantiles(levels)
            for answer, problem in zip(answers, self._problems or [self._problem], strict=True)
        ]
        return self._shaped(data, found)

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """R² over all labelled rows. Of several targets, it is the mean of theirs."""
        return self._score(X, y, sample_weight, task)

    def _score_of(self, target: int, mean: Array, truth: Dataset) -> float:
        return float(r2_score(truth.y, mean[:, 0], sample_weight=truth.weight))
