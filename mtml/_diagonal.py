"""A diagonal metric for each task: x is multiplied, feature by feature, by s_t = s_0 r_t.

It is the shared subspace with every matrix diagonal, and has the same two penalties:

    Σ_t [ w_t ε_t(s_t) + ridge_t |s_t - a|² + tie_t |r_t - 1|² ]

where the prior a is one number, under which close pairs lie about 1 apart.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ._base.estimator import UNSEEN
from ._base.sharing import SharedAndOwn
from ._data.weights import TaskWeights
from ._fit import statistics
from ._fit.backend import Backend, Shards
from ._fit.fit import Fit, Parametrize
from ._fit.monitor import Callback
from ._fit.parametrization import Backward, MapGradients, TaskMaps, Workspace
from ._fit.penalties import Penalties
from ._fit.training import TrainingTask
from ._io import checks
from ._io.state import Field, saved
from ._linalg.matrices import dense
from ._linalg.rows import finite_outputs
from ._types import Array, FilePath, Matrix, Seed
from ._validation.memory import check_memory
from .losses import Loss, PairLoss

# Added to each curvature, as a share of the mean, for features that no close pair differs in.
CURVATURE_FLOOR = 1e-3
# Set by hand, judged by `bench.harm --tune`.
ALPHA_PER_ROOT_FEATURE = 80.0


class DiagonalMaps(TaskMaps):
    """``shared`` is s_0, of shape (n_features,). ``own`` is r: (n_tasks, n_features)."""

    def embed(self, workspace: Workspace, dtype: type) -> tuple[Array, Backward]:
        X = workspace.dense_rows(np.float64)
        scales = np.repeat(self.shared * self.own, np.diff(workspace.starts), axis=0)

        def backward(dZ: Array) -> MapGradients:
            slopes = np.add.reduceat(dZ * X, workspace.starts[:-1])
            slopes *= workspace.task_weights[:, None]
            return np.sum(slopes * self.own, axis=0), slopes * self.shared

        return np.multiply(X, scales, out=scales).astype(dtype, copy=False), backward


class Diagonal:
    """The vector x holds those of s_0 and r that are free. The others stay at their start."""

    def __init__(
        self,
        shards: Shards,
        random_state: np.random.RandomState,
        penalties: Penalties,
        start: DiagonalMaps | None = None,
        fixed_prior: float | None = None,
    ) -> None:
        """With a ``fixed_prior`` s_0 is fixed too, as for a task that is added."""
        extent = shards.extent
        n_tasks = len(extent.sizes)
        self.shards = shards
        self.prior = fixed_prior or 1 / statistics.unit_length(shards, None)
        self.traces = statistics.close_traces(shards)
        self.ridge, self.tie = penalties.weights(self.traces, extent, extent.n_features)
        ones = np.ones((n_tasks, extent.n_features))
        self.first = start or DiagonalMaps(self.prior * ones[0], ones)
        self.free_shared = fixed_prior is None
        # A lone task's r would only repeat s_0.
        self.free_own = n_tasks > 1 or not self.free_shared
        if not self.free_own:
            self.first = DiagonalMaps(self.first.shared * self.first.own[0], ones)

    def _pack(self, shared: Array, own: Array) -> Array:
        return np.concatenate([shared] * self.free_shared + [own.ravel()] * self.free_own)

    def start(self) -> Array:
        return self._pack(self.first.shared, self.first.own)

    def maps(self, x: Array) -> DiagonalMaps:
        rows = x.reshape(-1, len(self.first.shared))
        return DiagonalMaps(
            rows[0] if self.free_shared else self.first.shared,
            rows[self.free_shared :] if self.free_own else self.first.own,
        )

    def objective(self, x: Array, loss: float, gradients: MapGradients) -> tuple[float, Array]:
        maps = self.maps(x)
        from_prior = maps.shared * maps.own - self.prior
        from_shared = maps.own - 1
        pull = 2 * self.ridge[:, None] * from_prior
        tug = 2 * self.tie[:, None] * from_shared
        value = loss + (np.vdot(pull, from_prior) + np.vdot(tug, from_shared)) / 2
        shared = gradients[0] + np.sum(pull * maps.own, axis=0)
        return float(value), self._pack(shared, gradients[1] + pull * maps.shared + tug)

    def preconditioner(self) -> Callable[[Array], Array]:
        """The inverse of the diagonal of the Hessian of the pull term and the penalties."""
        scatter = statistics.close_scatter(self.shards, diagonal=True)
        scatter += CURVATURE_FLOOR * scatter.mean() or self.prior**-2
        shares = (self.traces + 1e-300) / (self.traces + 1e-300).sum()
        by_task = np.outer(shares, scatter) + 2 * self.ridge[:, None]
        own = by_task * self.prior**2 + 2 * self.tie[:, None]
        own += CURVATURE_FLOOR * own.mean()
        curvatures = self._pack(by_task.sum(axis=0), own)
        return lambda gradient: gradient / curvatures


@saved(
    "mtml.MultiTaskDiagonal",
    n_components=Field("n_components_", checks.size("n_features")),
    shared_scales=Field("_shared", checks.floats("n_features")),
    own_scales=Field("_own", checks.floats("n_tasks", "n_features")),
    prior=Field("_prior", checks.number),
)
class MultiTaskDiagonal(SharedAndOwn):
    """Learn how much each feature counts in each task: a shared scale times the task's own.

    It has one number for each feature where `SharedSubspace` has a matrix, so it needs fewer labels
    and can be read, but it cannot combine features. It suits tables in which a few columns matter.
    Scale the columns first. Outputs are dense and as wide as X. It has the methods of
    `SharedSubspace`.

    Parameters
    ----------
    loss : {"nca", "lmca", "mlkr", "contrastive", "triplet"}, Loss or PairLoss, default="nca"
    alpha : float or "auto", default="auto"
        How strongly the scales are drawn to be equal, as in the Euclidean metric. "auto" fades as
        the distinct rows grow.
    coupling : float, default=1.0
        How strongly each task's scales are tied to the shared ones.
    n_neighbors, n_refreshes, task_weights, unseen_tasks, solver, batch_size, max_iter, tol
        As in `SharedSubspace`.
    warm_start, checkpoint, checkpoint_seconds, callback, verbose, n_jobs, random_state
        As in `SharedSubspace`.

    Attributes
    ----------
    scales_ : ndarray of shape (n_tasks, n_features)
        What each task multiplies each feature by. ``components_[i]`` has ``scales_[i]`` on its
        diagonal.
    shared_scales_ : ndarray of shape (n_features,)
        The same for a task that has no data.
    tasks_, alpha_, n_components_, n_iter_, history_, status_
        As in `SharedSubspace`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MultiTaskDiagonal().fit(X, y, task=["oslo", "bergen"] * 75)
    >>> int(model.shared_scales_.argmax())  # petal width
    3
    """

    _shared: Array
    _prior: float

    def __init__(
        self,
        *,
        loss: str | Loss | PairLoss = "nca",
        n_neighbors: int = 2,
        n_refreshes: int = 0,
        alpha: float | str = "auto",
        coupling: float = 1.0,
        task_weights: TaskWeights = None,
        unseen_tasks: str = "raise",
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
        self.loss = loss
        self.n_neighbors = n_neighbors
        self.n_refreshes = n_refreshes
        self.alpha = alpha
        self.coupling = coupling
        self.task_weights = task_weights
        self.unseen_tasks = unseen_tasks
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

    def _parametrize(self, backend: Backend, tasks: list[TrainingTask]) -> Parametrize[Diagonal]:
        data = backend.data
        per_feature = 8 * backend.n_samples_here + 30 * (1 + len(data.ids))
        check_memory(
            data.columns[0].count * per_feature,
            "A diagonal metric, which makes the rows dense,",
            "Select features first, or use a shared subspace.",
        )
        start = None
        if self._starts_warm(data.ids, data.columns):
            start = DiagonalMaps(self._shared, self._last_own(data, tasks))

        def parametrize(shards: Shards, random_state: np.random.RandomState) -> Diagonal:
            penalties = self._penalties(data.columns[0].count, shards.extent)
            return Diagonal(shards, random_state, penalties, start)

        return parametrize

    def _auto_alpha(self, n_features: int, n_samples: int) -> float:
        return ALPHA_PER_ROOT_FEATURE * n_features**0.5 / n_samples

    def _parametrize_new_task(self, penalties: Penalties) -> Parametrize[Diagonal]:
        start = DiagonalMaps(self._shared, self._neutral()[None])
        return partial(Diagonal, penalties=penalties, start=start, fixed_prior=self._prior)

    def _keep_shared(self, fit: Fit[Diagonal]) -> Array:
        # A scale's sign changes no distance.
        maps = fit.parametrization.maps(np.abs(fit.x))
        own = maps.own
        # Without a tie only the products are defined, so each feature's mean r² is made 1.
        sizes = np.ones(own.shape[1]) if self.coupling else np.sqrt(np.mean(own**2, axis=0))
        self._shared = maps.shared * sizes
        self._prior = float(fit.parametrization.prior)
        self.n_components_ = len(maps.shared)
        return own / np.where(sizes > 0, sizes, 1)

    def _neutral(self) -> Array:
        return np.ones(self.n_components_)

    def _scales(self, index: int) -> Array:
        return self._shared if index == UNSEEN else self._shared * np.abs(self._own[index])

    @property
    def scales_(self) -> Array:
        return self._shared * np.abs(self._own)

    @property
    def shared_scales_(self) -> Array:
        return self._shared.copy()

    @property
    def shared_components_(self) -> Array:
        """The matrix, of shape (n_features, n_features), with ``shared_scales_`` as diagonal."""
        return self._linear(UNSEEN)

    def _linear(self, index: int) -> Array:
        check_memory(self.n_components_**2, "A diagonal metric's matrix", "Use scales_ instead.")
        return np.diag(self._scales(index))

    def _apply(self, index: int, X: Matrix, rows: Array) -> Array:
        check_memory(3 * len(rows) * X.shape[1], "The dense output", "Pass fewer rows at a time.")
        with np.errstate(over="ignore"):
            Z = (dense(X[rows]) - self._mean) * self._scales(index)
            return finite_outputs(Z, X.dtype)
