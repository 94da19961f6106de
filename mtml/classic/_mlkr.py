"""Metric learning for kernel regression (Weinberger and Tesauro 2007)."""

from typing import Self

from numpy.typing import ArrayLike

from .._fit.run import Run
from .._io.state import saved
from .._solvers.evaluation import Objective
from .._solvers.minimize import Status
from .._types import Array, MatrixLike, Preprocessor, Seed
from ..losses._mlkr import SCALE, KernelRegression
from ._descent import Descent, quasi_newton


@saved("mtml.classic.MLKR")
class MLKR(Descent):
    """Minimise the leave-one-out squared error of kernel regression, in memory linear in the rows.

    This is the published objective. ``mtml.SharedSubspace(loss="mlkr")`` adds a prior.

    Parameters
    ----------
    n_components : int or None, default=None
    init : {"auto", "pca", "identity", "random"} or ndarray, default="auto"
        "auto" is "pca" at a reduced rank, else "identity".
    tol, max_iter, verbose, preprocessor, random_state
        As in `NCA`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_iter_ : int
    """

    def __init__(
        self,
        n_components: int | None = None,
        init: str | ArrayLike = "auto",
        tol: float | None = None,
        max_iter: int = 1000,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and a number for each row."""
        return self._fit_loss(X, y, KernelRegression(), 1, self.tol)

    def _minimize(self, run: Run, objective: Objective, x: Array, y: Array) -> tuple[Array, Status]:
        # The loss counts in variances of y, and the published one in y's own unit.
        return quasi_newton(run, objective, x, y.var() / SCALE)
