"""Mahalanobis metric for clustering (Xing, Ng, Jordan and Russell 2002).

It maximises Σ |Lδ| over the dissimilar pairs, at a fixed Σ |Lδ|² = tr(L S L') over the similar
ones. The first sum is convex in L, so it lies above its tangent, and the tangent is highest at

    L ← L G S⁻¹,  G = Σ δδ' / |Lδ|.

Each such step therefore rises. It takes the place of the paper's gradient steps and projections.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._fit.run import Run, running
from .._fit.solving import warn_if_unfinished
from .._io import checks
from .._io.state import Field, saved
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.parameters import check_number
from ._base import Classic
from ._classifiers import PairsClassifier
from ._matrices import factor, read_prior, whitening
from ._renamed import DEPRECATED
from ._supervised import FromLabels
from ._tuples import Tuples

# The similar pairs end with this share of the squared distance that they start with.
BUDGET = 0.01


@saved(converged=Field("converged_", checks.instance(bool)))
class Ascent(Classic):
    init: str | ArrayLike
    diagonal: bool
    diagonal_c: float
    random_state: Seed

    @property
    def A_(self) -> Array:
        """The Mahalanobis matrix, of shape (n_features, n_features)."""
        return self.get_mahalanobis_matrix()

    def _fit_pairs(self, pairs: Tuples, is_similar: Array) -> Self:
        run = self._run(tol=self._parameter("tol"))
        if is_similar.all() or not is_similar.any():
            raise ValueError("MMC needs both similar and dissimilar pairs. Pass some of each.")
        M = read_prior(self.init, "init", pairs, self.random_state)
        deltas = pairs.differences()
        S = deltas[is_similar].T @ deltas[is_similar]
        if self.diagonal:
            budget = check_number("diagonal_c", self.diagonal_c, positive=True) / 2
            S = np.diag(np.diag(S))
            L = np.diag(np.sqrt(np.maximum(np.diag(M), 0)))
        else:
            budget = BUDGET * float(np.vdot(S, M))
            L = factor(M)
        with running(run):
            W = whitening(S)
            L, is_converged = _ascend(run, L, deltas[~is_similar], W, self.diagonal)
            warn_if_unfinished(run, "converged" if is_converged else "max_iter")
        if (spent := np.vdot(L @ S, L)) > 0 and budget > 0:
            L = L * np.sqrt(budget / spent)
        return self._store(L, pairs.columns, converged_=is_converged, n_iter_=run.monitor.n_iter)


def _ascend(run: Run, L: Array, deltas: Array, W: Array, is_diagonal: bool) -> tuple[Array, bool]:
    """The last map, and whether it converged. W whitens S; ``deltas`` is (n_pairs, n_features)."""
    # In whitened coordinates S is the identity, and the constraint is |K| = 1.
    K = np.linalg.solve(W, L.T).T
    deltas = deltas @ W
    last = 0.0
    while True:
        K /= np.linalg.norm(K)
        Z = deltas * np.diag(K) if is_diagonal else deltas @ K.T
        lengths = np.sqrt(np.einsum("ij,ij->i", Z, Z))
        value = lengths.sum()
        run.monitor.record(value)
        is_converged = bool(value - last <= run.tol * value)
        if is_converged or run.monitor.n_iter >= run.max_iter:
            return K @ W, is_converged
        last = value
        Z /= np.where(lengths > 0, lengths, 1)[:, None]
        K = np.diag(np.einsum("ij,ij->j", Z, deltas)) if is_diagonal else Z.T @ deltas


@saved("mtml.classic.MMC")
class MMC(Ascent, PairsClassifier):
    """Spread dissimilar pairs as far as a fixed budget for the similar ones allows.

    Its optimum often has a very low rank, which suits clustering better than neighbours.

    Parameters
    ----------
    max_iter : int, default=100
    max_proj : int, default=10000
        Accepted, and unused: no step needs a projection.
    tol : float, default=1e-3
        Stop when a step raises the objective by less than this share. Its older name is
        ``convergence_threshold``.
    init : {"identity", "covariance", "random"} or ndarray, default="identity"
        As ``prior`` in `ITML`, but an array may be semi-definite. The rank never grows.
    diagonal : bool, default=False
        Learn only a weight for each feature.
    diagonal_c : float, default=1.0
        The weight of the dissimilar pairs in a diagonal fit. It sets only the scale.
    verbose, preprocessor, random_state
        As in `ITML`.

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
    converged_ : bool
    threshold_ : float
    n_iter_ : int
    """

    def __init__(
        self,
        max_iter: int = 100,
        max_proj: int = 10000,
        tol: float = 1e-3,
        init: str | ArrayLike = "identity",
        diagonal: bool = False,
        diagonal_c: float = 1.0,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        convergence_threshold: float | str = DEPRECATED,
    ) -> None:
        self.max_iter = max_iter
        self.max_proj = max_proj
        self.tol = tol
        self.init = init
        self.diagonal = diagonal
        self.diagonal_c = diagonal_c
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.convergence_threshold = convergence_threshold

    def fit(
        self, pairs: ArrayLike, y: ArrayLike, calibration_params: dict[str, Any] | None = None
    ) -> Self:
        """Learn the metric, and a threshold on the same pairs. The arguments are as in `ITML`."""
        return self._fit_and_calibrate(pairs, y, calibration_params)


@saved("mtml.classic.MMC_Supervised")
class MMC_Supervised(Ascent, FromLabels):
    """`MMC` on pairs from class labels. ``n_constraints`` is as in `ITML_Supervised`."""

    def __init__(
        self,
        max_iter: int = 100,
        max_proj: int = 10000,
        tol: float = 1e-6,
        n_constraints: int | None = None,
        init: str | ArrayLike = "identity",
        diagonal: bool = False,
        diagonal_c: float = 1.0,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        num_constraints: int | str = DEPRECATED,
        convergence_threshold: float | str = DEPRECATED,
    ) -> None:
        self.max_iter = max_iter
        self.max_proj = max_proj
        self.tol = tol
        self.n_constraints = n_constraints
        self.init = init
        self.diagonal = diagonal
        self.diagonal_c = diagonal_c
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.num_constraints = num_constraints
        self.convergence_threshold = convergence_threshold

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        return self._fit_pairs(*self._draw(X, y))
