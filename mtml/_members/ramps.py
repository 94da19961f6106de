"""Each number as a few ramps between its quantiles.

A linear head on them bends in each column, and a curved one compares rows by the ranks between
them, as a forest does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._types import Array

MOST_RAMPS = 6  # of a column
FEWEST_RAMPS = 3
MOST_FEATURES = 360


@saved(
    "mtml.predictor.Steps",
    columns=Field("columns", checks.array("i", "n_ramps")),
    lows=Field("lows", checks.floats("n_ramps")),
    highs=Field("highs", checks.floats("n_ramps")),
    heights=Field("heights", checks.floats("n_ramps")),
)
@dataclass(frozen=True)
class Ramps:
    columns: Array  # (n_ramps,) the number that each ramp follows
    lows: Array  # (n_ramps,) where it starts to rise
    highs: Array  # (n_ramps,) where it stops
    heights: Array  # (n_ramps,) such that the ramps of a column have a variance of 1 in all

    @classmethod
    def of(cls, z: Array) -> Self | None:
        """From (n_samples, n_numbers). None if there would be too many ramps, or nothing new."""
        n_ramps = min(MOST_RAMPS, MOST_FEATURES // max(z.shape[1], 1))
        if n_ramps < FEWEST_RAMPS or z.shape[1] == 0:
            return None
        knots = [_knots(values, n_ramps) for values in z.T]
        if max(map(len, knots)) <= 2:
            return None
        columns = np.repeat(np.arange(len(knots)), [len(own) - 1 for own in knots])
        lows = np.concatenate([own[:-1] for own in knots])
        highs = np.concatenate([own[1:] for own in knots])
        level = cls(columns, lows, highs, np.ones(len(columns)))
        variances = np.bincount(columns, level(z).var(axis=0))
        return cls(columns, lows, highs, variances[columns] ** -0.5)

    def _verify_saved(self) -> None:
        checks.require((self.lows < self.highs).all(), "has a ramp that does not rise")

    def fit_in(self, n_numbers: int) -> bool:
        return set(self.columns) <= set(range(n_numbers))

    def within(self, z: Array) -> Array:
        """From (n_samples, n_numbers) to (n_samples, n_ramps), which are level past their ends."""
        inside = np.clip(z[:, self.columns], self.lows, self.highs)
        return ((inside - self.lows) / (self.highs - self.lows) - 0.5) * self.heights

    def __call__(self, z: Array) -> Array:
        # Past the training rows the end ramps go on, so that a strange row stays far from them.
        is_end = np.diff(self.columns, prepend=-1, append=-1) != 0
        beyond = z[:, self.columns] - np.clip(z[:, self.columns], self.lows, self.highs)
        return self.within(z) + beyond * np.where(beyond < 0, is_end[:-1], is_end[1:])


def _knots(values: Array, n_ramps: int) -> Array:
    """Quantiles, among which the commonest value counts for no more than one ramp's share."""
    distinct, counts = np.unique(values, return_counts=True)
    capped = np.minimum(counts, max(1, (len(values) - counts.max()) // n_ramps))
    levels = np.linspace(0, 1, n_ramps + 1)
    return np.unique(np.quantile(distinct, levels, weights=capped, method="inverted_cdf"))
