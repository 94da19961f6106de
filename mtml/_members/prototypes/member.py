"""The member whose logits are a weighted sum of the scores.

The usual weights come from the training rows of five sets of text embeddings, so they serve where
no row can be held out. Held-out rows then move them as far as their number allows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import optimize, special

from ..._base.estimator import UNSEEN
from ..._io import checks
from ..._io.state import Field, saved
from ..._kernels.batches import batches
from ..._splits.narrowing import thinned
from ..._splits.splits import Split
from ..._types import Array
from ..protocol import NEW_TASK, SEEN_TASK, Forecast, Member, Problem, Trial
from .scores import Scorer

USUAL_WEIGHTS = np.array([15.0, 10.7, 8.6, -24.0])
# The prior's deviations, as shares of those: of a factor on all, and of each.
COMMON_DEVIATION = 0.4
OWN_DEVIATION = 0.15
MOST_ROWS = 5000
MOST_SHOTS = 32  # rows in the median class
# With no more, a row that is held out takes too much of its class for other members to be tuned.
LONE_SHOTS = 2
SCORED_ROWS = 512  # at once


@dataclass(frozen=True)
class Question:
    """Some held-out rows' scores, for the classes that they may get."""

    places: Array  # (n_queries,) among the tested rows
    classes: Array  # (n_classes,)
    scores: Array  # (n_queries, n_classes, 4)
    tilts: Array  # (n_classes,)


@saved(
    "mtml.predictor.Prototypes",
    weights=Field("weights", checks.floats("n_terms")),
    pools=Field("pools", checks.instance(bool)),
)
@dataclass(frozen=True)
class Prototypes(Member):
    weights: Array  # (4,)
    pools: bool
    title = "class prototypes"
    _derived = ("_scorers",)

    @classmethod
    def suits(cls, problem: Problem, most_shots: int = MOST_SHOTS) -> bool:
        if problem.are_numbers or not problem.features.are_directions:
            return False
        return len(problem.y) <= MOST_ROWS and bool(np.median(np.bincount(problem.y)) <= most_shots)

    @classmethod
    def search(cls, problem: Problem, trial: Trial) -> Iterator[tuple[Self, dict[str, Forecast]]]:
        if not cls.suits(problem):
            return
        trial.tick(cls.title)
        pools = trial.pools is not False
        serves_new = trial.wants_new_tasks or (pools and cls.suits(problem, LONE_SHOTS))
        asked = {
            situation: list(_questions(problem, splits, pools or situation == NEW_TASK))
            for situation, splits in trial.splits.items()
            if situation != NEW_TASK or serves_new
        }
        member = cls(_fit_weights(problem, trial.tested(SEEN_TASK), asked[SEEN_TASK]), pools)
        forecasts = {}
        for situation, questions in asked.items():
            mean = np.tile(problem.base_rates, (len(trial.tested(situation)), 1))
            for own in questions:
                mean[own.places] = 0
                logits = own.scores @ member.weights + own.tilts
                mean[np.ix_(own.places, own.classes)] = special.softmax(logits, axis=1)
            forecasts[situation] = Forecast(mean)
        yield member, forecasts

    def fit(self, problem: Problem) -> Self:
        return type(self)(self.weights, self.pools)  # without the scorers of other rows

    def predict(self, problem: Problem, cells: Array, tasks: Array, with_std: bool) -> Forecast:
        mean = np.zeros((len(cells), problem.n_outputs))
        for task in np.unique(tasks).tolist():
            scorer = self._scorer(problem, task)
            rows = np.flatnonzero(tasks == task)
            for first, stop in batches(len(rows), SCORED_ROWS):
                at = rows[first:stop]
                logits = scorer(problem.features.plain(cells[at])) @ self.weights + scorer.tilts
                mean[np.ix_(at, scorer.classes)] = special.softmax(logits, axis=1)
        return Forecast(mean)

    def embed(self, problem: Problem, cells: Array, task: int) -> Array:
        return self._scorer(problem, task).whitening(problem.features.plain(cells))

    def typicality(self, problem: Problem, cells: Array, task: int) -> Array | None:
        return self._scorer(problem, task).best_fit(problem.features.plain(cells))

    def _scorer(self, problem: Problem, task: int) -> Scorer:
        """A file holds none, so each is made when it is first needed."""
        key = UNSEEN if self.pools else task
        scorers = vars(self).setdefault("_scorers", {})
        if key not in scorers:
            rows = np.arange(len(problem.y)) if key == UNSEEN else problem.data.positions[key]
            scorers[key] = _scorer_of(problem, rows)
        return scorers[key]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._derived}

    def check_shapes(self, problem: Problem) -> None:
        is_sound = len(self.weights) == len(USUAL_WEIGHTS) and not problem.are_numbers
        checks.require(is_sound, "has odd prototypes")


def _scorer_of(problem: Problem, rows: Array) -> Scorer:
    if len(rows) > MOST_ROWS:  # as rows may be added after the fit
        rows = rows[np.argsort(problem.y[rows], kind="stable")]
        rows = thinned(rows, problem.y, max(MOST_ROWS // problem.n_outputs, LONE_SHOTS))
    F = problem.features.plain(problem.cells[rows])
    return Scorer.of(F, problem.y[rows], problem.weights[rows])


def _questions(problem: Problem, splits: list[Split], pools: bool) -> Iterator[Question]:
    groups = problem.data.task * (not pools)
    n_before = 0
    for train, test in splits:
        for group in np.unique(groups[test]):
            places = np.flatnonzero(groups[test] == group)
            asked = test[places]
            known = train[groups[train] == group]
            if np.isin(problem.y[asked], problem.y[known]).any():
                scorer = _scorer_of(problem, _evened(problem.y, known, asked))
                scores = scorer(problem.features.plain(problem.cells[asked]))
                yield Question(n_before + places, scorer.classes, scores, scorer.tilts)
        n_before += len(test)


def _evened(y: Array, train: Array, test: Array) -> Array:
    """A class that gave no row to the test loses one too, or it would be the stronger for that."""
    classes, firsts, counts = np.unique(y[train], return_index=True, return_counts=True)
    return np.delete(train, firsts[(counts > 1) & ~np.isin(classes, y[test])])


def _fit_weights(problem: Problem, tested: Array, questions: list[Question]) -> Array:
    """The mode of their posterior, of shape (4,)."""
    deviations = np.diag(OWN_DEVIATION * USUAL_WEIGHTS)
    basis = np.column_stack([COMMON_DEVIATION * USUAL_WEIGHTS, deviations])

    def loss(x: Array) -> tuple[float, Array]:
        value = x @ x / 2
        gradient = np.zeros(len(basis))
        for own in questions:
            rows = tested[own.places]
            truth = problem.y[rows, None] == own.classes
            # A row whose class is unknown to its scorer says nothing.
            counts = problem.relative_weights[rows] * truth.any(axis=1)
            logs = special.log_softmax(own.scores @ (USUAL_WEIGHTS + basis @ x) + own.tilts, axis=1)
            value -= counts @ np.sum(logs * truth, axis=1)
            gradient += np.tensordot(counts[:, None] * (np.exp(logs) - truth), own.scores)
        return value, x + gradient @ basis

    best = optimize.minimize(loss, np.zeros(basis.shape[1]), jac=True, method="L-BFGS-B")
    return USUAL_WEIGHTS + basis @ best.x
