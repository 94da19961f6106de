"""Least squares metric learning (Liu, Guo, Zhang, Wang and Wang 2012).

    minimise  Σ w [d(a, b) - d(c, d)]₊²  +  tr(M prior⁻¹) - log det M

It is solved for a factor K, with M = (KP)'(KP) and P'P the prior, so M needs no projection.
"""

from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._fit.run import running
from .._fit.solving import Stage, solve, warn_if_unfinished
from .._io import checks
from .._io.state import Field, saved
from .._solvers.evaluation import always_exact
from .._solvers.lbfgs import LBFGS
from .._subspace.one_map import times_inverse
from .._types import Array, MatrixLike, Preprocessor, Seed
from .._validation.numbers import read_numbers
from ._base import Classic
from ._classifiers import QuadrupletsClassifier
from ._matrices import factor, read_prior
from ._renamed import DEPRECATED
from ._supervised import FromLabels
from ._tuples import Tuples

# The fit also ends once the objective falls by less than this share, whatever the gradient.
LEAST_FALL = 1e-10


@saved(weights=Field("w_", checks.floats("n_quadruplets")))
class Residuals(Classic):
    prior: str | ArrayLike
    random_state: Seed

    def _fit_quadruplets(self, quadruplets: Tuples, given_weights: ArrayLike | None) -> Self:
        run = self._run()
        weights = _read_weights(given_weights, len(quadruplets.indices))
        P = factor(read_prior(self.prior, "prior", quadruplets, self.random_state))
        near = quadruplets.differences(0, 1) @ P.T
        far = quadruplets.differences(2, 3) @ P.T
        identity = np.eye(len(P))
        with running(run):
            curvature = (near.T * weights) @ near
            curvature += (1 + 1e-12 * np.trace(curvature)) * identity
            x, status = solve(
                replace(run, tol=LEAST_FALL),
                Stage(0, identity.ravel()),
                always_exact(partial(objective, near, far, weights)),
                LBFGS(times_inverse(curvature, 1)),
                lambda point: bool(np.linalg.norm(point.gradient) < run.tol),
            )
            warn_if_unfinished(run, status)
        L = x.reshape(P.shape) @ P
        return self._store(L, quadruplets.columns, w_=weights, n_iter_=run.monitor.n_iter)


def _read_weights(given: ArrayLike | None, count: int) -> Array:
    weights = np.ones(count) if given is None else read_numbers(given, "weights", count)
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("weights must be at least 0, and not all 0.")
    return weights / weights.sum()


def objective(near: Array, far: Array, weights: Array, x: Array) -> tuple[float, Array]:
    """At the flattened K. ``near`` and ``far`` are (n_quadruplets, n_features)."""
    K = x.reshape(near.shape[1], -1)
    sign, log_det = np.linalg.slogdet(K)
    if not sign > 0:
        return np.inf, x
    images = near @ K.T, far @ K.T
    lengths = [np.sqrt(np.einsum("ij,ij->i", Z, Z)) for Z in images]
    wrong = np.flatnonzero(lengths[0] > lengths[1])
    excess = lengths[0][wrong] - lengths[1][wrong]
    gradient = 2 * (K - np.linalg.inv(K).T)
    for side, deltas, Z, length in zip((2, -2), (near, far), images, lengths, strict=True):
        slopes = side * weights[wrong] * excess / np.where(length > 0, length, 1)[wrong]
        gradient += (Z[wrong].T * slopes) @ deltas[wrong]
    return float(weights[wrong] @ excess**2 + x @ x - 2 * log_det), gradient.ravel()


@saved("mtml.classic.LSML")
class LSML(Residuals, QuadrupletsClassifier):
    """A metric near a prior, from quadruplets in which the first pair should be the nearer.

    Parameters
    ----------
    tol : float, default=1e-3
        Stop when the gradient is shorter than this.
    max_iter : int, default=1000
    prior, verbose, preprocessor, random_state
        As in `ITML`.

    Attributes
    ----------
    components_ : ndarray of shape (n_features, n_features)
    w_ : ndarray of shape (n_quadruplets,)
        The weights, scaled to a sum of 1.
    n_iter_ : int
    """

    def __init__(
        self,
        tol: float = 1e-3,
        max_iter: int = 1000,
        prior: str | ArrayLike = "identity",
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
    ) -> None:
        self.tol = tol
        self.max_iter = max_iter
        self.prior = prior
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state

    def fit(self, quadruplets: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Learn from an array of shape (n_quadruplets, 4, n_features), or of indices."""
        return self._fit_quadruplets(self._read_tuples(quadruplets), weights)


@saved("mtml.classic.LSML_Supervised")
class LSML_Supervised(Residuals, FromLabels):
    """`LSML` on quadruplets from class labels: a pair of one class, then a pair of two.

    ``n_constraints`` is as in `ITML_Supervised`, and ``weights`` has one value for each.
    """

    def __init__(
        self,
        tol: float = 1e-3,
        max_iter: int = 1000,
        prior: str | ArrayLike = "identity",
        n_constraints: int | None = None,
        weights: ArrayLike | None = None,
        verbose: bool = False,
        preprocessor: Preprocessor | None = None,
        random_state: Seed = None,
        num_constraints: int | str = DEPRECATED,
    ) -> None:
        self.tol = tol
        self.max_iter = max_iter
        self.prior = prior
        self.n_constraints = n_constraints
        self.weights = weights
        self.verbose = verbose
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.num_constraints = num_constraints

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Learn from X, of shape (n_samples, n_features), and its class labels."""
        pairs, is_similar = self._draw(X, y, same_length=True)
        indices = np.hstack([pairs.indices[is_similar], pairs.indices[~is_similar]])
        return self._fit_quadruplets(replace(pairs, indices=indices), self.weights)
