"""Adapts the embeddings of a frozen model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils import Tags

from .._base.affine import AffineMap
from .._base.estimator import UNSEEN
from .._base.metric import MultiTaskMetric
from .._base.transformer import read_point_pairs
from .._data.dataset import Dataset
from .._data.reading import one_id, read_training_rows
from .._data.supervision import SideInformation
from .._fit.monitor import Callback
from .._fit.run import Run, read_run, running
from .._io import checks
from .._io.state import ITERATIONS, Field, saved
from .._kernels.batches import batches
from .._linalg.lengths import unit_rows
from .._linalg.rows import apply_map
from .._threads import serial_blas
from .._types import Array, Id, Matrix, MatrixLike, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.matrices import saved_columns
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer, check_number
from .._warnings import gathered_warnings
from .corrections import NO_CHANGE, Corrections, Fitter
from .groups import BatchSampler
from .reading import read_embeddings, read_training_sets
from .solving import principal_axes
from .training import Sets, in_their_span, sampled
from .tuning import USUAL_ALPHA, Choice, choose_alpha

MAPPED_ROWS = 8192  # at once, to bound the temporary arrays


@dataclass(frozen=True)
class CosineDistance:
    """The distance between two mapped vectors at unit length, as a function that can be pickled."""

    W: Array
    maps_both: bool

    def __call__(self, u: Any, v: Any, squared: bool = False) -> float:
        ends = unit_rows(np.array([self.W @ u, self.W @ v if self.maps_both else v], dtype=float))
        return float(np.linalg.norm(ends[0] - ends[1]) ** (1 + squared))


@saved(
    "mtml.EmbeddingAdapter",
    columns=Field("_columns", checks.per_task(saved_columns("n_features"))),
    shared=Field("_shared", checks.floats("n_features", "n_features")),
    own=Field(
        "_own", checks.per_task(checks.optional(checks.floats("two", "task_rank", "n_features")))
    ),
    axes=Field("_axes", checks.optional(checks.floats("n_components", "n_features"))),
    adapted=Field("_adapted", checks.one_of("both", "queries")),
    alpha=Field("alpha_", checks.instance(float), USUAL_ALPHA),
    expected_gain=Field("expected_gain_", checks.optional(checks.instance(dict)), None),
    **ITERATIONS,
)
class EmbeddingAdapter(MultiTaskMetric):
    """Adapt the embeddings of a frozen model to your labels, pairs or matches.

    Task t maps x to ``(I + B_0 + B_t) x``, scaled to unit length. All tasks learn the correction
    ``B_0``, and each adds its own, of low rank. They are fitted together and kept small, so what
    the encoder knows of classes that you never labelled is not lost. Only a row's direction counts.
    Time is at most linear in the rows, which may be memory-mapped, and float16 gives float32.

    Parameters
    ----------
    n_components : int or None, default=None
        The length of the outputs. They are ordered, so any prefix serves once it is scaled to unit
        length again. None keeps the encoder's own coordinates.
    alpha : float or "auto", default="auto"
        The penalty on ``|B_0|²``, beside a loss that is summed over the rows. "auto" chooses it on
        held-out rows and classes, and takes no change at all, ``inf``, if nothing gains. It spares
        classes that have no labels: if all that matter have some, 3 often does better.
    coupling : float, default=0.5
        The penalty on each ``|B_t|²``, as a multiple of ``alpha``. Higher makes tasks more alike.
    correction_rank : int or None, default=32
        The rank of each ``B_t``, which takes ``8 × rank × n_features`` bytes. With 0, all tasks
        have one map. None is full rank.
    adapt : {"both", "queries"}, default="both"
        With "queries", only the first row of a pair or triplet is mapped. Transform the queries,
        and search an existing index by cosine, as it is.
    unseen_tasks : {"raise", "shared"}, default="raise"
        What a task id that was never fitted gets: an error, or ``I + B_0``.
    batch_size : int or "auto", default="auto"
        A row's negatives are the others in a random batch of this size. "auto" is 2,048 up to
        32,768 rows. Past that it is less, and the fit steps on samples until held-out neighbours
        stop improving. With a number, every step passes over all rows.
    max_iter : int, default=100
        For each turn of each correction. On samples, an iteration is a round of 8 to 32 steps.
    tol : float, default=1e-3
        What counts as progress: a relative fall in the objective or, on samples, a rise in
        held-out average precision.
    callback, verbose, n_jobs
        As in `SharedSubspace`. The callback sees the first turn of ``B_0``, after the tuning.
    random_state : int, RandomState or None, default=0
        Seeds the batches and the folds.

    Attributes
    ----------
    alpha_ : float
    expected_gain_ : dict, or None if ``alpha`` is a number
        The rise in held-out average precision, from 0 to 1, for new rows of the training classes,
        "seen", and for other classes, "new". It is of the whole outputs, before ``n_components``
        shortens them. A gain is None if too few rows or classes could be held out to judge it.
    components_ : sequence of ndarray of shape (n_components, n_features)
        Task ``tasks_[i]`` maps x to ``components_[i] @ x``, scaled to unit length.
    shared_components_ : ndarray of shape (n_components, n_features)
    tasks_, n_components_, n_iter_, history_, status_
        As in `SharedSubspace`. The last three are of the first turn of ``B_0``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> EmbeddingAdapter(16).fit(X[:200], y[:200]).transform(X[200:]).shape
    (1597, 16)
    """

    _shared: Array  # (n_features, n_features) I + B_0
    _own: list[Array | None]  # each B_t, as `Corrections` holds it
    _axes: Array | None  # (n_components, n_features)
    _adapted: str

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float | str = "auto",
        coupling: float = 0.5,
        correction_rank: int | None = 32,
        adapt: str = "both",
        unseen_tasks: str = "raise",
        batch_size: int | str = "auto",
        max_iter: int = 100,
        tol: float = 1e-3,
        callback: Callback | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.coupling = coupling
        self.correction_rank = correction_rank
        self.adapt = adapt
        self.unseen_tasks = unseen_tasks
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        pairs: TaskValues | None = None,
        pair_labels: TaskValues | None = None,
        triplets: TaskValues | None = None,
        sample_weight: TaskValues | None = None,
    ) -> Self:
        """Learn the corrections, from any mix of labels, pairs and triplets.

        The arguments are as for `SharedSubspace.fit`. ``pairs`` without ``pair_labels`` are
        matches, each a query and then its document. A query's negatives are the other rows of its
        task, except those that are only queries.

        y may also be an array or a frame of shape (n_samples, n_labels), with gaps. One space then
        serves all labels. In a column of zeros and ones, only ones are a class.
        """
        run = read_run(type(self).__name__, self.get_params(deep=False))
        data = read_embeddings(X, task, read_training_rows)
        data.check_same_columns()
        n_features = data.columns[0].count
        self._check_parameters(n_features, len(data.ids))
        given = SideInformation(y, pairs, pair_labels, triplets, sample_weight)
        sets, sampler = self._training_sets(data, given, self.adapt, run)
        rank = self._rank(n_features) * (len(data.ids) > 1)
        with running(run), gathered_warnings():
            sources, span = in_their_span([task.source for task in sets.values()])
            inner = {t: replace(sets[t], source=own) for t, own in zip(sets, sources, strict=True)}
            start = Corrections(np.eye(sources[0].X.shape[1]))
            fitter = self._fitter(run, rank, holds_shared=False)
            choice = self._choice(inner, sampler, fitter, start, USUAL_ALPHA)
            found, status = fitter.fit(inner, choice.alpha, start)
            found = found.outside(span)
            shared = found.shared
            own = [found.own.get(t) for t in range(len(data.ids))]
            axes = self._principal_axes(sets, shared, own)
        self.alpha_ = choice.alpha
        gains = {"seen": choice.seen, "new": choice.new}
        self.expected_gain_ = gains if self.alpha == "auto" else None
        self._shared = shared
        self._own = own
        self._axes = axes
        self._adapted = self.adapt
        self.n_components_ = n_features if axes is None else len(axes)
        self.n_iter_ = run.monitor.n_iter
        self.history_ = run.monitor.history()
        self.status_ = status
        self._remember(data.ids, data.columns)
        return self

    def add_task(
        self,
        X: MatrixLike,
        y: ArrayLike | None = None,
        *,
        task: Id,
        pairs: ArrayLike | None = None,
        pair_labels: ArrayLike | None = None,
        triplets: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit one more task's own correction, in place. The others' outputs do not change.

        X is (n_samples, n_features), and ``task`` one new id. The rest are as for `fit`.
        """
        X, new = self._new_task(X, task)
        run = read_run(type(self).__name__, self.get_params(deep=False))
        data = read_embeddings(X, one_id(new))
        self._columns[0].check(data.columns[0], "X", run.name)
        self._check_parameters(self.n_features_in_, 1)
        given = SideInformation(y, pairs, pair_labels, triplets, sample_weight)
        sets, sampler = self._training_sets(data, given, self._adapted, run, adding=True)
        own = None
        if sets and (rank := self._rank(self.n_features_in_)):
            start = Corrections(self._shared)
            fitter = self._fitter(run, rank, holds_shared=True)
            with serial_blas():
                usual = USUAL_ALPHA if self.alpha_ == NO_CHANGE else self.alpha_
                alpha = self._choice(sets, sampler, fitter, start, usual).alpha
                own = fitter.fit(sets, alpha, start)[0].own.get(0)
        self._own = [*self._own, own]
        self._remember([*self.tasks_.tolist(), new], [*self._columns, self._columns[0]])
        return self

    def _check_parameters(self, n_features: int, n_tasks: int) -> None:
        if self.alpha != "auto":
            check_number("alpha (unless 'auto')", self.alpha, positive=True)
        check_number("coupling", self.coupling, positive=True)
        check_choice("adapt", self.adapt, ("both", "queries"))
        check_choice("unseen_tasks", self.unseen_tasks, ("raise", "shared"))
        if self.n_components is not None and self.adapt == "queries":
            raise ValueError(
                "With adapt='queries' the outputs must stay in the index's coordinates. Leave "
                "n_components out."
            )
        if self.n_components is not None:
            name = f"n_components (unless None), for n_features={n_features},"
            check_integer(name, self.n_components, 1, n_features)
        check_memory(
            n_features * (32 * n_features + n_tasks * self._rank(n_features)),
            "This adapter",
            "Lower correction_rank, or shorten the embeddings first.",
        )

    def _rank(self, n_features: int) -> int:
        if self.correction_rank is None:
            return n_features
        return min(n_features, check_integer("correction_rank", self.correction_rank, 0))

    def _training_sets(
        self, data: Dataset, given: SideInformation, adapt: str, run: Run, adding: bool = False
    ) -> tuple[Sets, BatchSampler]:
        rng = np.random.default_rng(run.random_state.randint(2**31))
        return read_training_sets(
            data, given, self.batch_size, adapt, rng, self._n_threads(), adding
        )

    def _fitter(self, run: Run, rank: int, holds_shared: bool) -> Fitter:
        may_sample = self.batch_size == "auto"
        return Fitter(run, self.coupling, rank, holds_shared, may_sample, self._n_threads())

    def _choice(
        self, sets: Sets, sampler: BatchSampler, fitter: Fitter, start: Corrections, usual: float
    ) -> Choice:
        if self.alpha == "auto":
            return choose_alpha(sets, sampler, fitter, start, usual)
        return Choice(float(self.alpha))

    def _principal_axes(
        self, training_sets: Sets, shared: Array, own: list[Array | None]
    ) -> Array | None:
        if self.n_components is None:
            return None
        chosen = sampled(map(len, training_sets.values()))
        outputs = [
            _corrected(training.source.take(rows), shared, own[t], None, self._n_threads())
            for (t, training), rows in zip(training_sets.items(), chosen, strict=True)
            if len(rows)
        ]
        return np.ascontiguousarray(principal_axes(np.vstack(outputs), self.n_components), float)

    def _verify_saved(self) -> None:
        super()._verify_saved()
        checks.require(all(own is None or len(own) == 2 for own in self._own), "has odd factors")
        is_whole = self.n_components_ == len(self._shared)
        checks.require(is_whole if self._axes is None else self._adapted == "both", "has odd axes")

    def _serves_unseen_tasks(self) -> bool:
        return self.unseen_tasks == "shared"

    def _read_rows(self, X: Any, task: Any) -> Dataset:
        return read_embeddings(X, task)

    def _own_of(self, index: int) -> Array | None:
        return None if index == UNSEEN else self._own[index]

    def _linear(self, index: int) -> Array:
        own = self._own_of(index)
        W = self._shared if own is None else self._shared + own[0].T.astype(float) @ own[1]
        return W if self._axes is None else self._axes @ W

    def _centre(self, index: int) -> Array:
        return np.zeros(len(self._shared))

    def _apply(self, index: int, X: Matrix, rows: Array) -> Array:
        Z = np.empty((len(rows), self.n_components_), np.result_type(X, np.float32))
        for first, stop in batches(len(rows), MAPPED_ROWS):
            Z[first:stop] = _corrected(
                unit_rows(X[rows[first:stop]]),
                self._shared,
                self._own_of(index),
                self._axes,
                self._n_threads(),
            )
        return Z

    @property
    def shared_components_(self) -> Array:
        """The matrix of a task that has no data, of shape (n_components, n_features)."""
        return self._linear(UNSEEN).copy()

    def for_task(self, task: Id | None = None, *, dtype: DTypeLike | None = None) -> AffineMap:
        """One task's map as a plain, fitted transformer, whose outputs have unit length.

        ``dtype`` is "float32", as FAISS wants, or "float64"; None follows the input.
        """
        plain = super().for_task(task, dtype=dtype)
        plain._has_unit_outputs = True
        return plain

    def pair_distance(self, pairs: ArrayLike, task: TaskIds | None = None) -> Array:
        """``sqrt(2 - 2 cosine)`` within each of ``pairs``, of shape (n_pairs, 2, n_features).

        With ``adapt="queries"``, only the first row of each is mapped.
        """
        self._check_fitted()
        if self._adapted == "both":
            return super().pair_distance(pairs, task)
        queries, documents = read_point_pairs(pairs)
        Z = np.asarray(self.transform(queries, task=task))
        return np.linalg.norm(Z - unit_rows(read_embeddings(documents, None).sources[0]), axis=1)

    def get_metric(self, task: Id | None = None) -> Callable[..., float]:
        """One task's `pair_distance` as a picklable function ``metric(u, v, squared=False)``."""
        return CosineDistance(self._linear(self._index(task)).copy(), self._adapted == "both")

    def get_mahalanobis_matrix(self, task: Id | None = None) -> Array:
        """One task's M, of shape (n_features, n_features).

        The adapted cosine of u and v is ``u @ M @ v / sqrt((u @ M @ u) * (v @ M @ v))``.
        """
        self._check_fitted()
        if self._adapted == "queries":
            raise ValueError(
                "With adapt='queries' the two rows of a pair are treated differently, so no one "
                "matrix gives their distance. Use components_, which maps the queries."
            )
        return super().get_mahalanobis_matrix(task)


def maps_queries_only(metric: object) -> bool:
    """Whether ``metric`` is an adapter, fitted or not, that leaves the documents as they are."""
    if not isinstance(metric, EmbeddingAdapter):
        return False
    return getattr(metric, "_adapted", metric.adapt) == "queries"


def _corrected(
    X: Array, shared: Array, own: Array | None, axes: Array | None, n_threads: int
) -> Array:
    """From (n_samples, n_features) to (n_samples, n_components), at unit length."""

    def mapped(rows: Array, W: Array) -> Array:
        return apply_map(rows, None, W, np.zeros(rows.shape[1]), n_threads)

    Z = mapped(X, shared)
    if own is not None:
        Z += mapped(mapped(X, own[1]), own[0].T)
    return unit_rows(Z if axes is None else mapped(Z, axes))
