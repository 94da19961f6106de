"""The classifier for several related tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from .._data.dataset import Dataset
from .._data.labelled import accuracy, warn_if_labels_look_like_numbers
from .._data.targets import read_targets
from .._io import checks
from .._io.state import Field, saved
from .._members.protocol import Forecast
from .._splits.splits import strata
from .._text import listed
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode, read_ids
from .._validation.parameters import check_choice, check_number
from .._warnings import warn
from .calibration import Calibration
from .explaining import ExplainedPredictor


@saved(
    "mtml.MultiTaskClassifier",
    classes=Field("classes_", checks.ids("n_classes")),
)
class MultiTaskClassifier(ClassifierMixin, ExplainedPredictor):
    """Classify the rows of several related tables, with nothing to tune.

    It mixes a hierarchical Gaussian process under a learned metric with, on wide tables, kernel
    regressions on full metrics. Held-out rows weigh them, and calibrate the probabilities. Columns
    may hold numbers in any unit, categories, dates, text and missing values. A fitted or saved
    model holds its training rows.

    Parameters
    ----------
    columns : dict, default=None
        The kind of any column, by its name or position, in place of what is detected: "number",
        "category", "date", "text", "id" to leave it out, or "feature" to keep a seeming id.
    shared_labels : "auto", True or False, default="auto"
        Whether a label means the same in every task, so that their rows may be pooled. "auto" pools
        them if that helps on held-out rows. Without pooling, a task never predicts a label that it
        lacks, and tasks share only their metrics.
    class_weight : None, "balanced" or dict, default=None
        Multiplies the rows' weights, and so tilts the probabilities. "balanced" gives the classes
        of each task the same total.
    unseen_tasks : {"raise", "shared"}, default="raise"
        What a task id that was never fitted gets: an error, or what the fitted tasks have in
        common. The second takes labels to be shared. It may be set after ``fit``, though on wide
        tables it does better if set before.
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
    _are_numbers = False

    def __init__(
        self,
        *,
        columns: Mapping[Any, str] | None = None,
        shared_labels: bool | str = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        unseen_tasks: str = "raise",
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.columns = columns
        self.shared_labels = shared_labels
        self.class_weight = class_weight
        self.unseen_tasks = unseen_tasks
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """Each class's probability, of shape (n_samples, n_classes); a dict of them for a dict."""
        data, probabilities = self._answers(X, task, self._point)
        return data.shaped(probabilities)

    def predict(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """The likeliest label of each row, of shape (n_samples,); a dict of them for a dict."""
        data, probabilities = self._answers(X, task, self._point)
        return data.shaped(self.classes_[probabilities.argmax(axis=1)])

    def predict_set(
        self, X: TaskMatrices, task: TaskIds | None = None, *, coverage: float = 0.9
    ) -> Any:
        """A few classes for each row, among which the true one is in ``coverage`` of all rows.

        It gives booleans of shape (n_samples, n_classes), in the order of ``classes_``; a dict of
        them for a dict. The likeliest class is always among them.
        """
        check_number("coverage", coverage, high=1, positive=True)

        def chosen(calibration: Calibration, forecast: Forecast) -> Array:
            return calibration.sets(self._point(calibration, forecast), coverage)

        data, sets = self._answers(X, task, chosen)
        return data.shaped(sets)

    def _point(self, calibration: Calibration, forecast: Forecast) -> Array:
        return calibration.probabilities(self._problem, forecast.mean)

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """Accuracy over all labelled rows."""
        data, probabilities = self._answers(X, task, self._point)
        known = read_targets(data, y, False, sample_weight, classes=self.classes_)
        predicted = self.classes_[probabilities.argmax(axis=1)][known.row_numbers[:, 0]]
        return accuracy(predicted, np.asarray(known.classes)[known.y], known.weight)

    def _learn_y(self, data: Dataset) -> None:
        self.classes_ = np.asarray(data.classes)
        warn_if_labels_look_like_numbers(self.classes_, np.asarray(data.y))
        if len(self.classes_) == data.n_samples > 2:
            warn(
                "Each class has one row, so none can be held out, and the probabilities are not "
                "calibrated. Label a second row of some classes."
            )

    def _extend_y(self, more: Dataset) -> tuple[Array, Array]:
        n_known = len(self.classes_)
        both = np.concatenate([self.classes_.astype(object), np.asarray(more.classes, object)])
        self.classes_, codes = encode(
            read_ids(both, "y, with the labels already fitted,", len(both))
        )
        return codes[n_known:][more.y], codes[:n_known]

    def _could_share(self) -> bool:
        return bool(strata(self._rows).max() + 1 > len(self.classes_))

    def _weights(self) -> Array:
        weights = super()._weights()
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight (unless a dict)", self.class_weight, (None, "balanced"))
            if self.class_weight is None:
                return weights
            tasks = self._rows.task
            cells = strata(self._rows)
            even = weights / np.bincount(cells, weights)[cells]
            return even * (np.bincount(tasks, weights) / np.bincount(tasks, even))[tasks]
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
        return weights * np.array(by_class)[self._rows.y]

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require(
            np.asarray(self._rows.classes).shape == self.classes_.shape, "has odd labels"
        )
