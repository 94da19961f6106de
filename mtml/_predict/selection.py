"""Tries heads on held-out rows: first without a metric, then with those worth learning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._kernels.batches import batches
from .._linalg.matrices import dense
from .._threads import in_threads
from .._types import Array, Matrix
from .features import Features
from .folds import Split
from .heads import Sample, Tuning, runs_of
from .rows import KeptRows
from .search import FIRST, Fold, tune
from .spaces import Lessons, Space, metric_names

# Own and pooled heads are both pursued unless one has this much more held-out error.
CLOSE_CALL = 1.05
FEATURED_ROWS = 4096  # at once, to bound the temporary arrays


@dataclass(frozen=True)
class Problem:
    """The kept rows as heads and metrics learn from them."""

    rows: KeptRows
    features: Features
    Y: Matrix  # (n_samples, n_outputs) one-hot classes, or standardised numbers
    weights: Array  # (n_samples,) with a mean of 1
    are_numbers: bool
    seed: int
    n_threads: int
    _latest: dict[str, Array] = field(default_factory=dict)  # all rows' features, in one view

    def _features(self, view: str, rows: Array | slice) -> Array:
        if view not in self._latest:
            self._latest.clear()
            cells = self.rows.cells
            F = np.empty((len(cells), self.features.width(view)))
            for first, stop in batches(len(cells), FEATURED_ROWS):
                F[first:stop] = self.features(cells[first:stop], view)
            self._latest[view] = F
        return self._latest[view][rows]

    def lessons(self, view: str, rows: Array | slice = slice(None)) -> Lessons:
        y = self.Y[rows, 0] if self.are_numbers else self.rows.y[rows]
        F = self._features(view, rows)
        return Lessons(F, y, self.weights[rows], self.rows.tasks[rows])

    def fitted(self, space: Space, rows: Array | slice = slice(None)) -> Space:
        lessons = self.lessons(space.view, rows)
        return space.fitted(lessons, self.are_numbers, self.seed, self.n_threads)

    def sample(self, space: Space, rows: Array | slice = slice(None)) -> Sample:
        tasks = self.rows.tasks[rows]
        Z = self._features(space.view, rows)
        if space.metric is not None:
            Z = np.vstack([space.embed(Z[own], task) for task, own in runs_of(tasks)])
        return Sample(Z, self.Y[rows], self.weights[rows], tasks)


@dataclass(frozen=True)
class Candidate:
    space: Space  # without its metric
    tuning: Tuning
    scores: Array  # (n_tested, n_outputs) held out
    loss: float
    fitted: list[Space]  # with its metric, for each split

    @property
    def title(self) -> str:
        return self.space.title + ", blind to tasks" * self.tuning.is_blind


class Trials:
    """The candidates tried so far. ``tested`` lists the held-out rows, split after split."""

    def __init__(
        self, problem: Problem, splits: list[Split], for_unseen: bool, tick: Callable[[str], None]
    ) -> None:
        self.problem = problem
        self.splits = splits
        self.for_unseen = for_unseen
        self.tick = tick
        self.tested = np.concatenate([np.empty(0, np.int64), *(split.test for split in splits)])
        self.candidates: list[Candidate] = []
        self.leader: Candidate

    def best(self, is_pooled: bool, curved: bool = False) -> Candidate | None:
        """Of one kind; if ``curved``, without the linear ones."""
        of_kind = [
            own
            for own in self.candidates
            if own.space.is_pooled == is_pooled and not (curved and own.tuning.width is None)
        ]
        return min(of_kind, key=lambda own: own.loss, default=None)

    def best_view(self, is_pooled: bool) -> str:
        best = self.best(is_pooled, curved=True)
        assert best is not None
        return best.space.view

    def loss(self, is_pooled: bool) -> float:
        return np.inf if (best := self.best(is_pooled)) is None else best.loss

    def folds(self, fitted: list[Space]) -> list[Fold]:
        """Each split's rows, embedded in its own space."""
        sample = self.problem.sample
        return [
            Fold.of(sample(space, split.train), sample(space, split.test), space.is_pooled)
            for space, split in zip(fitted, self.splits, strict=True)
        ]

    def add(self, space: Space) -> None:
        self.tick(space.title)
        fitted = [self.problem.fitted(space, split.train) for split in self.splits]
        self._add(space, fitted, self._start(space))

    def add_blind(self, pooled: Candidate) -> None:
        """Another head on the same space, for tasks that were never fitted.

        The shared part of a pooled head would not do: it leans on each task's own part, and alone
        it is too flat.
        """
        self.tick(pooled.title)
        self._add(pooled.space, pooled.fitted, replace(pooled.tuning, sharing=1.0, offset=0.0))

    def _add(self, space: Space, fitted: list[Space], start: Tuning) -> None:
        problem = self.problem
        folds = self.folds(fitted)
        tuning = tune(folds, start, problem.n_threads) if folds else start
        found = in_threads(lambda fold: fold.predict(tuning), folds, problem.n_threads)
        scores = np.concatenate([np.empty((0, problem.Y.shape[1])), *found])
        errors = np.sum((scores - dense(problem.Y[self.tested])) ** 2, axis=1)
        loss = float(problem.weights[self.tested] @ errors)
        self.candidates.append(Candidate(space, tuning, scores, loss, fitted))

    def _start(self, space: Space) -> Tuning:
        first = FIRST if space.is_pooled else replace(FIRST, sharing=0.0, offset=0.0)
        if space.name == "linear":
            return replace(first, width=None)
        best = self.best(space.is_pooled, curved=True)
        return first if best is None else best.tuning


def try_heads(trials: Trials, own: bool, pooled: bool, needs_pooled: bool) -> None:
    """Fill ``trials`` with ``own`` heads, ``pooled`` ones, or both."""
    kinds = [False] * own + [True] * pooled
    plain, *other_views = trials.problem.features.views
    for is_pooled in kinds:
        trials.add(Space("linear", plain, is_pooled))
        trials.add(Space("Euclidean", plain, is_pooled))
    if not trials.splits:
        return
    leading = min(kinds, key=trials.loss)
    pursued = [kind for kind in kinds if trials.loss(kind) <= CLOSE_CALL * trials.loss(leading)]
    for view in other_views:
        trials.add(Space("Euclidean", view, leading))
        if view == "stepped":
            trials.add(Space("linear", view, leading))
    if (view := trials.best_view(leading)) != plain:
        for is_pooled in {*pursued, *[True] * needs_pooled} - {leading}:
            trials.add(Space("Euclidean", view, is_pooled))
    # Where pooling gains nothing, a metric for all tasks would only blur theirs.
    if trials.loss(True) > trials.loss(False):
        pursued = [False]
    for is_pooled in pursued:
        view = trials.best_view(is_pooled)
        for name in metric_names(view, trials.problem.are_numbers):
            trials.add(Space(name, view, is_pooled))
