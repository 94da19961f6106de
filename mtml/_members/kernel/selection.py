"""Tries heads on held-out rows: first without a metric, then with those worth learning."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._linalg.matrices import dense
from ..._splits.splits import Split
from ..._threads import in_threads
from ..._types import Array
from .spaces import Embedder, Space, metric_names
from .tuning import FIRST, Fold, Tuning, tune

# Task-specific and pooled heads are both pursued unless one has this much more held-out error.
CLOSE_CALL = 1.05
BEHIND = 1.15
MOST_VALUES = 1e8  # of all rows' features in another scaling, for it to be tried


@dataclass(frozen=True)
class Candidate:
    space: Space  # without its metric
    tuning: Tuning
    scores: Array  # (n_tested, n_outputs) held out
    loss: float


class Selection:
    """The candidates tried so far. If ``is_agnostic``, they are not told a row's task."""

    def __init__(
        self,
        embedder: Embedder,
        splits: list[Split],
        is_agnostic: bool,
        tick: Callable[[str], None],
    ) -> None:
        self.embedder = embedder
        self.splits = splits
        self.is_agnostic = is_agnostic
        self.tick = tick
        self.tested = np.concatenate([np.empty(0, np.int64), *(split.test for split in splits)])
        self.candidates: list[Candidate] = []

    def best(self, is_pooled: bool, curved: bool = False) -> Candidate | None:
        """Of one kind; if ``curved``, without the linear ones."""
        of_kind = [
            c
            for c in self.candidates
            if c.space.is_pooled == is_pooled and not (curved and c.tuning.width is None)
        ]
        return min(of_kind, key=lambda candidate: candidate.loss, default=None)

    def loss(self, is_pooled: bool) -> float:
        return np.inf if (best := self.best(is_pooled)) is None else best.loss

    def is_far_behind(self, rivals: list[Array]) -> bool:
        """Whether every head so far errs much more than one of these forecasts of the same rows.

        Classes go by their error rate, as a head's scores are not yet probabilities.
        """
        problem = self.embedder.problem
        weights = problem.weights[self.tested]
        if problem.are_numbers:
            theirs = [weights @ problem.errors(self.tested, mean)[:, 0] ** 2 for mean in rivals]
            ours = [candidate.loss for candidate in self.candidates]
        else:
            y = problem.y[self.tested]
            theirs = [weights @ (mean.argmax(axis=1) != y) for mean in rivals]
            ours = [weights @ (c.scores.argmax(axis=1) != y) for c in self.candidates]
        return bool(min(ours) > BEHIND * min(theirs, default=np.inf))

    def _loss(self, scores: Array) -> float:
        errors = np.sum((scores - dense(self.embedder.Y[self.tested])) ** 2, axis=1)
        return float(self.embedder.problem.weights[self.tested] @ errors)

    def try_plain(self, kinds: list[bool]) -> None:
        """Try heads of the ``kinds``: False for task-specific ones, and True for pooled ones."""
        plain = self.embedder.problem.features.scalings[0]
        for is_pooled in kinds:
            self._add(Space("linear", plain, is_pooled))
            self._add(Space("Euclidean", plain, is_pooled))

    def try_metrics(self, kinds: list[bool]) -> None:
        """Then the other scalings and, on the best of them, the metrics."""
        problem = self.embedder.problem
        plain, *other_scalings = problem.features.scalings
        if not self.splits:
            return
        leading = min(kinds, key=self.loss)
        pursued = [kind for kind in kinds if self.loss(kind) <= CLOSE_CALL * self.loss(leading)]
        for scaling in other_scalings:
            if len(problem.y) * problem.features.width(scaling) > MOST_VALUES:
                continue
            self._add(Space("Euclidean", scaling, leading))
            if scaling == "stepped":
                self._add(Space("linear", scaling, leading))
        if (scaling := self._best_scaling(leading)) != plain and len(pursued) > 1:
            self._add(Space("Euclidean", scaling, not leading))
        # Where pooling gains nothing, a metric for all tasks would only blur theirs.
        for is_pooled in pursued if leading else [False]:
            scaling = self._best_scaling(is_pooled)
            for name in metric_names(scaling, problem.are_numbers):
                self._add(Space(name, scaling, is_pooled))

    def _folds(self, spaces: list[Space]) -> list[Fold]:
        """Each split's rows, embedded in the space that was fitted for it."""
        found = []
        for space, split in zip(spaces, self.splits, strict=True):
            train, test = (self.embedder.sample(space, rows, self.is_agnostic) for rows in split)
            found.append(Fold.of(train, test, space.is_pooled))
        return found

    def _best_scaling(self, is_pooled: bool) -> str:
        best = self.best(is_pooled, curved=True)
        assert best is not None
        return best.space.scaling

    def _add(self, space: Space) -> None:
        self.tick(space.title)
        problem = self.embedder.problem
        spaces = [self.embedder.fitted(space, split.train) for split in self.splits]
        folds = self._folds(spaces)
        start = self._start(space)
        tuning = tune(folds, start, problem.n_threads) if folds else start
        found = in_threads(lambda fold: fold.predict(tuning), folds, problem.n_threads)
        scores = np.concatenate([np.empty((0, problem.n_outputs)), *found])
        self.candidates.append(Candidate(space, tuning, scores, self._loss(scores)))

    def _start(self, space: Space) -> Tuning:
        first = FIRST
        if self.is_agnostic or not space.is_pooled:
            first = replace(FIRST, sharing=float(self.is_agnostic), offset=0.0)
        if space.name == "linear":
            return replace(first, width=None)
        best = self.best(space.is_pooled, curved=True)
        return first if best is None else best.tuning
