"""From what the user passes to the tasks that a loss can learn from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._types import Array
from .._validation.labelled import TaskWeights, read_task_weights, warn_if_labels_are_thin
from .._validation.supervision import SideInformation, Supervision, read_supervision
from .._validation.tasks import TaskRows
from ..losses._protocol import Loss, describe_task

_NO_PAIRS = np.empty((0, 2), dtype=np.int64)


@dataclass(frozen=True)
class TrainingTask:
    index: int  # among all the tasks that were passed
    rows: Array  # (n_samples,) which of the task's rows are learned from, counting from 0
    row_numbers: Array  # (n_samples,) the same rows, as the user counts them
    supervision: Supervision  # of those rows
    weight: float


def read_training_tasks(
    data: TaskRows, given: SideInformation, loss: Loss, task_weights: TaskWeights, adding: bool
) -> list[TrainingTask]:
    """The tasks that have something to teach. Unless ``adding`` to a model, there must be one."""
    supervision = read_supervision(data, given, loss.target)
    if not loss.takes_tuples and any(own.has_tuples for own in supervision):
        raise ValueError(
            "This loss learns from labels only. For pairs or triplets, use "
            "loss='contrastive' or loss='triplet'."
        )
    rows = [np.arange(len(positions)) for positions in data.positions]
    row_numbers = rows if data.keyed else data.positions
    usable = [
        i
        for i, own in enumerate(supervision)
        if loss.learns_from(describe_task(own, _NO_PAIRS, row_numbers[i]))
    ]
    warn_if_labels_are_thin(data.ids, supervision, usable, adding=adding, needs=loss.needs)
    if not usable:
        return []
    sizes = np.array([len(rows[i]) for i in usable])
    weights = read_task_weights(task_weights, [data.ids[i] for i in usable], sizes)
    return [
        TrainingTask(i, rows[i], row_numbers[i], supervision[i], weight)
        for i, weight in zip(usable, weights, strict=True)
    ]


def identifying_arrays(tasks: list[TrainingTask], hashes: list[Array]) -> Iterator[Array | None]:
    """What a checkpoint's fingerprint covers. ``hashes`` holds those of each task's rows."""
    for task in tasks:
        yield hashes[task.index][task.rows]
        yield from task.supervision.arrays()
