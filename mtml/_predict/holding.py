"""Which training rows are held out for each situation that a predictor will meet."""

import numpy as np

from .._data.dataset import Dataset
from .._data.duplicates import cell_hashes, with_duplicates_grouped
from .._members.protocol import NEW_TASK, SEEN_TASK
from .._splits.narrowing import narrowed
from .._splits.splits import Split, make_splits
from .._warnings import warn

# Up to the first size there are five folds, and up to the second three. Beyond it, two parts are
# held out, and each is predicted from a bounded share of the rest.
FIVE_FOLD_ROWS = 1200
THREE_FOLD_ROWS = 6000
MOST_TRAINED = 16_000
MOST_TESTED = 2500


def held_out_splits(
    data: Dataset, for_new_tasks: bool, rng: np.random.RandomState
) -> dict[str, list[Split]]:
    data = with_duplicates_grouped(data, cell_hashes(data.as_one_matrix()))
    n_folds = 3 if FIVE_FOLD_ROWS < data.n_samples <= THREE_FOLD_ROWS else 5
    n_kept = 2 if data.n_samples > THREE_FOLD_ROWS else n_folds

    def bounded(splits: list[Split], tasks: np.ndarray) -> list[Split]:
        small = (narrowed(s, tasks, MOST_TRAINED, MOST_TRAINED, MOST_TESTED) for s in splits)
        return [split for split in small if len(split.test)][:n_kept]

    found = {SEEN_TASK: bounded(make_splits(data, "rows", n_folds, rng), data.task)}
    if not found[SEEN_TASK] and data.n_samples > 5 * len(data.ids):
        warn(
            "No row can be held out, as each task is a single group, so the model is not "
            "tuned. Pass finer groups; the task itself need not be one."
        )
    if for_new_tasks:
        by_task = bounded(make_splits(data, "tasks", n_folds, rng), 0 * data.task)
        found[NEW_TASK] = by_task or found[SEEN_TASK]
    return found
