"""Adapts a loss of pair distances, written in NumPy, to the compiled kernels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .._fit.layout import Stack
from .._fit.sampling import Sampling
from .._kernels.pairs import add_pair_gradient, pair_distances
from .._types import Array
from .._validation.supervision import Supervision
from ._protocol import Loss, target_pairs


@dataclass(frozen=True)
class Task(Supervision):
    """What a loss is told about one task. Indices count the task's rows, in the fit's own order.

    Attributes
    ----------
    labels : ndarray of shape (n_rows,) or None
        Each row's class, as 0, 1, 2, ...
    similar, dissimilar : ndarray of shape (n_pairs, 2)
        The pairs that the user gave; empty if none.
    triplets : ndarray of shape (n_triplets, 3)
        The first row should be nearer to the second than to the third; empty if none.
    neighbors : ndarray of shape (n_pairs, 2)
        Each labelled row, paired with each of its ``n_neighbors`` nearest rows of its class.
    n_rows : int
    """

    neighbors: Array
    n_rows: int


@runtime_checkable
class PairLoss(Protocol):
    """A loss that depends on the metric only through the squared distances of pairs of rows.

    Any object with these two methods serves as the ``loss`` of `~mtml.SharedSubspace`. Sum over
    pairs rather than average, with a few terms for each row, to suit the default penalties.
    """

    def blocks(self, task: Task) -> Iterable[tuple[Array, Any]]:
        """Yield ``(pairs, extra)``: row indices of shape (..., 2), and anything `evaluate` needs.

        It is called at every evaluation and must yield the same blocks each time. Keep a block to
        about a million pairs, so that memory stays bounded.
        """
        ...

    def evaluate(self, distances: Array, extra: Any) -> tuple[float, Array]:
        """A block's loss, and its derivative in each of the squared ``distances``.

        Those have the shape of the block's pairs, without the last axis.
        """
        ...


class CustomLoss(Loss):
    def __init__(self, loss: PairLoss, stack: Stack, targets: Array, n_threads: int) -> None:
        self.loss, self.n_threads = loss, n_threads
        self.tasks = []
        for (first, stop), supervision in zip(
            pairwise(stack.starts), stack.supervision, strict=True
        ):
            neighbors = target_pairs(targets[first:stop]) - [0, first]
            task = Task(**vars(supervision), neighbors=neighbors, n_rows=int(stop - first))
            self.tasks.append((slice(first, stop), task))

    def __call__(self, Z: Array) -> tuple[Array, Array]:
        values, gradient = np.zeros(len(self.tasks)), np.zeros_like(Z)
        for t, (rows, task) in enumerate(self.tasks):
            for pairs, shape, extra in self._blocks(task):
                distances = pair_distances(Z[rows], pairs, self.n_threads)
                value, slopes = self.loss.evaluate(distances.reshape(shape), extra)
                if np.shape(slopes) != shape or np.ndim(value) != 0:
                    raise ValueError(
                        f"{type(self.loss).__name__}.evaluate must return a number, and an array "
                        f"of shape {shape}; got shapes {np.shape(value)} and {np.shape(slopes)}."
                    )
                values[t] += value
                weights = np.ascontiguousarray(slopes, dtype=float).ravel()
                add_pair_gradient(Z[rows], pairs, weights, gradient[rows], self.n_threads)
        return values, gradient

    def _blocks(self, task: Task) -> Iterator[tuple[Array, tuple[int, ...], Any]]:
        for block, extra in self.loss.blocks(task):
            pairs = np.asarray(block)
            if pairs.size == 0:
                continue
            is_shaped = pairs.dtype.kind in "iu" and pairs.shape[-1:] == (2,)
            if not (is_shaped and 0 <= pairs.min() <= pairs.max() < task.n_rows):
                raise ValueError(
                    f"{type(self.loss).__name__}.blocks must yield integer pairs of shape "
                    f"(..., 2), from 0 to {task.n_rows - 1}; got {pairs.dtype}{list(pairs.shape)}."
                )
            yield np.ascontiguousarray(pairs, np.int64).reshape(-1, 2), pairs.shape[:-1], extra


@dataclass(frozen=True)
class Custom:
    loss: PairLoss

    def learns_from(self, supervision: Supervision) -> bool:
        return supervision.has_targets or supervision.has_tuples

    def build(
        self, stack: Stack, targets: Array, sampling: Sampling | None, n_threads: int
    ) -> CustomLoss:
        return CustomLoss(self.loss, stack, targets, n_threads)
