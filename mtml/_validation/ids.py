"""Class labels and task ids: any strings, integers or booleans, turned into codes."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from .._types import Array


def id_array(ids: Sequence[Any]) -> Array:
    """The ids in the narrowest array that holds each of them exactly."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in ids]
    array = np.array(plain)
    return array if array.tolist() == plain else np.array(plain, dtype=object)


def read_ids(values: Any, name: str, n_samples: int) -> Array:
    """One id for each of ``n_rows`` rows, none missing. The result has shape (n_samples,)."""
    # NumPy would turn a mixed list into text, and hide a missing value as "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if sparse.issparse(values) or (array.ndim == 2 and array.shape[1] > 1):
        raise ValueError(
            f"{name} should be a 1d array with one value for each row, but it has several "
            "columns. To make one task of each label column, use mtml.datasets.one_task_per_label."
        )
    if array.ndim == 2:
        array = column_or_1d(array, warn=True)
    if array.ndim != 1 or len(array) != n_samples:
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {n_samples} rows. "
            "Pass one for each row."
        )
    if array.dtype.kind in "OT":  # T is NumPy's StringDType
        array = _read_objects(array.astype(object, copy=False), name)
    if array.dtype.kind == "f":
        _check_whole(array, name)
    elif array.dtype.kind not in "biuUO":
        raise ValueError(f"{name} has dtype {array.dtype}. Convert it to strings or integers.")
    return array


def _read_objects(array: Array, name: str) -> Array:
    kinds = set(map(type, array))
    if all(issubclass(kind, str) for kind in kinds):
        return array
    if all(issubclass(kind, Integral | np.bool_) for kind in kinds):
        return id_array(array.tolist())
    if all(issubclass(kind, Real) for kind in kinds):
        return array.astype(float)
    for row, value in enumerate(array):
        if not isinstance(value, str | Real) or value != value:
            raise _missing(name, row, value)
    raise ValueError(f"{name} mixes strings and numbers. Convert them all to one of the two.")


def looks_continuous(values: Any) -> bool:
    """Whether they are floats, and some have fractions."""
    array = np.asarray(values)
    return array.dtype.kind == "f" and bool(np.any(np.abs(array - np.round(array)) > 0))


def _check_whole(array: Array, name: str) -> None:
    for row in np.flatnonzero(~np.isfinite(array))[:1]:
        raise _missing(name, row, array[row])
    for row in np.flatnonzero(array != np.round(array))[:1]:
        raise ValueError(
            f"Unknown label type: {name} looks continuous (row {row} holds {array[row]}). "
            "Pass strings or integers; bin a measurement first."
        )


def _missing(name: str, row: Any, value: Any) -> ValueError:
    return ValueError(
        f"{name} is missing at row {row}: it holds {value}. "
        "Give every row a string or an integer (not NaN), or drop the row."
    )


def encode(ids: Array) -> tuple[Array, Array]:
    """The distinct ids, sorted, and the index of each row's id among them.

    They are (n_distinct,) and (n_samples,).
    """
    if ids.dtype != object:
        return np.unique(ids, return_inverse=True)
    distinct = sorted(set(ids))
    codes = {value: code for code, value in enumerate(distinct)}
    return id_array(distinct), np.fromiter(map(codes.__getitem__, ids), np.int64, len(ids))


def group_positions(codes: Array, n_groups: int) -> list[Array]:
    """The positions that hold each code, in order."""
    if n_groups == 1:
        return [np.arange(len(codes))]
    ends = np.cumsum(np.bincount(codes, minlength=n_groups))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def is_missing(values: Array) -> Array:
    """A mask of None, NaN, NaT, pandas' NA and blank text. Both are (n_samples,)."""
    if values.dtype.kind not in "OTU":
        return values != values

    def is_one(value: object) -> bool:
        if isinstance(value, str):
            return not value.strip()
        # pandas' markers are known by name, so that it need not be installed.
        return type(value).__name__ in ("NoneType", "NAType", "NaTType") or bool(value != value)

    return np.fromiter(map(is_one, values.astype(object, copy=False)), bool, len(values))
