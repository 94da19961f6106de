"""Information-theoretic metric learning (Davis, Kulis, Jain, Sra and Dhillon 2007)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import euclidean_distances

from .._fit.run import Run, running
from .._fit.solving import warn_if_unfinished
from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._kernels.bregman import project
from .._linalg.matrices import evenly_spaced
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.parameters import check_number
from ._base import Classic
from ._classifiers import PairsClassifier
from ._matrices import factor, read_prior
from ._renamed import DEPRECATED
from ._supervised import FromLabels
from ._tuples import Tuples

MOST_BOUND_POINTS = 5000
LEAST_BOUND = 1e-9
BATCH_VALUES = 1 << 27  # pairs times the size of M, between two looks for Ctrl-C


@saved(bounds=Field("bounds_", checks.floats("n_bounds")))
class Projections(Classic):
    gamma: float
    prior: str | ArrayLike
    random_state: Seed

    def _fit_pairs(self, pairs: Tuples, is_similar: Array, bounds: ArrayLike | None) -> Self:
        run = self._run(tol=self._parameter("tol"))
        softness = 0.0
        if self.gamma != np.inf:
            softness = 1 / check_number("gamma", self.gamma, positive=True)
        M = read_prior(self.prior, "prior", pairs, self.random_state).copy(order="C")
        near, far = _read_bounds(bounds, pairs)
        order = np.argsort(~is_similar, kind="stable")
        is_similar = is_similar[order]
        deltas = pairs.differences()[order]
        with running(run):
            _cycle(run, M, deltas, is_similar, np.where(is_similar, near, far), softness)
        L = factor((M + M.T) / 2)
        return self._store(
            L, pairs.columns, bounds_=np.array([near, far]), n_iter_=run.monitor.n_iter
        )


def _read_bounds(given: ArrayLike | None, pairs: Tuples) -> Array:
    if given is None:
        points = pairs.distinct().points
        points = points[evenly_spaced(len(points), MOST_BOUND_POINTS)]
        given = _distance_quantiles(points - points.mean(axis=0), np.array([0.05, 0.95]))
    bounds = np.array(given, dtype=float).ravel()
    if bounds.shape != (2,) or not (np.isfinite(bounds) & (bounds >= 0)).all():
        raise ValueError(f"bounds must be two finite numbers of at least 0; got {given!r}.")
    return np.where(bounds == 0, LEAST_BOUND, bounds)


def _distance_quantiles(points: Array, shares: Array) -> Array:
    """Of the full matrix of distances, found from its upper triangle alone."""
    n_points = len(points)
    parts = [np.zeros(1)]  # for the diagonal
    for first, stop in batches(n_points, 128):
        block = euclidean_distances(points[first:stop], points[first:], squared=True)
        parts.append(block[np.arange(stop - first)[:, None] < np.arange(n_points - first)])
    squares = np.concatenate(parts)
    squares.sort()
    places = shares * (n_points**2 - 1)
    ranks = np.array([np.floor(places), np.ceil(places)], dtype=np.int64)
    below, above = np.sqrt(squares[np.maximum(0, (ranks - n_points) // 2 + 1)])
    return below + places % 1 * (above - below)


def _cycle(
    run: Run, M: Array, deltas: Array, is_similar: Array, bounds: Array, softness: float
) -> None:
    """Project M on all the constraints again and again, until their duals are at rest."""
    signs = np.where(is_similar, 1.0, -1.0)
    duals = np.zeros(len(deltas))
    run.monitor.record(1.0)
    for _ in range(run.max_iter):
        earlier = duals.copy()
        for first, stop in batches(len(deltas), 1 + BATCH_VALUES // M.size):
            batch = slice(first, stop)
            project(M, deltas[batch], signs[batch], duals[batch], bounds[batch], softness)
        size = np.linalg.norm(duals) + np.linalg.norm(earlier)
        change = float(np.abs(duals - earlier).sum() / (size or 1))
        run.monitor.record(change)
        if not change > run.tol:
            return
    warn_if_unfinished(run, "max_iter")


@saved("mtml.classic.ITML")
class ITML(Projections, PairsClassifier):
    """The metric nearest to a prior that keeps similar pairs near and dissimilar ones far.

    Nearness to the prior is the LogDet divergence. A pass costs pairs times features squared.

    Parameters
    ----------
    gamma : float, default=1.0
        How dear it is to miss a bound. Infinity forbids it.
    max_iter : int, default=1000
        Most passes over the pairs.
    tol : float, default=1e-3
        Stop when a pass changes the dual variables by less than this share. Its older name is
        ``convergence_threshold``.
    prior : {"identity", "covariance", "random"} or ndarray, default="identity"
        "covariance" is the inverse covariance of the points. An array must be positive definite.
    verbose : bool, default=False
        Show a progress bar.
    preprocessor
        As in `Covariance`.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
    bounds_ : ndarray of shape (2,)
    threshold_ : float
    n_iter_ : int

    Examples
    --------
    >>> X = [[0, 0], [0, 5], [1, 0], [1, 5]]
    >>> pairs = [[0, 1], [2, 3], [0, 2], [1, 3]]
    >>> ITML(preprocessor=X).fit(pairs, [1, 1, -1, -1], bounds=[1, 9]).predict(pairs)
    array([ 1,  1, -1, -1])
    """

    def __init__(
        self,
        gamma: float = 1.0,
        max_iter: int = 1000,
        tol: float = 1e-3,
        prior: str | ArrayLike = "identity",
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        convergence_threshold: float | str = DEPRECATED,
    ) -> None:
        self.gamma = gamma
        self.max_iter = max_iter
        self.tol = tol
        self.prior = prior
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.convergence_threshold = convergence_threshold

    def fit(
        self,
        pairs: ArrayLike,
        y: ArrayLike,
        bounds: ArrayLike | None = None,
        calibration_params: dict[str, Any] | None = None,
    ) -> Self:
        """Learn the metric, and a threshold on the same pairs.

        Parameters
        ----------
        pairs : array of shape (n_pairs, 2, n_features), or indices of shape (n_pairs, 2)
        y : array of shape (n_pairs,)
            1 for similar, -1 for dissimilar.
        bounds : two numbers, default=None
            The most squared distance of a similar pair, and the least of a dissimilar one. None
            takes the 5th and 95th percentiles of the distances among up to 5,000 of the points.
        calibration_params : dict, default=None
            Arguments for ``calibrate_threshold``.
        """
        return self._fit_and_calibrate(pairs, y, calibration_params, bounds=bounds)


@saved("mtml.classic.ITML_Supervised")
class ITML_Supervised(Projections, FromLabels):
    """`ITML` on pairs that `Constraints` draws from class labels.

    Parameters
    ----------
    n_constraints : int or None, default=None
        Pairs of each kind. None is 20 times the square of the number of classes. Its older name is
        ``num_constraints``.
    """

    def __init__(
        self,
        gamma: float = 1.0,
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_constraints: int | None = None,
        prior: str | ArrayLike = "identity",
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        num_constraints: int | str = DEPRECATED,
        convergence_threshold: float | str = DEPRECATED,
    ) -> None:
        self.gamma = gamma
        self.max_iter = max_iter
        self.tol = tol
        self.n_constraints = n_constraints
        self.prior = prior
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.num_constraints = num_constraints
        self.convergence_threshold = convergence_threshold

    def fit(self, X: MatrixLike, y: ArrayLike, bounds: ArrayLike | None = None) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        return self._fit_pairs(*self._draw(X, y), bounds=bounds)
