"""The regressor for several related tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._base.estimator import UNSEEN
from .._data.dataset import Dataset
from .._data.supervision import read_values
from .._io import checks
from .._io.state import Field, saved
from .._search.neighbors import nearest_rows
from .._types import Array, Matrix, Seed, TaskIds, TaskMatrices, TaskValues
from .calibration import fit_variances, variances
from .explaining import ExplainedPredictor
from .heads import runs_of
from .search import Fold
from .selection import Trials

# A prediction is the less certain the further its row lies from this many of its task's rows.
SUPPORT = 3


@saved(
    "mtml.MultiTaskRegressor",
    y_scale=Field("_y_scale", checks.floats("n_scales")),
    variance_terms=Field("_variance_terms", checks.floats("n_scales", "n_terms")),
    task_variances=Field("_task_variances", checks.floats("n_calibrated")),
)
class MultiTaskRegressor(RegressorMixin, ExplainedPredictor):
    """Predict a number for the rows of several related tables, with nothing to tune.

    It is `MultiTaskClassifier` for a y of numbers, with the same methods, and gives each prediction
    a standard deviation. A fitted or saved model holds its training rows.

    Parameters
    ----------
    shared_labels : "auto", True or False, default="auto"
        Whether y is the same quantity in every task, so that their rows may be pooled. Each task
        keeps a level of its own either way.
    unseen_tasks, verbose, n_jobs, random_state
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

    _y_scale: Array  # (2,) the mean and the deviation
    _variance_terms: Array  # (2, 3) for fitted tasks and for unseen ones
    _task_variances: Array  # a factor for each task that was there at fit
    _are_numbers = True
    _figure_name = "RMSE"

    def __init__(
        self,
        *,
        shared_labels: bool | str = "auto",
        unseen_tasks: str = "raise",
        columns: Mapping[Any, str] | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.shared_labels = shared_labels
        self.unseen_tasks = unseen_tasks
        self.columns = columns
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
        data, asked = self._ask(X, task)
        means = data.assemble([self._mean(cells, index) for index, cells in asked])
        if not return_std:
            return means
        return means, data.assemble([self._std(cells, index) for index, cells in asked])

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """R² over all rows."""
        data, asked = self._ask(X, task)
        predicted = data.in_row_order([self._mean(cells, index) for index, cells in asked])
        return float(r2_score(read_values(data, y), predicted, sample_weight=sample_weight))

    def _mean(self, cells: Array, index: int) -> Array:
        centre, deviation = self._y_scale
        return centre + deviation * self._scores(cells, index)[:, 0]

    def _std(self, cells: Array, index: int) -> Array:
        gallery = slice(None) if index == UNSEEN else self._rows.of_task(index)
        squares, _ = self._nearest(self._members[0].space, cells, index, gallery, SUPPORT)
        terms = self._variance_terms[int(index == UNSEEN)]
        factor = self._task_variances[index] if 0 <= index < len(self._task_variances) else 1
        return self._y_scale[1] * np.sqrt(factor * variances(squares.mean(axis=1), terms))

    @property
    def _n_outputs(self) -> int:
        return 1

    def _read_y(self, data: Dataset, y: TaskValues | None) -> Array:
        return read_values(data, y)

    def _learn_y(self, y: Array) -> Array:
        # From the distinct values, so that copies and their order change no bit.
        peak = np.abs(y).max() or 1
        distinct = np.unique(y) / peak
        self._y_scale = peak * np.array([distinct.mean(), distinct.std() or 1])
        return y

    def _extend_y(self, y: Array) -> tuple[Array, Array]:
        return y, np.zeros(1, dtype=np.int64)

    def _targets(self) -> tuple[Matrix, Array]:
        centre, deviation = self._y_scale
        return ((self._rows.y - centre) / deviation)[:, None], self._rows.weights

    def _calibrate(self, trials: Trials, scores: Array, unseen_scores: Array | None) -> None:
        problem = trials.problem
        truth = problem.Y[trials.tested, 0]
        weights = problem.weights[trials.tested]
        tasks = self._rows.tasks[trials.tested]
        folds = trials.folds(trials.leader.fitted)
        squares = np.concatenate(
            [np.empty(0), *(_support(f, True, problem.n_threads) for f in folds)]
        )
        terms, self._task_variances = fit_variances(
            scores[:, 0] - truth, squares, weights, tasks, len(self.tasks_)
        )
        unseen_terms = terms
        if unseen_scores is not None and folds:
            squares = np.concatenate([_support(f, False, problem.n_threads) for f in folds])
            unseen_terms, _ = fit_variances(
                unseen_scores[:, 0] - truth, squares, weights, 0 * tasks, 1
            )
        self._variance_terms = np.array([terms, unseen_terms])

    def _figure(self, trials: Trials, scores: Array) -> float:
        if len(scores) == 0:
            return np.nan
        squares = (scores[:, 0] - trials.problem.Y[trials.tested, 0]) ** 2
        mean = np.average(squares, weights=trials.problem.weights[trials.tested])
        return float(self._y_scale[1] * np.sqrt(mean))

    def _verify_saved(self) -> None:
        super()._verify_saved()
        terms = self._variance_terms
        is_sound = terms.shape == (2, 3) and terms.min() >= 0 and terms[:, 2].min() > 0
        checks.require(is_sound and self._task_variances.min() >= 0, "has an odd calibration")
        checks.require(self._y_scale[1] > 0, "has a scale that is not positive")


def _support(fold: Fold, own_task: bool, n_threads: int) -> Array:
    """Each test row's mean squared distance to its nearest training rows: (n_test,)."""
    galleries = dict(runs_of(fold.train.tasks))
    parts = []
    for task, rows in runs_of(fold.test.tasks) if own_task else [(0, slice(None))]:
        gallery = fold.train.Z[galleries[task] if own_task else slice(None)]
        squares, _ = nearest_rows(fold.test.Z[rows], gallery, min(SUPPORT, len(gallery)), n_threads)
        parts.append(squares.mean(axis=1))
    return np.concatenate(parts)
