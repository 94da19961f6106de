"""How y arises from the process f. Each likelihood is seen through a Gaussian stand-in.

In the methods, ``rows`` are training rows, and f is (n_rows, n_outputs).
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import special

from ..._io import checks
from ..._io.state import Field, saved
from ..._types import Array
from ..protocol import Forecast, Problem
from ..units import Units

OUTLYING = 3.0  # deviations; a row further off counts as if its noise put it just there
OUTLYING_AMOUNT = 4.0  # the same, but only for the covariance: the tail is part of the mean
LEAST_CURVATURE = 1e-4
REACH = 12.0  # of f under the log link: e¹² times the usual amount


@dataclass(frozen=True)
class Working:
    """The observations z = f + noise that have the likelihood's slope and curvature at f."""

    z: Array  # (n_rows, n_outputs)
    known: Array  # (n_rows,) the part of the noise's variance that the likelihood fixes
    dispersed: Array  # (n_rows,) the part that is a multiple of the task's dispersion
    n_free: float = 1.0  # outputs that vary freely

    def noise(self, dispersion: Array) -> Array:
        return self.known + dispersion * self.dispersed


class Likelihood:
    title: ClassVar[str]
    unit: ClassVar[str]  # in which effects are told
    amplitude: ClassVar[float] = 1.0  # the usual variance of f
    rounds: ClassVar[tuple[int, ...]] = (20, 12, 8)  # evaluations of the evidence after each new z

    def start(self, problem: Problem, rows: Array) -> Array:
        """A first f."""
        raise NotImplementedError

    def working(self, problem: Problem, rows: Array, f: Array, dispersion: Array) -> Working:
        """``dispersion`` is (n_rows,)."""
        raise NotImplementedError

    def for_evidence(
        self, problem: Problem, rows: Array, f: Array, left_out: Array, dispersion: Array
    ) -> Working:
        """What the covariance is learned from. ``left_out`` is f, each row's without that row."""
        return self.working(problem, rows, f, dispersion)

    def forecast(
        self, tasks: Array, f: Array, unlearned: Array, variance: Array | None, dispersion: Array
    ) -> Forecast:
        """From f's posterior mean and ``variance``, of which ``unlearned`` is all prior."""
        raise NotImplementedError

    def updated(self, problem: Problem, task: int) -> Self:
        raise NotImplementedError

    def check_shapes(self, problem: Problem) -> None:
        raise NotImplementedError


@saved(
    "mtml.predictor.Normal",
    units=Field("units", checks.instance(Units)),
)
@dataclass(frozen=True)
class Normal(Likelihood):
    """Gaussian noise with heavy tails: past OUTLYING deviations, a row pulls less and less."""

    units: Units
    title = "normal noise with heavy tails"
    unit = "y"
    rounds = (60, 24)

    def start(self, problem: Problem, rows: Array) -> Array:
        return self.units.standardised(problem.y[rows], problem.data.task[rows])[:, None]

    def working(self, problem: Problem, rows: Array, f: Array, dispersion: Array) -> Working:
        z = self.start(problem, rows)
        excess = np.maximum(1, (z - f)[:, 0] ** 2 / (OUTLYING**2 * dispersion))
        return Working(z, np.zeros(len(z)), excess / problem.relative_weights[rows])

    def forecast(
        self, tasks: Array, f: Array, unlearned: Array, variance: Array | None, dispersion: Array
    ) -> Forecast:
        scales = self.units.scales[tasks]
        std = None if variance is None else scales * np.sqrt(variance + dispersion)
        return Forecast((self.units.centres[tasks] + scales * f[:, 0])[:, None], std)

    def updated(self, problem: Problem, task: int) -> Self:
        return replace(self, units=self.units.updated(problem.units, task))

    def check_shapes(self, problem: Problem) -> None:
        checks.require(problem.are_numbers, "has a likelihood of numbers")
        checks.require(len(self.units.scales) == len(problem.data.ids) + 1, "has other tasks")


@saved(
    "mtml.predictor.LogLink",
    means=Field("means", checks.floats("n_tasks")),
    power=Field("power", checks.positive),
    are_counts=Field("are_counts", checks.instance(bool)),
)
@dataclass(frozen=True)
class LogLink(Likelihood):
    """The mean is μ = means · exp(f), and the variance [counts] μ + dispersion · μ^power.

    That is the negative binomial for counts, the gamma for positive amounts, and Tweedie's for
    amounts with zeros. Only those two moments are assumed.
    """

    means: Array  # (n_tasks + 1,)
    power: float
    are_counts: bool
    unit = "log ratio"
    amplitude = 0.7

    @classmethod
    def of(cls, problem: Problem) -> Self:
        y = problem.y
        are_counts = bool(np.all(y % 1 == 0) and np.quantile(np.unique(y), 0.25) < 100)
        means = problem.units.typical_means
        return cls(means, 2.0 if are_counts or y.min() > 0 else 1.5, are_counts)

    @property
    def title(self) -> str:  # type: ignore[override]
        return "counts" if self.are_counts else "amounts" + " with zeros" * (self.power < 2)

    def _ratios(self, problem: Problem, rows: Array) -> Array:
        # A later row may be below zero, and then counts as zero.
        return np.maximum(problem.y[rows], 0)[:, None] / self.means[problem.data.task[rows], None]

    def start(self, problem: Problem, rows: Array) -> Array:
        ratios = self._ratios(problem, rows)
        return np.log((ratios + 1) / 2) if problem.y.min() <= 0 else np.log(ratios) / 2

    def working(self, problem: Problem, rows: Array, f: Array, dispersion: Array) -> Working:
        fitted = np.exp(np.clip(f, -REACH, REACH))
        known, dispersed = self._relative_variances(problem.data.task[rows], fitted[:, 0])
        z = f + self._ratios(problem, rows) / fitted - 1
        return Working(z, known / problem.weights[rows], dispersed / problem.relative_weights[rows])

    def for_evidence(
        self, problem: Problem, rows: Array, f: Array, left_out: Array, dispersion: Array
    ) -> Working:
        """Around its own fit a row would show no noise, and f would learn to follow every one."""
        working = self.working(problem, rows, left_out, dispersion)
        squares = (working.z - left_out)[:, 0] ** 2 / problem.relative_weights[rows]
        excess = np.maximum(1, squares / (OUTLYING_AMOUNT**2 * working.noise(dispersion)))
        return replace(working, known=excess * working.known, dispersed=excess * working.dispersed)

    def _relative_variances(self, tasks: Array, fitted: Array) -> tuple[Array, Array]:
        return self.are_counts / (self.means[tasks] * fitted), fitted ** (self.power - 2)

    def forecast(
        self, tasks: Array, f: Array, unlearned: Array, variance: Array | None, dispersion: Array
    ) -> Forecast:
        fitted = np.exp(np.clip(f[:, 0] + np.minimum(unlearned, 2) / 2, -REACH, REACH))
        mean = self.means[tasks] * fitted
        if variance is None:
            return Forecast(mean[:, None])
        known, dispersed = self._relative_variances(tasks, fitted)
        growth = np.exp(np.minimum(variance, REACH))
        relative = known + dispersion * dispersed * growth + growth - 1
        return Forecast(mean[:, None], mean * np.sqrt(relative))

    def updated(self, problem: Problem, task: int) -> Self:
        means = np.insert(self.means, -1, self.means[[-1] * (task == len(self.means) - 1)])
        found = problem.units.typical_means
        means[task] = means[-1] if found[task] == found[-1] else found[task]
        return replace(self, means=means)

    def check_shapes(self, problem: Problem) -> None:
        checks.require(problem.are_numbers and self.means.min() > 0, "has a likelihood of amounts")
        checks.require(len(self.means) == len(problem.data.ids) + 1, "has other tasks")


@saved(
    "mtml.predictor.Softmax",
    frequencies=Field("frequencies", checks.floats("n_tasks", "n_classes")),
)
@dataclass(frozen=True)
class Softmax(Likelihood):
    """Class probabilities in proportion to frequencies · exp(f), with one output for each class.

    All outputs of a row are given their mean curvature, so that one matrix serves them all. With
    two classes that is exact; with more it steers the search for the mode, which is still exact.
    """

    frequencies: Array  # (n_tasks + 1, n_classes), or (1, n_classes) if all tasks share them
    title = "classes"
    unit = "log odds"
    amplitude = 2.0

    @classmethod
    def of(cls, problem: Problem, pools: bool) -> Self:
        totals = np.zeros((len(problem.data.ids) + 1, problem.n_outputs))
        np.add.at(totals, (problem.data.task, problem.y), problem.weights)
        totals[-1] = totals.sum(axis=0)
        return cls((totals / totals.sum(axis=1, keepdims=True))[-1 if pools else 0 :])

    def _probabilities(self, tasks: Array, f: Array, sharpness: Array | float = 1.0) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(self.frequencies)[tasks if len(self.frequencies) > 1 else [0]]
        return special.softmax(sharpness * (logs + f), axis=1)

    def start(self, problem: Problem, rows: Array) -> Array:
        return np.zeros((len(rows), problem.n_outputs))

    def working(self, problem: Problem, rows: Array, f: Array, dispersion: Array) -> Working:
        p = self._probabilities(problem.data.task[rows], f)
        n_free = max(
            np.count_nonzero(
                self.frequencies[:-1] if len(self.frequencies) > 1 else self.frequencies, axis=1
            ).mean()
            - 1,
            1,
        )
        curvature = np.maximum((1 - np.einsum("ij,ij->i", p, p)) / n_free, LEAST_CURVATURE)
        p[np.arange(len(rows)), problem.y[rows]] -= 1
        z = f - p / curvature[:, None]
        return Working(z, 1 / (curvature * problem.weights[rows]), np.zeros(len(rows)), n_free)

    def forecast(
        self, tasks: Array, f: Array, unlearned: Array, variance: Array | None, dispersion: Array
    ) -> Forecast:
        # The logistic function's mean under a Gaussian, as the probit's. A logit is two outputs.
        return Forecast(self._probabilities(tasks, f, (1 + np.pi * unlearned[:, None] / 4) ** -0.5))

    def updated(self, problem: Problem, task: int) -> Self:
        return self.of(problem, len(self.frequencies) == 1)

    def check_shapes(self, problem: Problem) -> None:
        n_rows, n_classes = self.frequencies.shape
        is_sound = n_rows in (1, len(problem.data.ids) + 1) and n_classes == problem.n_outputs
        is_sound &= self.frequencies.min() >= 0 and self.frequencies.any(axis=1).all()
        checks.require(is_sound and not problem.are_numbers, "has odd classes")
