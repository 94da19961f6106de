"""Starting points for the shared map L0."""

from functools import partial

import numpy as np
from scipy import linalg

from .._fit import statistics
from .._fit.backend import Shards
from .._linalg.principal import WIDEST_EXACT, principal_axes
from .._types import Array

NAMES = ("auto", "pca", "lda", "identity", "random")
# Keeps the within-class scatter invertible when labels are few.
LDA_SHRINKAGE = 0.1


class Starts:
    """Each named start is found once, as a larger sample's axes may be flipped or swapped."""

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.found: dict[str, Array] = {}

    def of(self, init: str | Array, shards: Shards, random_state: np.random.RandomState) -> Array:
        """A map of shape (rank, n_features). An array stands as it is."""
        if not isinstance(init, str):
            return init
        if init not in self.found:
            self.found[init] = _starting_map(init, self.rank, shards, random_state)
        return self.found[init]


def _starting_map(
    init: str, rank: int, shards: Shards, random_state: np.random.RandomState
) -> Array:
    """Every start but "identity" puts the close pairs about 1 apart."""
    n_features = shards.extent.n_features
    if init == "identity":
        return np.eye(rank, n_features)
    if init == "random":
        L0 = random_state.standard_normal((rank, n_features))
    elif init == "lda":
        L0 = _discriminant_axes(shards, rank, random_state)
    elif init == "auto" and rank == n_features:
        L0 = np.eye(rank)
    else:
        L0 = _principal_axes(shards, rank, random_state)
    return L0 / statistics.unit_length(shards, L0)


def _principal_axes(shards: Shards, rank: int, random_state: np.random.RandomState) -> Array:
    scatter = partial(statistics.scatter, shards)
    return principal_axes(scatter, shards.extent.n_features, rank, random_state)


def _discriminant_axes(shards: Shards, rank: int, random_state: np.random.RandomState) -> Array:
    """Fisher's axes for the classes of all tasks, inside the leading principal subspace."""
    size = min(shards.extent.n_features, max(rank, WIDEST_EXACT // 4))
    axes = _principal_axes(shards, size, random_state)
    total = statistics.scatter(shards, axes) @ axes.T
    within = statistics.scatter(shards, axes, by_class=True) @ axes.T
    # The fewer rows the scatter rests on, the more of a sphere is added to it.
    share = max(LDA_SHRINKAGE, size / shards.extent.sizes.sum())
    sphere = np.eye(size)
    if (shares := statistics.column_shares(np.sum(within @ axes * axes, axis=0))) is not None:
        sphere = (axes * shares) @ axes.T + shares.min() * sphere
    variance = np.trace(within) + 1e-6 * np.trace(total)
    _, directions = linalg.eigh(total - within, within + (share * variance / size or 1) * sphere)
    return directions.T[::-1][:rank] @ axes
