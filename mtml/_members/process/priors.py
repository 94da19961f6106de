"""The prior on the covariance. Its logarithms are the medians' plus some factors' loadings.

A column's slope, bend and weight in the metric all load on one factor for its relevance, so a
column that shows in one way is looked for in the others. The constants were set on the tuning
tables of `bench.predictors`, where halving or doubling one moves the error by under 1 %.
"""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from ..._types import Array
from ..protocol import Problem
from .covariance import SCALARS, Covariance
from .inputs import Design

# Widths of the factors of a term; of a column, in all terms and in one; of a ramp; of a task.
TERM = 1.5
RELEVANCE = 1.0
COLUMN = 0.7
RAMP = 1.3
TASK_NOISE = 0.35
TASK_DEVIATION = 0.4
# Widths of what a target has of its own: in a term, and in a column's slope and bends.
OWN_TERM = 0.7
OWN_COLUMN = 0.7
RAW_UNITS = 1.0  # of the power of a column's spread that its variances follow
# The plain process: its function's variance, in amplitudes, and the sum of its metric's weights.
PLAIN_FUNCTION = 3.0
PLAIN_METRIC = 2.5
TAILS = 4.0  # Student's degrees of freedom: one column or task may be far from the others


class Prior:
    """Factors, each with its loadings and about the curvature that the evidence will give it."""

    def __init__(self, medians: Covariance) -> None:
        self.medians = medians
        self.at = medians.like(np.arange(len(medians.flat())))  # positions in a flat covariance
        self.factors: list[tuple[Array, Array, float]] = []
        self.n_common = 0  # the first so many factors are those of all targets
        self.has_slopes = False  # if so, the first two factors are the slopes' and the noise's

    @classmethod
    def of(
        cls,
        problem: Problem,
        design: Design,
        amplitude: float,
        sizes: Array,
        n_blocks: int,
        n_targets: int = 1,
    ) -> Self:
        """``sizes``, (n_tasks,), counts each task's rows in the blocks of the evidence."""
        features, ramps, coded = design.units(problem)
        prior = cls(_medians(problem, design, amplitude))
        at = prior.at
        is_flagged = design.n_flagged > 0
        # A category that comes after the fit is an effect, as large as its column's others.
        lines = np.append(at.slopes[: len(features)], at.effects[:-1][is_flagged])
        terms = [
            (lines, np.append(features, coded[is_flagged])),
            (at.slopes[len(features) :], ramps),
            (at.task_slopes, features),
            (at.metric[: len(features)], features),
            (at.metric[len(features) :], ramps),
        ]
        prior.has_slopes = len(lines) > 0
        prior._add(lines, TERM, 2 * n_blocks)
        prior._add(at.noise, TERM, sizes.sum() / 3)
        for rows in (*(rows for rows, _ in terms[1:]), *(getattr(at, s) for s in SCALARS[1:])):
            prior._add(rows, TERM, 2 * n_blocks)
        for row in at.effects[np.append(~is_flagged, True)]:
            prior._add(np.array([row]), TERM, 5 * n_blocks)
        rows, units = map(np.concatenate, zip(*terms, strict=True))
        curvature = n_blocks * min(1, 10 / max(len(np.unique(features)), 1)) / 2
        prior._add_each(rows, units, RELEVANCE, curvature)
        for term in terms:
            prior._add_each(*term, COLUMN, curvature)
        # A threshold shows in one ramp, as a bend and in the metric alike.
        for pair in zip(terms[1][0], terms[-1][0], strict=True):
            prior._add(np.array(pair), RAMP, curvature / 3)
        prior._add(rows, RAW_UNITS * _log_spreads(problem, units), n_blocks)
        prior.n_common = len(prior.factors)
        if n_targets > 1:
            prior._add(at.noise, TERM, sizes.sum() / 3)
            prior._add_own(terms[:3], np.append(~is_flagged, True), n_blocks, curvature)
        for task in np.flatnonzero(sizes).tolist():
            prior._add_task(task, sizes[task])
        return prior

    @classmethod
    def plain(
        cls, problem: Problem, design: Design, amplitude: float, sizes: Array, n_blocks: int
    ) -> Self:
        """A function of all columns alike and, for numbers, a ridge regression. As `of`.

        Few rows cannot tell which of many columns matter, and this one does not try.
        """
        features, _, _ = design.units(problem)
        usual = _medians(problem, design, amplitude)
        is_feature = np.arange(len(usual.metric)) < len(features)
        spreads = design.training(problem, np.arange(len(problem.y))).linear.var(axis=0)
        medians = replace(
            usual,
            function=PLAIN_FUNCTION / 0.2 * usual.function,
            metric=PLAIN_METRIC / 0.2 * usual.metric * is_feature,
            slopes=usual.slopes * is_feature * problem.are_numbers / np.maximum(spreads, 1),
            task_slopes=0 * usual.task_slopes,
        )
        prior = cls(medians)
        at = prior.at
        terms = [at.function, at.task_function, at.level, at.drift, at.task_drift]
        terms += list(at.effects[:, None])
        # Laplace's evidence would flatten a function of classes until it added nothing.
        free = [at.metric, at.slopes, *terms] if problem.are_numbers else terms[2:]
        for rows in free:
            prior._add(rows, TERM, 2 * n_blocks)
        prior._add(
            at.metric[: len(features)], RAW_UNITS * _log_spreads(problem, features), n_blocks
        )
        prior.n_common = len(prior.factors)
        prior._add(at.noise, 2 * TERM, sizes.sum() / 3)
        for rows in free[problem.are_numbers :]:
            prior._add(rows, OWN_TERM, 2 * n_blocks)
        for task in np.flatnonzero(sizes).tolist():
            prior._add_task(task, sizes[task])
        return prior

    @classmethod
    def for_task(cls, fitted: Covariance, design: Design, task: int, size: int) -> Self:
        """Frees only one task's factors, and the effects of categories that came after the fit."""
        noise, deviation = fitted.noise.copy(), fitted.deviation.copy()
        noise[task], deviation[task] = noise[-1], deviation[-1]
        prior = cls(replace(fitted, noise=noise, deviation=deviation))
        # It had no say in the common variances, so it may lie further from them.
        prior._add_task(task, size, breadth=2)
        for row in prior.at.effects[:-1][design.n_flagged > 0]:
            prior._add(np.array([row]), TERM, 1)
        return prior

    def _add(self, rows: Array, width: Array | float, curvature: float) -> None:
        """A factor that moves the logarithms at ``rows`` by ``width`` for each deviation."""
        if len(rows):
            self.factors.append((rows, np.zeros(len(rows)) + width, curvature))

    def _add_each(self, rows: Array, units: Array, width: float, curvature: float) -> None:
        order = np.argsort(units, kind="stable")
        for part in np.split(rows[order], 1 + np.flatnonzero(np.diff(units[order]))):
            self._add(part, width, curvature)

    def _add_own(
        self, slopes: list[tuple[Array, Array]], is_effect: Array, n_blocks: int, curvature: float
    ) -> None:
        """One target's size in all terms, in each term, and in each column's ``slopes``."""
        terms = [rows for rows, _ in slopes] + [getattr(self.at, name) for name in SCALARS[1:]]
        terms += list(self.at.effects[is_effect, None])
        for rows in (np.concatenate(terms), *terms):
            self._add(rows, OWN_TERM, 2 * n_blocks)
        rows, units = map(np.concatenate, zip(*slopes, strict=True))
        self._add_each(rows, units, OWN_COLUMN, curvature)

    def _add_task(self, task: int, size: int, breadth: float = 1) -> None:
        self._add(self.at.deviation[[task]], breadth * TASK_DEVIATION, min(size / 20, 3))
        self._add(self.at.noise[[task]], breadth * TASK_NOISE, size / 3)

    def loadings(self) -> tuple[sparse.csc_array, Array]:
        """The matrix of them, and about the precision that the evidence gives each factor."""
        rows, widths, curvatures = zip(*self.factors, strict=True)
        ends = np.cumsum([0, *map(len, rows)])
        shape = len(self.medians.flat()), len(rows)
        matrix = sparse.csc_array((np.concatenate(widths), np.concatenate(rows), ends), shape)
        squares = np.add.reduceat(matrix.data**2, ends[:-1]) / np.diff(ends)
        return matrix, squares * curvatures


def joint_loadings(priors: list[Prior]) -> tuple[sparse.csc_array, Array]:
    """On their flat covariances, one after another; and each factor's posterior deviation."""
    matrices, precisions = zip(*(prior.loadings() for prior in priors), strict=True)
    if len(priors) == 1:
        return matrices[0], (1 + precisions[0]) ** -0.5
    n_common = priors[0].n_common
    common = sparse.vstack([matrix[:, :n_common] for matrix in matrices])
    own = sparse.block_diag([matrix[:, n_common:] for matrix in matrices])
    summed = np.sum([values[:n_common] for values in precisions], axis=0)
    joined = np.concatenate([summed, *(values[n_common:] for values in precisions)])
    return sparse.csc_array(sparse.hstack([common, own])), (1 + joined) ** -0.5


def penalty(factors: Array) -> tuple[float, Array]:
    """Their negative log density, and its gradient."""
    value = (TAILS + 1) / 2 * np.log1p(factors**2 / TAILS).sum()
    return value, (TAILS + 1) * factors / (TAILS + factors**2)


def _log_spreads(problem: Problem, units: Array) -> Array:
    """Columns in one unit, such as pixels, may matter in proportion to their spread."""
    spreads = np.zeros(units.max(initial=0) + 1)
    logs = np.log(np.maximum(problem.features.raw_sizes, 0.03))
    spreads[problem.numeric_units] = logs - logs.sum() / max(len(logs), 1)
    return spreads[units]


def _medians(problem: Problem, design: Design, amplitude: float) -> Covariance:
    """For an f whose variance is about ``amplitude``. A term that is zero stays so."""
    features, ramps, _ = design.units(problem)
    n_units = max(len(np.unique(features)), 1)
    shared = np.array([0 if design.nests else amplitude])
    specific = np.array([5 * amplitude if design.nests else amplitude])
    has_time = problem.time_cell is not None
    effects = np.where(design.n_flagged > 0, 0.2 / n_units, 0.05)
    n_screened = len(design.screened.units)
    counts = len(features), len(ramps) - n_screened, n_screened
    slopes = np.repeat([0.2 / n_units, 0.05 / n_units, 0.02], counts)
    # A ramp in time would take up a trend, and then stay flat in the future. The drift bends there.
    time_unit = problem.numeric_units[problem.features.numeric == problem.time_cell]
    is_used = np.ones(len(slopes))
    is_used[len(features) + np.flatnonzero(np.isin(ramps[: counts[1]], time_unit))] = 0
    task_slopes = np.full(len(features), 0.05 / n_units)
    task_slopes[design.screened.sloped] = 0.03
    return Covariance(
        constant=shared,
        level=0.05 * specific,
        function=0.2 * shared,
        task_function=0.03 * specific,
        drift=0.05 * has_time * shared,
        task_drift=0.05 * has_time * specific,
        slopes=slopes * is_used * shared,
        task_slopes=task_slopes * specific,
        metric=0.2 / n_units * is_used,
        effects=np.append(effects, 0.05) * amplitude,
        deviation=np.ones(len(problem.data.ids) + 1),
        noise=np.full(len(problem.data.ids) + 1, 0.4),
    )
