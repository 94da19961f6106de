"""Starting points for the shared map L0."""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from .._fit.shard import Shard
from .._fit.shards import Workload, summed
from .._linalg.principal import WIDEST_EXACT, principal_axes
from .._types import Array

NAMES = ("auto", "pca", "lda", "identity", "random")
PRINCIPAL_ROWS = 20_000
# Keeps the within-class scatter invertible when labels are few.
LDA_SHRINKAGE = 0.1


def starting_map(
    init: Any, rank: int, work: Workload, random_state: np.random.RandomState
) -> Array:
    """An array or "identity" as it stands; other starts scaled to put close pairs 1 apart."""
    if not isinstance(init, str):
        return init
    if init == "identity":
        return np.eye(rank, work.n_features)
    if init == "random":
        L0 = random_state.standard_normal((rank, work.n_features))
    elif init == "lda":
        L0 = _discriminant_axes(work, rank, random_state)
    elif init == "auto" and rank == work.n_features:
        L0 = np.eye(rank)
    else:
        L0 = principal_axes(partial(_scatter, work), work.n_features, rank, random_state)
    return L0 / unit_length(work, L0)


def unit_length(work: Workload, L0: Array) -> float:
    """The root-mean-square distance of the close pairs under L0."""
    close, n_close, total = summed(work, Shard.lengths, L0)
    # Where close pairs are all duplicates, the spread of the rows has to set the unit.
    return np.sqrt(close / n_close if close > 1e-20 * total else total / work.sizes.sum() or 1)


def _scatter(work: Workload, basis: Array | None, by_class: bool = False) -> Array:
    share = min(1, PRINCIPAL_ROWS / work.sizes.sum())
    return summed(work, Shard.spread, share, basis, by_class)


def _discriminant_axes(work: Workload, rank: int, random_state: np.random.RandomState) -> Array:
    """Fisher's axes for the classes of all tasks, inside the leading principal subspace."""
    size = min(work.n_features, max(rank, WIDEST_EXACT // 4))
    axes = principal_axes(partial(_scatter, work), work.n_features, size, random_state)
    total, within = (_scatter(work, axes, by_class) @ axes.T for by_class in (False, True))
    ridge = LDA_SHRINKAGE * (np.trace(within) + 1e-6 * np.trace(total)) / size or 1
    return linalg.eigh(total - within, within + ridge * np.eye(size))[1].T[::-1][:rank] @ axes
