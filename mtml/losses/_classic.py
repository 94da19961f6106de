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

    def __init__(self, margin: float = 2.0) -> None:
        self.margin = margin

    def blocks(self, task: Task) -> Iterator[tuple[Array, bool]]:
        for pairs in _in_blocks(np.vstack([task.neighbors, task.similar, task.triplets[:, :2]])):
            yield pairs, True
        for pairs in _in_blocks(np.vstack([task.dissimilar, task.triplets[:, ::2]])):
            yield pairs, False
        for pairs in _with_rivals(task, np.arange(task.n_rows)[:, None]):
            yield pairs[pairs[:, 0] < pairs[:, 1]], False

    def evaluate(self, distances: Array, similar: bool) -> tuple[float, Array]:
        if similar:
            return distances.sum(), np.ones_like(distances)
        lengths = np.sqrt(distances)
        short = np.maximum(check_number("margin", self.margin, positive=True) - lengths, 0)
        return float(short @ short), -np.divide(short, lengths, out=0 * short, where=lengths > 0)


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

    needs = "two classes, triplets, or both similar and dissimilar pairs"

    def __init__(self, margin: float = 1.0) -> None:
        self.margin = margin

    def blocks(self, task: Task) -> Iterator[tuple[Array, None]]:
        for source in _in_blocks(task.triplets), _with_rivals(task, task.neighbors), _joined(task):
            for triplets in source:
                yield triplets[:, [[0, 1], [0, 2]]], None
        for quadruplets in _in_blocks(_unjoined(task)):
            yield quadruplets, None

    def evaluate(self, distances: Array, extra: Any) -> tuple[float, Array]:
        excess = check_number("margin", self.margin, positive=True) + distances @ [1, -1]
        return excess[excess > 0].sum(), np.outer(excess > 0, [1.0, -1.0])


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
