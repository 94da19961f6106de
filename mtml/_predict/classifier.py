"""The classifier for several related tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._data.dataset import Dataset
from .._data.labelled import accuracy, warn_if_labels_look_like_numbers
from .._io import checks
from .._io.state import Field, saved
from .._splits.splits import strata
from .._text import listed
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.parameters import check_choice, check_number
from .explaining import ExplainedPredictor
from .rows import with_classes
from .several.table import TargetTable


def _check_classes(value: object, sizes: checks.Sizes) -> None:
    for classes in value if isinstance(value, list) else [value]:
        checks.ids("n_classes")(classes, checks.Sizes())


@saved("mtml.MultiTaskClassifier", classes=Field("classes_", _check_classes))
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
        of each task the same total. Several targets take one for all, or a list.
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
        The labels of all tasks, sorted. For several targets, a list with those of each.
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

    classes_: Any  # an array, or a list with one for each target
    _are_numbers = False

    def __init__(
        self,
        *,
        columns: Mapping[Any, str] | None = None,
        shared_labels: bool | str = "auto",
        class_weight: str | Mapping[Any, float] | list[Any] | None = None,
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

    def predict_proba(
        self, X: TaskMatrices, task: TaskIds | None = None, *, known: TaskValues | None = None
    ) -> Any:
        """Each class's probability, of shape (n_samples, n_classes); a dict of them for a dict.

        For several targets it is a list with one of those for each. ``known`` holds the targets
        that are already measured for these rows, with NaN or None elsewhere: a frame with any of
        their columns, or an array with all. They sharpen the others, and are certain themselves.
        """
        data, answers = self._answers(X, task, known=known)
        return self._listed(data, [answer.mean for answer in answers])

    def predict(
        self, X: TaskMatrices, task: TaskIds | None = None, *, known: TaskValues | None = None
    ) -> Any:
        """The likeliest labels, of shape (n_samples,) or (n_samples, n_targets); a dict for a dict.

        ``known`` is as for `predict_proba`.
        """
        data, answers = self._answers(X, task, known=known)
        labels = [self._classes(at)[a.mean.argmax(axis=1)] for at, a in enumerate(answers)]
        if len({part.dtype.kind for part in labels}) > 1:
            labels = [part.astype(object) for part in labels]
        return self._shaped(data, labels)

    def predict_set(
        self,
        X: TaskMatrices,
        task: TaskIds | None = None,
        *,
        coverage: float = 0.9,
        known: TaskValues | None = None,
    ) -> Any:
        """A few classes for each row, among which the true one is in ``coverage`` of all rows.

        It gives booleans, in the form that `predict_proba` has. The likeliest class is always
        among them.
        """
        check_number("coverage", coverage, high=1, positive=True)
        data, answers = self._answers(X, task, known=known)
        return self._listed(data, [answer.sets(coverage) for answer in answers])

    def _listed(self, data: Dataset, results: list[Array]) -> Any:
        """Targets differ in their classes, so several come as a list, as from a forest."""
        shaped = list(map(data.shaped, results))
        if self._several is None:
            return shaped[0]
        return {id_: [part[id_] for part in shaped] for id_ in data.ids} if data.keyed else shaped

    def _classes(self, target: int | None) -> Array:
        return self.classes_[target or 0] if isinstance(self.classes_, list) else self.classes_

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """Accuracy over all labelled rows.

        Of several targets, it is the mean of theirs, and not the share of rows that are right in
        all: rows with more gaps would be right more often.
        """
        return self._score(X, y, sample_weight, task)

    def _score_of(self, target: int, mean: Array, truth: Dataset) -> float:
        predicted = self._classes(target)[mean.argmax(axis=1)]
        return accuracy(predicted, np.asarray(truth.classes)[truth.y], truth.weight)

    def _learn_table(self, table: TargetTable) -> None:
        self.classes_ = list(table.classes or [])

    def _learn_y(self, data: Dataset) -> None:
        self.classes_ = np.asarray(data.classes)
        warn_if_labels_look_like_numbers(self.classes_, np.asarray(data.y))

    def _extend_y(self, more: Dataset) -> tuple[Array, Array]:
        self.classes_, y, outputs = with_classes(self.classes_, more)
        return y, outputs

    def _could_share(self) -> bool:
        return bool(strata(self._rows).max() + 1 > len(self.classes_))

    def _weights(self, rows: Dataset, target: int | None = None) -> Array:
        weights, chosen = np.asarray(rows.weight), self.class_weight
        if rows.classes is None:  # those of all targets together
            return weights
        if isinstance(chosen, list) and target is not None and len(chosen) == len(self.classes_):
            chosen = chosen[target]
        if not isinstance(chosen, Mapping):
            name = "class_weight (unless a dict, or a list with one for each target)"
            check_choice(name, chosen, (None, "balanced"))
            if chosen is None:
                return weights
            cells = strata(rows)
            even = weights / np.bincount(cells, weights)[cells]
            return (
                even * (np.bincount(rows.task, weights) / np.bincount(rows.task, even))[rows.task]
            )
        labels = self._classes(target).tolist()
        if (unknown := [key for key in chosen if key not in labels]) and set(labels) - set(chosen):
            raise ValueError(
                f"class_weight names {listed(unknown)}, but the classes are {listed(labels)}. "
                "Use those as its keys."
            )
        by_class = [check_number(f"class_weight[{k!r}]", chosen.get(k, 1)) for k in labels]
        return weights * np.array(by_class)[rows.y]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _verify_saved(self) -> None:
        found = self.classes_ if isinstance(self.classes_, list) else [self.classes_]
        fitted: Any = [self._rows.classes] if self._several is None else self._several.table.classes
        shapes = [[np.shape(classes) for classes in listed] for listed in (found, fitted or [])]
        checks.require(shapes[0] == shapes[1], "has odd labels")
        super()._verify_saved()
