"""Chooses alpha by what it gains on held-out rows and on held-out classes.

Gains are in average precision, from 0 to 1. The constants were set on the training rows of ten
sets of text and pixels; `bench.adapter --tune` scores three of them in that way.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from .._threads import in_threads
from .._warnings import gathered_warnings
from .corrections import NO_CHANGE, Corrections, Fitter
from .folds import Fold, count_classes, make_folds
from .groups import BatchSampler
from .held_out import score
from .training import Sets

USUAL_ALPHA = 15.0
# Held-out gains are noisy, so each factor of two away from the usual alpha must earn this much.
STEP_COST = 0.006
MOST_STEPS = 8
# A gain on new classes counts this many times, as nothing will show the user a loss there.
NEW_WEIGHT = 3.0
BEARABLE_LOSS = 0.01
STEEPNESS = 30.0  # of the cost of a loss beyond that
# A few classes draw the space towards themselves, and the two that can be held out of them hide
# that. It is worst with WORST_CLASSES: others lose up to this times a class's rows over alpha.
HIDDEN_LOSS = 0.025
WORST_CLASSES = 5
PATH_TOL = 5e-3


@dataclass(frozen=True)
class Choice:
    """An alpha, and its gains on seen and on new classes. One that cannot be judged is None."""

    alpha: float
    seen: float | None = None
    new: float | None = None


def choose_alpha(
    sets: Sets, sampler: BatchSampler, fitter: Fitter, start: Corrections, usual: float
) -> Choice:
    """Walks by factors of two, from the cautious side of ``usual``, for as long as that gains."""
    n_classes = count_classes(sets)
    class_rows = sum(map(len, sets.values())) / n_classes
    risk = (
        HIDDEN_LOSS
        * class_rows
        * min(max(n_classes - 1, 1) / (WORST_CLASSES - 1), WORST_CLASSES / n_classes)
    )
    safe = usual * 2 ** max(0, math.ceil(math.log2(risk / BEARABLE_LOSS / usual)))
    folds = list(make_folds(sets, sampler))
    if not folds:
        return Choice(safe)
    path = _Path(folds, fitter, start)

    def tried(alpha: float) -> tuple[float, float, Choice]:
        """Its worth less the cost of its steps, its worth, and its gains."""
        seen, new = path.gains(alpha)
        bar.update()
        of_new = (new or 0) - risk / alpha
        worth = (of_new if seen is None else seen) + NEW_WEIGHT * (new or 0) - risk / alpha
        worth -= STEEPNESS * max(0, -BEARABLE_LOSS - of_new)
        cost = STEP_COST * abs(math.log2(alpha / usual))
        return worth - cost, worth, Choice(alpha, seen, None if new is None else of_new)

    with tqdm(desc="alpha", unit=" tried", disable=not fitter.run.verbose, leave=False) as bar:
        best = first = tried(max(safe, 2 * usual))
        for factor in 0.5, 2.0:
            for _ in range(MOST_STEPS):
                if (found := tried(factor * best[2].alpha))[0] <= best[0]:
                    break
                best = found
            if best is not first:
                break
    _, worth, choice = best
    return choice if worth > 0 else Choice(NO_CHANGE, 0.0, 0.0)


class _Path:
    """Each fold's fit, which starts from its last one."""

    def __init__(self, folds: list[Fold], fitter: Fitter, start: Corrections) -> None:
        self.folds = folds
        tol = max(fitter.run.tol, PATH_TOL)
        self.fitter = replace(fitter, run=replace(fitter.run, verbose=False, tol=tol))
        self.found = [start] * len(folds)
        self.unchanged = self._errors()

    def gains(self, alpha: float) -> tuple[float | None, float | None]:
        """On seen and on new classes, as means over the folds."""
        # Threads share out the folds if those are enough, and else the work inside each.
        outer = min(self.fitter.n_threads, len(self.folds))
        fitter = replace(self.fitter, n_threads=self.fitter.n_threads // outer)

        def refit(i: int) -> None:
            fold = self.folds[i]
            # The loss is a sum, so a share of each class is held as firmly by that share.
            ridge = alpha * fold.share
            with gathered_warnings(ignoring=Warning):
                self.found[i], _ = fitter.unseen().fit(fold.training, ridge, self.found[i], 1)

        in_threads(refit, range(len(self.folds)), outer)
        seen, new = (
            float(np.mean(np.subtract(before, after))) if before else None
            for before, after in zip(self.unchanged, self._errors(), strict=True)
        )
        return seen, new

    def _errors(self) -> tuple[list[float], list[float]]:
        both = list(zip(self.folds, self.found, strict=True))
        return (
            [self._error(fold.seen, found) for fold, found in both if fold.seen],
            [self._error(fold.new, found) for fold, found in both if fold.new],
        )

    def _error(self, sets: Sets, found: Corrections) -> float:
        return score(found.pieces(sets), found.shared, self.fitter.n_threads).error
