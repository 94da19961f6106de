"""The regressor for several related tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._data.targets import read_targets
from .._io.state import saved
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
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
    _figure_name = "RMSE"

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
        self, X: TaskMatrices, task: TaskIds | None = None, *, return_std: bool = False
    ) -> Any:
        """The prediction for each row, of shape (n_samples,); a dict of them for a dict.

        With ``return_std``, also the standard deviation of its error, noise included. That is
        scaled on held-out rows so that 1.645 of them either way cover nine in ten.
        """
        data, (mean, std) = self._forecast(X, task, return_std)
        means = data.shaped(mean[:, 0])
        return means if std is None else (means, data.shaped(std))

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """R² over all labelled rows."""
        data, forecast = self._forecast(X, task)
        known = read_targets(data, y, True, sample_weight)
        predicted = forecast.mean[known.row_numbers[:, 0], 0]
        return float(r2_score(known.y, predicted, sample_weight=known.weight))

    def _figure(self, rows: Array, mean: Array) -> float:
        errors = mean[:, 0] - self._problem.y[rows]
        peak = np.abs(errors).max() or 1
        return peak * np.sqrt(np.average((errors / peak) ** 2, weights=self._problem.weights[rows]))
