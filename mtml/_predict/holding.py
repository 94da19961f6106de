"""Which training rows are held out for each situation that a predictor will meet."""

from dataclasses import replace

import numpy as np

from .._data.dataset import Dataset
from .._data.duplicates import cell_hashes, find_near_copies, with_duplicates_grouped
from .._members.protocol import FUTURE, NEW_TASK, SEEN_TASK, Problem
from .._splits.narrowing import narrowed
from .._splits.splits import Split, make_splits
from .._warnings import warn

# Between these sizes there are three folds, and otherwise five. Only as many are used as give
# enough test rows, and each is predicted from a bounded part of the rest.
FIVE_FOLD_ROWS = 1200
THREE_FOLD_ROWS = 6000
MOST_TRAINED = 16_000
MOST_TESTED = 2500
ENOUGH_TESTED = 1000  # to calibrate. Wide tables have more members to choose among.
CHEAP_ROWS = 600  # that train for new tasks, where those were not asked for
N_TASK_FOLDS = 4
N_STRETCHES = 2
# Rows are of one subject if the next nearest lies over 1 / this times as far off.
SUBJECT_GAP = 0.65
FEWEST_MEASURES = 3  # in fewer columns, such gaps come by chance
SUBJECTS_IN_CLASS = 3  # with fewer, the clusters are the classes themselves


def held_out_splits(
    problem: Problem, wants_new_tasks: bool, rng: np.random.RandomState
) -> dict[str, list[Split]]:
    if problem.n_outputs == len(problem.y) > 2 and not problem.features.are_directions:
        warn(
            "Each class has one row, so none can be held out, and the probabilities are not "
            "calibrated. Label a second row of some classes."
        )
    whole = whole_splits(problem, with_subjects(problem), rng)
    return bounded(whole, problem, wants_new_tasks, problem.is_wide)


def whole_splits(
    problem: Problem, data: Dataset, rng: np.random.RandomState
) -> dict[str, list[Split]]:
    """``data`` is the problem's, with the groups that must be held out together."""
    n_folds = 3 if FIVE_FOLD_ROWS < data.n_samples <= THREE_FOLD_ROWS else 5
    found = {
        SEEN_TASK: make_splits(data, "rows", n_folds, rng),
        NEW_TASK: make_splits(data, "tasks", min(n_folds, N_TASK_FOLDS), rng),
    }
    if problem.time_cell is not None:
        timed = replace(data, time=problem.times(problem.cells))
        found[FUTURE] = make_splits(timed, "future", N_STRETCHES, rng)
    return found


def bounded(
    whole: dict[str, list[Split]], problem: Problem, wants_new_tasks: bool, is_ample: bool
) -> dict[str, list[Split]]:
    """As much of the ``whole`` splits as is needed. ``is_ample`` keeps more, to choose by."""
    tasks = problem.data.task
    most_trained = MOST_TRAINED if is_ample else MOST_TRAINED // 2
    enough_tested = ENOUGH_TESTED * (4 if is_ample else 1)

    def first(splits: list[Split]) -> list[Split]:
        kept: list[Split] = []
        for split in splits:
            if sum(len(test) for _, test in kept) < enough_tested:
                kept.append(narrowed(split, tasks, most_trained, most_trained, MOST_TESTED))
        return [split for split in kept if len(split.test)]

    found = {name: [] if name == NEW_TASK else first(splits) for name, splits in whole.items()}
    if not found[SEEN_TASK] and len(tasks) > 5 * len(problem.data.ids):
        warn(
            "No row can be held out, as each task is a single group, so the model is not "
            "tuned. Pass finer groups; the task itself need not be one."
        )
    # Every task must be held out, as its rows all err together; but few rows of each will do.
    most = most_trained // 2 if wants_new_tasks else CHEAP_ROWS
    small = [narrowed(split, 0 * tasks, most, most, most // 2) for split in whole[NEW_TASK]]
    found[NEW_TASK] = small or found[SEEN_TASK]
    return found


def with_subjects(problem: Problem) -> Dataset:
    """Duplicates are held out together and, with no groups given, so are near duplicates."""
    data = problem.data
    cells = problem.sampled_cells[:, problem.features.numeric]
    n_measures = sum(len(np.unique(values)) > len(values) / 2 for values in cells[:2000, :50].T)
    if data.group is None and n_measures >= FEWEST_MEASURES:
        F = problem.features.plain(problem.cells)
        rows = np.arange(len(F))
        firsts = find_near_copies(
            F, rows, np.array([0, len(F)]), 0 * rows, problem.n_threads, SUBJECT_GAP
        )
        if SUBJECTS_IN_CLASS * problem.n_outputs <= len(np.unique(firsts)) < len(F):
            data = replace(data, group=firsts)
    return with_duplicates_grouped(data, cell_hashes(problem.cells))
