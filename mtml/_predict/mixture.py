"""The members that were chosen, and how much each one counts in each situation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._base.estimator import UNSEEN
from .._io import checks
from .._io.state import Field, saved
from .._members import registry
from .._members.protocol import NEW_TASK, SEEN_TASK, SITUATIONS, Forecast, Member, Problem, Trial
from .._members.weighing import mixing_weights
from .._types import Array


@saved(
    "mtml.predictor.Mixture",
    members=Field("members", checks.listing(checks.instance(Member))),
    weights=Field("weights", checks.floats("n_situations", "n_members")),
    tried=Field("tried", checks.array("U", "n_tried")),
    held_out=Field("held_out", checks.array("f", "n_tried", "n_figures")),
)
@dataclass(frozen=True)
class Mixture:
    members: list[Member]  # the first has the leading metric
    weights: Array  # (n_situations, n_members) all zero in a situation that is not served
    tried: Array  # (n_tried,) titles of the candidates for seen tasks, and then of their mixture
    held_out: Array  # (n_tried, 2) their weights and held-out figures

    @classmethod
    def of(cls, problem: Problem, trial: Trial, figure: Callable[[Array, Array], float]) -> Self:
        """``figure`` scores the forecast means of some held-out rows."""
        found = [pair for family in registry.FAMILIES for pair in family.search(problem, trial)]
        weights = np.zeros((len(SITUATIONS), len(found)))
        means = {}
        for situation in trial.splits:
            means[situation] = {
                i: f[situation].mean for i, (_, f) in enumerate(found) if situation in f
            }
            rows = trial.tested(situation)
            errors = [_errors(problem, rows, mean) for mean in means[situation].values()]
            at = SITUATIONS.index(situation), list(means[situation])
            weights[at] = mixing_weights(errors, problem.weights[rows])
        seen = means[SEEN_TASK]
        shown = [*seen.values(), np.tensordot(weights[0, list(seen)], list(seen.values()), 1)]
        rows = trial.tested(SEEN_TASK)
        figures = [figure(rows, mean) if len(rows) else np.nan for mean in shown]
        chosen = [i for i in np.argsort(-weights[0], kind="stable") if weights[:, i].any()]
        trial.tick("all rows")
        return cls(
            [found[i][0].fit(problem) for i in chosen],
            weights[:, chosen],
            np.array([*(found[i][0].title for i in seen), "their mixture"]),
            np.column_stack([[*weights[0, list(seen)], 1], figures]),
        )

    @property
    def pools(self) -> bool:
        return any(
            m.pools for m, weight in zip(self.members, self.weights[0], strict=True) if weight
        )

    def serves(self, situation: str) -> bool:
        return bool(self.weights[SITUATIONS.index(situation)].any())

    def predict(self, problem: Problem, cells: Array, tasks: Array, with_std: bool) -> Forecast:
        """For rows of cells, (n_samples, n_cells), and the index of each one's task."""
        situations = np.where(tasks == UNSEEN, SITUATIONS.index(NEW_TASK), 0)
        mean = np.zeros((len(cells), problem.n_outputs))
        std, std_weight = np.zeros((2, len(cells)))
        for member, weights in zip(self.members, self.weights[situations].T, strict=True):
            if len(rows := np.flatnonzero(weights)):
                forecast = member.predict(problem, cells[rows], tasks[rows], with_std)
                mean[rows] += weights[rows, None] * forecast.mean
                if forecast.std is not None:
                    std[rows] += weights[rows] * forecast.std
                    std_weight[rows] += weights[rows]
        return Forecast(mean, std / std_weight if with_std else None)

    def updated(self, problem: Problem, task: int, outputs: Array) -> Self:
        return replace(self, members=[m.update(problem, task, outputs) for m in self.members])

    def _verify_saved(self) -> None:
        checks.require(
            self.weights.shape == (len(SITUATIONS), len(self.members)), "has odd weights"
        )
        checks.require(self.held_out.shape[1] == 2 and self.serves(SEEN_TASK), "has no members")


def _errors(problem: Problem, rows: Array, mean: Array) -> Array:
    """Of forecasts for some training rows. Both are (n_rows, n_outputs)."""
    y = problem.y[rows, None]
    if problem.are_numbers:
        return (mean - y) / (np.abs(problem.y).max() or 1)
    return mean - (y == np.arange(problem.n_outputs))
