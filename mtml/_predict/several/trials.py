"""The rows that each target holds out. They are the same rows, so that errors can be paired."""

from dataclasses import replace

import numpy as np

from ..._members.process.posterior import EXACT_ROWS
from ..._members.protocol import NEW_TASK, SEEN_TASK, Problem, Trial
from ..._splits.splits import Split
from ..holding import bounded, whole_splits, with_subjects

LEFT_OUT_ROWS = 2000  # where each costs a product with the basis


def trials_of(
    whole: Problem, problems: list[Problem], trial: Trial, rng: np.random.RandomState
) -> list[Trial]:
    """Rows that are in no group are left out one at a time, which needs no further solve."""
    data = with_subjects(whole)
    splits = whole_splits(whole, data, rng)
    turns = rng.permutation(len(whole.y))
    trials = []
    for problem in problems:
        # A task in which a target was never measured is new to it.
        wants = trial.wants_new_tasks or len(problem.data.ids) < len(whole.data.ids)
        is_exact = len(problem.y) <= EXACT_ROWS
        own = {name: _within(listed, problem) for name, listed in splits.items()}
        own = bounded(own, problem, wants, is_exact)
        if not wants:
            del own[NEW_TASK]
        if data.group is None and len(problem.y) > 1:
            first = np.argsort(turns[problem.places])[: None if is_exact else LEFT_OUT_ROWS]
            own[SEEN_TASK] = [Split(np.arange(len(problem.y)), np.sort(first))]
        trials.append(replace(trial, splits=own, wants_new_tasks=wants, found=[]))
    return trials


def _within(splits: list[Split], problem: Problem) -> list[Split]:
    """Splits of the whole, for one target's rows."""
    found = (
        Split(*(np.flatnonzero(np.isin(problem.places, side)) for side in split))
        for split in splits
    )
    return [split for split in found if len(split.train) and len(split.test)]
