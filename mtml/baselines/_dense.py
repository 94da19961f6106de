"""Reading labelled tasks as small dense matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.distinct import distinct_rows
from .._data.labelled import warn_if_labels_are_thin
from .._data.outliers import warn_of_outliers
from .._data.reading import read_training_rows
from .._data.supervision import SideInformation, read_supervision
from .._data.targets import read_targets
from .._linalg.matrices import dense
from .._types import Array
from .._validation.memory import check_memory
from .._validation.units import warn_if_units_differ


@dataclass(frozen=True)
class DenseTask:
    X: Array  # centred
    mean: Array
    labels: Array
    teaches: bool


def read_dense(X: Any, y: Any, task: Any, fallback: str) -> tuple[Dataset, list[DenseTask]]:
    """``fallback`` names the metric of a task that has nothing to teach."""
    data = read_targets(read_training_rows(X, task), y, are_numbers=False)
    supervision = read_supervision(data, SideInformation(data.shaped(np.asarray(data.y))))
    warn_if_labels_are_thin(
        data.ids, supervision, [i for i, t in enumerate(supervision) if t.has_targets], fallback
    )
    n_values = sum(
        c.count * (4 * c.count + len(r)) for c, r in zip(data.columns, data.positions, strict=True)
    )
    check_memory(n_values, "This baseline", "Reduce the features first.")
    for source, columns in zip(data.sources, data.columns, strict=False):
        warn_if_units_differ(source, columns)
    outliers: dict[str, list[int]] = {}
    for i, known in enumerate(supervision):
        _, rows = distinct_rows(data.matrix(i), known.labels, 1)
        numbers = data.row_numbers[data.positions[i][rows], int(data.keyed)]
        outliers.setdefault(data.name(i), []).extend(numbers)
    warn_of_outliers(outliers, are_left_out=False)
    tasks = []
    for i, given in enumerate(supervision):
        rows = dense(data.matrix(i))
        mean = rows.mean(axis=0)
        tasks.append(DenseTask(rows - mean, mean, np.asarray(given.labels), given.has_targets))
    return data, tasks


def class_means(X: Array, labels: Array) -> Array:
    """For each row, the mean of its class. X and the result are (n_samples, n_features)."""
    sums = np.zeros((labels.max() + 1, X.shape[1]))
    np.add.at(sums, labels, X)
    return sums[labels] / np.bincount(labels)[labels, None]
