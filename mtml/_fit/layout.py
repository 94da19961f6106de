"""Tasks stacked in the order that the losses need: task by task, and class by class."""

from dataclasses import dataclass

import numpy as np

from .._types import Array
from .._validation.supervision import Supervision


@dataclass(frozen=True)
class Stack:
    index: Array  # the row of X at each position
    starts: Array  # bounds of each task
    class_starts: Array  # bounds of each class of each task; a row without a label stands alone
    labels: Array  # a class number for each position; no two tasks share one
    supervision: list[
        Supervision
    ]  # each task's side information, counting positions from its start


def stack_tasks_by_class(rows: list[Array], supervision: list[Supervision]) -> Stack:
    """``rows[t]`` are the rows of X that ``told[t]`` speaks of."""
    index, sizes, moved = [], [], []
    for own, given in zip(rows, supervision, strict=True):
        labels = np.arange(len(own)) if given.labels is None else given.labels
        order = np.argsort(labels, kind="stable")
        position = np.argsort(order)
        tuples = (position[t] for t in (given.similar, given.dissimilar, given.triplets))
        moved.append(Supervision(None if given.labels is None else labels[order], *tuples))
        index.append(own[order])
        sizes.append(np.bincount(labels))
    class_sizes = np.concatenate(sizes)
    return Stack(
        np.concatenate(index),
        np.append(0, np.cumsum(list(map(len, index)))),
        np.append(0, np.cumsum(class_sizes)),
        np.repeat(np.arange(len(class_sizes)), class_sizes),
        moved,
    )
