"""Where each row sits among the leaves, and the axes on which they are packed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._kernels.leaves import Leaves, pack
from .._kernels.simd import GAP_COLUMNS, LEAF_ROWS
from .._linalg.matrices import evenly_spaced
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


@dataclass(frozen=True)
class Frame:
    """The origin, scale and axes in which a gallery and its queries are packed."""

    origin: Array  # (1, n_features)
    scale: float
    basis: Array | None  # (n_features, n_features)

    @classmethod
    def of(cls, X: Array, rows: Array, n_partners: int) -> Self:
        """For ``X[rows]``, of shape (n_samples, n_features), that each meet ``n_partners``."""
        n_sampled = min(SAMPLE_ROWS, 1 + len(rows) // 8)
        sample = X[rows[evenly_spaced(len(rows), n_sampled)]].astype(float)
        origin = sample.mean(axis=0, keepdims=True)
        sample -= origin
        return cls(origin, 1 / max(np.abs(sample).max(), 1e-150), leading_axes(sample, n_partners))

    def pack(self, X: Array, slots: Array, n_threads: int) -> Leaves:
        """The rows of X in ``slots``, of shape (n_leaves, LEAF_ROWS)."""
        origins = np.zeros(len(slots), dtype=np.int64)
        return pack(X, slots, self.origin, origins, self.scale, self.basis, None, n_threads)
