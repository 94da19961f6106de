"""Neighbourhood components analysis (Goldberger, Roweis, Hinton and Salakhutdinov 2004)."""

from typing import Self

from numpy.typing import ArrayLike

from .._fit.run import Run
from .._io.state import saved
from .._solvers.evaluation import Objective
from .._solvers.minimize import Status
from .._types import Array, MatrixLike, Preprocessor, Seed
from ..losses._nca import NeighbourhoodComponents
from ._descent import Descent, quasi_newton


@saved("mtml.classic.NCA")
class NCA(Descent):
    """Make each row likely to pick a neighbour of its own class, in memory linear in the rows.

    This is the published objective. `mtml.NCA` is faster, and safer with few labels.

    Parameters
    ----------
    init, n_components
        As in `LMNN`.
    max_iter : int, default=100
    tol : float or None, default=None
        That of SciPy's L-BFGS-B.
    verbose, preprocessor, random_state
        As in `ITML`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    n_iter_ : int
    """

    def __init__(
        self,
        init: str | ArrayLike = "auto",
        n_components: int | None = None,
        max_iter: int = 100,
        tol: float | None = None,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
    ) -> None:
        self.init = init
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        return self._fit_loss(X, y, NeighbourhoodComponents(), 1, self.tol)

    def _minimize(self, run: Run, objective: Objective, x: Array, y: Array) -> tuple[Array, Status]:
        return quasi_newton(run, objective, x, 1.0)
