"""A vote of the nearest training rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from .._base.estimator import TaskEstimator
from .._base.steps import add_task_to_steps, routes_task, steps_of
from .._data.dataset import Dataset, joined_ids
from .._data.labelled import accuracy
from .._data.reading import one_id, read_training_rows, split_task
from .._data.unlabelled import fill_gaps, unlabelled_rows
from .._data.weights import read_sample_weight
from .._io import checks
from .._io.foreign import output_width
from .._io.state import Field, migrates, saved
from .._linalg.matrices import join_rows
from .._search.gallery import Gallery
from .._text import listed
from .._types import Array, Id, Matrix, MatrixLike, TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode, find_ids
from .._validation.index import by_index, index_of
from .._validation.matrices import Columns
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer
from .metric import embed, fit_metric, metric_arguments, unfitted_metric
from .vote import Tally

# Embeddings of the pooled rows are kept, for the tasks that have asked, up to this many values.
POOLED_VALUES = 1 << 25


class Found(NamedTuple):
    """The neighbours of one task's queries, nearest first."""

    distances: Array  # (n_queries, k)
    voters: Array  # (n_queries, k) positions among the rows that were kept


class Voters(NamedTuple):
    """Checked rows, to keep for the vote."""

    given: Dataset  # all that were passed
    labels: Array  # (n_given,) with another row's in each gap
    is_gap: Array  # (n_given,)
    is_kept: Array  # (n_given,) whether the row votes
    weights: Array | None  # (n_given,) with zeros for the others

    @classmethod
    def read(cls, data: Dataset, y: Any, weights: Any, classes: Array | None = None) -> "Voters":
        y, is_gap = fill_gaps(data, y)
        labels = data.labels(y)
        given = read_sample_weight(data, weights)
        weights = np.ones(data.n_samples) if given is None else given
        is_left_out = unlabelled_rows(data, y, is_gap, weights > 0, classes)
        weights = np.where(is_left_out, 0, weights)
        is_weighted = given is not None or is_left_out.any()
        return cls(data, labels, is_gap, weights > 0, weights if is_weighted else None)

    def arguments(self, metric: Any, X: Any, task: Any, params: dict[str, Any]) -> dict[str, Any]:
        """For the metric's ``fit`` or ``add_task``. Its first steps may drop the index of X."""
        task = by_index(task, index_of(X), "task")
        y = self.labels
        if self.is_gap.any():  # a step that ignores weights must not learn the borrowed labels
            y = np.where(self.is_gap, np.nan, y if y.dtype.kind in "biuf" else y.astype(object))
        given = {"X": X, "y": self.given.shaped(y), "task": task, **params}
        return metric_arguments(metric, self.given, self.weights, given)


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
    row_numbers=Field("_row_numbers", checks.array("i", "n_samples")),
    n_given=Field("_n_given", checks.array("i", "n_counts")),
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

    _weights: Array | None  # (n_samples,) of the voters, if any rows were weighted
    _row_numbers: Array  # (n_samples,) of the voters, as `kneighbors` counts them
    _n_given: Array  # rows passed so far: (n_tasks,) if they are counted by task, or else (1,)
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
        rows = Voters.read(read_training_rows(X, task), y, sample_weight)
        data, is_kept = rows.given, rows.is_kept
        voters = data.only(is_kept)
        pool = voters.as_one_matrix().copy() if self.neighbors == "pooled" else None
        metric = unfitted_metric(self.metric, data, metric_params)
        if metric is not None:
            metric = fit_metric(metric, **rows.arguments(metric, X, task, metric_params))
        embedded = _embedded(metric, voters, voters.columns) if pool is None else ()
        galleries = [Z.copy() for Z in embedded]
        self.metric_ = metric
        self.classes_, self._labels = encode(rows.labels[is_kept])
        self._pool = pool
        self._galleries = galleries
        self._positions = voters.positions
        self._keyed = data.keyed
        self._weights = None if rows.weights is None else rows.weights[is_kept]
        self._row_numbers = voters.row_numbers[:, int(self._counts_by_task)]
        sizes = np.bincount(data.task)[np.unique(data.task[is_kept])]
        self._n_given = sizes if self._counts_by_task else np.array([data.n_samples])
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
        data = read_training_rows(X, one_id(new))
        more, labels = self._read_more(data, y, sample_weight)
        if self._pool is not None:
            self._columns[0].check(data.columns[0], "X", type(self).__name__)
        if metric is not None:
            if not routes_task(metric):
                raise ValueError(
                    f"{type(metric).__name__} cannot add a task. Fit again on all tasks."
                )
            arguments = more.arguments(metric, X, new, metric_params)
            X, y, _ = map(arguments.pop, ("X", "y", "task"))
            add_task_to_steps(metric, X, y, new, arguments)
        self._keep(more, labels, len(self.tasks_))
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
        self._keep(*self._read_more(data, y, sample_weight), index)
        self._derive()
        return self

    @property
    def _counts_by_task(self) -> bool:
        return self._keyed and self._pool is None

    def _read_more(self, data: Dataset, y: Any, sample_weight: Any) -> tuple[Voters, Array]:
        """The rows of one task; and the label of each earlier voter, and then of these."""
        more = Voters.read(data, y, sample_weight, self.classes_)
        parts = [self.classes_[self._labels], more.labels[more.is_kept]]
        return more, joined_ids(parts, "y, with the labels already fitted,")

    def _keep(self, more: Voters, labels: Array, index: int) -> None:
        """Make voters of the rows, for the task at ``index``, which may be one past the last."""
        voters = more.given.only(more.is_kept)
        if self._pool is None:
            columns = self._columns[index : index + 1] or voters.columns
            Z = next(_embedded(self.metric_, voters, columns))
            self._galleries = _extended(self._galleries, index, Z)
        else:
            self._pool = join_rows([self._pool, voters.as_one_matrix().astype(self._pool.dtype)])
        if more.weights is not None or self._weights is not None:
            self._weights = np.append(
                np.ones(len(self._labels)) if self._weights is None else self._weights,
                np.ones(voters.n_samples) if more.weights is None else more.weights[more.is_kept],
            )
        count = index if self._counts_by_task else 0
        self._n_given = np.pad(self._n_given, (0, int(count == len(self._n_given))))
        numbers = self._n_given[count] + voters.row_numbers[:, 0]
        self._row_numbers = np.append(self._row_numbers, numbers)
        self._n_given[count] += more.given.n_samples
        self._positions = _extended(
            self._positions, index, np.arange(len(self._labels), len(labels))
        )
        self.classes_, self._labels = encode(labels)

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require((self._pool is None) == bool(self._galleries), "needs a pool or galleries")
        are_known = 0 <= self._labels.min() <= self._labels.max() < len(self.classes_)
        checks.require(are_known, "has labels outside its classes")
        positions = np.sort(np.concatenate(self._positions))
        are_whole = np.array_equal(positions, np.arange(len(self._labels)))
        checks.require(are_whole, "has positions that do not cover its rows")
        checks.require(self._weights is None or self._weights.min() > 0, "has a weight of zero")
        n_counts = len(self.tasks_) if self._counts_by_task else 1
        checks.require(len(self._n_given) == n_counts, "has row counts of other tasks")
        if self.metric_ is not None:
            self._verify_inner(self.metric_)
        for gallery, columns in zip(self._galleries, self._columns, strict=False):
            width = columns.count if self.metric_ is None else output_width(self.metric_)
            checks.require(width in (None, gallery.shape[1]), "has a gallery of another width")

    def _columns_of_any_task(self, task: Any) -> Columns | None:
        first = next(iter(steps_of(self.metric_)), None)
        if self._pool is None and isinstance(first, TaskEstimator | None):
            return first and first._columns_of_any_task(task)
        return self._columns[0]

    def _indices(self, ids: list[Any]) -> list[int]:
        self._check_fitted()
        if not all(task in self._task_indices for task in ids) and not self._serves_unseen_tasks():
            known = [t for step in steps_of(self.metric_) for t in getattr(step, "tasks_", ())]
            idle = set(known) - set(self._task_indices)
            if asked := [task for task in find_ids(ids, idle) if task in idle]:
                raise ValueError(
                    f"Task {listed(asked)} has a metric, but no labelled rows to vote. To predict "
                    "its partners' classes from it, fit mtml.MultiViewClassifier on the views. Or "
                    "label some of its rows, and fit again."
                )
        return super()._indices(ids)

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
            found.append(Found(np.sqrt(squares).astype(queries.dtype), voters))
        return rows, found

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
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        k = check_integer("n_neighbors", k, 1)
        rows, found = self._search(X, task, k)
        for id_, nearest in zip(rows.ids, found, strict=True):
            if (n_found := nearest.voters.shape[1]) < k:
                owner = "The model" if id_ is None else f"Task {id_!r}"
                raise ValueError(f"{owner} has only {n_found} rows. Lower n_neighbors={k}.")
        indices = rows.assemble([self._row_numbers[nearest.voters] for nearest in found])
        if not return_distance:
            return indices
        return rows.assemble([nearest.distances for nearest in found]), indices

    def _vote(self, X: TaskMatrices, task: TaskIds | None) -> tuple[Dataset, Tally]:
        """One tally for all the rows, in their order."""
        n_votes = check_integer("n_neighbors", self.n_neighbors, 1)
        rows, found = self._search(X, task, n_votes)
        # A task with fewer rows than votes repeats its nearest, with no weight.
        voters = np.empty(
            (rows.n_samples, max(nearest.voters.shape[1] for nearest in found)), np.int64
        )
        weights = np.zeros(voters.shape)
        for positions, nearest in zip(rows.positions, found, strict=True):
            n_found = nearest.voters.shape[1]
            voters[positions] = nearest.voters[:, :1]
            voters[positions, :n_found] = nearest.voters
            weights[positions, :n_found] = (
                1 if self._weights is None else self._weights[nearest.voters]
            )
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
        sample_weight: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
    ) -> float:
        """Accuracy over all rows."""
        rows, tally = self._vote(X, task)
        truth = Voters.read(rows, y, sample_weight, self.classes_)
        return accuracy(self.classes_[tally.winners()], truth.labels, truth.weights)


@migrates("mtml.MultiTaskKNN")
def _number_the_voters(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    """Format 2 held a mask of the rows that became voters, and the task of each row."""
    if not state:
        return
    is_kept, owners = state.pop("is_kept", None), state.pop("owners", None)
    numbers = np.arange(len(state["labels"])) if is_kept is None else np.flatnonzero(is_kept)
    n_given = [len(numbers if is_kept is None else is_kept)]
    if state["is_keyed"] and state["pool"] is None:
        n_given = []
        for task, voters in enumerate(state["positions"]):
            given = voters if owners is None else np.flatnonzero(owners == task)
            numbers[voters] = np.searchsorted(given, numbers[voters])
            n_given.append(len(given))
    state.update(row_numbers=numbers, n_given=np.array(n_given))


def _embedded(metric: Any, rows: Dataset, columns: list[Columns]) -> Iterator[Matrix]:
    return (embed(metric, rows.matrix(i), task, columns[i]) for i, task in enumerate(rows.ids))


def _extended(parts: list[Matrix], index: int, rows: Matrix) -> list[Matrix]:
    """A new list, with ``rows`` after those of ``parts[index]``, or as one more part."""
    if index == len(parts):
        return [*parts, rows.copy()]
    joined = join_rows([parts[index], rows.astype(parts[index].dtype)])
    return [*parts[:index], joined, *parts[index + 1 :]]
