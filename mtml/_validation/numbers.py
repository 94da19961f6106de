"""One finite number for each row."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, column_or_1d

from .._types import Array


def read_numbers(values: ArrayLike, name: str, n_samples: int) -> Array:
    """The values as float64, of shape (n_samples,)."""
    if np.asarray(values).dtype.kind in "mM" or getattr(getattr(values, "dtype", None), "tz", None):
        raise ValueError(
            f"{name} holds dates or durations, which have no unit as numbers. Pass numbers, such "
            f"as {name} / pandas.Timedelta('1D') for days."
        )
    try:
        array = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold a number for each row. {error}") from error
    if array.shape == (n_samples, 1):
        array = column_or_1d(array, warn=True)
    if array.shape != (n_samples,):
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {n_samples} rows. "
            "Pass one number for each row."
        )
    for row in np.flatnonzero(~np.isfinite(array))[:1]:
        raise ValueError(
            f"{name} is {array[row]} at row {row}. Give every row a finite number (not NaN or "
            "infinity), or drop the row."
        )
    return array
