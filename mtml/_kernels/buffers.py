"""Arrays that start on a cache line, so that a row touches as few lines as it can."""

import math
from typing import Any

import numpy as np

from .._types import Array

CACHE_LINE = 64


def aligned_empty(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Like ``np.empty``, which promises only 16 bytes."""
    size = math.prod(shape)
    item = np.dtype(dtype).itemsize
    store = np.empty(size + CACHE_LINE // item, dtype)
    skip = -store.ctypes.data % CACHE_LINE // item
    return store[skip : skip + size].reshape(shape)
