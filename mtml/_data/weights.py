"""How much each row and each task counts."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._text import listed
from .._types import Array, TaskValues
from .._validation.numbers import read_numbers
from .._validation.parameters import check_choice, check_number
from .dataset import Dataset

TaskWeights: TypeAlias = str | Mapping[Any, float] | None


def read_sample_weight(data: Dataset, sample_weight: TaskValues | None) -> Array | None:
    """A weight for each of the rows, of shape (n_samples,). In a dict, None stands for ones."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        weights = _read_weights(sample_weight, "sample_weight", data.n_samples)
    else:
        parts = data.beside(sample_weight, "sample_weight")
        weights = np.concatenate([_read_weights(*part) for part in parts])
    if not weights.any():
        raise ValueError("sample_weight is zero for every row. Give some rows a positive weight.")
    return weights


def _read_weights(values: Any, name: str, n_samples: int) -> Array:
    if values is None or isinstance(values, Real):
        values = np.full(n_samples, 1 if values is None else values)
    weights = read_numbers(values, name, n_samples)
    for row in np.flatnonzero(weights < 0)[:1]:
        raise ValueError(
            f"{name} is negative at row {row}: it holds {weights[row]}. Use 0 to drop a row."
        )
    return weights


def read_task_weights(
    task_weights: TaskWeights, ids: list[Any], sizes: Array, means: Array
) -> Array:
    """The weight of each of ``ids``, of shape (n_tasks,).

    Its task has ``sizes`` rows, whose mean weight is ``means``.
    """
    shares = means / np.average(means, weights=sizes)
    if not isinstance(task_weights, Mapping):
        check_choice("task_weights (unless a dict)", task_weights, (None, "balanced"))
        return shares if task_weights is None else sizes.mean() / sizes
    if missing := [task for task in ids if task not in task_weights]:
        raise ValueError(f"task_weights has no weight for task {listed(missing)}. Give each one.")
    return shares * [
        check_number(f"task_weights[{t!r}]", task_weights[t], positive=True) for t in ids
    ]
