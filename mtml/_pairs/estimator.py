"""Same or different, under any metric."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from .._base.estimator import TaskEstimator
from .._data.labelled import NothingToLearn, accuracy
from .._data.reading import read_training_rows
from .._io import checks
from .._io.state import Field, saved
from .._knn.metric import unfitted_metric
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.index import by_index, index_of
from .._validation.parameters import check_choice, check_integer, check_number
from .._warnings import gathered_warnings, warn
from .calibration import fit_curves, probabilities
from .deciding import HeldOut, fit_thresholds, of_each_task
from .distances import check_learns_from_pairs, fitted, held_at_its_strength, pair_distances
from .holding import Units, held_out
from .reading import Pairs
from .shares import Gauge
from .thresholds import Criterion


@saved(
    "mtml.PairClassifier",
    metric=Field("metric_", checks.optional(checks.instance(BaseEstimator))),
    classes=Field("classes_", checks.ids("n_classes")),
    thresholds=Field("thresholds_", checks.floats("n_tasks")),
    curves=Field("_curves", checks.floats("n_tasks", "n_classes")),
    assured_rates=Field("assured_rates_", checks.optional(checks.floats("n_tasks")), None),
    gauges=Field("_gauges", checks.optional(checks.per_task(checks.instance(Gauge))), None),
)
class PairClassifier(ClassifierMixin, TaskEstimator):
    """Say whether two rows are of the same thing, with a threshold for each task.

    Thresholds and probabilities are fitted to pairs of identities that the metric did not learn
    from. So they hold for new pairs that are drawn as yours were, of known things or new ones.
    A pair's answer never depends on the others that it is asked with. If those plainly hold another
    share of matches than ``prevalence_``, `predict` and `predict_proba` warn.

    Parameters
    ----------
    metric : estimator or None, default=None
        A multi-task metric learner; for a single task, any transformer. None is Euclidean. A clone
        is fitted, unless ``cv="prefit"``.
    strategy : {"accuracy", "f_beta", "precision", "recall"}, default="accuracy"
        What the threshold is best for. "precision" finds the most matches while precision is at
        least ``min_rate``, and "recall" has the best precision while recall is.
    min_rate : float, default=None
    confidence : float, default=0.9
        The chance that a task's rate in use is at least ``min_rate``. If the pairs are too few to
        vouch for that, the fit warns, and takes a cautious threshold.
    prevalence : float, default=None
        The share of matches among the pairs in use. None is each task's share at fit.
    beta : float, default=1.0
        For "f_beta": how many times more recall counts than precision.
    cv : int or "prefit", default=3
        The folds in which pairs are held out. "prefit" takes the metric as it is; it must not have
        learned from these pairs.
    hold_out : {"identities", "rows"}, default="identities"
        An identity is a class of y, or rows that matches link. If no new ones will come, "rows"
        gives bolder thresholds. It is also what fewer than ``2 × cv`` identities get.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    metric_ : the fitted metric, or None
    thresholds_ : ndarray of shape (n_tasks,)
        A pair of task ``tasks_[i]`` is the same if its distance is at most ``thresholds_[i]``.
    assured_rates_ : ndarray of shape (n_tasks,), or None without ``min_rate``
        The precision or recall that each threshold reaches, with that confidence.
    classes_ : ndarray of shape (2,)
        The values of ``pair_labels``: different, and then same.
    tasks_ : ndarray

    Examples
    --------
    >>> X = [[0], [1], [8], [9]]
    >>> model = PairClassifier().fit(X, pairs=[[0, 1], [2, 3], [1, 2]], pair_labels=[1, 1, -1])
    >>> model.predict([[3], [4], [20]], pairs=[[0, 1], [0, 2]])
    array([ 1, -1])
    """

    def __init__(
        self,
        metric: BaseEstimator | None = None,
        *,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        confidence: float = 0.9,
        prevalence: float | None = None,
        beta: float = 1.0,
        cv: int | str = 3,
        hold_out: str = "identities",
        verbose: bool = False,
        random_state: Seed = 0,
    ) -> None:
        self.metric = metric
        self.strategy = strategy
        self.min_rate = min_rate
        self.confidence = confidence
        self.prevalence = prevalence
        self.beta = beta
        self.cv = cv
        self.hold_out = hold_out
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.classifier_tags.multi_class = False
        return tags

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        pairs: TaskValues | None = None,
        pair_labels: TaskValues | None = None,
    ) -> Self:
        """Fit the metric, and each task's threshold and probabilities.

        Parameters
        ----------
        X : matrix of shape (n_samples, n_features), or dict of them keyed by task
            Or, without ``pairs``, the pairs themselves, of shape (n_pairs, 2, n_features). Then
            ``task`` is each pair's and y may stand for ``pair_labels``, so that scikit-learn's
            cross-validation can split them.
        y : array of shape (n_samples,), or dict of them
            Classes. If given, the metric learns from them and not from the pairs.
        task : array of shape (n_samples,)
        pairs : integer array of shape (n_pairs, 2), or dict of them
            Rows of X.
        pair_labels : array of shape (n_pairs,), or dict of them
            1 or True for the same, and -1, 0 or False for different.
        """
        check_choice("strategy", self.strategy, ("accuracy", "f_beta", "precision", "recall"))
        if self.min_rate is not None and self.strategy not in ("precision", "recall"):
            raise ValueError("min_rate needs strategy='precision' or strategy='recall'.")
        criterion = Criterion(self.strategy, self.min_rate, self.beta)
        check_choice("hold_out", self.hold_out, ("identities", "rows"))
        _check_share("confidence", self.confidence)
        if self.prevalence is not None:
            _check_share("prevalence", self.prevalence)
        n_folds = 3 if self.cv == "prefit" else check_integer("cv (unless 'prefit')", self.cv, 2)
        given = Pairs.read(X, pairs, task, read_training_rows)
        if pairs is None and pair_labels is None:
            pair_labels, y = y, None
        is_same, classes = given.labels(pair_labels, "pair_labels", pairs)
        _check_both_kinds(is_same, "The pairs")
        is_learned = self.metric is not None and self.cv != "prefit"
        y = given.data.labels(y) if is_learned and y is not None else None
        units = Units.of(given, is_same, y, self.hold_out, n_folds)
        metric, distances = self._fit_metric(given, is_same, y, units)
        is_known = ~np.isnan(distances)
        _check_both_kinds(is_same[is_known], "The pairs that could be held out")
        held = of_each_task(
            HeldOut(distances, is_same, units.codes[given.indices]), given, self.prevalence
        )
        thresholds, assured = fit_thresholds(held, given.data.ids, criterion, self.confidence)
        tasks = [(np.cumsum(is_known) - 1)[at[is_known[at]]] for at in given.by_task]
        curves = fit_curves(distances[is_known], is_same[is_known], tasks)
        curves[:, 0] -= np.log([own.tilt for own in held])
        self.thresholds_ = thresholds
        self.assured_rates_ = assured
        self._curves = curves
        self._gauges: list[Gauge] | None = [
            Gauge.of(own.distances, own.is_same, own.share) for own in held
        ]
        self.metric_ = metric
        self.classes_ = classes
        self._remember(given.data.ids, given.data.columns)
        return self

    def _fit_metric(
        self, pairs: Pairs, is_same: Array, y: Array | None, units: Units
    ) -> tuple[Any, Array]:
        """The metric, and each pair's held-out distance or NaN, of shape (n_pairs,)."""
        metric = unfitted_metric(self.metric, pairs.data, {})
        if metric is not None and self.cv == "prefit":
            check_is_fitted(self.metric, msg="cv='prefit' needs a %(name)s that is fitted.")
            metric = copy.deepcopy(self.metric)
        if metric is None or self.cv == "prefit":
            return metric, pair_distances(metric, pairs)
        if y is None:
            check_learns_from_pairs(metric)
        if self.min_rate is not None and self.hold_out == "identities" and not units.are_identities:
            warn(
                "The matches are of too few identities to hold some out, so min_rate holds only "
                "for new rows of those. If that is the use, pass hold_out='rows'."
            )
        rng = check_random_state(self.random_state)
        distances = np.full(len(is_same), np.nan)
        with tqdm(desc="PairClassifier", total=int(self.cv) + 1, disable=not self.verbose) as bar:
            whole = fitted(
                metric, pairs, is_same, y, np.ones(len(is_same if y is None else y), dtype=bool)
            )
            bar.update()
            metric = held_at_its_strength(metric, whole)
            for is_used, is_tested in held_out(
                pairs, is_same, units, y is not None, int(self.cv), rng
            ):
                if is_tested.any():
                    with gathered_warnings(ignoring=Warning):
                        part = _fitted_in_fold(metric, pairs, is_same, y, is_used)
                    distances[is_tested] = pair_distances(part, pairs, is_tested)[is_tested]
                bar.update()
        return whole, distances

    def _measure(self, X: Any, pairs: Any, task: Any) -> tuple[Pairs, Array, Array]:
        """The pairs, their distances, and the index of each one's task."""
        self._check_fitted()
        X, task = self._arranged(X, task)
        given = Pairs.read(X, pairs, task)
        indices = np.array(self._match(given.data))
        owners = indices[given.data.task[given.indices[:, 0]]]
        # The metric is given the columns' names if its fit was, whatever X has.
        data = given.data.with_columns([self._columns[index] for index in indices])
        return given, pair_distances(self.metric_, replace(given, data=data)), owners

    @property
    def prevalence_(self) -> Array | None:
        """The share of matches that each task assumes; None in a file that does not record it."""
        return None if self._gauges is None else np.array([own.share for own in self._gauges])

    def _check_shares(self, given: Pairs, distances: Array, owners: Array) -> None:
        for id_, at in zip(given.data.ids, given.by_task, strict=True):
            if self._gauges is None or len(at) == 0:
                continue
            gauge = self._gauges[owners[at[0]]]
            if (share := gauge.other_share(distances[at])) is not None:
                where = "" if id_ is None else f" of task {id_!r}"
                warn(
                    f"About {share:.0%} of these pairs{where} seem to be matches, but the model "
                    f"assumes {100 * gauge.share:.3g}%, so its precision and probabilities do not "
                    "hold. Fit again with their share as prevalence=."
                )
                return

    def decision_function(
        self, X: TaskMatrices, task: TaskIds | None = None, *, pairs: TaskValues | None = None
    ) -> Any:
        """The task's threshold less each pair's distance, of shape (n_pairs,).

        The arguments are as for `fit`. For a dict, this and the next two give a dict.
        """
        given, distances, owners = self._measure(X, pairs, task)
        return given.shaped(self.thresholds_[owners] - distances)

    def predict(
        self, X: TaskMatrices, task: TaskIds | None = None, *, pairs: TaskValues | None = None
    ) -> Any:
        """Each pair's label by the threshold, which need not lie at a probability of a half."""
        given, distances, owners = self._measure(X, pairs, task)
        self._check_shares(given, distances, owners)
        return given.shaped(self.classes_[(distances <= self.thresholds_[owners]).astype(int)])

    def predict_proba(
        self, X: TaskMatrices, task: TaskIds | None = None, *, pairs: TaskValues | None = None
    ) -> Any:
        """The probabilities of different and of same, of shape (n_pairs, 2)."""
        given, distances, owners = self._measure(X, pairs, task)
        self._check_shares(given, distances, owners)
        return given.shaped(probabilities(distances, self._curves[owners].T))

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
        pairs: TaskValues | None = None,
    ) -> float:
        """Accuracy, where y holds the pairs' labels."""
        given, distances, owners = self._measure(X, pairs, task)
        is_right = (distances <= self.thresholds_[owners]) == given.labels(y, "y", pairs)[0]
        weights = by_index(
            sample_weight, index_of(y if index_of(pairs) is None else pairs), "sample_weight"
        )
        return accuracy(is_right, np.ones_like(is_right), weights)

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require(len(self.classes_) == 2, "has other than two classes")
        if self.metric_ is not None:
            self._verify_inner(self.metric_)


def _check_share(name: str, value: Any) -> None:
    if check_number(name, value, 1, positive=True) == 1:
        raise ValueError(f"{name} must be below 1; got {value!r}.")


def _check_both_kinds(is_same: Array, name: str) -> None:
    if is_same.all() or not is_same.any():
        raise ValueError(
            f"{name} are all of one kind, so no threshold can be chosen. Pass more pairs, both "
            "same and different."
        )


def _fitted_in_fold(metric: Any, *arguments: Any) -> Any:
    try:
        return fitted(metric, *arguments)
    except NothingToLearn as error:
        raise ValueError(
            "With a fold held out, too little is left for the metric to learn from. Pass more "
            "pairs or labels, or a fitted metric with cv='prefit'."
        ) from error
