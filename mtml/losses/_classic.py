"""The contrastive and triplet losses, written to the public protocol."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._io.state import saved
from .._kernels.batches import batches
from .._types import Array
from .._validation.parameters import check_number
from ._protocol import Task

BLOCK_PAIRS = 1 << 18
RIVAL_PAIRS = 4
_AS_PAIRS = [[0, 1], [0, 2]]  # of a triplet


def _extra(task: Task, kind: bool | None, *rows: Array) -> Any:
    """A block's ``kind`` and, if rows have weights, each term's: the product over its ``rows``.

    Each of those is (n_terms,), with -1 for no row.
    """
    if task.weights is None:
        return kind
    return kind, np.prod([np.where(side >= 0, task.weights[side], 1) for side in rows], axis=0)


def _read_extra(extra: Any) -> tuple[bool | None, Array | float]:
    return extra if isinstance(extra, tuple) else (extra, 1.0)


def _in_blocks(tuples: Array) -> Iterator[Array]:
    return (tuples[first:stop] for first, stop in batches(len(tuples), BLOCK_PAIRS))


def _with_rivals(task: Task, tuples: Array) -> Iterator[Array]:
    """Each tuple, followed by each row whose class differs from that of the tuple's first."""
    if task.labels is not None:
        for first, stop in batches(len(tuples), 1 + BLOCK_PAIRS // task.n_rows):
            which, rivals = np.nonzero(task.labels[tuples[first:stop, :1]] != task.labels)
            yield np.column_stack([tuples[first + which], rivals])


@saved("mtml.losses.Contrastive")
class Contrastive(BaseEstimator):
    """The contrastive loss (Hadsell, Chopra and LeCun 2006).

    A similar pair at distance d costs d², and a dissimilar one ``max(margin - d, 0)²``. From
    labels, target neighbours are similar and all pairs of different classes are dissimilar. A
    triplet gives one pair of each kind.

    Parameters
    ----------
    margin : float, default=2.0
        A fit starts with similar pairs about 1 apart.
    """

    takes_weights = True

    def __init__(self, margin: float = 2.0) -> None:
        self.margin = margin

    def blocks(self, task: Task) -> Iterator[tuple[Array, Any]]:
        # A row has as many target neighbours whatever their weights, so only its own counts.
        pulled = np.vstack([task.neighbors, task.similar, task.triplets[:, :2]])
        for first, stop in batches(len(pulled), BLOCK_PAIRS):
            ends = pulled[first:stop]
            is_given = np.arange(first, stop) >= len(task.neighbors)
            yield ends, _extra(task, True, ends[:, 0], np.where(is_given, ends[:, 1], -1))
        for pairs in _in_blocks(np.vstack([task.dissimilar, task.triplets[:, ::2]])):
            yield pairs, _extra(task, False, *pairs.T)
        for pairs in _with_rivals(task, np.arange(task.n_rows)[:, None]):
            once = pairs[pairs[:, 0] < pairs[:, 1]]
            yield once, _extra(task, False, *once.T)

    def evaluate(self, distances: Array, similar: Any) -> tuple[float, Array]:
        is_similar, weights = _read_extra(similar)
        if is_similar:
            return np.sum(weights * distances), weights * np.ones_like(distances)
        lengths = np.sqrt(distances)
        short = np.maximum(check_number("margin", self.margin, positive=True) - lengths, 0)
        slopes = -np.divide(short, lengths, out=0 * short, where=lengths > 0)
        return float(weights * short @ short), weights * slopes


@saved("mtml.losses.Triplet")
class Triplet(BaseEstimator):
    """The triplet loss: ``max(margin + f_ij - f_ik, 0)`` in squared distances f.

    From labels, each target neighbour makes a triplet with every row of another class. A similar
    and a dissimilar pair make one when they share a row. A pair that makes none is set against
    four random pairs of the other kind.

    Parameters
    ----------
    margin : float, default=1.0
    """

    takes_weights = True
    needs = "two classes, triplets, or both similar and dissimilar pairs"

    def __init__(self, margin: float = 1.0) -> None:
        self.margin = margin

    def blocks(self, task: Task) -> Iterator[tuple[Array, Any]]:
        for triplets in _in_blocks(task.triplets):
            yield triplets[:, _AS_PAIRS], _extra(task, None, *triplets.T)
        for triplets in _with_rivals(task, task.neighbors):
            yield triplets[:, _AS_PAIRS], _extra(task, None, *triplets.T[::2])
        for triplets in _joined(task):
            yield triplets[:, _AS_PAIRS], _extra(task, None, *triplets.T)
        for quadruplets in _in_blocks(_unjoined(task)):
            yield quadruplets, _extra(task, None, *quadruplets.reshape(-1, 4).T)

    def evaluate(self, distances: Array, extra: Any) -> tuple[float, Array]:
        _, weights = _read_extra(extra)
        excess = check_number("margin", self.margin, positive=True) + distances @ [1, -1]
        is_active = excess > 0
        return np.sum((weights * excess)[is_active]), np.outer(weights * is_active, [1.0, -1.0])


def _joined(task: Task) -> Iterator[Array]:
    near, far = (np.vstack([pairs, pairs[:, ::-1]]) for pairs in (task.similar, task.dissimilar))
    far = far[np.argsort(far[:, 0], kind="stable")]
    firsts, stops = (np.searchsorted(far[:, 0], near[:, 0], side) for side in ("left", "right"))
    for first, stop in batches(len(near), 1 + BLOCK_PAIRS // np.max(stops - firsts, initial=1)):
        counts = (stops - firsts)[first:stop]
        which = np.repeat(np.arange(first, stop), counts)
        within = np.arange(len(which)) - np.repeat(np.cumsum(counts) - counts, counts)
        yield np.column_stack([near[which], far[firsts[which] + within, 1]])


def _unjoined(task: Task) -> Array:
    """Similar beside dissimilar pairs, of shape (n, 2, 2), for those that `_joined` leaves out."""
    kinds = (task.similar, task.dissimilar)
    if not (len(task.similar) and len(task.dissimilar)):
        return np.empty((0, 2, 2), dtype=np.int64)
    rng = np.random.default_rng(0)  # the blocks must be the same at every evaluation
    parts = []
    for order in (1, -1):
        own, other = kinds[::order]
        lone = np.repeat(own[~np.isin(own, other).any(axis=1)], RIVAL_PAIRS, axis=0)
        rivals = other[rng.integers(len(other), size=len(lone))]
        parts.append(np.stack([lone, rivals][::order], axis=1))
    return np.concatenate(parts)
