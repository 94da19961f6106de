"""The held-out figures that a fitted predictor keeps, for its summary and its plots."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._members.protocol import FUTURE, NEW_TASK, SEEN_TASK, Forecast, Problem, Targets, Trial
from .._types import Array
from .calibration import Calibration

TITLES = {SEEN_TASK: "their mixture", NEW_TASK: "for new tasks", FUTURE: "for the future"}
LEVELS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
N_BINS = 10


@saved(
    "mtml.predictor.Scores",
    titles=Field("titles", checks.array("U", "n_lines")),
    weights=Field("weights", checks.array("f", "n_lines")),
    figures=Field("figures", checks.instance(dict)),
    reliability=Field("reliability", checks.optional(checks.floats("n_points", "n_triple"))),
)
@dataclass(frozen=True)
class Scores:
    titles: Array  # (n_lines,) of each member that was tried, and then of each situation's mixture
    weights: Array  # (n_lines,) of the members; NaN for a mixture
    figures: dict[str, Array]  # each (n_lines,), by the name of the score
    # (n_points, 3): a stated probability, how often it came true, and in how many held-out rows
    reliability: Array | None

    @classmethod
    def of(
        cls,
        problem: Problem,
        trial: Trial,
        members: list[tuple[str, float, str, Array]],
        mixed: dict[str, Forecast],
        calibrations: dict[str, Calibration],
    ) -> Self:
        """Each of ``members`` is a title, a weight, a situation and the held-out means."""
        lines = list(members)
        for situation, (mean, _) in mixed.items():
            if not problem.are_numbers:
                mean = calibrations[situation].probabilities(problem, mean)
            lines.append((TITLES[situation], np.nan, situation, mean))
        found = [
            figures_of(problem, trial.tested(situation), mean) for _, _, situation, mean in lines
        ]
        figures = {name: np.array([line[name] for line in found]) for name in found[0]}
        rows = trial.tested(SEEN_TASK)
        reliability = None
        if len(rows) and mixed[SEEN_TASK].std is not None:
            quantiles = calibrations[SEEN_TASK].quantiles_of(mixed[SEEN_TASK], LEVELS)
            below = np.average(problem.y[rows, None] <= quantiles, 0, problem.weights[rows])
            reliability = np.column_stack([LEVELS, below, np.full(len(LEVELS), len(rows))])
        elif len(rows) and not problem.are_numbers:
            reliability = _binned(problem, rows, lines[len(members)][3])
        titles, weights = (np.array([line[at] for line in lines]) for at in (0, 1))
        return cls(titles, weights, figures, reliability)

    def _verify_saved(self) -> None:
        shapes = {getattr(values, "shape", None) for values in self.figures.values()}
        checks.require(shapes == {self.titles.shape}, "has odd figures")
        checks.require(self.reliability is None or self.reliability.shape[1] == 3, "is odd")


def figures_of(problem: Targets, rows: Array, mean: Array) -> dict[str, float]:
    def average(values: Array) -> float:
        return float(np.average(values, weights=problem.weights[rows])) if len(rows) else np.nan

    y = problem.y[rows]
    if problem.are_numbers:
        peak = np.abs(problem.y).max() or 1
        return {"RMSE": peak * np.sqrt(average(((mean[:, 0] - y) / peak) ** 2))}
    given = np.maximum(mean[np.arange(len(y)), y], 1e-6)
    return {"log loss": average(-np.log(given)), "accuracy": average(mean.argmax(axis=1) == y)}


def _binned(problem: Problem, rows: Array, probabilities: Array) -> Array:
    """For two classes, of the second; for more, of each row's likeliest."""
    chosen = np.ones(len(rows), int) if problem.n_outputs == 2 else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(rows)), chosen]
    points = []
    for at in np.array_split(
        np.argsort(stated, kind="stable"), np.clip(len(rows) // 20, 1, N_BINS)
    ):
        pairs = [stated[at], (problem.y[rows] == chosen)[at]]
        points.append([*np.average(pairs, 1, problem.weights[rows][at]), len(at)])
    return np.array(points)
