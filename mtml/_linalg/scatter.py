"""Scatter matrices: of weighted pair differences (the paper's Δ), and about segment means."""

import numpy as np

from .._kernels.batches import batches
from .._kernels.pairs import add_pair_gradient
from .._types import Array
from .rows import Rows
from .segments import centre_segments, task_of_rows


def pair_scatter(rows: Rows, pairs: Array, weights: Array) -> Array:
    """Σ w δδ' over the pairs, as X'ΛX on only the rows that they touch.

    ``pairs`` is (n_pairs, 2), and the result (n_features, n_features).
    """
    touched, local = np.unique(pairs, return_inverse=True)
    X = rows.take(touched)
    X -= X[:1].copy()
    half = np.zeros_like(X)
    add_pair_gradient(X, local.reshape(pairs.shape), weights / 2, half, rows.n_threads)
    return Rows(X, np.arange(len(X)), np.zeros(X.shape[1]), rows.n_threads).back_project(half)


def segment_scatter(
    rows: Rows, starts: Array, share: float, basis: Array | None, weights: Array | None = None
) -> Array:
    """The scatter S of rows about their segment's mean, of shape (n_features, n_features).

    It is summed over a share of each segment's rows, evenly spaced. Given a ``basis`` of shape
    (n_axes, n_features), it is ``basis @ S`` over all rows. ``weights`` is (n_samples,).
    """
    segments = task_of_rows(starts)
    weights = np.ones(len(segments)) if weights is None else weights
    if basis is not None:
        centred = centre_segments(rows.project(basis), segments, weights)
        centred *= weights[:, None]
        return rows.back_project(centred)
    within = np.arange(len(segments)) - starts[segments]
    chosen = np.flatnonzero(np.floor(within * share) > np.floor((within - 1) * share))
    scatter = np.zeros((rows.shape[1], rows.shape[1]))
    # Rows are taken relative to their segment's first, so that taking off the mean loses little.
    sums = np.zeros((len(starts) - 1, rows.shape[1]))
    for first, stop in batches(len(chosen), 2048):
        taken = chosen[first:stop]
        present, firsts, counts = np.unique(segments[taken], return_index=True, return_counts=True)
        roots = np.sqrt(weights[taken, None])
        block = rows.take(taken) - np.repeat(rows.take(starts[present]), counts, axis=0)
        block *= roots
        scatter += block.T @ block
        block *= roots
        sums[present] += np.add.reduceat(block, firsts)
    return scatter - (sums.T / np.bincount(segments[chosen], weights[chosen])) @ sums
