"""What tells a checkpoint that it belongs to a fit: digests of the data, and the settings."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np

from .._types import Array

# These say how long a fit runs and what it shows, or are unused. A resumed fit may change them.
_NO_PART_OF_THE_PROBLEM = (
    "max_iter", "tol", "inner_tol", "warm_start", "unseen_tasks", "checkpoint",
    "checkpoint_seconds", "callback", "verbose", "n_jobs", "random_state",
    "min_iter", "learn_rate", "convergence_tol", "preprocessor",
)  # fmt: skip


def digest(arrays: Iterable[Array | None]) -> str:
    """One hash of the shapes and values of numeric arrays, whatever their precision."""
    total = hashlib.sha256()
    for array in arrays:
        total.update(repr(None if array is None else array.shape).encode())
        if array is not None:
            total.update(array.astype("<f8" if array.dtype.kind == "f" else "<u8").tobytes())
    return total.hexdigest()


def describe_settings(params: Mapping[str, object]) -> dict[str, str]:
    """The parameters that define the objective, each as text that is the same in any process."""
    return {
        name: _describe(value)
        for name, value in params.items()
        if name not in _NO_PART_OF_THE_PROBLEM
    }


def _describe(value: object) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return repr(value)
    if isinstance(value, Real):
        return repr(value).removesuffix(".0")
    if isinstance(value, Mapping):
        items = sorted(f"{_describe(key)}: {_describe(item)}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biuf":
        return f"<array {digest([array.astype(float)])[:16]}>"
    # A loss of the user's own. Its other attributes may be caches or counters.
    names = inspect.signature(type(value).__init__).parameters
    arguments = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return f"{type(value).__name__}{_describe(arguments)}"
