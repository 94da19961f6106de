"""Large margin nearest neighbour (Weinberger and Saul 2009), by the paper's gradient descent."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._fit.run import Run
from .._fit.solving import Stage, solve
from .._io import checks
from .._io.state import Field, saved
from .._solvers.descent import GradientDescent
from .._solvers.evaluation import Objective, Point
from .._solvers.minimize import Status
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.parameters import check_integer, check_number
from ..losses._lmca import LargeMargin
from ._descent import Descent
from ._renamed import DEPRECATED


@saved("mtml.classic.LMNN", labels=Field("labels_", checks.array("i", "n_classes")))
class LMNN(Descent):
    """Draw each row to its nearest rows of the same class, and keep other classes a margin off.

    This is the published objective and solver. `mtml.LMNN` is faster, and safer with few labels.

    Parameters
    ----------
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        "auto" is "lda" at a rank below the number of classes, else "pca" at a reduced rank, else
        "identity".
    n_neighbors : int, default=3
        Target neighbours of each row, or as many as its class has. Its older name is ``k``.
    min_iter : int, default=50
    max_iter : int, default=1000
    learn_rate : float, default=1e-7
        The first step's. It grows by 1 % after each fall, and is halved after a rise.
    regularization : float, default=0.5
        The weight of the pull term; the margin term gets the rest.
    convergence_tol : float, default=0.001
        After ``min_iter`` steps, stop when one lowers the objective by less than this.
    verbose, preprocessor, random_state
        As in `ITML`.
    n_components : int or None, default=None

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    labels_ : ndarray of shape (n_classes,)
        The classes, as 0, 1, 2, ...
    n_iter_ : int
    """

    def __init__(
        self,
        init: str | ArrayLike = "auto",
        n_neighbors: int = 3,
        min_iter: int = 50,
        max_iter: int = 1000,
        learn_rate: float = 1e-7,
        regularization: float = 0.5,
        convergence_tol: float = 0.001,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        n_components: int | None = None,
        random_state: Seed = None,
        k: int | str = DEPRECATED,
    ) -> None:
        self.init = init
        self.n_neighbors = n_neighbors
        self.min_iter = min_iter
        self.max_iter = max_iter
        self.learn_rate = learn_rate
        self.regularization = regularization
        self.convergence_tol = convergence_tol
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.n_components = n_components
        self.random_state = random_state
        self.k = k

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        check_integer("min_iter", self.min_iter, 0)
        check_number("learn_rate", self.learn_rate, positive=True)
        check_number("convergence_tol", self.convergence_tol)
        loss = LargeMargin(1 - check_number("regularization", self.regularization, high=1))
        return self._fit_loss(X, y, loss, self._parameter("n_neighbors"), tol=None)

    def _minimize(self, run: Run, objective: Objective, x: Array, y: Array) -> tuple[Array, Status]:
        last = np.inf

        def is_settled(point: Point) -> bool:
            nonlocal last
            fall = last - point.value
            last = point.value
            return run.monitor.n_iter >= self.min_iter and fall < self.convergence_tol

        solver = GradientDescent(self.learn_rate)
        x, status = solve(run, Stage(0, x), objective, solver, is_settled)
        # Where no step leads down, the fall is below any tolerance.
        return x, "converged" if status == "stalled" else status

    def _extras(self, labels: Array | None) -> dict[str, Any]:
        assert labels is not None
        return {"labels_": np.arange(labels.max() + 1)}
