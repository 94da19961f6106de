"""What held-out rows say of forecasts: how sure they may be, and the shape of their errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import optimize, special

from .._io import checks
from .._io.state import Field, saved
from .._members.protocol import Forecast, Problem
from .._types import Array

COVERAGE = 0.9
NORMAL_SCORES = np.linspace(-3.0, 3.0, 25)
# As many held-out units as count for as much as the model's own word: on the scale, and the shape.
SCALE_UNITS = 8
SHAPE_UNITS = 80
# Members are tuned on the rows that they are then tested on. That flatters their errors by about
# this many over the number of rows, as measured on tables of 150 to 1,400 rows.
TUNED_ROWS = 20
TAIL_ROWS = 3  # that must lie beyond an empirical quantile
SHARPNESS_WIDTH = 0.5  # of the prior on its logarithm


@saved(
    "mtml.predictor.Calibration",
    scale=Field("scale", checks.positive),
    quantiles=Field("quantiles", checks.optional(checks.floats("n_scores"))),
    pools=Field("pools", checks.instance(bool)),
    shift=Field("shift", checks.optional(checks.number)),
)
@dataclass(frozen=True)
class Calibration:
    """``scale`` multiplies a number's deviation, or the log odds of classes over their base rates.

    Amounts are compared on the scale of log(y + ``shift``), so their quantiles are never negative.
    """

    scale: float = 1.0
    # At NORMAL_SCORES: of the standardised errors, or of the probability given to the true class.
    # None takes the model at its word.
    quantiles: Array | None = None
    shift: float | None = None
    pools: bool = False  # if not, all tasks' base rates have no bearing on a row

    @classmethod
    def of_classes(cls, problem: Problem, rows: Array, probabilities: Array, pools: bool) -> Self:
        y = problem.y[rows]
        # A class of one row is unknown to the model that is asked about it.
        is_fair = (np.bincount(problem.y)[y] > 1) & (probabilities[np.arange(len(y)), y] > 0)
        y, probabilities, weights = (
            y[is_fair],
            probabilities[is_fair],
            problem.weights[rows][is_fair],
        )
        weights = weights / max(weights.mean(), 1) if len(y) else weights

        def loss(log_scale: float) -> float:
            found = cls(np.exp(log_scale), pools=pools).probabilities(problem, probabilities)[
                np.arange(len(y)), y
            ]
            fit = -weights @ np.log(np.maximum(found, 1e-300))
            return float(fit + (log_scale / SHARPNESS_WIDTH) ** 2 / 2)

        best = optimize.minimize_scalar(loss, bounds=(-3, 2), options={"xatol": 1e-2})
        calibration = cls(
            float(np.exp(best.x - np.clip(best.x, 0, np.log(_flattery(problem))))), pools=pools
        )
        if len(y) == 0:
            return calibration
        given = calibration.probabilities(problem, probabilities)[np.arange(len(y)), y]
        # A conformal quantile: a new row is as likely as any to be the least well predicted.
        levels = special.ndtr(NORMAL_SCORES)
        ranks = np.clip((levels * (len(y) + 1) - 1) / len(y), 0, 1)
        quantiles = np.quantile(given, ranks, weights=weights, method="inverted_cdf")
        stated = np.minimum(levels / problem.n_outputs, quantiles)
        return replace(calibration, quantiles=np.where(ranks > 0, quantiles, stated))

    def least_probability(self, coverage: float, n_classes: int) -> float:
        """That a class must have to be in a set that holds the true one so often."""
        stated = (1 - coverage) / n_classes
        if self.quantiles is None or (score := special.ndtri(1 - coverage)) < NORMAL_SCORES[0]:
            return stated if self.quantiles is None else min(stated, self.quantiles[0])
        return float(np.interp(score, NORMAL_SCORES, self.quantiles))

    def probabilities(self, problem: Problem, probabilities: Array) -> Array:
        """Both are (n_samples, n_classes)."""
        if self.scale == 1:
            return probabilities
        with np.errstate(divide="ignore"):
            logs = self.scale * np.log(probabilities)
        if self.pools:
            logs += (1 - self.scale) * np.log(problem.base_rates)
        return special.softmax(logs, axis=1)

    @classmethod
    def of_numbers(
        cls, problem: Problem, rows: Array, forecast: Forecast, n_units: float, least: float
    ) -> Self:
        """The held-out ``rows`` are as telling as ``n_units`` independent ones.

        The deviations are never scaled by less than ``least``.
        """
        shift = None
        if problem.are_amounts:
            shift = 0.0 if problem.y.min() > 0 else float(np.median(problem.y[problem.y > 0]) / 4)
        if len(rows) < 2:
            return cls(max(least, 1), max(least, 1) * NORMAL_SCORES, shift)
        assert forecast.std is not None
        y = problem.y[rows]
        weights = problem.weights[rows]
        centre, spread = cls(shift=shift)._standard(forecast)
        errors = (
            ((y if shift is None else np.log(y + shift)) - centre) / spread * _flattery(problem)
        )

        def quantile(values: Array, levels: Array | float) -> Array:
            return np.quantile(values, levels, weights=weights, method="inverted_cdf")

        def scale_of(errors: Array) -> float:
            reach = quantile(np.abs(errors), min(COVERAGE * (1 + 1 / len(y)), 1))
            ratio = max(reach / special.ndtri((1 + COVERAGE) / 2), 0.05)
            return max(float(ratio ** (n_units / (n_units + SCALE_UNITS))), least)

        scale = scale_of(errors)
        edge = max(-special.ndtri(min(TAIL_ROWS / len(y), 0.5)), 0)
        inside = np.clip(NORMAL_SCORES, -edge, edge)
        levels = 0.5 + (special.ndtr(inside) - 0.5) * (1 + 1 / len(y))
        empirical = quantile(errors, levels) + 1.3 * scale * (NORMAL_SCORES - inside)
        trust = n_units / (n_units + SHAPE_UNITS) * (least < 1)
        quantiles = trust * empirical + (1 - trust) * scale * NORMAL_SCORES
        return cls(
            scale_of((y - forecast.mean[:, 0]) / forecast.std * _flattery(problem)),
            quantiles,
            shift,
        )

    def _standard(self, forecast: Forecast) -> tuple[Array, Array]:
        """The centre and the spread of y or, for amounts, of its logarithm: each (n_samples,)."""
        assert forecast.std is not None
        if self.shift is None:
            return forecast.mean[:, 0], forecast.std
        mean = np.maximum(forecast.mean[:, 0] + self.shift, 0.05 * forecast.std)
        squares = np.log1p((forecast.std / mean) ** 2)
        return np.log(mean) - squares / 2, np.sqrt(squares)

    def quantiles_of(self, forecast: Forecast, levels: Array) -> Array:
        """Of shape (n_samples, n_levels)."""
        scores = special.ndtri(levels)
        table = NORMAL_SCORES if self.quantiles is None else self.quantiles
        slopes = np.diff(table)[np.where(scores < 0, 0, -1)] / np.diff(NORMAL_SCORES)[0]
        beyond = scores - np.clip(scores, NORMAL_SCORES[0], NORMAL_SCORES[-1])
        standard = np.interp(scores, NORMAL_SCORES, table) + slopes * beyond
        centre, spread = self._standard(forecast)
        found = centre[:, None] + spread[:, None] * standard
        return found if self.shift is None else np.maximum(np.exp(found) - self.shift, 0)

    def _verify_saved(self) -> None:
        table = NORMAL_SCORES if self.quantiles is None else self.quantiles
        is_sound = table.shape == NORMAL_SCORES.shape and np.diff(table).min() >= 0
        checks.require(is_sound and (self.shift or 0) >= 0, "has odd quantiles")


def _flattery(problem: Problem) -> float:
    return 1 + min(TUNED_ROWS / len(problem.y), 0.5)
