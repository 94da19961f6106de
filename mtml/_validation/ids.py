"""Class labels and task ids: strings, integers, dates, UUIDs or intervals, turned into codes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from .._io.checks import is_id
from .._text import listed
from .._types import Array


def id_array(ids: Sequence[Any]) -> Array:
    """The ids in the narrowest array that holds each of them exactly."""
    plain = [value.item() if isinstance(value, np.generic) else value for value in ids]
    array = np.array(plain)
    return array if array.tolist() == plain else np.array(plain, dtype=object)


def exact_array(values: Any) -> Array:
    """NumPy alone would turn a mixed list into text, and hide a missing value as "nan"."""
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def read_ids(values: Any, name: str, n_samples: int) -> Array:
    """One id for each of ``n_samples`` rows, none missing. The result has shape (n_samples,)."""
    array = exact_array(values)
    if sparse.issparse(values) or (array.ndim == 2 and array.shape[1] > 1):
        raise ValueError(
            f"{name} should be a 1d array with one value for each row, but it has several "
            "columns. To make one task of each label column, fit MultiTaskLMCA or MultiTaskNCA, "
            "or use mtml.datasets.one_task_per_label."
        )
    if array.ndim == 2:
        array = column_or_1d(array, warn=True)
    if array.ndim != 1 or len(array) != n_samples:
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {n_samples} rows. "
            "Pass one for each row."
        )
    if array.dtype.kind == "M":
        array = _as_dates(array)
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
    for row in np.flatnonzero(is_missing(array))[:1]:
        raise _missing(name, row, array[row])
    if kinds == {np.datetime64}:
        return _as_dates(np.array(array.tolist()))
    for row, value in enumerate(array):
        if not is_id(value):
            raise ValueError(
                f"{name} holds a {type(value).__name__} at row {row}. Convert it to strings, "
                "integers or dates."
            )
    try:
        sorted(set(array))
    except TypeError:
        is_plain = all(issubclass(kind, str | Real) for kind in kinds)
        mix = "strings and numbers" if is_plain else "values that cannot be compared"
        raise ValueError(f"{name} mixes {mix}. Convert them all to one type.") from None
    return array


def _as_dates(array: Array) -> Array:
    """Python's dates and times, with None for NaT. NumPy would give nanoseconds as integers."""
    return (array.astype("M8[us]") if array.dtype > np.dtype("M8[us]") else array).astype(object)


def find_ids(ids: list[Any], known: Collection[Any]) -> list[Any]:
    """For each id, the one among ``known`` that it stands for, as 2 does for "2"; or else itself.

    Two different strings are always two ids.
    """
    if all(id_ in known for id_ in ids):
        return ids
    by_spelling = defaultdict(list)
    for id_ in known:
        by_spelling[spelled(id_)].append(id_)

    def find(id_: Any) -> Any:
        alike = by_spelling[spelled(id_)]
        found = [other for other in alike if not (isinstance(other, str) and isinstance(id_, str))]
        if len(found) > 1:
            raise ValueError(f"{id_!r} could stand for any of {listed(found)}. Pass one of those.")
        return found[0] if found else id_

    return [id_ if id_ in known else find(id_) for id_ in ids]


def spelled(value: Any) -> str:
    """Text that is the same for a value in each of the types that readers of a file give it."""
    text = str(value)
    if whole := re.fullmatch(r"(-?\d+)(\.0*)?", text):
        return str(int(whole[1]))
    if isinstance(value, str | date):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return str(moment.date() if moment.time() == time() else moment)
    return text.lower() if text.lower() in ("true", "false") else text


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
    if ids.dtype == np.int64 and len(ids) and 0 <= ids.min() <= ids.max() < len(ids):
        is_present = np.bincount(ids) > 0  # counting is far quicker than sorting
        return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[ids]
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
    if values.dtype.kind == "U":
        return np.strings.strip(values) == ""
    if values.dtype.kind not in "OT":
        return values != values

    def is_one(value: object) -> bool:
        if isinstance(value, str):
            return not value.strip()
        # pandas' markers are known by name, so that it need not be installed.
        return type(value).__name__ in ("NoneType", "NAType", "NaTType") or bool(value != value)

    return np.fromiter(map(is_one, values.astype(object, copy=False)), bool, len(values))
