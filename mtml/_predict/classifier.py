"""The classifier for several related tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin

from .._base.estimator import UNSEEN
from .._data.dataset import Dataset
from .._data.labelled import accuracy, warn_if_labels_look_like_numbers
from .._io import checks
from .._io.state import Field, saved
from .._text import listed
from .._types import Array, Matrix, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode, read_ids
from .._validation.parameters import check_choice, check_number
from .calibration import fit_slopes, probabilities
from .explaining import ExplainedPredictor
from .selection import Trials


@saved(
    "mtml.MultiTaskClassifier",
    classes=Field("classes_", checks.ids("n_classes")),
    slopes=Field("_slopes", checks.floats("n_terms", "n_terms")),
)
class MultiTaskClassifier(ClassifierMixin, ExplainedPredictor):
    """Classify the rows of several related tables, with nothing to tune.

    It puts kernel regressions on several metrics, learned and plain, for each task alone and for
    all together. Held-out rows tune them, mix them, and calibrate the probabilities. Columns may
    hold numbers in any unit, categories, booleans and gaps. A fitted or saved model holds its
    training rows.

    Parameters
    ----------
    shared_labels : "auto", True or False, default="auto"
        Whether a label means the same in every task, so that their rows may be pooled. "auto" pools
        them if that helps on held-out rows. Without pooling, a task never predicts a label that it
        lacks, and tasks share only their metrics.
    class_weight : None, "balanced" or dict, default=None
        Multiplies the rows' weights, and so tilts the probabilities. "balanced" gives the classes
        of each task the same total.
    unseen_tasks : {"raise", "shared"}, default="raise"
        What a task id that was never fitted gets: an error, or what the fitted tasks have in
        common. The second must be set before ``fit``, and takes labels to be shared.
    columns : dict or None, default=None
        A column's name or position, to "number", "category", "id" (leave it out) or "feature"
        (never an id). The kinds of the other columns are detected.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int, default=None
        Threads; None uses all available cores. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of all tasks, sorted.
    tasks_ : ndarray of shape (n_tasks,)
    shared_labels_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MultiTaskClassifier().fit(X, y, task=["oslo", "bergen"] * 75)
    >>> model.predict(X[[0, 60, 120]], task="oslo")
    array([0, 1, 2])
    """

    classes_: Array
    _slopes: Array  # (2, 2) of the calibration, for fitted tasks and for unseen ones
    _are_numbers = False
    _figure_name = "accuracy"

    def __init__(
        self,
        *,
        shared_labels: bool | str = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        unseen_tasks: str = "raise",
        columns: Mapping[Any, str] | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.shared_labels = shared_labels
        self.class_weight = class_weight
        self.unseen_tasks = unseen_tasks
        self.columns = columns
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """Each class's probability, of shape (n_samples, n_classes); a dict of them for a dict."""
        data, parts = self._probabilities(X, task)
        return data.assemble(parts)

    def predict(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """The likeliest label of each row, of shape (n_samples,); a dict of them for a dict."""
        data, parts = self._probabilities(X, task)
        return data.assemble([self.classes_[own.argmax(axis=1)] for own in parts])

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """Accuracy over all rows."""
        data, parts = self._probabilities(X, task)
        predicted = self.classes_[data.in_row_order([own.argmax(axis=1) for own in parts])]
        return accuracy(predicted, data.labels(y), sample_weight)

    def _probabilities(self, X: TaskMatrices, task: TaskIds | None) -> tuple[Dataset, list[Array]]:
        data, asked = self._ask(X, task)
        return data, [
            probabilities(self._scores(cells, t), self._slopes[int(t == UNSEEN)], self._possible(t))
            for t, cells in asked
        ]

    def _familiarity(self, cells: Array, index: int) -> Array:
        if not self._features.are_directions:
            return super()._familiarity(cells, index)
        # An embedding of a new class is seldom far from all rows, but it fits no class well.
        best = self._scores(cells, index).max(axis=1)
        return best - self._plain_distances(cells, index, 1)[:, 0]

    def _possible(self, index: int) -> Array:
        """A mask of the classes that a task may predict, of shape (n_classes,)."""
        if self.shared_labels_ or index == UNSEEN:
            return np.ones(self._n_outputs, dtype=bool)
        return np.isin(np.arange(self._n_outputs), self._rows.y[self._rows.of_task(index)])

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)

    def _read_y(self, data: Dataset, y: TaskValues | None) -> Array:
        try:
            return data.labels(y)
        except ValueError as error:
            if "looks continuous" not in str(error):
                raise
            raise ValueError(f"{error} To predict a number, use MultiTaskRegressor.") from None

    def _learn_y(self, y: Array) -> Array:
        self.classes_, codes = encode(y)
        warn_if_labels_look_like_numbers(self.classes_, codes)
        return codes.astype(float)

    def _extend_y(self, y: Array) -> tuple[Array, Array]:
        n_known = len(self.classes_)
        both = np.concatenate([self.classes_.astype(object), y.astype(object)])
        self.classes_, codes = encode(
            read_ids(both, "y, with the labels already fitted,", len(both))
        )
        return codes[n_known:].astype(float), codes[:n_known]

    def _could_share(self) -> bool:
        return bool(self._strata().max() + 1 > len(self.classes_))

    def _targets(self) -> tuple[Matrix, Array]:
        codes = self._rows.y.astype(np.int64)
        shape = (len(codes), self._n_outputs)
        Y = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), shape)
        # Tasks with labels of their own can have very many between them.
        return (Y.toarray() if self._n_outputs <= 100 else Y), self._class_weighted(codes)

    def _class_weighted(self, codes: Array) -> Array:
        weights = self._rows.weights
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight (unless a dict)", self.class_weight, (None, "balanced"))
            if self.class_weight is None:
                return weights
            tasks = self._rows.tasks
            strata = self._strata()
            shares = weights / np.bincount(strata, weights)[strata]
            return shares * (np.bincount(tasks, weights) / np.bincount(tasks, shares))[tasks]
        labels = self.classes_.tolist()
        if (unknown := [key for key in self.class_weight if key not in labels]) and not set(
            labels
        ) <= set(self.class_weight):
            raise ValueError(
                f"class_weight names {listed(unknown)}, but the classes are {listed(labels)}. "
                "Use those as its keys."
            )
        by_class = [
            check_number(f"class_weight[{label!r}]", self.class_weight.get(label, 1))
            for label in labels
        ]
        return weights * np.array(by_class)[codes]

    def _calibrate(self, trials: Trials, scores: Array, unseen_scores: Array | None) -> None:
        tested = self._rows.take(trials.tested)
        y = tested.y.astype(np.int64)
        weights = trials.problem.weights[trials.tested]
        slopes = fit_slopes(scores, y, weights, self._possible_for(tested.tasks))
        unseen_slopes = slopes
        if unseen_scores is not None:
            unseen_slopes = fit_slopes(unseen_scores, y, weights, np.ones(scores.shape, dtype=bool))
        self._slopes = np.array([slopes, unseen_slopes])

    def _possible_for(self, tasks: Array) -> Array:
        return np.array([self._possible(t) for t in range(len(self.tasks_))])[tasks]

    def _figure(self, trials: Trials, scores: Array) -> float:
        if len(scores) == 0:
            return np.nan
        tested = self._rows.take(trials.tested)
        predicted = np.where(self._possible_for(tested.tasks), scores, -np.inf).argmax(axis=1)
        return float(
            np.average(predicted == tested.y, weights=trials.problem.weights[trials.tested])
        )

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require(self._slopes.shape == (2, 2), "has an odd calibration")
        checks.require(np.isin(self._rows.y, np.arange(self._n_outputs)).all(), "has odd labels")
