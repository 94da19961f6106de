"""Nearest-neighbour classification under each task's metric."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import has_fit_parameter

from ._base.estimator import TaskEstimator
from ._io import checks
from ._io.foreign import output_width
from ._io.state import Field, saved
from ._linalg.matrices import join_rows
from ._search.neighbors import nearest_rows
from ._types import Array, Matrix
from ._validation.ids import encode, read_ids
from ._validation.matrices import read_matrix
from ._validation.memory import check_memory
from ._validation.parameters import check_choice, check_integer
from ._validation.tasks import TaskRows, read_rows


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
)
class MultiTaskKNN(ClassifierMixin, TaskEstimator):
    """Fit a metric, then classify each row by a vote of its nearest training rows.

    Parameters
    ----------
    metric : estimator or None, default=None
        A multi-task metric learner; for a single task, any transformer. None is Euclidean.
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

    def __init__(
        self,
        metric: Any = None,
        n_neighbors: int = 3,
        *,
        neighbors: str = "own",
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.neighbors = neighbors
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, task: Any = None, **metric_params: Any) -> Self:
        """Fit the metric and keep the rows that vote.

        X, y and ``task`` are as for the metric, which also gets any other keyword.
        """
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("neighbors", self.neighbors, ("own", "pooled"))
        self._n_threads()
        data = read_rows(X, task)
        classes, labels = encode(data.labels(y))
        pool = data.as_one_matrix().copy() if self.neighbors == "pooled" else None
        metric = self._fit_metric(X, y, task, len(data.ids), metric_params)
        # Pooled rows are embedded when asked for: once for every task would be too many.
        galleries = [] if pool is not None else list(_embedded(metric, data))
        self.metric_, self.classes_, self._labels = metric, classes, labels
        self._pool, self._galleries = pool, [gallery.copy() for gallery in galleries]
        self._positions, self._keyed = data.positions, data.keyed
        self._remember(data.ids, data.columns)
        return self

    def add_task(self, X: Any, y: Any, *, task: Any, **metric_params: Any) -> Self:
        """Add one task to the metric and to the voters, in place. Its rows count after the others.

        With pooled neighbours its rows vote in the other tasks too.
        """
        new, metric = self._new_id(task), self.metric_
        data, first = read_rows(X, new), len(self._labels)
        labels = np.concatenate(
            [self.classes_[self._labels].astype(object), data.labels(y).astype(object)]
        )
        classes, codes = encode(read_ids(labels, "y, with the labels already fitted,", len(labels)))
        if self._pool is not None:
            self._columns[0].check(data.columns[0], "X", type(self).__name__)
        if metric is not None:
            if not hasattr(metric, "add_task"):
                raise ValueError(
                    f"{type(metric).__name__} cannot add a task. Fit again on all tasks."
                )
            metric.add_task(X, y, task=new, **metric_params)
        if self._pool is None:
            self._galleries.append(next(_embedded(metric, data)).copy())
        else:
            self._pool = join_rows([self._pool, data.as_one_matrix().astype(self._pool.dtype)])
        self.classes_, self._labels = classes, codes
        self._positions = [*self._positions, np.arange(first, len(codes))]
        self._remember([*self.tasks_.tolist(), new], [*self._columns, *data.columns])
        return self

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require((self._pool is None) == bool(self._galleries), "needs a pool or galleries")
        are_known = 0 <= self._labels.min() <= self._labels.max() < len(self.classes_)
        checks.require(are_known, "has labels outside its classes")
        positions = np.sort(np.concatenate(self._positions))
        are_whole = np.array_equal(positions, np.arange(len(self._labels)))
        checks.require(are_whole, "has positions that do not cover its rows")
        if self.metric_ is not None:
            self._verify_inner(self.metric_)
        for gallery, columns in zip(self._galleries, self._columns, strict=False):
            width = columns.count if self.metric_ is None else output_width(self.metric_)
            checks.require(width in (None, gallery.shape[1]), "has a gallery of another width")

    def _serves_unseen_tasks(self) -> bool:
        # Without rows of its own, a task can only be classified by pooled neighbours.
        return self._pool is not None and getattr(self.metric_, "unseen_tasks", None) == "shared"

    def _fit_metric(self, X: Any, y: Any, task: Any, n_tasks: int, params: dict[str, Any]) -> Any:
        if self.metric is None:
            if params:
                raise ValueError(f"With metric=None nothing takes {', '.join(params)}. Drop it.")
            return None
        if not hasattr(self.metric, "transform"):
            raise ValueError(
                f"metric must be a metric learner, or None for Euclidean; got {self.metric!r}."
            )
        if has_fit_parameter(self.metric, "task"):
            return clone(self.metric).fit(X, y, task=task, **params)
        if n_tasks > 1 or isinstance(X, Mapping):
            raise ValueError(
                f"{type(self.metric).__name__} knows nothing of tasks. Wrap it in "
                "mtml.baselines.PerTask or mtml.baselines.Pooled."
            )
        return clone(self.metric).fit(X, y, **params)

    def _search(self, X: Any, task: Any, k: int) -> tuple[TaskRows, list[tuple[Array, ...]]]:
        """For each task: distances, positions in its gallery, and positions among all rows."""
        rows, indices = self._read(X, task)
        voters = min(k, len(self._labels))
        check_memory(4 * rows.n_samples * voters, "This search", "Ask for fewer rows at a time.")
        found: list[tuple[Array, ...]] = []
        for id_, index, queries in zip(
            rows.ids, indices, _embedded(self.metric_, rows), strict=True
        ):
            pooled = self._pool is not None
            gallery = _embed(self.metric_, self._pool, id_) if pooled else self._galleries[index]
            squares, at = nearest_rows(
                queries, gallery, min(k, gallery.shape[0]), self._n_threads()
            )
            distances = np.sqrt(squares).astype(queries.dtype)
            found.append((distances, at, at if pooled else self._positions[index][at]))
        return rows, found

    def kneighbors(
        self,
        X: Any,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        task: Any = None,
    ) -> Any:
        """The distances and indices of each row's nearest training rows, nearest first.

        Indices count the rows given to ``fit``. After a fit on a dict they count the rows of the
        task's own matrix or, with pooled neighbours, of all matrices in the order of ``tasks_``.
        """
        k = check_integer(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, 1
        )
        rows, found = self._search(X, task, k)
        for id_, (_, at, _) in zip(rows.ids, found, strict=True):
            if at.shape[1] < k:
                owner = "The model" if id_ is None else f"Task {id_!r}"
                raise ValueError(f"{owner} has only {at.shape[1]} rows. Lower n_neighbors={k}.")
        indices = rows.assemble([own if self._keyed else overall for _, own, overall in found])
        return (rows.assemble([part[0] for part in found]), indices) if return_distance else indices

    def _vote(self, X: Any, task: Any) -> tuple[TaskRows, list[tuple[Any, Array]]]:
        """For each task: the sparse shares of the vote, and the winners."""
        rows, found = self._search(X, task, check_integer("n_neighbors", self.n_neighbors, 1))
        results = []
        for *_, positions in found:
            ballots = self._labels[positions]
            n, k = ballots.shape
            queries = np.repeat(np.arange(n), k)
            shape = (n, len(self.classes_))
            votes = sparse.csr_array((np.ones(n * k), (queries, ballots.ravel())), shape=shape)
            support = votes[queries, ballots.ravel()].reshape(n, k)
            results.append((votes / k, ballots[np.arange(n), support.argmax(axis=1)]))
        return rows, results

    def predict(self, X: Any, task: Any = None) -> Any:
        """The label of each row; a dict of them if X is a dict."""
        rows, results = self._vote(X, task)
        return rows.assemble([self.classes_[winners] for _, winners in results])

    def predict_proba(self, X: Any, task: Any = None) -> Any:
        """Each class's share of the vote, in the order of ``classes_``.

        The winner of a tie is raised by one rounding step, so that it is also the largest.
        """
        rows, results = self._vote(X, task)
        parts = []
        for votes, winners in results:
            shares = votes.toarray()
            tied = np.flatnonzero(shares.argmax(axis=1) != winners)
            shares[tied, winners[tied]] = np.nextafter(shares[tied, winners[tied]], 1)
            parts.append(shares)
        return rows.assemble(parts)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, task: Any = None) -> float:
        """Accuracy over all rows."""
        rows, results = self._vote(X, task)
        predicted = self.classes_[rows.in_row_order([winners for _, winners in results])]
        truth = rows.labels(y)
        if isinstance(truth[0], str) != isinstance(predicted[0], str):
            raise ValueError("y and the labels at fit differ in kind: strings against numbers.")
        return float(np.average(predicted == truth, weights=sample_weight))


def _embed(metric: Any, X: Matrix, task: Any) -> Matrix:
    if metric is None:
        return X
    Z = metric.transform(X, task=task) if has_fit_parameter(metric, "task") else metric.transform(X)
    return read_matrix(Z, "The metric's output")[0]


def _embedded(metric: Any, rows: TaskRows) -> Iterator[Matrix]:
    return (_embed(metric, rows.matrix(i), task) for i, task in enumerate(rows.ids))
