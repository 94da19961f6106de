"""Starts as metric-learn and scikit-learn take them: from the rows alone, and not rescaled."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils import check_random_state

from .._types import Array, Seed
from .._validation.parameters import read_rank
from .._warnings import warn
from .plan import read_init


def plain_start(
    init: str | ArrayLike, n_components: int | None, X: Array, labels: Array | None, seed: Seed
) -> Array:
    """A map of shape (rank, n_features). X is (n_samples, n_features); labels count from 0."""
    n_samples, n_features = X.shape
    start = read_init(init)
    if not isinstance(start, str):
        shape = (read_rank(n_components or "auto", n_features, len(start)), n_features)
        if start.shape != shape:
            raise ValueError(
                f"init must have shape (n_components, n_features) = {shape}; got {start.shape}."
            )
        return start
    rank = read_rank(n_components, n_features, n_features)
    n_discriminants = 0 if labels is None else labels.max()
    if start == "auto" and rank <= n_discriminants < n_samples - 1:
        start = "lda"
    elif start == "auto":
        start = "pca" if rank < min(n_features, n_samples) else "identity"
    if start == "identity":
        return np.eye(rank, n_features)
    if start == "random":
        return check_random_state(seed).standard_normal((rank, n_features))
    if start == "pca":
        with np.errstate(invalid="ignore"):  # equal rows have no shares of variance
            return PCA(rank, random_state=seed).fit(X).components_
    if labels is None or rank > n_discriminants:
        raise ValueError(
            f"init='lda' needs class labels, and n_components below their number; got {rank}. "
            "Lower it, or pass init='pca'."
        )
    if np.array_equal(X, X[np.unique(labels, return_index=True)[1]][labels]):
        return np.eye(rank, n_features)  # no class varies, so LDA has nothing to divide by
    axes = LinearDiscriminantAnalysis().fit(X, labels).scalings_.T[:rank]
    return np.pad(axes, ((0, rank - len(axes)), (0, 0)))


def warn_of_keeping_start(name: str, reason: Exception) -> None:
    warn(f"{reason} {name} keeps its starting map.")
