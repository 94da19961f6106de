"""The labels of the adapter's rows, as codes that mean the same in every task."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.several import target_columns
from .._data.targets import marked_as_unlabelled
from .._fit.training import TrainingTask
from .._types import Array
from .._validation.ids import encode, exact_array, is_missing, read_ids
from .groups import NO_LABEL


def of_one_label(data: Dataset, y: Any, tasks: list[TrainingTask]) -> Iterator[Array | None]:
    """Each task's classes, (n_samples, 1). One that is held out must be so in every task."""
    if isinstance(y, Mapping):
        y = {id_: y.get(id_) for id_ in data.ids}
    values = [] if y is None else [exact_array(part).ravel() for part, *_ in data.beside(y, "y")]
    codes: dict[Any, int] = {}
    for task in tasks:
        labels = task.supervision.labels
        if labels is None or not task.supervision.has_targets:
            yield None
            continue
        firsts = task.row_numbers[np.unique(labels, return_index=True)[1]]
        names = values[task.index if data.keyed else 0][firsts].tolist()
        yield np.array([codes.setdefault(name, len(codes)) for name in names])[labels, None]


def of_several_labels(data: Dataset, y: Any) -> tuple[Array, Array]:
    """The classes, (n_samples, n_labels), and a mask of the rows that have any value in y.

    A column of zeros and ones is a tag. Rows that lack a tag have nothing in common, so they are
    given no class.
    """
    columns = target_columns(data, y)
    classes = np.full((data.n_samples, len(columns)), NO_LABEL, np.int32)
    is_known = np.zeros(data.n_samples, dtype=bool)
    for codes, (name, values) in zip(classes.T, columns.items(), strict=True):
        is_present = ~is_missing(values)
        if not is_present.any():
            continue
        # A stand-in for each gap keeps the row numbers in messages true.
        filled = np.where(is_present, values, values[is_present.argmax()])
        labels = read_ids(filled, f"y[{name!r}]", data.n_samples)
        is_present &= ~marked_as_unlabelled(labels)
        is_known |= is_present
        names, found = encode(labels)
        if set(names.tolist()) <= {0, 1}:
            is_present &= labels == 1
        codes[is_present] = found[is_present]
    return classes, is_known
