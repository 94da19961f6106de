"""The members that were chosen, and how they are mixed and calibrated in each situation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from .._base.estimator import UNSEEN
from .._io import checks
from .._io.state import Field, saved
from .._members import registry
from .._members.protocol import (
    FUTURE,
    NEW_TASK,
    SEEN_TASK,
    SITUATIONS,
    Forecast,
    Member,
    Problem,
    Trial,
)
from .._members.weighing import EVENNESS, mixing_weights
from .._types import Array
from .calibration import Calibration
from .scores import Scores

NO_MEMBER = -1
FUTURE_UNITS = 8  # what all tasks go through together has been seen only a few times


@saved(
    "mtml.predictor.Blend",
    weights=Field("weights", checks.floats("n_members")),
    spread=Field("spread", checks.instance(int)),
    calibration=Field("calibration", checks.instance(Calibration)),
)
@dataclass(frozen=True)
class Blend:
    """The mixture in one situation."""

    weights: Array  # (n_members,)
    spread: int  # the member whose deviation is used; NO_MEMBER if none has one
    calibration: Calibration

    @classmethod
    def of(
        cls,
        problem: Problem,
        situation: str,
        rows: Array,
        found: list[Forecast | None],
        members: list[Member],
    ) -> Self:
        """``found`` holds each member's forecast for the held-out ``rows``, if it has one."""
        serving = {at: forecast for at, forecast in enumerate(found) if forecast is not None}
        weights = np.zeros(len(found))
        errors = [problem.errors(rows, forecast.mean) for forecast in serving.values()]
        evenness = EVENNESS / np.array([members[at].credit(problem) for at in serving])
        weights[list(serving)] = mixing_weights(errors, problem.weights[rows], evenness)
        pools = [member.pools for member in members]
        blend = cls(weights, NO_MEMBER, Calibration())
        if not problem.are_numbers:
            mean = blend.mixed(serving).mean
            return replace(
                blend,
                calibration=Calibration.of_classes(problem, rows, mean, bool(weights @ pools)),
            )
        with_std = [at for at, forecast in serving.items() if forecast.std is not None]
        if not with_std:
            return blend
        spread = min(with_std, key=lambda at: _deviance(problem, rows, serving[at]))
        blend = cls(
            weights, spread, Calibration(zeros=np.zeros(2) if problem.are_amounts else None)
        )
        n_units, least = _trust(problem, situation, rows)
        forecast = blend.mixed(serving)
        return replace(
            blend, calibration=Calibration.of_numbers(problem, rows, forecast, n_units, least)
        )

    def needs(self, with_std: bool) -> list[int]:
        """The members that it must ask."""
        return sorted(
            {
                *np.flatnonzero(self.weights).tolist(),
                *[self.spread] * (with_std and self.spread != NO_MEMBER),
            }
        )

    def mixed(self, found: dict[int, Forecast]) -> Forecast:
        """Before calibration."""
        least = -np.inf if self.calibration.zeros is None else 0
        mean = np.sum([self.weights[at] * np.maximum(f.mean, least) for at, f in found.items()], 0)
        return Forecast(mean, found[self.spread].std if self.spread in found else None)


@saved(
    "mtml.predictor.Mixture",
    members=Field("members", checks.listing(checks.instance(Member))),
    blends=Field("blends", checks.instance(dict)),
    scores=Field("scores", checks.instance(Scores)),
)
@dataclass(frozen=True)
class Mixture:
    members: list[Member]  # the first has the leading metric
    blends: dict[str, Blend]  # for each situation that is served
    scores: Scores

    @classmethod
    def of(cls, problem: Problem, trial: Trial) -> Self:
        for family in registry.families_for(problem):
            trial.found.extend(family.search(problem, trial))
        return cls.of_tried(problem, trial)

    @classmethod
    def of_tried(cls, problem: Problem, trial: Trial) -> Self:
        members = [member for member, _ in trial.found]
        blends = {}
        for situation in trial.splits:
            forecasts = [served.get(situation) for _, served in trial.found]
            if any(forecasts):
                blends[situation] = Blend.of(
                    problem,
                    situation,
                    trial.tested(situation),
                    forecasts,
                    members,
                )
        needed = {at for blend in blends.values() for at in blend.needs(problem.are_numbers)}
        chosen = sorted(needed, key=lambda at: (-blends[SEEN_TASK].weights[at], at))
        trial.tick("all rows")
        return cls(
            [members[at].fit(problem) for at in chosen],
            {
                situation: replace(
                    blend,
                    weights=blend.weights[chosen],
                    spread=chosen.index(blend.spread) if blend.spread in chosen else NO_MEMBER,
                )
                for situation, blend in blends.items()
            },
            _scores(problem, trial, blends),
        )

    def held_out(self, problem: Problem, trial: Trial) -> Array:
        """Its calibrated forecast for the trial's rows of seen tasks: (n_tested, n_outputs)."""
        blend = self.blends[SEEN_TASK]
        served = {id(member): forecasts for member, forecasts in trial.found}
        found = {at: served[id(self.members[at])][SEEN_TASK] for at in blend.needs(False)}
        mean = blend.mixed(found).mean
        return mean if problem.are_numbers else blend.calibration.probabilities(problem, mean)

    @property
    def pools(self) -> bool:
        return any(self.members[at].pools for at in self.blends[SEEN_TASK].needs(False))

    def situations(self, problem: Problem, cells: Array, tasks: Array) -> list[tuple[Blend, Array]]:
        """Each blend that some of the rows need, and those rows."""
        names = np.full(len(cells), SITUATIONS.index(SEEN_TASK))
        if FUTURE in self.blends:
            names[problem.times(cells) > problem.last_time] = SITUATIONS.index(FUTURE)
        names[tasks == UNSEEN] = SITUATIONS.index(NEW_TASK)
        return [
            (self.blends[SITUATIONS[at]], np.flatnonzero(names == at)) for at in np.unique(names)
        ]

    def forecast(
        self, problem: Problem, blend: Blend, cells: Array, tasks: Array, with_std: bool
    ) -> Forecast:
        """Before calibration, for rows of cells, (n_samples, n_cells), and each one's task."""
        found = {
            at: self.members[at].predict(problem, cells, tasks, with_std and at == blend.spread)
            for at in blend.needs(with_std)
        }
        return blend.mixed(found)

    def updated(self, problem: Problem, task: int, outputs: Array) -> Self:
        return replace(self, members=[m.update(problem, task, outputs) for m in self.members])

    def _verify_saved(self) -> None:
        checks.require({SEEN_TASK} <= set(self.blends) <= set(SITUATIONS), "has odd situations")
        for blend in self.blends.values():
            is_sound = isinstance(blend, Blend) and len(blend.weights) == len(self.members)
            is_sound = is_sound and bool(blend.weights.any()) and blend.spread < len(self.members)
            checks.require(is_sound, "has odd weights")


def _deviance(problem: Problem, rows: Array, forecast: Forecast) -> float:
    """Under Laplace errors, with the deviations scaled as suits them best."""
    assert forecast.std is not None
    sizes = np.abs(forecast.mean[:, 0] - problem.y[rows]) / forecast.std
    return np.log(sizes.mean() + 1e-12) + np.log(forecast.std).mean() if len(rows) else 0.0


def _trust(problem: Problem, situation: str, rows: Array) -> tuple[float, float]:
    """How many independent errors the held-out rows show, and the least scale of a deviation.

    A task's rows err together, and so do those of a stretch of time. Their variances were learned
    from those few, so the deviation is never lowered, and is raised as Student's t would have it.
    """
    if situation == SEEN_TASK:
        groups = problem.data.group
        return len(rows) if groups is None else len(np.unique(groups[rows])), 0.0
    n_units = FUTURE_UNITS if situation == FUTURE else len(problem.data.ids)
    return n_units, float(special.stdtrit(n_units + 2, 0.95) / special.ndtri(0.95))


def _scores(problem: Problem, trial: Trial, blends: dict[str, Blend]) -> Scores:
    tried = {
        at: served[SEEN_TASK] for at, (_, served) in enumerate(trial.found) if SEEN_TASK in served
    }
    lines = [
        (trial.found[at][0].title, blends[SEEN_TASK].weights[at], SEEN_TASK, f.mean)
        for at, f in tried.items()
    ]
    mixed = {}
    for situation, blend in blends.items():
        found = {at: trial.found[at][1][situation] for at in blend.needs(problem.are_numbers)}
        mixed[situation] = blend.mixed(found)
    return Scores.of(
        problem, trial, lines, mixed, {s: blend.calibration for s, blend in blends.items()}
    )
