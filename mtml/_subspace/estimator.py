"""The shared-subspace framework: any loss of pair distances, made multi-task."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import Tags

from .._base.estimator import UNSEEN
from .._base.landmarks import LANDMARKS, Landmarks, choose_landmarks, verify_landmarks
from .._base.sharing import SharedAndOwn
from .._data.label_tasks import labels_as_tasks
from .._data.several import has_several
from .._data.supervision import SideInformation
from .._data.weights import TaskWeights
from .._fit.backend import Backend, Shards
from .._fit.fit import Fit, Method, Parametrize, fit_maps
from .._fit.monitor import Callback
from .._fit.penalties import Penalties, fading_alpha
from .._fit.run import Run
from .._fit.training import TrainingTask
from .._io import checks
from .._io.state import Field, saved
from .._types import Array, FilePath, MatrixLike, Seed
from .._validation.matrices import read_like
from .._validation.memory import check_memory
from .._validation.parameters import check_choice, check_integer, check_number
from ..losses import Loss, PairLoss
from .parametrization import Subspace
from .plan import AUTO_RANK, WarmStart, check_fit_memory, read_rank_and_start
from .starts import Starts

# More tasks do not help to fit a task's own part, so more of them never fade the prior out.
LEAST_ALPHA = 2.0


@saved(
    "mtml.SharedSubspace",
    shared_components=Field("shared_components_", checks.floats("n_components", "n_inputs")),
    own_maps=Field("_own", checks.floats("n_tasks", "n_components", "n_components")),
    prior=Field("_prior", checks.floats("n_components", "n_inputs")),
    centre=Field("_mean", checks.floats("n_inputs")),
    landmarks=LANDMARKS,
    tasks_are_labels=Field("_tasks_are_labels", checks.instance(bool), False),
)
class SharedSubspace(SharedAndOwn):
    """Learn one metric per task, under any loss, inside a subspace that all tasks share.

    Task ``t`` measures distance as ``|R_t L0 (x - x')|``. Every task helps to fit ``L0``, so one
    with few labels borrows from the rest.

    If y has several columns, each is a task over the same rows, named by its header or position,
    and NaN or None is a gap. X is not copied for them. Without ``task=``, such a model then
    applies ``L0``: one space for all labels.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        Dimension of the shared subspace. "auto" is the least of 48, the number of features and
        the number of rows less one; None keeps every feature.
    loss : {"lmca", "nca", "mlkr", "contrastive", "triplet"}, Loss or PairLoss, default="lmca"
        The first two need class labels, and "mlkr" a number for each row. The last two, like a
        `~mtml.losses.PairLoss` of your own, take labels, pairs and triplets.
    n_neighbors : int, default=2
        Target neighbours of each row, or as many as its class has.
    n_refreshes : int, default=0
        Times to choose the target neighbours again in the learned space, and go on fitting.
    alpha : float or "auto", default="auto"
        How strongly each task's map is drawn to the Euclidean metric on the principal axes.
        It does not depend on the data's unit. "auto" is 2, or more where the distinct rows are
        few beside the features; for the NCA loss, a twentieth of that. In a fit on samples it
        fades as the tasks grow, as in `LMNN`.
    coupling : float, default=10.0
        How strongly each ``R_t`` is tied to the identity. Larger values make the tasks' metrics
        more alike; 0 shares only the subspace.
    task_weights : None, "balanced" or dict, default=None
        None counts every row alike; "balanced" counts every task alike, whatever its size.
    unseen_tasks : {"raise", "shared"}, default="raise"
        What a task id that was never fitted gets: an error, or ``shared_components_``.
    kernel : {None, "rbf"}, default=None
        "rbf" makes the metric nonlinear: the maps act on `landmark_features` in place of the rows.
        Scale the columns first. The model then holds the landmarks, which are training rows.
    n_landmarks : int, default=1000
        Most landmarks, shared by all tasks. A fit holds this many values for each row.
    bandwidth : float, default=1.0
        The kernel's width, as a multiple of the median distance between landmarks.
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        The start of ``L0``. "auto" takes the principal axes. "identity" and an array of shape
        (n_components, n_features) are used as they stand; the rest are scaled to the data.
    solver : {"auto", "lbfgs", "gd", "stochastic"}, default="auto"
        "lbfgs" is exact: preconditioned L-BFGS on every pair. "auto" is the same, but in large
        tasks it fits a sample of the rows, and doubles it while held-out neighbours improve;
        ``alpha=0`` or a ``tol`` under 1e-5 turns that off. "gd" is the paper's plain gradient
        descent. "stochastic" is L-BFGS on all rows and a random sample of their pairs, for the
        LMCA, NCA and MLKR losses; its objective is an estimate.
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
    random_state : int, RandomState or None, default=0
        Seeds ``init="random"``, samples and batches, and the principal axes of more than
        1,024 features.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
        The task ids, sorted.
    shared_components_ : ndarray of shape (n_components, n_features)
        ``L0`` with its scale: the map of a task that has no data.
    n_components_ : int
    alpha_ : float
    n_iter_ : int
    history_ : dict of ndarray
        "objective" and "seconds", at the start and after each step. A fit on samples adds
        "n_samples", the rows behind each record.
    status_ : {"converged", "stalled", "stopped", "max_iter"}
        How the solver ended. "stalled" means that no step led down, though the gradient promised
        one; like "max_iter", it gives a ``ConvergenceWarning``. "stopped" is by the callback.

    Examples
    --------
    >>> X = [[0, 0], [0, 5], [1, 0], [1, 5]]
    >>> model = SharedSubspace(loss="triplet", alpha=0).fit(X, triplets=[[0, 1, 2], [3, 2, 1]])
    >>> bool(model.get_metric()(X[0], X[1]) < model.get_metric()(X[0], X[2]))
    True
    """

    shared_components_: Array
    _prior: Array
    _tasks_are_labels = False
    _least_alpha = LEAST_ALPHA

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        loss: str | Loss | PairLoss = "lmca",
        n_neighbors: int = 2,
        n_refreshes: int = 0,
        alpha: float | str = "auto",
        coupling: float = 10.0,
        task_weights: TaskWeights = None,
        unseen_tasks: str = "raise",
        kernel: str | None = None,
        n_landmarks: int = 1000,
        bandwidth: float = 1.0,
        init: str | ArrayLike = "auto",
        solver: str = "auto",
        batch_size: int = 4096,
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        callback: Callback | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.n_neighbors = n_neighbors
        self.n_refreshes = n_refreshes
        self.alpha = alpha
        self.coupling = coupling
        self.task_weights = task_weights
        self.unseen_tasks = unseen_tasks
        self.kernel = kernel
        self.n_landmarks = n_landmarks
        self.bandwidth = bandwidth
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, backend: Backend, given: SideInformation) -> Self:
        tasks_are_labels = has_several(given.y)
        if tasks_are_labels:
            data, given = labels_as_tasks(backend.data, given, self._loss().target)
            backend = backend.with_data(data)
        super()._fit(backend, given)
        self._tasks_are_labels = tasks_are_labels
        return self

    def _indices(self, ids: list[Any]) -> list[int]:
        # No row has a task of its own then, so none can have been dropped by mistake.
        return [UNSEEN] if self._tasks_are_labels and ids == [None] else super()._indices(ids)

    def _solve(
        self, backend: Backend, tasks: list[TrainingTask], method: Method, run: Run
    ) -> Fit[Subspace]:
        is_warm = self._starts_warm(backend.data.ids, backend.data.columns)
        landmarks = self._choose_landmarks(backend, tasks, is_warm)
        n_inputs = backend.data.columns[0].count if landmarks is None else landmarks.n_outputs
        parametrize = self._plan(backend, tasks, n_inputs, is_warm)
        fit = fit_maps(backend, tasks, replace(method, features=landmarks), parametrize, run)
        self._landmarks = landmarks
        return fit

    def _choose_landmarks(
        self, backend: Backend, tasks: list[TrainingTask], is_warm: bool
    ) -> Landmarks | None:
        check_choice("kernel", self.kernel, (None, "rbf"))
        if is_warm and (self.kernel is None) != (self._landmarks is None):
            raise ValueError("warm_start cannot carry a fit over to another kernel. Turn it off.")
        if is_warm or self.kernel is None:
            return self._landmarks if is_warm else None
        count = min(check_integer("n_landmarks", self.n_landmarks, 1), backend.data.n_samples)
        bandwidth = check_number("bandwidth", self.bandwidth, 1e4, positive=True)
        n_values = count * (backend.n_samples_here + 6 * count)
        check_memory(n_values, f"A fit with {count:,} landmarks", "Lower n_landmarks.")
        return Landmarks.of(choose_landmarks(backend, tasks, count), bandwidth)

    def _plan(
        self, backend: Backend, tasks: list[TrainingTask], n_inputs: int, is_warm: bool
    ) -> Parametrize[Subspace]:
        """For maps that act on ``n_inputs`` columns."""
        warm = None
        if is_warm:
            warm = WarmStart(self.shared_components_, self._last_own(backend.data, tasks))
        rank, start = read_rank_and_start(n_inputs, tasks, self.n_components, self.init, warm)
        n_parameters = rank * (n_inputs + len(backend.data.ids) * rank)
        check_fit_memory(backend, rank, self.n_neighbors, 30 * n_parameters)
        starts = Starts(rank)

        def parametrize(shards: Shards, random_state: np.random.RandomState) -> Subspace:
            penalties = self._penalties(backend.data.columns[0].count, shards.extent)
            prior = L0 = starts.of(start, shards, random_state)
            if penalties.alpha and not (isinstance(start, str) and start == "auto"):
                prior = starts.of("auto", shards, random_state)
            R = np.tile(np.eye(rank), (len(tasks), 1, 1)) if warm is None else warm.R
            return Subspace(shards, penalties, prior, L0, R, n_threads=self._n_threads())

        return parametrize

    def _auto_alpha(self, n_features: int, n_samples: int) -> float:
        # A subspace that is narrow beside the rows is a restraint of its own.
        freedom = min(AUTO_RANK, n_features, n_samples) / n_samples
        return max(LEAST_ALPHA, 2 * freedom * fading_alpha(n_features, n_samples))

    def _parametrize_new_task(self, penalties: Penalties) -> Parametrize[Subspace]:
        L0 = self.shared_components_
        return lambda shards, random_state: Subspace(
            shards, penalties, self._prior, L0, self._neutral()[None], free_shared=False
        )

    def _keep_shared(self, fit: Fit[Subspace]) -> Array:
        self.shared_components_, R = fit.parametrization.factors(fit.x)
        self.n_components_ = len(self.shared_components_)
        self._prior = fit.parametrization.prior
        return R

    def _neutral(self) -> Array:
        return np.eye(self.n_components_)

    @property
    def shared_basis_(self) -> Array:
        """Orthonormal rows that span the shared subspace, the most stretched first.

        Of shape (n_components, n_features).
        """
        return linalg.svd(self.shared_components_, full_matrices=False)[2]

    def landmark_features(self, X: MatrixLike) -> Array:
        """What the maps act on under a kernel, of shape (n_samples, at most n_landmarks).

        Their dot products approximate the kernel. Without one, they are the rows themselves.
        """
        self._check_fitted()
        rows = read_like(X, self._columns[0], type(self).__name__)
        return rows if self._landmarks is None else self._landmarks(rows, self._n_threads())

    def _verify_saved(self) -> None:
        super()._verify_saved()
        verify_landmarks(self._landmarks, self._columns[0].count, len(self._mean))

    def _linear(self, index: int) -> Array:
        L0 = self.shared_components_
        return L0 if index == UNSEEN else self._own[index] @ L0
