"""Large margin nearest neighbour for one task."""

from typing import Any

from numpy.typing import ArrayLike

from .._fit.fit import Method
from .._fit.monitor import Callback
from .._io.state import migrates, saved
from .._types import FilePath, Preprocessor, Seed
from .._validation.parameters import check_number
from ..losses._lmca import LargeMargin
from .single import SingleTaskMetric


@saved("mtml.LMNN")
class LMNN(SingleTaskMetric):
    """Large margin nearest neighbour (Weinberger and Saul 2009), with metric-learn's signature.

    Every impostor counts. By default a prior keeps it safe with few labels.

    Parameters
    ----------
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default="auto"
        As in `SharedSubspace`, but "auto" is "lda" at a reduced rank below the number of classes.
    n_neighbors : int, default=3
        Target neighbours of each row, or as many as its class has.
    min_iter, learn_rate, convergence_tol
        Accepted, and unused: the line search picks the step, and ``tol`` ends the fit.
    max_iter : int, default=1000
    regularization : float, default=0.5
        The weight of the pull term; the margin term gets the rest.
    verbose : bool, default=False
    preprocessor : array-like or callable, default=None
        Gives the rows for indices that are passed in place of X or pairs.
    n_components : int or None, default=None
        None keeps every feature.
    random_state : int, RandomState or None, default=0
    alpha : float or "auto", default="auto"
        How strongly the map is drawn to ``init`` (for "random", to "auto"). "auto" is 20 times the
        features for each distinct row, so it fades as they grow. 0 is the published objective,
        which also leaves duplicates and outliers as they are.
    solver : {"auto", "lbfgs"}, default="auto"
        As in `SharedSubspace`: "auto" fits many rows by samples, and "lbfgs" takes every pair.
    tol : float, default=1e-5
        As in `SharedSubspace`. With ``alpha="auto"``, a large fit also ends once its steps no
        longer change the rows' nearest neighbours; any smaller ``tol`` turns that off.
    warm_start, checkpoint, checkpoint_seconds, callback, n_jobs
        As in `SharedSubspace`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        ``transform`` returns ``X @ components_.T``.
    alpha_, n_iter_, history_, status_
        As in `SharedSubspace`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> LMNN(n_components=2).fit_transform(X, y).shape
    (150, 2)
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
        random_state: Seed = 0,
        *,
        alpha: float | str = "auto",
        solver: str = "auto",
        tol: float = 1e-5,
        warm_start: bool = False,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        callback: Callback | None = None,
        n_jobs: int | None = None,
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
        self.alpha = alpha
        self.solver = solver
        self.tol = tol
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.checkpoint_seconds = checkpoint_seconds
        self.callback = callback
        self.n_jobs = n_jobs

    def _method(self) -> Method:
        if check_number("regularization", self.regularization, high=1) == 1:
            raise ValueError("regularization=1 leaves only the pull term. Pass a value below 1.")
        return self._method_of(LargeMargin(1 - self.regularization), self.n_neighbors)


@migrates("mtml.LMNN")
def _rename_k(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    """Format 2 held ``k``, which overruled ``n_neighbors`` if it was set."""
    if (k := parameters.pop("k", None)) not in (None, "deprecated"):
        parameters["n_neighbors"] = k
