"""Multi-task large margin component analysis."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .._data.weights import TaskWeights
from .._fit.monitor import Callback
from .._io.state import saved
from .._types import FilePath, Seed
from .._validation.parameters import check_number
from ..losses._lmca import LargeMargin
from ..losses._protocol import Loss
from .estimator import SharedSubspace


@saved("mtml.MultiTaskLMCA")
class MultiTaskLMCA(SharedSubspace):
    """Multi-task large margin component analysis (Yang, Huang and Liu 2012).

    `SharedSubspace` with a loss that draws each row towards its nearest rows of the same class,
    and keeps other classes a margin further off. Every impostor counts, and no n x n array is
    built. It has that class's attributes and, but for ``loss``, its parameters.

    Parameters
    ----------
    push_weight : float, default=0.5
        The paper's μ: the weight of the margin term, against ``1 - push_weight`` for the pull.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> site = ["oslo", "bergen"] * 75
    >>> model = MultiTaskLMCA(n_components=2).fit(X, y, task=site)
    >>> model.transform(X[:5], task="oslo").shape
    (5, 2)
    """

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        n_neighbors: int = 2,
        push_weight: float = 0.5,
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
        self.n_neighbors = n_neighbors
        self.push_weight = push_weight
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

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published settings: no penalties, two neighbours, gradient descent from identity.

        The paper gives no rank or iteration cap; these are the number of features and 1,000.
        """
        settings: dict[str, Any] = {
            "n_components": None, "n_neighbors": 2, "push_weight": 0.5, "alpha": 0.0,
            "coupling": 0.0, "n_refreshes": 0,
            "init": "identity", "solver": "gd", "max_iter": 1000, "tol": 1e-5,
        }  # fmt: skip
        return cls(**(settings | overrides))

    def _loss(self) -> Loss:
        return LargeMargin(check_number("push_weight", self.push_weight, high=1, positive=True))
