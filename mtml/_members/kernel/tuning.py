"""Tunes one head on held-out rows, and gives its held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..._splits.narrowing import narrowed
from ..._splits.splits import Split
from ..._threads import in_threads
from ..._types import Array
from .heads import Sample, Tuning, fit_head, usual_distance
from .systems import systems_of

GRIDS = {
    "ridge": 1e-4 * 3.0 ** np.arange(15),
    "width": np.array([0.0625, 0.125, 0.25, 0.5, 1, 2, 4, 12]),
    "sharing": np.array([0.15, 0.4, 0.7, 0.9, 0.98, 1]),
    "offset": np.array([0.005, 0.05, 0.3, 3]),
}
FIRST = Tuning(width=1.0, ridge=float(GRIDS["ridge"][7]), sharing=0.9, offset=0.3)
# The search trains on at most this many rows in one system, and tests on about this many in all.
SEARCHED_ROWS = 900
SEARCHED_TESTS = 900
THREADED_ROWS = 150
LEAST_GAIN = 1e-3  # as a fraction of the loss, for which a step is taken


@dataclass(frozen=True)
class Fold:
    train: Sample
    test: Sample
    unit: float

    @classmethod
    def of(cls, train: Sample, test: Sample, is_pooled: bool) -> "Fold":
        return cls(train, test, usual_distance(train, is_pooled))

    def narrowed(self, is_pooled: bool) -> "Fold":
        n_train = len(self.train.tasks)
        tasks = np.append(self.train.tasks, self.test.tasks)
        whole = Split(np.arange(n_train), np.arange(n_train, len(tasks)))
        most = SEARCHED_ROWS * (1 if is_pooled else 4)
        split = narrowed(whole, tasks, most, SEARCHED_ROWS, SEARCHED_TESTS)
        return Fold(self.train.take(split.train), self.test.take(split.test - n_train), self.unit)

    def predict(self, tuning: Tuning) -> Array:
        """The test rows' scores, of shape (n_test, n_outputs)."""
        head = fit_head(tuning, self.unit, self.train)
        return head.all_scores(self.test.Z, self.test.tasks, self.train.Y.shape[1])


def tune(folds: list[Fold], start: Tuning, n_threads: int) -> Tuning:
    """Walk along each setting's grid in turn, for as long as the held-out squared error falls."""
    is_pooled = start.sharing > 0
    small = [fold.narrowed(is_pooled) for fold in folds]
    n_tested = np.cumsum([len(fold.test.tasks) for fold in small])
    small = small[: max(2, 1 + int(np.searchsorted(n_tested, SEARCHED_TESTS)))]

    systems = in_threads(
        lambda fold: systems_of(fold.train, fold.test, fold.unit, is_pooled), small, n_threads
    )
    # Threads only queue for the interpreter over small systems.
    largest = max((len(s.Y) for of_fold in systems for s in of_fold), default=0)
    n_threads = n_threads if largest > THREADED_ROWS else 1

    @cache
    def loss(tuning: Tuning) -> float:
        return sum(in_threads(lambda fold: sum(s.loss(tuning) for s in fold), systems, n_threads))

    names = ["ridge"] + ["width"] * (start.width is not None)
    has_tasks = any(fold.train.tasks[0] != fold.train.tasks[-1] for fold in small)
    if is_pooled and has_tasks and not start.is_agnostic:
        names += ["sharing", "offset"]
    best = start
    for name in [*names, "ridge"]:
        best = _walk(loss, best, name)
    return best


def _walk(loss: Callable[[Tuning], float], start: Tuning, name: str) -> Tuning:
    grid = GRIDS[name].tolist()
    at = int(np.argmin(np.abs(np.subtract(grid, getattr(start, name)))))
    for way in grid[at + 1 :], grid[:at][::-1]:
        best = start
        for value in way:
            step = replace(start, **{name: value})
            if not loss(step) < (1 - LEAST_GAIN) * loss(best):
                break
            best = step
        if best is not start:
            return best
    return start
