"""What held-out rows say of forecasts: how sure they may be, and the shape of their errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from .._io import checks
from .._io.state import Field, saved
from .._members.protocol import Forecast, Targets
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
TAIL_SLOPE = 1.3  # beyond those, over a normal tail's
SHARPNESS_WIDTH = 0.5  # of the prior on its logarithm


@saved(
    "mtml.predictor.Calibration",
    scale=Field("scale", checks.positive),
    quantiles=Field("quantiles", checks.optional(checks.floats("n_scores"))),
    pools=Field("pools", checks.instance(bool)),
    zeros=Field("zeros", checks.optional(checks.floats("n_pair"))),
)
@dataclass(frozen=True)
class Calibration:
    """``scale`` multiplies a number's deviation, or the log odds of classes over their base rates.

    Amounts are zero or else positive, and the errors of the positive ones are in their logarithm.
    """

    scale: float = 1.0
    # At NORMAL_SCORES: of the standardised errors, or of the probability given to the true class.
    # None takes the model at its word.
    quantiles: Array | None = None
    zeros: Array | None = None  # (2,) for amounts: the log odds of a zero, as a line in log(mean)
    pools: bool = False  # if not, all tasks' base rates have no bearing on a row

    @classmethod
    def of_classes(cls, problem: Targets, rows: Array, probabilities: Array, pools: bool) -> Self:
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
        levels = special.ndtr(NORMAL_SCORES) / _flattery(problem)
        ranks = (levels * (len(y) + 1) - 1) / len(y)
        quantiles = _quantile(given, weights, ranks)
        stated = np.minimum(levels / problem.n_outputs, quantiles)
        return replace(calibration, quantiles=np.where(ranks > 0, quantiles, stated))

    def least_probability(self, coverage: float, n_classes: int) -> float:
        """That a class must have to be in a set that holds the true one so often."""
        stated = (1 - coverage) / n_classes
        if self.quantiles is None or (score := special.ndtri(1 - coverage)) < NORMAL_SCORES[0]:
            return stated if self.quantiles is None else min(stated, self.quantiles[0])
        return float(np.interp(score, NORMAL_SCORES, self.quantiles))

    def sets(self, probabilities: Array, coverage: float) -> Array:
        """From calibrated probabilities to booleans, both (n_samples, n_classes)."""
        least = self.least_probability(coverage, probabilities.shape[1])
        return probabilities >= np.minimum(least, probabilities.max(axis=1, keepdims=True))

    def probabilities(self, problem: Targets, probabilities: Array) -> Array:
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
        cls, problem: Targets, rows: Array, forecast: Forecast, n_units: float, least: float
    ) -> Self:
        """The held-out ``rows`` are as telling as ``n_units`` independent ones.

        The deviations are never scaled by less than ``least``.
        """
        assert forecast.std is not None
        y = problem.y[rows]
        weights = problem.weights[rows]
        means = forecast.mean[:, 0]
        plain = cls(zeros=_zeros(problem, y, means) if problem.are_amounts else None)
        centre, spread, _ = plain._standard(forecast)
        is_used = (y > 0) | (plain.zeros is None)
        if is_used.sum() < 2:
            return replace(plain, scale=max(least, 1), quantiles=max(least, 1) * NORMAL_SCORES)

        def scale_of(errors: Array, weights: Array) -> float:
            reach = _quantile(np.abs(errors), weights, COVERAGE * (1 + 1 / len(errors)))
            ratio = max(reach / special.ndtri((1 + COVERAGE) / 2), 0.05)
            return max(float(ratio ** (n_units / (n_units + SCALE_UNITS))), least)

        values = y if plain.zeros is None else np.log(y[is_used])
        errors = (values - centre[is_used]) / spread[is_used] * _flattery(problem)
        scale = scale_of(errors, weights[is_used])
        edge = -special.ndtri(min(TAIL_ROWS / len(errors), 0.5))
        inside = np.clip(NORMAL_SCORES, -edge, edge)
        levels = 0.5 + (special.ndtr(inside) - 0.5) * (1 + 1 / len(errors))
        tails = TAIL_SLOPE * scale * (NORMAL_SCORES - inside)
        empirical = _quantile(errors, weights[is_used], levels) + tails
        # What one task or one year erred by says nothing of the next one's direction.
        trust = 0 if least else n_units / (n_units + SHAPE_UNITS)
        quantiles = trust * empirical + (1 - trust) * scale * NORMAL_SCORES
        std_scale = scale_of((y - means) / forecast.std * _flattery(problem), weights)
        return replace(plain, scale=std_scale, quantiles=quantiles)

    def _standard(self, forecast: Forecast) -> tuple[Array, Array, Array]:
        """The centre and spread of y, or of a positive amount's log; and the chance of a zero.

        Each is (n_samples,).
        """
        assert forecast.std is not None
        if self.zeros is None:
            return forecast.mean[:, 0], forecast.std, np.zeros(len(forecast.std))
        mean = np.maximum(forecast.mean[:, 0], 1e-3 * forecast.std)
        of_zero = np.minimum(special.expit(self.zeros[0] + self.zeros[1] * np.log(mean)), 0.999)
        # A lognormal with the mean and the variance that the zeros leave.
        squares = np.log1p((forecast.std / mean) ** 2)
        squares = np.maximum(squares + np.log1p(-of_zero), squares / 4)
        return np.log(mean / (1 - of_zero)) - squares / 2, np.sqrt(squares), of_zero

    def quantiles_of(self, forecast: Forecast, levels: Array) -> Array:
        """Of shape (n_samples, n_levels)."""
        centre, spread, of_zero = (values[:, None] for values in self._standard(forecast))
        scores = special.ndtri(np.maximum((levels - of_zero) / (1 - of_zero), 1e-300))
        table = NORMAL_SCORES if self.quantiles is None else self.quantiles
        slopes = np.diff(table)[np.where(scores < 0, 0, -1)] / np.diff(NORMAL_SCORES)[0]
        beyond = scores - np.clip(scores, NORMAL_SCORES[0], NORMAL_SCORES[-1])
        found = centre + spread * (np.interp(scores, NORMAL_SCORES, table) + slopes * beyond)
        return found if self.zeros is None else np.where(levels > of_zero, np.exp(found), 0)

    def _verify_saved(self) -> None:
        table = NORMAL_SCORES if self.quantiles is None else self.quantiles
        is_sound = table.shape == NORMAL_SCORES.shape and np.diff(table).min() >= 0
        checks.require(
            is_sound and (self.zeros is None or len(self.zeros) == 2), "has odd quantiles"
        )


def read_levels(quantiles: ArrayLike) -> Array:
    levels = np.atleast_1d(np.asarray(quantiles))
    if levels.ndim > 1 or levels.dtype.kind != "f" or not np.all((levels > 0) & (levels < 1)):
        raise ValueError(
            f"quantiles must lie between 0 and 1, as in [0.05, 0.95]; got {quantiles!r}."
        )
    return levels


def _flattery(problem: Targets) -> float:
    return 1 + min(TUNED_ROWS / len(problem.y), 0.5)


def _quantile(values: Array, weights: Array, levels: Array | float) -> Array:
    return np.quantile(values, np.clip(levels, 0, 1), weights=weights, method="inverted_cdf")


def _zeros(problem: Targets, y: Array, means: Array) -> Array:
    """A logistic regression of being zero on the logarithm of the held-out means: (2,)."""
    if len(set(y == 0)) < 2:
        return np.array([special.logit(np.clip(np.mean(problem.y == 0), 1e-300, 0.999)), 0])
    logs = np.log(np.maximum(means, 1e-3 * y.mean()))
    line = LogisticRegression().fit(logs[:, None] - logs.mean(), y == 0)
    slope = min(line.coef_[0, 0], 0)
    return np.array([line.intercept_[0] - slope * logs.mean(), slope])
