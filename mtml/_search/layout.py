"""Where each row sits among the leaves, and the axes on which they are packed."""

import numpy as np

from .._kernels.simd import GAP_COLUMNS, LEAF_ROWS
from .._types import Array

SAMPLE_ROWS = 1024
# A rotation costs width² a row and pays only against many more partners than that.
ROWS_PER_ROTATED_COLUMN = 12
WIDEST_ROTATION = 512


def leading_axes(sample: Array, n_partners: int) -> Array | None:
    """A rotation that puts the widest axes first, where the gap test looks; None if it cannot pay.

    It is for rows like the centred ``sample`` that each meet ``n_partners`` others.
    ``sample`` is (n_samples, n_features), and the result (n_features, n_features).
    """
    widest = min(WIDEST_ROTATION, n_partners / ROWS_PER_ROTATED_COLUMN)
    if not (
        GAP_COLUMNS < sample.shape[1] <= widest and 0 < (peak := np.abs(sample).max()) < np.inf
    ):
        return None
    unit = sample / peak
    return np.ascontiguousarray(np.linalg.eigh(unit.T @ unit)[1].T[::-1], dtype=np.float32)


def leaf_starts(starts: Array) -> Array:
    """The first leaf of each segment of rows, when no leaf spans two segments."""
    return np.append(0, np.cumsum(-(-np.diff(starts) // LEAF_ROWS)))


def fill_slots(rows: Array, starts: Array) -> Array:
    """Each segment of ``rows``, one leaf to a line, padded with -1.

    The result is (n_leaves, LEAF_ROWS).
    """
    firsts = leaf_starts(starts) * LEAF_ROWS
    slots = np.full(firsts[-1], -1)
    positions = np.arange(len(rows)) + np.repeat((firsts - starts)[:-1], np.diff(starts))
    slots[positions] = rows
    return slots.reshape(-1, LEAF_ROWS)
