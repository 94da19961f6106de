"""A vote of the nearest training rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from .._base.estimator import TaskEstimator
from .._base.steps import add_task_to_steps, routes_task
from .._data.dataset import Dataset
from .._data.labelled import accuracy
from .._data.reading import one_id, read_rows, split_task
from .._data.weights import read_sample_weight
from .._io import checks
from .._io.foreign import output_width
from .._io.state import Field, saved
from .._linalg.matrices import join_rows
from .._search.gallery import Gallery
from .._types import Array, Id, Matrix, MatrixLike, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode, read_ids
from .._validation.matrices import Columns
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer
from .metric import embed, fit_metric, metric_arguments, unfitted_metric
from .vote import Tally

# Embeddings of the pooled rows are kept, for the tasks that have asked, up to this many values.
POOLED_VALUES = 1 << 25


class Found(NamedTuple):
    """The neighbours of one task's queries, nearest first."""

    task: int
    distances: Array  # (n_queries, k)
    voters: Array  # (n_queries, k) positions among the rows that were kept


class More(NamedTuple):
    """Checked rows of one task, to add to a fitted vote."""

    voters: Dataset
    weights: Array | None  # (n_given,) with the zeros of rows that do not vote
    classes: Array  # (n_classes,) the earlier ones too
    codes: Array  # (n_samples,) the class of each earlier voter, and then of these


def _check_galleries(galleries: object, sizes: checks.Sizes) -> None:
    if galleries != []:
        checks.per_task(checks.matrix("task_samples", "task_components"))(galleries, sizes)


@saved(
    "mtml.MultiTaskKNN",
    metric=Field("metric_", checks.optional(checks.instance(BaseEstimator))),
    classes=Field("classes_", checks.ids("n_classes")),
    labels=Field("_labels", checks.array("i", "n_samples")),
    positions=Field("_positions", checks.per_task(checks.array("i", "task_samples"))),
    pool=Field("_pool", checks.optional(checks.matrix("n_samples", "n_features"))),
    galleries=Field("_galleries", _check_galleries),
    is_keyed=Field("_keyed", checks.instance(bool)),
    weights=Field("_weights", checks.optional(checks.floats("n_samples")), None),
    is_kept=Field("_is_kept", checks.optional(checks.array("b", "n_given")), None),
    owners=Field("_owners", checks.optional(checks.array("i", "n_given")), None),
)
class MultiTaskKNN(ClassifierMixin, TaskEstimator):
    """Fit a metric, then classify each row by a vote of its nearest training rows.

    Parameters
    ----------
    metric : estimator or None, default=None
        A multi-task metric learner, or a Pipeline that holds one; for a single task, any
        transformer. None is Euclidean.
    n_neighbors : int, default=3
        Voters, or as many rows as there are. A tied vote goes to the nearest of the tied classes.
    neighbors : {"own", "pooled"}, default="own"
        "own" votes among the task's own rows. "pooled" votes among the rows of all tasks, under
        the task's metric; use it only if a label means the same in every task.
    n_jobs : int, default=None
        Threads for the search; None uses all available cores.

    Attributes
    ----------
    metric_ : the fitted clone of ``metric``, or None
    classes_ : ndarray
        The labels of all tasks, sorted.
    tasks_ : ndarray

    Examples
    --------
    >>> X, y, site = [[0], [1], [0], [1]], ["a", "b", "b", "a"], [7, 7, 8, 8]
    >>> MultiTaskKNN(n_neighbors=1).fit(X, y, task=site).predict([[0.1], [0.1]], task=[7, 8])
    array(['a', 'b'], dtype='<U1')
    """

    # Where rows were weighted: the voters' weights, which of the rows that were passed became
    # voters, and the index of the task of each of those rows. Otherwise all three are None.
    _weights: Array | None
    _is_kept: Array | None
    _owners: Array | None
    _prepared: dict[int, Gallery]  # by the task's index
    _derived = (*TaskEstimator._derived, "_prepared")

    def __init__(
        self,
        metric: BaseEstimator | None = None,
        n_neighbors: int = 3,
        *,
        neighbors: str = "own",
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.neighbors = neighbors
        self.n_jobs = n_jobs

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        sample_weight: TaskValues | None = None,
        **metric_params: Any,
    ) -> Self:
        """Fit the metric and keep the rows that vote.

        Parameters
        ----------
        X : matrix of shape (n_samples, n_features), or dict of them keyed by task
        y, task : arrays of shape (n_samples,)
            As for the metric, which also gets any other keyword.
        sample_weight : array of shape (n_samples,), or dict of them
            A weight of k equals k copies of the row, so it casts up to k of the ``n_neighbors``
            votes, and 0 drops the row. A metric that takes no weights is given the copies.
        """
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("neighbors", self.neighbors, ("own", "pooled"))
        self._n_threads()
        X, task = split_task(X, task)
        data = read_rows(X, task)
        labels = data.labels(y)
        weights = read_sample_weight(data, sample_weight)
        is_kept = np.ones(data.n_samples, dtype=bool) if weights is None else weights > 0
        voters = data.only(is_kept)
        pool = voters.as_one_matrix().copy() if self.neighbors == "pooled" else None
        metric = unfitted_metric(self.metric, data, metric_params)
        if metric is not None:
            given = {"X": X, "y": y, "task": task, **metric_params}
            metric = fit_metric(metric, **metric_arguments(metric, data, weights, given))
        galleries = (
            []
            if pool is not None
            else [Z.copy() for Z in _embedded(metric, voters, voters.columns)]
        )
        self.metric_ = metric
        self.classes_, self._labels = encode(labels[is_kept])
        self._pool = pool
        self._galleries = galleries
        self._positions = voters.positions
        self._keyed = data.keyed
        self._weights = None if weights is None else weights[is_kept]
        self._is_kept = None if weights is None else is_kept
        has_voters = np.array([is_kept[rows].any() for rows in data.positions])
        indices = np.where(has_voters, np.cumsum(has_voters) - 1, -1)
        self._owners = None if weights is None else indices[data.task]
        self._remember(voters.ids, voters.columns)
        return self

    def add_task(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        task: Id,
        sample_weight: ArrayLike | None = None,
        **metric_params: Any,
    ) -> Self:
        """Add one task to the metric and to the voters, in place. Its rows count after the others.

        X is (n_samples, n_features). With pooled neighbours its rows vote in the other tasks too.
        """
        X, new = self._new_task(X, task)
        metric = self.metric_
        data = read_rows(X, one_id(new))
        more = self._read_more(data, y, sample_weight)
        if self._pool is not None:
            self._columns[0].check(data.columns[0], "X", type(self).__name__)
        if metric is not None:
            if not routes_task(metric):
                raise ValueError(
                    f"{type(metric).__name__} cannot add a task. Fit again on all tasks."
                )
            given = {"X": X, "y": y, "task": new, **metric_params}
            arguments = metric_arguments(metric, data, more.weights, given)
            rows, labels, _ = map(arguments.pop, ("X", "y", "task"))
            add_task_to_steps(metric, rows, labels, new, arguments)
        self._keep(more, len(self.tasks_))
        self._remember([*self.tasks_.tolist(), new], [*self._columns, *data.columns])
        return self

    def add_rows(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        task: Id | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Give a fitted task more voters, in place. They may bring new classes.

        X is (n_samples, n_features). The metric stays, and the rows count after all earlier ones.
        """
        data, _ = self._read(X, task)
        index = self._fitted_index(data.ids[0] if len(data.ids) == 1 else data.ids)
        self._keep(self._read_more(data, y, sample_weight), index)
        self._derive()
        return self

    def _read_more(self, data: Dataset, y: ArrayLike, sample_weight: ArrayLike | None) -> More:
        weights = read_sample_weight(data, sample_weight)
        is_kept = np.ones(data.n_samples, dtype=bool) if weights is None else weights > 0
        labels = np.concatenate(
            [self.classes_[self._labels].astype(object), data.labels(y)[is_kept].astype(object)]
        )
        classes, codes = encode(read_ids(labels, "y, with the labels already fitted,", len(labels)))
        return More(data.only(is_kept), weights, classes, codes)

    def _keep(self, more: More, index: int) -> None:
        """Make voters of the rows, for the task at ``index``, which may be one past the last."""
        if self._pool is None:
            columns = self._columns[index : index + 1] or more.voters.columns
            Z = next(_embedded(self.metric_, more.voters, columns))
            self._galleries = _extended(self._galleries, index, Z)
        else:
            rows = more.voters.as_one_matrix().astype(self._pool.dtype)
            self._pool = join_rows([self._pool, rows])
        if more.weights is not None or self._weights is not None:
            ones = np.ones(more.voters.n_samples)
            self._add_weights(ones if more.weights is None else more.weights, index)
        added = np.arange(len(self._labels), len(more.codes))
        self._positions = _extended(self._positions, index, added)
        self.classes_ = more.classes
        self._labels = more.codes

    def _add_weights(self, weights: Array, index: int) -> None:
        if self._weights is None or self._is_kept is None or self._owners is None:
            self._weights = np.ones(len(self._labels))
            self._is_kept = np.ones(len(self._labels), dtype=bool)
            self._owners = np.empty(len(self._labels), dtype=np.int64)
            for task, rows in enumerate(self._positions):
                self._owners[rows] = task
        self._owners = np.append(self._owners, np.full(len(weights), index))
        self._is_kept = np.append(self._is_kept, weights > 0)
        self._weights = np.append(self._weights, weights[weights > 0])

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require((self._pool is None) == bool(self._galleries), "needs a pool or galleries")
        are_known = 0 <= self._labels.min() <= self._labels.max() < len(self.classes_)
        checks.require(are_known, "has labels outside its classes")
        positions = np.sort(np.concatenate(self._positions))
        are_whole = np.array_equal(positions, np.arange(len(self._labels)))
        checks.require(are_whole, "has positions that do not cover its rows")
        if self._weights is not None:
            n_kept = 0 if self._is_kept is None or self._owners is None else self._is_kept.sum()
            are_kept = n_kept == len(self._labels)
            checks.require(are_kept and self._weights.min() > 0, "has weights of other rows")
        if self.metric_ is not None:
            self._verify_inner(self.metric_)
        for gallery, columns in zip(self._galleries, self._columns, strict=False):
            width = columns.count if self.metric_ is None else output_width(self.metric_)
            checks.require(width in (None, gallery.shape[1]), "has a gallery of another width")

    def _serves_unseen_tasks(self) -> bool:
        # Without rows of its own, a task can only be classified by pooled neighbours.
        return self._pool is not None and getattr(self.metric_, "unseen_tasks", None) == "shared"

    def _derive(self) -> None:
        super()._derive()
        n_threads = self._n_threads()
        earlier = getattr(self, "_prepared", {}) if self._pool is None else {}
        self._prepared = {
            t: earlier[t] if t in earlier and earlier[t].X is Z else Gallery(Z, n_threads)
            for t, Z in enumerate(self._galleries)
        }
        if self._pool is not None and (self.metric_ is None or len(self.tasks_) == 1):
            self._gallery(0, self.tasks_.tolist()[0])

    def _gallery(self, index: int, task: Any) -> Gallery:
        if self._pool is None:
            return self._prepared[index]
        # Each task embeds the pool in its own way, so that is done when it first asks.
        key = 0 if self.metric_ is None else index
        if (gallery := self._prepared.get(key)) is None:
            Z = embed(self.metric_, self._pool, task, self._columns[index])
            gallery = Gallery(Z, self._n_threads())
            if len(self._prepared) * gallery.X.size > POOLED_VALUES:
                self._prepared.clear()
            self._prepared[key] = gallery
        return gallery

    def _search(self, X: TaskMatrices, task: TaskIds | None, k: int) -> tuple[Dataset, list[Found]]:
        rows, indices = self._read(X, task)
        n_voters = min(k, len(self._labels))
        check_memory(4 * rows.n_samples * n_voters, "This search", "Ask for fewer rows at a time.")
        n_threads = self._n_threads()
        found = []
        embedded = _embedded(self.metric_, rows, [self._columns[index] for index in indices])
        for id_, index, queries in zip(rows.ids, indices, embedded, strict=True):
            gallery = self._gallery(index, id_)
            squares, at = gallery.nearest(queries, min(k, gallery.X.shape[0]), n_threads)
            voters = at if self._pool is not None else self._positions[index][at]
            found.append(Found(index, np.sqrt(squares).astype(queries.dtype), voters))
        return rows, found

    def _row_numbers(self, found: Found) -> Array:
        """The voters that were found, as the user counts rows."""
        numbers = found.voters
        if self._is_kept is not None:
            numbers = np.flatnonzero(self._is_kept)[numbers]
        if not self._keyed or self._pool is not None:
            return numbers
        if self._owners is None:
            return np.searchsorted(self._positions[found.task], numbers)
        return np.searchsorted(np.flatnonzero(self._owners == found.task), numbers)

    def kneighbors(
        self,
        X: TaskMatrices,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        task: TaskIds | None = None,
    ) -> Any:
        """The distances and indices of each row's nearest training rows, nearest first.

        Indices count the rows given to ``fit``. After a fit on a dict they count the rows of the
        task's own matrix or, with pooled neighbours, of all matrices in the order of ``tasks_``.
        X is (n_queries, n_features), and both results are (n_queries, n_neighbors).
        """
        k = check_integer(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, 1
        )
        rows, found = self._search(X, task, k)
        for id_, own in zip(rows.ids, found, strict=True):
            if (n_found := own.voters.shape[1]) < k:
                owner = "The model" if id_ is None else f"Task {id_!r}"
                raise ValueError(f"{owner} has only {n_found} rows. Lower n_neighbors={k}.")
        indices = rows.assemble(list(map(self._row_numbers, found)))
        if not return_distance:
            return indices
        return rows.assemble([own.distances for own in found]), indices

    def _vote(self, X: TaskMatrices, task: TaskIds | None) -> tuple[Dataset, Tally]:
        """One tally for all the rows, in their order."""
        n_votes = check_integer("n_neighbors", self.n_neighbors, 1)
        rows, found = self._search(X, task, n_votes)
        # A task with fewer rows than votes repeats its nearest, with no weight.
        voters = np.empty((rows.n_samples, max(own.voters.shape[1] for own in found)), np.int64)
        weights = np.zeros(voters.shape)
        for positions, own in zip(rows.positions, found, strict=True):
            n_found = own.voters.shape[1]
            voters[positions] = own.voters[:, :1]
            voters[positions, :n_found] = own.voters
            weights[positions, :n_found] = 1 if self._weights is None else self._weights[own.voters]
        return rows, Tally.of(self._labels[voters], weights, n_votes, len(self.classes_))

    def predict(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """The label of each row; a dict of them if X is a dict.

        X is (n_samples, n_features), and the result (n_samples,).
        """
        rows, tally = self._vote(X, task)
        return rows.shaped(self.classes_[tally.winners()])

    def predict_proba(self, X: TaskMatrices, task: TaskIds | None = None) -> Any:
        """Each class's share of the vote, in the order of ``classes_``.

        The winner of a tie is raised by one rounding step, so that it is also the largest.
        X is (n_samples, n_features), and the result (n_samples, n_classes).
        """
        rows, tally = self._vote(X, task)
        return rows.shaped(tally.probabilities(len(self.classes_)))

    def score(
        self,
        X: TaskMatrices,
        y: TaskValues,
        sample_weight: ArrayLike | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """Accuracy over all rows."""
        rows, tally = self._vote(X, task)
        return accuracy(self.classes_[tally.winners()], rows.labels(y), sample_weight)


def _embedded(metric: Any, rows: Dataset, columns: list[Columns]) -> Iterator[Matrix]:
    return (embed(metric, rows.matrix(i), task, columns[i]) for i, task in enumerate(rows.ids))


def _extended(parts: list[Matrix], index: int, rows: Matrix) -> list[Matrix]:
    """A new list, with ``rows`` after those of ``parts[index]``, or as one more part."""
    if index == len(parts):
        return [*parts, rows.copy()]
    joined = join_rows([parts[index], rows.astype(parts[index].dtype)])
    return [*parts[:index], joined, *parts[index + 1 :]]
