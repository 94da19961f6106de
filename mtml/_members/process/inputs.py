"""What the process sees of a row: its slopes' features, its place under the metric, its levels."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..._columns.category import UNSEEN_CATEGORY
from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.matrices import evenly_spaced
from ..._types import Array
from ..features import TAIL, VECTOR_VARIANCE, tamed
from ..protocol import SAMPLED_ROWS, Problem
from .screening import Screened

FLAGGED_LEVELS = 32  # a column with more categories is a random effect alone
SCREENED_CLASSES = 10
NO_LEVEL = -1
NEW_LEVEL = 2**32  # that no training row has


@dataclass(frozen=True)
class Inputs:
    linear: Array  # (n_samples, n_features + n_ramps)
    smooth: Array  # the same, with the numbers' tails drawn in; ramps let a metric find thresholds
    levels: Array  # (n_samples, n_effects) a code in each random effect; the subject's is last
    time: Array  # (n_samples,) from 0 to 1 over the training rows; all 0 if there is none
    task: Array  # (n_samples,)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def single(self) -> Self:
        """In float32. A covariance is computed in the precision of its inputs."""
        floats = {
            name: getattr(self, name).astype(np.float32) for name in ("linear", "smooth", "time")
        }
        return replace(self, **floats)


@saved(
    "mtml.predictor.Design",
    limits=Field("limits", checks.vector("f", "n_numeric")),
    centres=Field("centres", checks.vector("f", "n_numeric")),
    widths=Field("widths", checks.vector("f", "n_numeric")),
    coded=Field("coded", checks.vector("i", "n_coded")),
    n_flagged=Field("n_flagged", checks.vector("i", "n_coded")),
    span=Field("span", checks.floats("n_pair")),
    screened=Field("screened", checks.instance(Screened)),
    is_single=Field("is_single", checks.instance(bool)),
    shifts=Field("shifts", checks.optional(checks.floats("n_tasks", "n_cells"))),
    nests=Field("nests", checks.instance(bool)),
)
@dataclass(frozen=True)
class Design:
    """The features are the numbers, the flags of missing values, and the flags of categories."""

    limits: Array  # (n_numeric,) deviations, past which a slope follows only the logarithm
    centres: Array  # (n_numeric,) of the numbers that the metric sees
    widths: Array  # (n_numeric,) of the same
    coded: Array  # (n_coded,) the cells that hold categories
    n_flagged: Array  # (n_coded,) how many of their levels have flags; the others are an effect
    span: Array  # (2,) the first training time, and the length of the training times
    nests: bool  # whether a level in one task has nothing to do with that level in another
    shifts: Array | None  # (n_tasks + 1, n_cells) taken off each task's rows
    screened: Screened
    is_single: bool = False  # whether an exact posterior is worked out in float32

    @classmethod
    def of(
        cls, problem: Problem, shifts: Array | None = None, outputs: Array | None = None
    ) -> Self:
        """``outputs``, (n_samples, n_outputs), stands for `plain_y` among several targets."""
        features = problem.features
        rows = evenly_spaced(len(problem.y), SAMPLED_ROWS)
        cells = problem.cells[rows] - (0 if shifts is None else shifts[problem.data.task[rows]])
        z = features.numbers(cells, "linear")
        # A column with no outlier may be followed past its range.
        limits = np.where(np.abs(z).max(axis=0) > TAIL, TAIL, 1e100)
        squashed = features.numbers(cells, "squashed")
        squares = np.bincount(problem.numeric_units, squashed.var(axis=0))[problem.numeric_units]
        is_vector = np.bincount(problem.numeric_units)[problem.numeric_units] > 1
        widths = np.sqrt(
            np.where(squares > 1e-20, squares, 1) / np.where(is_vector, VECTOR_VARIANCE, 1)
        )
        coded = np.flatnonzero(problem.roles == "code")
        n_levels = 1 + np.nan_to_num(problem.cells[:, coded], nan=-1).max(axis=0).astype(np.int64)
        span = np.array([0.0, 1.0])
        if problem.time_cell is not None:
            times = problem.times(problem.cells)
            span = np.array([times.min(), np.ptp(times) or 1])
        n_flagged = n_levels * (n_levels <= FLAGGED_LEVELS)
        scales = limits, squashed.mean(axis=0), widths
        design = cls(*scales, coded, n_flagged, span, False, shifts, Screened.nothing())
        if problem.n_outputs > SCREENED_CLASSES:
            return design
        linear = design.training(problem, rows).linear
        n_features = len(design.units(problem)[0])
        candidates = tamed(linear[:, :n_features], TAIL)
        y = plain_y(problem, rows) if outputs is None else outputs[rows]
        screened = Screened.of(candidates, linear, y, problem.data.task[rows])
        if not problem.are_numbers:
            screened = screened.with_extremes(candidates, y)
        return replace(design, screened=screened)

    def units(self, problem: Problem) -> tuple[Array, Array, Array]:
        """Features that stand for one thing, as the flags of a column do, share their variances.

        It gives that unit for each of the features, each ramp and each coded cell. What was
        screened counts among the ramps, after the others.
        """
        numeric = problem.numeric_units
        missing = numeric.max(initial=-1) + 1 + np.arange(len(problem.features.with_missing))
        coded = numeric.max(initial=-1) + 1 + len(missing) + np.arange(len(self.coded))
        ramps = problem.features.ramps
        of_features = np.concatenate([numeric, missing, np.repeat(coded, self.n_flagged)])
        of_ramps = numeric[[] if ramps is None else ramps.columns]
        return of_features, np.append(of_ramps, of_features[self.screened.units]), coded

    def __call__(
        self, problem: Problem, cells: Array, tasks: Array, subjects: Array | None = None
    ) -> Inputs:
        """``subjects`` is (n_samples,). Without it, the rows are of subjects never seen."""
        features = problem.features
        cells = cells if self.shifts is None else cells - self.shifts[tasks]
        z = features.numbers(cells, "linear")
        smooth = (features.numbers(cells, "squashed") - self.centres) / self.widths
        codes = cells[:, self.coded]
        flags = [np.isnan(cells[:, features.with_missing])]
        flags += [codes[:, [at]] == np.arange(count) for at, count in enumerate(self.n_flagged)]
        ramps = [] if features.ramps is None else [features.ramps.within(tamed(z, TAIL))]
        if len(self.screened.units):
            ramps.append(self.screened(np.hstack([tamed(z, TAIL), *flags])))
        return Inputs(
            np.hstack([tamed(z, self.limits), *flags, *ramps], dtype=float),
            np.hstack(
                [smooth if features.are_directions else 1.25 * np.arcsinh(smooth), *flags, *ramps],
                dtype=float,
            ),
            self._levels(problem, codes, tasks, subjects),
            self.times(problem, cells),
            tasks,
        )

    def times(self, problem: Problem, cells: Array) -> Array:
        if problem.time_cell is None:
            return np.zeros(len(cells))
        return (problem.times(cells) - self.span[0]) / self.span[1]

    def training(self, problem: Problem, rows: Array) -> Inputs:
        group = problem.data.group
        subjects = None if group is None else group[rows]
        return self(problem, problem.cells[rows], problem.data.task[rows], subjects)

    def training_levels(self, problem: Problem, rows: Array) -> Array:
        """Their levels alone."""
        group = problem.data.group
        codes = problem.cells[:, self.coded][rows]
        return self._levels(
            problem, codes, problem.data.task[rows], group if group is None else group[rows]
        )

    def _levels(
        self, problem: Problem, codes: Array, tasks: Array, subjects: Array | None
    ) -> Array:
        levels = np.where(codes >= self.n_flagged, codes, NO_LEVEL).astype(np.int64)
        levels[codes == UNSEEN_CATEGORY] = NEW_LEVEL
        if subjects is None:
            subjects = np.full(len(codes), NO_LEVEL if problem.data.group is None else NEW_LEVEL)
        levels = np.column_stack([levels, subjects])
        if self.nests:
            levels += 2 * NEW_LEVEL * (tasks[:, None] + 1) * (levels != NO_LEVEL)
        return levels


def plain_y(problem: Problem, rows: Array) -> Array:
    """On a scale on which effects about add up, of shape (n_rows, n_outputs)."""
    y = problem.y[rows]
    if not problem.are_numbers:
        return 1.0 * (y[:, None] == np.arange(problem.n_outputs == 2, problem.n_outputs))
    tasks = problem.data.task[rows]
    if problem.are_amounts:
        return np.log1p(4 * y / problem.units.typical_means[tasks])[:, None]
    return problem.units.standardised(y, tasks)[:, None]
