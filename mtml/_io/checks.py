"""Checks of the type and shape of a saved value.

Sizes are named. The first value that has a name fixes its size, and the object's other values must
agree. Inside `per_task`, a name that starts with ``task_`` may have another size in each task.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from numbers import Integral, Real
from typing import TypeAlias
from uuid import UUID

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Sizes:
    """The sizes found so far in one object."""

    known: dict[tuple[str, int | None], int] = field(default_factory=dict)
    task: int | None = None

    def bind(self, name: str, size: int) -> None:
        key = name, self.task if name.startswith("task_") else None
        expected = self.known.setdefault(key, size)
        require(size > 0, f"has {name} = {size}")
        require(size == expected, f"has {name} = {size}, where other parts have {expected}")


# Raises a ValueError whose message completes a sentence about the value.
Check: TypeAlias = Callable[[object, Sizes], None]


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def instance(*types: type) -> Check:
    def check(value: object, sizes: Sizes) -> None:
        require(isinstance(value, types), f"is a {type(value).__name__}")

    return check


def one_of(*choices: str | None) -> Check:
    def check(value: object, sizes: Sizes) -> None:
        require(isinstance(value, str | None) and value in choices, f"is not one of {choices}")

    return check


def number(value: object, sizes: Sizes) -> None:
    require(isinstance(value, Real) and np.isfinite(float(value)), "is not a finite number")


def positive(value: object, sizes: Sizes) -> None:
    number(value, sizes)
    require(isinstance(value, Real) and float(value) > 1e-300, "is not positive")


def size(name: str) -> Check:
    """An integer that is the size ``name``."""

    def check(value: object, sizes: Sizes) -> None:
        if not isinstance(value, Integral):
            raise ValueError("is not an integer")
        sizes.bind(name, int(value))

    return check


def array(kinds: str, *shape: str) -> Check:
    """An array whose ``dtype.kind`` is among ``kinds``, with the named size along each axis."""

    def check(value: object, sizes: Sizes) -> None:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in kinds:
            raise ValueError("is not an array of the right type")
        require(value.ndim == len(shape), f"has shape {value.shape}, not ({', '.join(shape)})")
        for name, length in zip(shape, value.shape, strict=True):
            sizes.bind(name, length)

    return check


def floats(*shape: str) -> Check:
    """A finite float32 or float64 array."""

    def check(value: object, sizes: Sizes) -> None:
        array("f", *shape)(value, sizes)
        _check_finite(np.asarray(value))

    return check


def vector(kinds: str, name: str) -> Check:
    """A finite array of one axis, which may be empty."""

    def check(value: object, sizes: Sizes) -> None:
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in kinds
        require(is_vector and np.isfinite(np.asarray(value)).all(), "is not a finite vector")
        sizes.bind(f"1 + {name}", 1 + np.asarray(value).size)

    return check


def matrix(n_samples: str, n_columns: str) -> Check:
    """As `floats`, but it may be sparse."""

    def check(value: object, sizes: Sizes) -> None:
        if not isinstance(value, sparse.csr_array):
            return floats(n_samples, n_columns)(value, sizes)
        sizes.bind(n_samples, value.shape[0])
        sizes.bind(n_columns, value.shape[1])
        _check_finite(value.data)

    return check


def _check_finite(values: np.ndarray) -> None:
    require(values.dtype.char in "fd", f"has dtype {values.dtype}")
    require(np.isfinite(values).all(), "is not finite")


def is_id(value: object) -> bool:
    """Whether it can name a task or a class. pandas' types are known by name: it is optional."""
    is_range = type(value).__name__ in ("Interval", "Period")
    return (is_range or isinstance(value, str | Real | date | UUID)) and value == value


def ids(name: str) -> Check:
    """Distinct task ids or class labels."""

    def check(value: object, sizes: Sizes) -> None:
        array("biufUO", name)(value, sizes)
        listed = np.asarray(value).tolist()
        require(all(map(is_id, listed)), "holds no ids")
        require(len(set(listed)) == len(listed), "holds an id twice")

    return check


def history(value: object, sizes: Sizes) -> None:
    if not isinstance(value, dict) or not value:
        raise ValueError("is not a dict of arrays")
    for series in value.values():
        array("f", "n_records")(series, sizes)


def optional(check: Check) -> Check:
    return lambda value, sizes: None if value is None else check(value, sizes)


def listing(check: Check) -> Check:
    """A list of any length."""

    def check_each(value: object, sizes: Sizes) -> None:
        if not isinstance(value, list):
            raise ValueError("is not a list")
        for item in value:
            check(item, sizes)

    return check_each


def per_task(check: Check) -> Check:
    """A list with an item for each task."""

    def check_each(value: object, sizes: Sizes) -> None:
        if not isinstance(value, list):
            raise ValueError("is not a list")
        sizes.bind("n_tasks", len(value))
        for task, item in enumerate(value):
            check(item, replace(sizes, task=task))

    return check_each
