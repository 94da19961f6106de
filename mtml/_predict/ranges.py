"""Values that lie far outside anything seen at fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._members.protocol import Problem
from .._text import listed
from .._types import Array
from .._warnings import warn

# A value is far at this many times the range of a column's training values beyond its ends; or at
# the second, in a column that mostly holds one value and whose range so says little.
FAR = 6.0
FAR_IF_SPARSE = 100.0
# These stand for a missing value once they lie a whole range beyond the ends.
CODES = (-99999, -9999, -999, -99, -9, 99, 999, 9999, 99999)
FEWEST_SHIFTED = 10  # rows that can show a change of unit
SHIFTED_FRACTION = 0.9


@dataclass(frozen=True)
class Ranges:
    cells: Array  # (n_watched,) the numbers that varied; time is expected to leave its range
    lows: Array  # (n_watched,)
    highs: Array  # (n_watched,)
    medians: Array  # (n_watched,)
    limits: Array  # (n_watched,) in ranges

    @classmethod
    def of(cls, problem: Problem) -> Self:
        features = problem.features
        lows, highs = (end.reduce(problem.cells)[features.numeric] for end in (np.fmin, np.fmax))
        is_watched = (problem.roles[features.numeric] == "number") & (highs > lows)
        is_watched &= (features.numeric != problem.time_cell) & (not features.are_directions)
        is_sparse = np.mean(problem.sampled_cells[:, features.numeric] == features.fills, 0) > 0.5
        limits = np.where(is_sparse, FAR_IF_SPARSE, FAR)
        return cls(
            *(v[is_watched] for v in (features.numeric, lows, highs, features.fills, limits))
        )

    def far(self, cells: Array, names: Callable[[], list[str]]) -> Array | None:
        """A mask like ``cells``, (n_samples, n_cells), of the far values; None if there are none.

        It warns of them, and of a column whose values are nearly all out of range.
        """
        values = cells[:, self.cells]
        beyond = np.fmax(values / 2 - self.highs / 2, self.lows / 2 - values / 2)
        if not (beyond > 0).any():
            return None
        spans = self.highs / 2 - self.lows / 2
        is_far = (beyond / self.limits > spans) | ((beyond > spans) & np.isin(values, CODES))
        is_shifted = np.mean(beyond > 0, axis=0) > SHIFTED_FRACTION
        for at in np.flatnonzero(
            is_shifted & (len(values) >= FEWEST_SHIFTED) & ~is_far.any(axis=0)
        ):
            usual, found = self.medians[at], np.nanmedian(values[:, at])
            if not 0.6 * abs(usual) < np.sign(usual) * found < abs(usual) / 0.6:
                warn(
                    f"Column {names()[self.cells[at]]!r} lies outside its range at fit, "
                    f"{self.lows[at]:.4g} to {self.highs[at]:.4g}, in nearly every row: its median "
                    f"is {found:.4g}. Check that it is in the same unit."
                )
        if not is_far.any():
            return None
        rows, columns = np.nonzero(is_far)
        warn(
            f"Values far outside anything seen at fit, such as {values[rows[0], columns[0]]:.4g}, "
            f"are in column {listed([names()[at] for at in self.cells[np.unique(columns)]])}, in "
            f"{len(np.unique(rows)):,} of {len(cells):,} rows. They count mostly as missing, and "
            "make the prediction less sure. Look for a missing-value code or another unit."
        )
        mask = np.zeros(cells.shape, dtype=bool)
        mask[:, self.cells] = is_far
        return mask
