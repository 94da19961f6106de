"""The sums over rows from which a parametrization takes its start, its priors and its scaling.

The close pairs are those that the loss holds together: target neighbours, and similar pairs.
"""

import numpy as np

from .._kernels.batches import batches
from .._kernels.pairs import pair_distances
from .._linalg.matrices import dense, evenly_spaced
from .._linalg.rows import squared_distances
from .._linalg.scatter import segment_scatter
from .._types import Array
from .backend import Shards, summed
from .shard import Shard

# A scatter matrix is estimated from about this many rows in all, or for each column.
PRINCIPAL_ROWS = 20_000
CLOSE_ROWS_PER_COLUMN = 16
# Columns count as being in one unit while their mean scatter is under this many times the median.
EVEN_COLUMNS = 5.0


def scatter(shards: Shards, basis: Array | None, by_class: bool = False) -> Array:
    """The rows' scatter about each task's mean, or each class's: (n_features, n_features).

    Given a ``basis`` of shape (n_axes, n_features), the basis times that scatter.
    """
    share = min(1, PRINCIPAL_ROWS / shards.extent.sizes.sum())
    return summed(shards, _scatter, share, basis, by_class)


def _scatter(shard: Shard, share: float, basis: Array | None, by_class: bool) -> Array:
    starts = shard.layout.group_starts if by_class else shard.layout.starts
    return segment_scatter(shard.rows, starts, share, basis, shard.layout.weights())


def unit_length(shards: Shards, L: Array | None) -> float:
    """The root-mean-square distance of the close pairs under L, of shape (rank, n_features).

    None stands for the identity.
    """
    close, n_close, total = summed(shards, _lengths, L)
    if close > 1e-20 * total:
        return np.sqrt(close / n_close)
    # The close pairs are all duplicates, so the size of the rows has to set the unit.
    return np.sqrt(total / shards.extent.sizes.sum() or 1)


def _lengths(shard: Shard, L: Array | None) -> Array:
    """Under L: the close pairs' weighted sum of squared distances, their weight, and Σ|z|²."""
    rows = shard.rows
    Z = rows.take(np.arange(rows.shape[0])) if L is None else rows.project(L)
    close = pair_distances(Z, shard.close_pairs, rows.n_threads)
    weights = shard.close_weights()
    return np.array([(weights * close).sum(), weights.sum(), np.vdot(Z, Z)])


def close_traces(shards: Shards) -> Array:
    """Each task's weighted Σ|δ|² over its close pairs, of shape (n_tasks,)."""
    return shards.extent.task_weights * np.concatenate(list(shards.each(_close_traces)))


def _close_traces(shard: Shard) -> Array:
    rows = shard.rows
    pairs = shard.close_pairs
    squares = squared_distances(rows.X, rows.index[pairs], rows.n_threads)
    squares *= shard.close_weights()
    return np.bincount(_tasks_of(shard, pairs), squares, len(shard.layout.task_weights))


def close_scatter(shards: Shards, diagonal: bool) -> Array:
    """An estimate of the weighted Σδδ' of the close pairs: (n_features, n_features).

    With ``diagonal``, only that: (n_features,).
    """
    extent = shards.extent
    share = min(1, CLOSE_ROWS_PER_COLUMN * max(extent.n_features, 64) / extent.sizes.sum())
    return summed(shards, _close_scatter, share, diagonal)


def _close_scatter(shard: Shard, share: float, diagonal: bool) -> Array:
    n_pairs = len(shard.close_pairs)
    n_features = shard.rows.shape[1]
    chosen = evenly_spaced(n_pairs, int(np.ceil(share * n_pairs)))
    pairs = shard.close_pairs[chosen]
    weights = shard.layout.task_weights[_tasks_of(shard, pairs)] * n_pairs / max(len(pairs), 1)
    weights *= shard.close_weights()[chosen]
    total = np.zeros(n_features if diagonal else (n_features, n_features))
    step = 256
    if shard.rows.is_sparse and diagonal:
        step += (1 << 19) // (32 + shard.rows.X.size // shard.rows.X.shape[0])
    for first, stop in batches(len(pairs), step):
        deltas = shard.rows.differences(pairs[first:stop])
        if diagonal:
            total += (deltas**2).T @ weights[first:stop]
        else:
            deltas = dense(deltas) * np.sqrt(weights[first:stop, None])
            total += deltas.T @ deltas
    return total


def _tasks_of(shard: Shard, pairs: Array) -> Array:
    return np.searchsorted(shard.layout.starts, pairs[:, 0], side="right") - 1


def column_shares(scatter: Array) -> Array | None:
    """How much of a ridge each column should bear, from 0 to 1. Both are (n_features,).

    None means all alike. Where a few wide columns outweigh the rest in ``scatter``, a narrow one
    needs a weight many times theirs to count at all, so it bears a ridge only in its own unit.
    """
    varying = scatter[scatter > 1e-15 * scatter.max()]
    least = (EVEN_COLUMNS * np.median(varying) / varying.mean()) ** 2 if len(varying) else 1
    return None if least >= 1 else np.clip(scatter / scatter.mean(), max(least, 1e-15), 1)
