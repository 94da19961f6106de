"""Mahalanobis matrices: those that a fit starts from, and their factors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.datasets import make_spd_matrix

from .._linalg.principal import square_root
from .._types import Array, Seed
from .._validation.matrices import read_matrix
from .._validation.parameters import check_choice
from ._tuples import Tuples

EPSILON = np.finfo(float).eps


def factor(M: Array) -> Array:
    """L with L'L = M, both (n_features, n_features). It is triangular if M is definite."""
    try:
        return linalg.cholesky(M, check_finite=False)
    except linalg.LinAlgError:
        return square_root(M) if np.isfinite(M).all() else M


def whitening(scatter: Array) -> Array:
    """The inverse square root of a scatter matrix, of shape (n_features, n_features).

    A direction without scatter would get infinite weight, so it counts as having the mean.
    """
    variances, axes = linalg.eigh(scatter, driver="evd")
    is_seen = variances > len(scatter) * EPSILON * variances[-1]
    variances[~is_seen] = variances[is_seen].mean() if is_seen.any() else 1
    return axes / np.sqrt(variances) @ axes.T


def covariance(X: Array) -> Array:
    """Of rows of shape (n_samples, n_features)."""
    centred = X - X[0]  # a constant column becomes exactly zero
    centred -= centred.mean(axis=0)
    return centred.T @ centred / max(len(X) - 1, 1)


def read_prior(given: str | ArrayLike, name: str, tuples: Tuples, seed: Seed) -> Array:
    """A matrix of shape (n_features, n_features): definite, or for an "init" semi-definite."""
    n_features = tuples.columns.count
    if isinstance(given, str):
        check_choice(f"{name} (unless an array)", given, ("identity", "covariance", "random"))
        if given == "covariance":
            W = whitening(covariance(tuples.distinct().points))
            return W @ W
        if given == "random":
            return make_spd_matrix(n_features, random_state=seed)
        return np.eye(n_features)
    M = np.array(read_matrix(given, name)[0], dtype=float)
    if M.shape != (n_features, n_features) or np.abs(M - M.T).max() > 1e-5 * np.abs(M).max():
        raise ValueError(
            f"{name} must be a symmetric matrix of shape {(n_features, n_features)}; it is not "
            f"symmetric, or its shape {M.shape} differs."
        )
    scales = linalg.eigvalsh(M)
    rounding = n_features * EPSILON * scales[-1]
    if scales[-1] <= 0 or scales[0] <= (-rounding if name == "init" else rounding):
        raise np.linalg.LinAlgError(
            f"{name} must be positive definite, but has an eigenvalue of {scales[0]:.3g}. Add a "
            "multiple of the identity to it."
        )
    return (M + M.T) / 2
