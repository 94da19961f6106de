"""The shared-subspace framework: any loss of pair distances, made multi-task."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import linalg

from .._base.estimator import UNSEEN
from .._base.metric import MultiTaskMetric
from .._fit.layout import stack_tasks_by_class
from .._fit.monitor import Iteration, Progress
from .._fit.sampling import Sampling
from .._fit.shard import Shard
from .._fit.shards import ShardPerTask, Workload
from .._io import checks
from .._io.nodes import UNSAVED_LOSS
from .._io.state import ITERATIONS, Field, saved
from .._linalg.matrices import column_means, row_hashes
from .._threads import serial_blas
from .._types import Array
from .._validation.labelled import read_task_weights, warn_if_labels_are_thin
from .._validation.matrices import Columns, read_matrix, saved_columns
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer, check_number, read_rank
from .._validation.supervision import Supervision, read_supervision
from .._validation.tasks import TaskRows, read_rows
from .._validation.units import column_ranges, warn_if_ranges_differ
from ..losses import Contrastive, Triplet
from ..losses._lmca import LargeMargin
from ..losses._nca import SoftNeighbours
from ..losses._pairs import Custom, PairLoss
from ..losses._protocol import Recipe
from . import starts
from .parametrization import Settings, fit_subspace

# Like the other defaults, chosen with `python -m bench.accuracy --tune`.
AUTO_RANK = 48
NAMED_LOSSES: dict[str, Recipe] = {
    "lmca": LargeMargin(0.5),
    "nca": SoftNeighbours(),
    "contrastive": Custom(Contrastive()),
    "triplet": Custom(Triplet()),
}


@saved(
    "mtml.SharedSubspace",
    columns=Field("_columns", checks.per_task(saved_columns("n_features"))),
    shared_components=Field("shared_components_", checks.floats("n_components", "n_features")),
    own_maps=Field("_own", checks.floats("n_tasks", "n_components", "n_components")),
    prior=Field("_anchor", checks.floats("n_components", "n_features")),
    centre=Field("_mean", checks.floats("n_features")),
    **ITERATIONS,
)
class SharedSubspace(MultiTaskMetric):
    """Learn one metric per task, under any loss, inside a subspace that all tasks share.

    Task ``t`` measures distance as ``|R_t L0 (x - x')|``. Every task helps to fit ``L0``, so one
    with few labels borrows from the rest.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        Dimension of the shared subspace. "auto" is the least of 48, the number of features and
        the number of rows less one; None keeps every feature.
    loss : {"lmca", "nca", "contrastive", "triplet"} or PairLoss, default="lmca"
        The first two need labels. The others, like a `~mtml.losses.PairLoss` of your own, also
        take pairs and triplets.
    n_neighbors : int, default=2
        Target neighbours of each row, or as many as its class has.
    n_refreshes : int, default=0
        Times to choose the target neighbours again in the learned space, and go on fitting.
    alpha : float, default=2.0
        How strongly each task's map is drawn to the Euclidean metric on the principal axes.
        It does not depend on the data's unit.
    coupling : float, default=10.0
        How strongly each ``R_t`` is tied to the identity. Larger values make the tasks' metrics
        more alike; 0 shares only the subspace.
    task_weights : None, "balanced" or dict, default=None
        None counts every row alike; "balanced" counts every task alike, whatever its size.
    unseen_tasks : {"raise", "shared"}, default="raise"
        What a task id that was never fitted gets: an error, or ``shared_components_``.
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        The start of ``L0``. "auto" takes the principal axes. "identity" and an array of shape
        (n_components, n_features) are used as they stand; the rest are scaled to the data.
    solver : {"lbfgs", "gd", "stochastic"}, default="lbfgs"
        Preconditioned L-BFGS; the paper's plain gradient descent; or L-BFGS on a random sample of
        the pairs, at a cost linear in the rows. The last is for the LMCA and NCA losses, and its
        objective is an estimate.
    batch_size : int, default=4096
        For the stochastic solver: how many rows of its task each row is compared with.
    max_iter : int, default=500
        Most steps. Reaching it gives a ``ConvergenceWarning``.
    tol : float, default=1e-4
        Stop when steps change the objective by less than this share of it.
    warm_start : bool, default=False
        Start from the last fit's factors.
    checkpoint : path, default=None
        A file for the state of the running fit. If it exists, the fit resumes from it. It is
        removed when the fit ends.
    checkpoint_seconds : float, default=60.0
        Least time between two writes of the checkpoint.
    callback : callable, default=None
        Called with an `Iteration` after each step. Returning True ends the fit.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int, default=None
        Threads; None uses all available cores. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds ``init="random"``, the stochastic solver, and the principal axes of more than
        1,024 features.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        The task ids, sorted.
    shared_components_ : ndarray of shape (n_components, n_features)
        ``L0`` with its scale: the map of a task that has no data.
    n_components_ : int
    n_iter_ : int
    history_ : dict of ndarray
        "objective" and "seconds", at the start and after each step.

    Examples
    --------
    >>> X = [[0, 0], [0, 5], [1, 0], [1, 5]]
    >>> model = SharedSubspace(loss="triplet", alpha=0).fit(X, triplets=[[0, 1, 2], [3, 2, 1]])
    >>> bool(model.get_metric()(X[0], X[1]) < model.get_metric()(X[0], X[2]))
    True
    """

    shared_components_: Array
    _own: Array  # each task's R
    _anchor: Array
    _mean: Array

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        loss: str | PairLoss = "lmca",
        n_neighbors: int = 2,
        n_refreshes: int = 0,
        alpha: float = 2.0,
        coupling: float = 10.0,
        task_weights: Any = None,
        unseen_tasks: str = "raise",
        init: Any = "auto",
        solver: str = "lbfgs",
        batch_size: int = 4096,
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        checkpoint: Any = None,
        checkpoint_seconds: float = 60.0,
        callback: Callable[[Iteration], Any] | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.n_neighbors = n_neighbors
        self.n_refreshes = n_refreshes
        self.alpha = alpha
        self.coupling = coupling
        self.task_weights = task_weights
        self.unseen_tasks = unseen_tasks
        self.init = init
        self.solver = solver
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.checkpoint_seconds = checkpoint_seconds
        self.callback = callback
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        task: Any = None,
        pairs: Any = None,
        pair_labels: Any = None,
        triplets: Any = None,
    ) -> Self:
        """Learn the metrics.

        Parameters
        ----------
        X : matrix of shape (n_samples, n_features), or dict of them keyed by task
        y : class labels, or dict of them. Each task has its own label set.
        task : one id for each row. None means a single task.
        pairs, pair_labels : arrays of shape (n_pairs, 2) and (n_pairs,), or dicts of them
            Row indices into X, and 1 for similar or -1 for dissimilar.
        triplets : array of shape (n_triplets, 3), or dict of them
            Row indices; the first row should be nearer to the second than to the third.
            Cross-validation cannot renumber pairs or triplets: split them yourself.
        """
        return self._fit(type(self).__name__, X, task, y, pairs, pair_labels, triplets)

    def _fit(self, name: str, X: Any, task: Any, *given: Any) -> Self:
        settings, progress = self._settings(), Progress(name, self.get_params())
        data = read_rows(X, task)
        data.check_same_columns()
        supervision, shape = (
            read_supervision(data, *given),
            (data.n_samples, data.columns[0].count),
        )
        usable, weights = self._plan(data.ids, supervision, data.positions)
        init, R = self._start([data.ids[i] for i in usable], shape)
        self._check_memory(shape, len(data.ids), R.shape[1])
        progress.check_data(
            a for i in usable for a in (row_hashes(data.matrix(i), 1), *supervision[i].arrays())
        )
        if not data.must_stay_apart:
            data = replace(data, sources=[data.as_one_matrix()])
        warn_if_ranges_differ(list(map(column_ranges, data.sources)), data.columns[0])
        with progress, serial_blas():
            mean = column_means(*data.sources)
            work = self._workload(data, supervision, usable, weights, mean, progress)
            factors = self._solve(work, init, R, settings, progress)
        return self._store(data.ids, data.columns, usable, mean, factors, progress)

    def add_task(
        self,
        X: Any,
        y: Any = None,
        *,
        task: Any,
        pairs: Any = None,
        pair_labels: Any = None,
        triplets: Any = None,
    ) -> Self:
        """Fit one more task inside the subspace, in place. The other tasks' outputs do not change.

        X is one matrix and ``task`` one new id; the rest are as for `fit`.
        """
        new, settings, name = self._new_id(task), self._settings(), type(self).__name__
        progress, data = Progress(name, self.get_params() | {"checkpoint": None}), read_rows(X, new)
        self._columns[0].check(data.columns[0], "X", name)
        supervision = read_supervision(data, y, pairs, pair_labels, triplets)
        L0, R = self.shared_components_, np.eye(self.n_components_)[None]
        if self._usable([new], supervision, adding=True):
            with progress, serial_blas():
                work = self._workload(data, supervision, [0], np.ones(1), self._mean, progress)
                _, R = fit_subspace(
                    work, self._anchor, L0, R, settings, progress, free_shared=False
                )
        self._own = np.concatenate([self._own, R])
        self._remember([*self.tasks_.tolist(), new], [*self._columns, self._columns[0]])
        return self

    def _serves_unseen_tasks(self) -> bool:
        return self.unseen_tasks == "shared"

    def _recipe(self) -> Recipe:
        if isinstance(self.loss, PairLoss):
            return Custom(self.loss)
        if self.loss == UNSAVED_LOSS:
            raise ValueError(
                "This model was saved without its custom loss. Call set_params(loss=...)."
            )
        check_choice("loss (unless it has the methods of a PairLoss)", self.loss, NAMED_LOSSES)
        return NAMED_LOSSES[self.loss]

    def _workload(
        self,
        data: TaskRows,
        supervision: list[Supervision],
        usable: list[int],
        weights: Array,
        mean: Array,
        progress: Progress,
    ) -> Workload:
        options = *self._shard_settings(progress), self._n_threads()

        def shard(tasks: list[int], weights: Array) -> Shard:
            stack = stack_tasks_by_class(
                [data.part(i)[1] for i in tasks], [supervision[i] for i in tasks]
            )
            return Shard.build(data.part(tasks[0])[0], mean, stack, weights, *options)

        if len(data.sources) == 1:
            return shard(usable, weights)
        return ShardPerTask([shard([i], weights[[at]]) for at, i in enumerate(usable)])

    def _shard_settings(self, progress: Progress) -> tuple[Recipe, Sampling | None, int]:
        """The arguments of `Shard.build` that do not depend on the rows."""
        recipe, sampling = self._recipe(), None
        if self.solver == "stochastic":
            if isinstance(recipe, Custom):
                raise ValueError("solver='stochastic' needs the 'lmca' or 'nca' loss.")
            size = check_integer("batch_size", self.batch_size, 8)
            sampling = Sampling(size, progress.random_state.randint(2**31))
        return recipe, sampling, self.n_neighbors

    def _settings(self) -> Settings:
        check_integer("n_neighbors", self.n_neighbors, 1)
        check_choice("solver", self.solver, ("lbfgs", "gd", "stochastic"))
        check_choice("unseen_tasks", self.unseen_tasks, ("raise", "shared"))
        return Settings(
            check_number("alpha", self.alpha),
            check_number("coupling", self.coupling),
            self.solver,
            check_number("tol", self.tol),
            check_integer("n_refreshes", self.n_refreshes, 0),
            self._n_threads(),
        )

    def _plan(
        self, ids: list[Any], supervision: list[Supervision], rows: list[Array]
    ) -> tuple[list[int], Array]:
        """Which tasks have something to teach, and their weights."""
        usable = self._usable(ids, supervision)
        sizes = np.array([len(rows[i]) for i in usable])
        return usable, read_task_weights(self.task_weights, [ids[i] for i in usable], sizes)

    def _usable(
        self, ids: list[Any], supervision: list[Supervision], adding: bool = False
    ) -> list[int]:
        recipe = self._recipe()
        if not isinstance(recipe, Custom) and any(given.has_tuples for given in supervision):
            raise ValueError(
                "This loss learns from labels only. For pairs or triplets, use "
                "SharedSubspace(loss='contrastive') or SharedSubspace(loss='triplet')."
            )
        usable = [i for i, given in enumerate(supervision) if recipe.learns_from(given)]
        warn_if_labels_are_thin(ids, supervision, usable, adding=adding)
        return usable

    def _check_memory(self, shape: tuple[int, int], n_tasks: int, rank: int) -> None:
        n_samples, n_features = shape
        per_row = 4 * rank + 8 * min(self.n_neighbors, n_samples)
        check_memory(
            n_samples * per_row + 30 * rank * (n_features + n_tasks * rank),
            f"A fit of rank {rank}",
            "Lower n_components or n_neighbors, or fit fewer rows.",
        )

    def _solve(
        self, work: Workload, init: Any, R: Array, settings: Settings, progress: Progress
    ) -> tuple[Array, Array, Array]:
        """The anchor, L0 and R."""
        random_state = progress.random_state
        anchor = L0 = starts.starting_map(init, R.shape[1], work, random_state)
        if settings.alpha and not (isinstance(init, str) and init == "auto"):
            anchor = starts.starting_map("auto", R.shape[1], work, random_state)
        return anchor, *fit_subspace(work, anchor, L0, R, settings, progress)

    def _store(
        self,
        ids: list[Any],
        columns: list[Columns],
        usable: list[int],
        mean: Array,
        factors: tuple[Array, Array, Array],
        progress: Progress,
    ) -> Self:
        anchor, L0, R = factors
        self._own = np.tile(np.eye(len(L0)), (len(ids), 1, 1))
        self._own[usable] = R
        self.shared_components_, self._anchor, self._mean = L0.copy(), anchor, mean
        self.n_components_, self.n_iter_ = len(L0), progress.n_iter
        self.history_ = progress.history()
        self._remember(ids, columns)
        return self

    def _start(self, ids: list[Any], shape: tuple[int, int]) -> tuple[Any, Array]:
        """The start of L0, as a name or an array, and of each R_t."""
        n_samples, n_features = shape
        warm = self.warm_start and hasattr(self, "tasks_")
        init = self.shared_components_ if warm else self.init
        if isinstance(init, str):
            check_choice("init (unless an array)", init, starts.NAMES)
            rank = read_rank(self.n_components, n_features, min(AUTO_RANK, n_samples - 1))
        else:
            init = np.array(read_matrix(init, "init")[0], dtype=float)
            given = "auto" if self.n_components is None else self.n_components
            rank = read_rank(given, n_features, len(init))
        if not isinstance(init, str) and (init.shape != (rank, n_features) or not init.any()):
            raise ValueError(
                f"{'With warm_start, the last fit' if warm else 'init'} must be a non-zero map of "
                f"shape (n_components, n_features) = {(rank, n_features)}; "
                f"it has shape {init.shape}."
            )
        check_memory(len(ids) * rank**2, f"A fit of rank {rank}", "Lower n_components.")
        last = dict(zip(self.tasks_.tolist(), self._own, strict=True)) if warm else {}
        return init, np.stack([last.get(task, np.eye(rank)) for task in ids])

    @property
    def shared_basis_(self) -> Array:
        """Orthonormal rows that span the shared subspace, the most stretched first."""
        return linalg.svd(self.shared_components_, full_matrices=False)[2]

    def _linear(self, index: int) -> Array:
        L0 = self.shared_components_
        return L0 if index == UNSEEN else self._own[index] @ L0

    def _centre(self, index: int) -> Array:
        return self._mean
