"""How one target's forecasts and errors are put on a scale that all targets share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._members.protocol import Problem
from ..._types import Array

MOST_LOG_ODDS = 8.0
FEW_ROWS = 5
LEAST_AMOUNT = 0.3  # of the usual one. Errors of amounts grow with the forecast plus this much.


@dataclass(frozen=True)
class Reading:
    """A target's forecasts for some rows.

    A *variable* is a number, or any class but the first, which the others fix.
    """

    problem: Problem
    mean: Array  # (n_samples, n_outputs)
    tasks: Array  # (n_samples,) the target's own indices

    @property
    def n_variables(self) -> int:
        return n_variables(self.problem)

    def take(self, rows: Array) -> "Reading":
        return Reading(self.problem, self.mean[rows], self.tasks[rows])

    @property
    def signals(self) -> Array:
        """Standardised numbers, or log odds over the base rates: (n_samples, n_variables)."""
        if self.problem.are_numbers:
            return self.problem.units.standardised(self.mean[:, 0], self.tasks)[:, None]
        logs = np.log(np.maximum(self.mean, 1e-300) / self.problem.base_rates)
        return np.clip(logs[:, 1:] - logs[:, :1], -MOST_LOG_ODDS, MOST_LOG_ODDS)

    @property
    def units(self) -> Array:
        """Of a number's signal: (n_samples, 1)."""
        return self.problem.units.scales[self.tasks, None]

    @property
    def spreads(self) -> Array:
        """To which a number's errors are about in proportion: (n_samples, 1)."""
        if not self.problem.are_amounts:
            return self.units
        return self.mean + LEAST_AMOUNT * self.problem.units.typical_means[self.tasks, None]

    def errors(self, y: Array) -> Array:
        """From (n_samples,) to (n_samples, n_variables), with NaN where y has it."""
        if self.problem.are_numbers:
            return (y[:, None] - self.mean) / self.spreads
        is_class = y[:, None] == np.arange(1, self.problem.n_outputs)
        return np.where(np.isnan(y)[:, None], np.nan, is_class - self.mean[:, 1:])

    def log_loss(self, y: Array) -> float:
        """Summed over the rows that have a class."""
        rows = np.flatnonzero(~np.isnan(y))
        return float(-np.log(np.maximum(self.mean[rows, y[rows].astype(int)], 1e-6)).sum())

    def moved(self, change: Array) -> "Reading":
        """With its signals changed."""
        if self.problem.are_numbers:
            least = 0 if self.problem.are_amounts else -np.inf
            mean = np.maximum(self.mean + self.units * change, least)
        else:
            with np.errstate(divide="ignore"):
                mean = special.softmax(np.log(self.mean) + np.pad(change, ((0, 0), (1, 0))), 1)
        return Reading(self.problem, mean, self.tasks)


class HeldOut(NamedTuple):
    reading: Reading
    y: Array  # (n_samples,) NaN where the target was not measured, or not held out
    weights: Array  # (n_samples,)


def n_variables(problem: Problem) -> int:
    return 1 if problem.are_numbers else problem.n_outputs - 1


def standardised_values(held: list[HeldOut]) -> Array:
    """The variables themselves, centred and with NaN in the gaps: (n_samples, n_variables)."""
    parts = []
    for reading, y, _ in held:
        if reading.problem.are_numbers:
            parts.append(reading.problem.units.standardised(y, reading.tasks)[:, None])
        else:
            parts.append(reading.errors(y) + reading.mean[:, 1:] - reading.problem.base_rates[1:])
    return np.hstack(parts)


def correlations(z: Array) -> tuple[Array, Array]:
    """Of centred columns, each pair on the rows that have both; and the counts of those rows."""
    has = 1.0 * ~np.isnan(z)
    z = np.nan_to_num(z)
    squares, counts = (z**2).T @ has, has.T @ has
    R = z.T @ z / np.maximum(np.sqrt(squares * squares.T), 1e-300)
    # Two or three rows lie on a line by chance.
    R *= counts**2 / (counts**2 + FEW_ROWS**2)
    np.fill_diagonal(R, 1)
    return R, counts
