"""From cells to features: missing values filled and flagged, categories flagged, numbers scaled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._columns.category import UNSEEN_CATEGORY
from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._linalg.lengths import unit_rows
from .._linalg.matrices import evenly_spaced
from .._types import Array
from .ramps import Ramps

# "raw" keeps the columns' own units, "scaled" gives each the same deviation, and "squashed" also
# draws in their tails. "stepped" is that of `ramps`. "unit" keeps rows of unit length as they are,
# up to one factor.
TABLE_SCALINGS = ("scaled", "raw", "squashed", "stepped")
SCALINGS = (*TABLE_SCALINGS, "unit")
LENGTH_TOLERANCE = 0.01  # embeddings are often stored with three digits
MOST_LEVELS = 64  # of a column of categories; rarer ones count as unseen
# Makes a difference of category about as large as a usual difference in a scaled number.
FLAG_SIZE = 1.2
# Past this many deviations a value counts only by its logarithm, so that none can rule.
TAIL = 4.0
VECTOR_VARIANCE = 4.0  # of the cells of one vector together, where a number has 1
SAMPLED_ROWS = 20_000  # that show a column's scale and shape
FEATURED_ROWS = 4096  # at once, to bound the temporary arrays


@saved(
    "mtml.predictor.Features",
    numeric=Field("numeric", checks.vector("i", "n_numeric")),
    fills=Field("fills", checks.vector("f", "n_numeric")),
    centres=Field("centres", checks.vector("f", "n_numeric")),
    deviations=Field("deviations", checks.vector("f", "n_numeric")),
    raw_sizes=Field("raw_sizes", checks.vector("f", "n_numeric")),
    bulks=Field("bulks", checks.vector("f", "n_numeric")),
    flagged=Field("flagged", checks.vector("i", "n_flags")),
    levels=Field("levels", checks.vector("i", "n_flags")),
    shares=Field("frequencies", checks.vector("f", "n_flags")),
    steps=Field("ramps", checks.optional(checks.instance(Ramps))),
    are_directions=Field("are_directions", checks.instance(bool), False),
)
@dataclass(frozen=True)
class Features:
    """The features are the numeric columns, and then the flags."""

    numeric: Array  # (n_numeric,) the columns of numbers
    fills: Array  # (n_numeric,) medians
    centres: Array  # (n_numeric,)
    deviations: Array  # (n_numeric,)
    raw_sizes: Array  # (n_numeric,) the deviations, over their root mean square
    bulks: Array  # (n_numeric,) the width of the middle half of the values, in deviations
    flagged: Array  # (n_flags,) the column that each flag looks at
    levels: Array  # (n_flags,) the category that raises it, or -1 for a missing value
    frequencies: Array  # (n_flags,) how often it is raised
    ramps: Ramps | None  # None if they would be too many, or no more than the numbers
    are_directions: bool = False  # whether each row's numbers have unit length, as embeddings do

    @classmethod
    def of(cls, cells: Array, roles: Array, sources: Array | None = None) -> Self:
        """From the training rows' cells, (n_samples, n_cells), and each cell's role and column."""
        roles = np.asarray(roles)
        sources = np.arange(len(roles)) if sources is None else np.asarray(sources)
        numeric = np.flatnonzero(roles != "code")
        # One flag serves all the cells that are missing together.
        patterns = np.packbits(np.isnan(cells), axis=0).T
        firsts = {patterns[at].tobytes(): at for at in np.flatnonzero(patterns.any(axis=1))[::-1]}
        flags = [(int(column), -1) for column in sorted(firsts.values())]
        for column in np.flatnonzero(roles == "code"):
            counts = np.bincount(cells[cells[:, column] >= 0, column].astype(int))
            flags += [
                (int(column), level) for level in np.argsort(-counts, kind="stable")[:MOST_LEVELS]
            ]
        flagged, levels = np.array(flags, dtype=np.int64).reshape(-1, 2).T.copy()
        frequencies = _raised(cells, flagged, levels).mean(axis=0)
        sample = cells[evenly_spaced(len(cells), SAMPLED_ROWS)]
        fills, centres, deviations, raw_sizes, bulks = _scales(sample[:, numeric])
        for source in np.unique(sources[roles == "vector"]):
            at = sources[numeric] == source
            deviations[at] = np.linalg.norm(deviations[at]) / np.sqrt(VECTOR_VARIANCE)
            raw_sizes[at] = bulks[at] = 1
        scales = fills, centres, deviations, raw_sizes, bulks
        plain = cls(numeric, *scales, flagged, levels, frequencies, None)
        if _are_directions(sample[:, numeric]):
            return replace(plain, are_directions=True)
        return replace(plain, ramps=Ramps.of(plain.numbers(sample, "scaled")))

    def _verify_saved(self) -> None:
        are_positive = (self.deviations > 0).all() and (self.bulks > 0).all()
        checks.require(are_positive, "has a scale that is not positive")
        checks.require(self.ramps is None or self.ramps.fit_in(len(self.numeric)), "has odd ramps")

    @property
    def scalings(self) -> tuple[str, ...]:
        """Those that differ from each other. The first is the plain one."""
        if self.are_directions:
            return ("unit",)
        if len(self.numeric) == 0:
            return TABLE_SCALINGS[:1]
        return TABLE_SCALINGS[:-1] if self.ramps is None else TABLE_SCALINGS

    def width(self, scaling: str) -> int:
        """The number of features."""
        ramps = self.ramps if scaling == "stepped" else None
        return len(self.numeric if ramps is None else ramps.columns) + len(self.flagged)

    def __call__(self, cells: Array, scaling: str) -> Array:
        """From (n_samples, n_columns) to (n_samples, n_features)."""
        F = np.empty((len(cells), self.width(scaling)))
        for first, stop in batches(len(cells), FEATURED_ROWS):
            F[first:stop] = self._of_block(cells[first:stop], scaling)
        return F

    def plain(self, cells: Array) -> Array:
        return self(cells, self.scalings[0])

    def _of_block(self, cells: Array, scaling: str) -> Array:
        z = self.numbers(cells, scaling)
        flags = _raised(cells, self.flagged, self.levels) - self.frequencies
        # A category that was never seen is no evidence either way.
        is_category = ~np.isin(self.flagged, self.numeric)
        flags[is_category & (cells[:, self.flagged] == UNSEEN_CATEGORY)] = 0
        return np.hstack([z, FLAG_SIZE * flags])

    @property
    def with_missing(self) -> Array:
        """The cells whose missing values are flagged."""
        return self.flagged[self.levels < 0]

    def numbers(self, cells: Array, scaling: str) -> Array:
        """The numeric features alone. The scaling may also be "linear", which tames nothing."""
        values = cells[:, self.numeric]
        values = np.where(np.isnan(values), self.fills, values)
        if self.are_directions:
            return unit_rows(values) * np.sqrt(values.shape[1])
        with np.errstate(over="ignore"):
            z = np.clip(values / self.deviations - self.centres / self.deviations, -1e100, 1e100)
        if scaling == "linear":
            return z
        if scaling == "squashed":
            return np.arcsinh((z - (self.fills - self.centres) / self.deviations) / self.bulks)
        if scaling == "raw":
            return tamed(z * self.raw_sizes, TAIL * np.maximum(self.raw_sizes, 1))
        z = tamed(z, TAIL)
        return self.ramps(z) if scaling == "stepped" and self.ramps is not None else z


def _are_directions(values: Array) -> bool:
    """Rows that flag one category, or that one column rules, can have unit length too."""
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    are_unit = np.all(np.abs(lengths - 1) < LENGTH_TOLERANCE)
    return bool(are_unit and np.any(values % 1) and np.mean(values**2, axis=0).max() < 0.9)


def _raised(cells: Array, flagged: Array, levels: Array) -> Array:
    looked_at = cells[:, flagged]
    return np.where(levels < 0, np.isnan(looked_at), looked_at == levels)


def tamed(z: Array, limit: Array | float) -> Array:
    inside = np.clip(z, -limit, limit)
    excess = z - inside
    return inside + np.copysign(np.log1p(np.abs(excess)), excess) if excess.any() else z


def _scales(values: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The fills, centres, deviations, raw sizes and bulks of the columns of ``values``."""
    if values.shape[1] == 0:
        return (np.empty(0),) * 5
    is_missing = np.isnan(values)
    fills = np.nanmedian(np.where(is_missing.all(axis=0), 0, values), axis=0)
    values = np.where(is_missing, fills, values)
    # Working in each column's largest value keeps the squares in range.
    peaks = np.abs(values).max(axis=0)
    peaks[peaks == 0] = 1
    low, lower, upper, high = np.quantile(values / peaks, [0.05, 0.25, 0.75, 0.95], axis=0)
    reach = np.where(high > low, 3 * (high - low), np.inf)
    calm = np.clip(values / peaks, low - reach, high + reach)
    widths = calm.std(axis=0) * (np.ptp(calm, axis=0) > 0)
    deviations = np.maximum(np.where(widths > 0, widths, 1) * peaks, 1e-300)
    raw_sizes = np.where(widths > 0, deviations, 0)
    raw_sizes /= raw_sizes.max() or 1
    raw_sizes /= np.sqrt(np.mean(raw_sizes**2)) or 1
    bulks = np.where(upper > lower, (upper - lower) / np.where(widths > 0, widths, 1), 1)
    return fills, calm.mean(axis=0) * peaks, deviations, raw_sizes, np.maximum(bulks, 0.05)
