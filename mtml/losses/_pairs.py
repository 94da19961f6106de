"""Adapts a loss of pair distances, written in NumPy, to the compiled kernels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .._kernels.pairs import add_pair_gradient, pair_distances
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import BoundLoss, Loss, LossData, Task


@runtime_checkable
class PairLoss(Protocol):
    """A loss that depends on the metric only through the squared distances of pairs of rows.

    Any object with these two methods serves as the ``loss`` of `~mtml.SharedSubspace`. Sum over
    pairs rather than average, with a few terms for each row, to suit the default penalties.

    To honour ``sample_weight``, set ``takes_weights = True`` in the class, and weight its terms by
    ``task.weights`` where that is not None. The flag is not inherited, as a subclass may replace
    the code that does the weighting.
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


@dataclass(frozen=True)
class FromPairs(Loss):
    """A `PairLoss` as a `Loss`."""

    loss: PairLoss
    takes_tuples = True
    sample_rows = 1024  # labels give a term for every pair, and NumPy sums them

    @property
    def needs(self) -> str:  # type: ignore[override]
        return getattr(self.loss, "needs", "labels, pairs or triplets that give the loss a term")

    @property
    def takes_weights(self) -> bool:  # type: ignore[override]
        return bool(vars(type(self.loss)).get("takes_weights"))

    def learns_from(self, task: Task) -> bool:
        return task.has_targets or (task.has_tuples and any(True for _ in self._blocks(task)))

    def bind(self, data: LossData) -> BoundLoss:
        def evaluate(Z: Array, request: Request) -> Evaluation[Array, Array]:
            gradient = np.zeros_like(Z)
            values = [
                self._add_task(task, Z[first:stop], gradient[first:stop], data.n_threads)
                for task, (first, stop) in zip(data.tasks, pairwise(data.starts), strict=True)
            ]
            return Evaluation(np.array(values), gradient)

        return evaluate

    def _add_task(self, task: Task, Z: Array, gradient: Array, n_threads: int) -> float:
        """The task's loss. Its gradient is added to ``gradient``, which is shaped like Z."""
        total = 0.0
        for block, extra in self._blocks(task):
            pairs = block.reshape(-1, 2)
            shape = block.shape[:-1]
            distances = pair_distances(Z, pairs, n_threads).reshape(shape)
            value, slopes = self.loss.evaluate(distances, extra)
            if np.shape(slopes) != shape or np.ndim(value) != 0:
                raise ValueError(
                    f"{type(self.loss).__name__}.evaluate must return a number, and an array "
                    f"of shape {shape}; got shapes {np.shape(value)} and {np.shape(slopes)}."
                )
            total += value
            slopes = np.ascontiguousarray(slopes, dtype=float).ravel()
            add_pair_gradient(Z, pairs, slopes, gradient, n_threads)
        return total

    def _blocks(self, task: Task) -> Iterator[tuple[Array, Any]]:
        """The loss's blocks that hold any pairs, checked."""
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
            yield np.ascontiguousarray(pairs, np.int64), extra
