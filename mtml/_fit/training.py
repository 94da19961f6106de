"""From what the user passes to the tasks that a loss can learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from .._data.dataset import Dataset
from .._data.distinct import OUTLIER, Selection
from .._data.labelled import warn_if_labels_are_thin
from .._data.outliers import warn_of_outliers
from .._data.supervision import SideInformation, Supervision
from .._data.unlabelled import read_supervision_and_weights
from .._data.weights import TaskWeights, read_task_weights
from .._types import Array
from ..losses._protocol import LossInputs, describe_task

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
    is_sampled: bool = False  # whether it is part of a fit on samples

    def teaches(self, loss: LossInputs) -> bool:
        task = describe_task(self.supervision, _NO_PAIRS, self.row_numbers)
        return task.n_rows > 0 and loss.learns_from(task)


class Inspector(Protocol):
    """What a back end can tell of the rows that it holds."""

    @property
    def row_hashes(self) -> list[Array]:
        """For each task, a hash of each of its rows, of shape (n_samples,)."""
        ...

    def survey(self, tasks: list[int], rows: list[Array], labels: list[Array]) -> list[Array]:
        """`survey` for some ``rows`` of each of ``tasks``, which count from 0 in their task."""
        ...


def read_training_tasks(
    data: Dataset,
    given: SideInformation,
    loss: LossInputs,
    task_weights: TaskWeights = None,
    inspector: Inspector | None = None,
    adding: bool = False,
) -> list[TrainingTask]:
    """The tasks that have something to teach. Unless ``adding`` to a model, there must be one.

    Given an ``inspector``, duplicates are merged and outliers left out.
    """
    supervision, weights = read_supervision_and_weights(data, given, loss.target)
    if not loss.takes_tuples and any(part.has_tuples for part in supervision):
        raise ValueError(
            "This loss learns from labels only. For pairs or triplets, use "
            "loss='contrastive' or loss='triplet'."
        )
    selections = []
    for part in data.by_task([_row_weights(weights, loss)]):
        rows = np.flatnonzero(part)
        selections.append(Selection(rows, part[rows]))
    if inspector is None:
        tasks = [_training_task(data, i, part, selections[i]) for i, part in enumerate(supervision)]
    else:
        tasks = _cleaned(data, supervision, selections, loss, inspector)
    usable = [task for task in tasks if task.teaches(loss)]
    warn_if_labels_are_thin(
        data.ids,
        [task.supervision for task in tasks],
        [task.index for task in usable],
        adding=adding,
        needs=loss.needs,
    )
    return _weighted(usable, data, task_weights) if usable else []


def _cleaned(
    data: Dataset,
    supervision: list[Supervision],
    selections: list[Selection],
    loss: LossInputs,
    inspector: Inspector,
) -> list[TrainingTask]:
    """Every task, without its outliers and, where that can be, with its duplicates merged."""
    present = [i for i, selection in enumerate(selections) if len(selection.rows)]
    distinct = {}
    labels = {}
    for i in present:
        known = supervision[i]
        labels[i] = (
            np.zeros(len(data.positions[i]), np.int64) if known.labels is None else known.labels
        )
        y = labels[i] if known.values is None else known.values
        rows = selections[i].rows
        distinct[i] = selections[i].merged(inspector.row_hashes[i][rows], y[rows])
    rows_of = [distinct[i].rows for i in present]
    surveyed = inspector.survey(present, rows_of, [labels[i][distinct[i].rows] for i in present])
    verdicts = dict(zip(present, surveyed, strict=True))
    tasks = []
    outliers: dict[str, set[int]] = {}
    for i, known in enumerate(supervision):
        selection = selections[i]
        task = None
        if i in verdicts:
            if len(found := distinct[i].rows[verdicts[i] == OUTLIER]):
                hashes = inspector.row_hashes[i]
                found = selection.rows[np.isin(hashes[selection.rows], hashes[found])]
                selection = selection.without(found)
                numbers = found if data.keyed else data.positions[i][found]
                outliers.setdefault(data.name(i), set()).update(numbers)
            # Tuples tell duplicates apart, by naming one and not the other.
            if loss.takes_weights and not known.has_tuples:
                averaged = _with_mean_values(known, distinct[i], verdicts[i])
                task = _training_task(data, i, averaged, distinct[i].surveyed(verdicts[i]))
        # Where each class is one repeated row, the duplicates are all there is to pull together.
        if task is None or not task.teaches(loss):
            task = _training_task(data, i, known, selection)
        tasks.append(task)
    warn_of_outliers(outliers)
    return tasks


def _with_mean_values(
    supervision: Supervision, distinct: Selection, verdicts: Array
) -> Supervision:
    """Where y holds numbers, the first of each set of duplicates takes the set's mean."""
    is_duplicate = (verdicts != np.arange(len(verdicts))) & (verdicts != OUTLIER)
    if supervision.values is None or not is_duplicate.any():
        return supervision
    values = supervision.values.copy()
    is_kept = verdicts != OUTLIER
    totals = np.bincount(verdicts[is_kept], distinct.weights[is_kept])
    duplicates = distinct.rows[is_duplicate]
    firsts = distinct.rows[verdicts[is_duplicate]]
    shares = distinct.weights[is_duplicate] / totals[verdicts[is_duplicate]]
    np.add.at(values, firsts, shares * (values[duplicates] - values[firsts]))
    return replace(supervision, values=values)


def _row_weights(weights: Array, loss: LossInputs) -> Array:
    if not loss.takes_weights and np.ptp(weights[weights > 0]) > 0:
        raise ValueError(
            "This loss cannot weight rows, so sample_weight may only drop them, with zeros. To "
            "change that, set takes_weights = True in its class, and use the weights it is shown."
        )
    # A power of two brings them into range and changes no digit.
    scaled = np.ldexp(weights, -np.frexp(weights.max())[1])
    return np.where(weights > 0, np.maximum(scaled, LEAST_WEIGHT), 0)


def _training_task(
    data: Dataset, index: int, supervision: Supervision, selection: Selection
) -> TrainingTask:
    """Some rows of a task. Its weight is the mean of theirs."""
    rows = selection.rows
    weights = selection.weights
    kept = supervision.take(rows)
    mean = weights.max(initial=0)
    if (weights != mean).any():
        mean = weights.mean()
        kept = replace(kept, weights=weights / mean)
    row_numbers = rows if data.keyed else data.positions[index][rows]
    return TrainingTask(index, rows, row_numbers, kept, mean)


def _weighted(
    tasks: list[TrainingTask], data: Dataset, task_weights: TaskWeights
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
