"""A y with a column for each target, in which a gap is a target that was not measured."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._text import listed
from .._types import Array
from .._validation.ids import exact_array
from .._validation.matrices import headers_of
from .dataset import Dataset


def has_several(y: Any) -> bool:
    """Whether y, or any task's part of it, has more than one column."""
    if isinstance(y, dict) and not sparse.issparse(y):
        return any(map(has_several, y.values()))
    shape = y.shape if hasattr(y, "shape") else exact_array(y).shape
    return len(shape) == 2 and shape[1] > 1


def target_columns(data: Dataset, y: Any, name: str = "y") -> dict[Any, Array]:
    """Each column of y, by its name or else its position: unchecked values, (n_samples,).

    The frames of a dict may each lack some columns. Those are then missing in its rows.
    """
    parts = [_columns_of(*part) for part in data.beside(y, name)]
    if len(parts) == 1:
        return parts[0]
    if not all(map(headers_of, y.values())) and len({tuple(part) for part in parts}) > 1:
        raise ValueError(
            f"The parts of {name} have different columns. Give each the same, or pass frames, "
            "whose columns are matched by name."
        )
    gaps = [np.full(len(block.rows), None) for block in data.blocks]
    return {
        target: np.concatenate(
            [part.get(target, gap).astype(object) for part, gap in zip(parts, gaps, strict=True)]
        )
        for target in dict.fromkeys(target for part in parts for target in part)
    }


def without_cells(data: Dataset) -> Dataset:
    """The rows as `target_columns` orders them, so that one of its columns can be their y."""
    return replace(data, keyed=False).with_matrix(np.empty((data.n_samples, 0)))


def _columns_of(values: Any, name: str, n_samples: int) -> dict[Any, Array]:
    if headers := list(headers_of(values)):
        if repeated := [header for header in set(headers) if headers.count(header) > 1]:
            raise ValueError(f"{name} has the column {listed(repeated)} twice. Rename one.")
        columns = {header: exact_array(values[header]) for header in headers}
    else:
        array = values.toarray() if sparse.issparse(values) else exact_array(values)
        if array.ndim != 2:
            raise ValueError(
                f"{name} has shape {array.shape}. Pass a table with a column for each target."
            )
        columns = dict(enumerate(array.T))
    if wrong := [len(column) for column in columns.values() if len(column) != n_samples]:
        raise ValueError(
            f"{name} has {wrong[0]:,} rows, but there are {n_samples:,}. Pass one for each row, "
            "with NaN or None where a target was not measured."
        )
    return columns
