"""Checks of parameters."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

# Far past any machine's cores; asking OpenMP for threads it cannot start ends the process.
MAX_THREADS = 1024


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {span}; got {value!r}.")
    return int(value)


def check_number(name: str, value: Any, high: float = math.inf, positive: bool = False) -> float:
    """A finite number from 0 to ``high``; above 0 if ``positive``."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not 0 <= value <= high or (positive and value == 0):
        span = "above 0" if positive else "of at least 0"
        span += "" if high == math.inf else f" and at most {high:g}"
        raise ValueError(f"{name} must be a finite number {span}; got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str | bool | np.bool_)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def read_rank(n_components: Any, most: int, auto: int) -> int:
    """``n_components`` as a number from 1 to ``most``, which None stands for."""
    if n_components is None or n_components == "auto":
        return most if n_components is None else max(1, min(auto, most))
    name = f"n_components (unless 'auto' or None), for n_features={most},"
    return check_integer(name, n_components, 1, most)


def check_n_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and check_integer("n_jobs", n_jobs, -MAX_THREADS, MAX_THREADS) == 0:
        raise ValueError("n_jobs cannot be 0. Pass a number of threads, or None for all cores.")
    return n_jobs
