"""Neighbourhood components analysis, for several tasks or one."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.labelled import NothingToLearn
from .._data.supervision import SideInformation
from .._data.weights import TaskWeights
from .._fit.backend import Backend
from .._fit.fit import Method
from .._fit.monitor import Callback, Iteration
from .._fit.threads import ThreadBackend
from .._io.state import saved
from .._linalg.matrices import dense
from .._types import FilePath, Preprocessor, Seed
from ..losses._nca import NeighbourhoodComponents
from .estimator import SharedSubspace
from .plain import plain_start, warn_of_keeping_start
from .single import SingleTaskMetric


@saved("mtml.MultiTaskNCA")
class MultiTaskNCA(SharedSubspace):
    """Multi-task neighbourhood components analysis.

    `SharedSubspace` with the loss of Goldberger et al. (2004): each row picks a neighbour at
    random, nearer ones more often, and should pick one of its own class. It needs no fixed
    neighbours, so it suits labels that a few of many features decide. It has that class's
    attributes and parameters, but for ``loss``, ``n_neighbors`` and ``n_refreshes``, and a weaker
    ``coupling``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> MultiTaskNCA(2).fit_transform(X, y, task=[0, 1] * 75).shape
    (150, 2)
    """

    loss = "nca"
    # Target neighbours only set the unit of length here.
    n_neighbors = 2
    n_refreshes = 0

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        alpha: float | str = "auto",
        coupling: float = 1.0,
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


@saved("mtml.NCA")
class NCA(SingleTaskMetric):
    """Neighbourhood components analysis, in place of scikit-learn's or metric-learn's.

    It needs memory linear in the rows. By default a prior keeps it safe with few labels. With one
    class, or one row of each, it warns and keeps its start, as those tools do.

    Parameters
    ----------
    n_components : int or None, default=None
        None keeps every feature.
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        As in `LMNN`.
    alpha : float or "auto", default="auto"
        As in `LMNN`, but "auto" is a twentieth of what it is there. 0 is the published objective.
    solver : {"auto", "lbfgs"}, default="auto"
        As in `SharedSubspace`: "auto" fits many rows by samples, and "lbfgs" takes every pair.
    max_iter : int, default=100
    tol : float or None, default=1e-5
        As in `LMNN`. None means the default.
    warm_start, verbose, checkpoint, checkpoint_seconds, n_jobs, random_state
        As in `SharedSubspace`.
    callback : callable, default=None
        As in scikit-learn: called after each step with the flattened map and the step's number.
    preprocessor : array-like or callable, default=None
        As in `LMNN`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        ``transform`` returns ``X @ components_.T``.
    alpha_, n_iter_, history_, status_
        As in `SharedSubspace`.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        init: str | ArrayLike = "auto",
        alpha: float | str = "auto",
        solver: str = "auto",
        warm_start: bool = False,
        max_iter: int = 100,
        tol: float | None = 1e-5,
        callback: Callable[..., Any] | None = None,
        verbose: int = 0,
        preprocessor: Preprocessor | None = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.alpha = alpha
        self.solver = solver
        self.warm_start = warm_start
        self.max_iter = max_iter
        self.tol = tol
        self.callback = callback
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.checkpoint = checkpoint
        self.checkpoint_seconds = checkpoint_seconds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, backend: Backend, given: SideInformation) -> Self:
        try:
            return super()._fit(backend, given)
        except NothingToLearn as reason:
            data = backend.data
            if not isinstance(backend, ThreadBackend) or data.n_samples < 2:
                raise
            X = dense(data.matrix(0))
            start = plain_start(self.init, self.n_components, X, None, self.random_state)
            warn_of_keeping_start("NCA", reason)
        self.components_ = start
        self.n_components_ = len(start)
        self.alpha_ = 0.0
        self.n_iter_ = 0
        self.history_ = {"objective": np.zeros(1), "seconds": np.zeros(1)}
        self.status_ = "converged"
        self._remember(data.ids, data.columns)
        return self

    def _method(self) -> Method:
        return self._method_of(NeighbourhoodComponents(), MultiTaskNCA.n_neighbors)

    def _run_params(self) -> Mapping[str, Any]:
        def relay(step: Iteration) -> object:
            return self.callback and self.callback(step.parameters, step.n_iter)

        return {
            **super()._run_params(),
            "tol": 1e-5 if self.tol is None else self.tol,
            "callback": relay if callable(self.callback) else self.callback,
        }
