"""What a loss is, and what it is shown."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from .._data.supervision import Supervision, has_targets
from .._linalg.segments import task_of_rows
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._sampling import Sampling


@dataclass(frozen=True)
class Task:
    """What is known of one task. Indices count the task's rows, in the fit's own order.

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
    values : ndarray of shape (n_rows,) or None
        Each row's y, if the loss asks for numbers.
    weights : ndarray of shape (n_rows,) or None
        Each row's weight, with a mean of 1. None if all are alike.
    row_numbers : ndarray of shape (n_rows,)
        Where each row stands in the X that was passed or, for a dict, in its task's matrix.
    """

    labels: Array | None
    similar: Array
    dissimilar: Array
    triplets: Array
    neighbors: Array
    n_rows: int
    values: Array | None = None
    weights: Array | None = None
    row_numbers: Array | None = None

    @property
    def has_targets(self) -> bool:
        """Whether there are two classes, and a row with a neighbour of its own class."""
        return has_targets(self.labels)

    @property
    def has_tuples(self) -> bool:
        """Whether there are any pairs or triplets."""
        return len(self.similar) + len(self.dissimilar) + len(self.triplets) > 0


def describe_task(supervision: Supervision, neighbors: Array, row_numbers: Array) -> Task:
    return Task(
        **vars(supervision), neighbors=neighbors, n_rows=len(row_numbers), row_numbers=row_numbers
    )


def target_pairs(targets: Array) -> Array:
    """The pairs (i, j), of shape (n_pairs, 2), in a table of each row's target neighbours."""
    is_target = targets >= 0
    return np.column_stack([np.nonzero(is_target)[0], targets[is_target]])


@dataclass(frozen=True)
class LossData:
    """The rows that one process holds, task by task and, inside a task, class by class.

    Attributes
    ----------
    starts : ndarray of shape (n_tasks + 1,)
        Task t has the rows ``starts[t]:starts[t + 1]``.
    y : ndarray of shape (n_samples,)
        Each row's number or, for classes, a code that no other task uses.
    targets : ndarray of shape (n_samples, n_neighbors)
        Each row's nearest rows of its class (for numbers, of its task), padded with -1.
    weights : ndarray of shape (n_samples,) or None
    row_numbers : ndarray of shape (n_samples,)
        As in `Task`.
    n_threads : int
    n_features : int
        Of the rows, before they are embedded.
    """

    starts: Array
    y: Array
    targets: Array
    weights: Array | None
    row_numbers: Array
    n_threads: int
    _supervision: list[Supervision]
    _sampling: Sampling | None
    n_features: int = 0

    @cached_property
    def tasks(self) -> list[Task]:
        """Each task apart, with its pairs and triplets."""
        return [
            describe_task(
                supervision,
                target_pairs(self.targets[first:stop]) - [0, first],
                self.row_numbers[first:stop],
            )
            for (first, stop), supervision in zip(
                pairwise(self.starts), self._supervision, strict=True
            )
        ]

    def batches(self) -> tuple[Array, Array]:
        """Which rows meet, as two arrays of shape (n_samples,).

        The first is each row's batch: its task, unless the solver samples. The second says how many
        pairs of the task each pair in that batch stands for.
        """
        return self._batches

    @cached_property
    def _batches(self) -> tuple[Array, Array]:
        if self._sampling is None:
            return task_of_rows(self.starts), np.ones(len(self.y))
        are_classes = self._supervision[0].values is None
        return self._sampling.batches(self.starts, self.y if are_classes else None)


BoundLoss: TypeAlias = Callable[[Array, Request], Evaluation[Array, Array]]


class LossInputs:
    """What a loss learns from. `Loss` describes each attribute."""

    target: Literal["classes", "numbers"] = "classes"
    takes_tuples: bool = False
    takes_weights: bool = False
    needs: str = "two classes, one of them with two rows"

    def learns_from(self, task: Task) -> bool:
        """Whether a task has what it `needs`. It is asked before ``neighbors`` are found."""
        if task.values is not None:
            return task.n_rows > 2 and bool(np.ptp(task.values) > 0)
        return task.has_targets or task.has_tuples


class Loss(LossInputs, ABC):
    """Any loss of the embedded rows. Subclass it, and pass an instance as ``loss``.

    `PairLoss` is simpler, where it is enough. Sum over rows rather than average, to suit the
    default penalties. Under Dask the loss is pickled, and bound once for each shard.

    Attributes
    ----------
    target : {"classes", "numbers"}, default="classes"
        How y is read.
    takes_tuples : bool, default=False
        Whether it learns from ``pairs`` and ``triplets``.
    takes_weights : bool, default=False
        Whether it honours the rows' weights. If not, duplicates are not merged, and
        ``sample_weight`` may only drop rows.
    takes_batches : bool, default=False
        Whether it honours `LossData.batches`, as ``solver="stochastic"`` needs.
    sums_over_anchors : bool, default=False
        Whether it is a sum over the rows that have targets. Dask can then share out one task.
    prior_scale : float, default=1.0
        What ``alpha="auto"`` is multiplied by. 1 suits a loss that is as steep as LMCA's.
    sample_rows : int, default=8192
        The first sample of ``solver="auto"``, which takes all rows up to four times as many.
    batch_rows : int, default=65536
        If it takes batches: the most rows that meet each other in those samples.
    needs : str
        The least that a task must have, for the message about one that has less.
    """

    takes_batches: bool = False
    sums_over_anchors: bool = False
    prior_scale: float = 1.0
    sample_rows: int = 8192
    batch_rows: int = 65_536

    def allows_float32(self, data: LossData) -> bool:
        """Whether Z may be float32 when an estimate will do."""
        return False

    @abstractmethod
    def bind(self, data: LossData) -> BoundLoss:
        """The loss of these rows, as a function ``(Z, request) -> Evaluation``.

        Z holds the embedded rows, of shape (n_samples, n_components). The value has an entry for
        each task, and the gradient of their sum has the shape and dtype of Z. Both Z and the
        gradient may be overwritten after the call.
        """
