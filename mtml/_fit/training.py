"""From what the user passes to the tasks that a loss can learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._types import Array
from .._validation.labelled import warn_if_labels_are_thin
from .._validation.supervision import SideInformation, Supervision, read_supervision
from .._validation.tasks import TaskRows
from .._validation.weights import TaskWeights, read_sample_weight, read_task_weights
from ..losses._protocol import Loss, describe_task
from .copies import merge_copies

# Smaller weights, as a share of the largest, are raised to this, so that no product underflows.
LEAST_WEIGHT = 1e-30
_NO_PAIRS = np.empty((0, 2), dtype=np.int64)


@dataclass(frozen=True)
class TrainingTask:
    index: int  # among all the tasks that were passed
    rows: Array  # (n_samples,) which of the task's rows are learned from, counting from 0
    row_numbers: Array  # (n_samples,) the same rows, as the user counts them
    supervision: Supervision  # of those rows; their weights have a mean of 1
    weight: float

    def teaches(self, loss: Loss) -> bool:
        task = describe_task(self.supervision, _NO_PAIRS, self.row_numbers)
        return task.n_rows > 0 and loss.learns_from(task)


def read_training_tasks(
    data: TaskRows,
    given: SideInformation,
    loss: Loss,
    task_weights: TaskWeights = None,
    hashes: list[Array] | None = None,
    adding: bool = False,
) -> list[TrainingTask]:
    """The tasks that have something to teach. Unless ``adding`` to a model, there must be one.

    Given the ``hashes`` of each task's rows, exact copies are merged.
    """
    supervision = read_supervision(data, given, loss.target)
    if not loss.takes_tuples and any(own.has_tuples for own in supervision):
        raise ValueError(
            "This loss learns from labels only. For pairs or triplets, use "
            "loss='contrastive' or loss='triplet'."
        )
    weights = _row_weights(data, given, loss)
    tasks = []
    for i, own in enumerate(supervision):
        own_weights = weights[data.positions[i]]
        rows = np.flatnonzero(own_weights)
        task = _training_task(data, i, own, rows, own_weights[rows])
        y = own.values if own.labels is None else own.labels
        # Tuples tell copies apart, by naming one and not the other.
        if hashes is not None and y is not None and len(rows) and not own.has_tuples:
            distinct, sums = merge_copies(hashes[i][rows], y[rows], own_weights[rows])
            merged = _training_task(data, i, own, rows[distinct], sums)
            # Where each class is one repeated row, the copies are all there is to pull together.
            task = merged if merged.teaches(loss) else task
        tasks.append(task)
    usable = [task for task in tasks if task.teaches(loss)]
    warn_if_labels_are_thin(
        data.ids,
        [task.supervision for task in tasks],
        [task.index for task in usable],
        adding=adding,
        needs=loss.needs,
    )
    return _weighted(usable, data, task_weights) if usable else []


def _row_weights(data: TaskRows, given: SideInformation, loss: Loss) -> Array:
    weights = read_sample_weight(data, given.sample_weight)
    if weights is None:
        return np.ones(data.n_samples)
    if not loss.takes_weights and np.ptp(weights[weights > 0]) > 0:
        raise ValueError(
            "This loss cannot weight rows, so sample_weight may only drop them, with zeros. To "
            "change that, set takes_weights = True in its class, and use the weights it is shown."
        )
    # A power of two brings them into range and changes no digit.
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])
    return np.where(weights > 0, np.maximum(scaled, LEAST_WEIGHT), 0)


def _training_task(
    data: TaskRows, index: int, supervision: Supervision, rows: Array, weights: Array
) -> TrainingTask:
    """Some ``rows`` of a task. Its weight is the mean of their ``weights``."""
    kept = supervision.take(rows)
    mean = weights.max(initial=0)
    if (weights != mean).any():
        mean = weights.mean()
        kept = replace(kept, weights=weights / mean)
    row_numbers = rows if data.keyed else data.positions[index][rows]
    return TrainingTask(index, rows, row_numbers, kept, mean)


def _weighted(
    tasks: list[TrainingTask], data: TaskRows, task_weights: TaskWeights
) -> list[TrainingTask]:
    ids = [data.ids[task.index] for task in tasks]
    sizes = np.array([len(task.rows) for task in tasks])
    means = np.array([task.weight for task in tasks])
    weights = read_task_weights(task_weights, ids, sizes, means / means.max())
    return [replace(task, weight=weight) for task, weight in zip(tasks, weights, strict=True)]


def identifying_arrays(tasks: list[TrainingTask], hashes: list[Array]) -> Iterator[Array | None]:
    """What a checkpoint's fingerprint covers. ``hashes`` holds those of each task's rows."""
    for task in tasks:
        yield hashes[task.index][task.rows]
        yield np.array(task.weight)
        yield from task.supervision.arrays()
