"""Which rows are held out, and smaller parts of them for work that must stay cheap."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._linalg.matrices import evenly_spaced
from .._splits.folds import assign_groups, assign_rows
from .._types import Array

# Up to the first size there are five folds, and up to the second three. Beyond it, two parts are
# held out, and each is predicted from a bounded share of the rest.
FIVE_FOLD_ROWS = 1200
THREE_FOLD_ROWS = 6000
MOST_TRAINED = 16_000
MOST_TESTED = 2500
LEAST_TASKS = 4  # kept when whole tasks are left out


@dataclass(frozen=True)
class Split:
    train: Array  # (n_train,) ascending rows
    test: Array  # (n_test,) ascending rows, all of tasks that have training rows

    def narrowed(self, tasks: Array, most: int, most_in_task: int, most_tested: int) -> "Split":
        """With at most that many rows. Whole tasks go first, so that the others keep their size."""
        train = thinned(self.train, tasks, most_in_task)
        if len(train) > most:
            present = np.unique(tasks[train])
            n_kept = max(LEAST_TASKS, len(present) * most // len(train))
            train = train[np.isin(tasks[train], present[evenly_spaced(len(present), n_kept)])]
            train = train[evenly_spaced(len(train), most)]
        test = self.test[np.isin(tasks[self.test], tasks[train])]
        return Split(train, test[evenly_spaced(len(test), most_tested)])


def thinned(rows: Array, tasks: Array, most: int) -> Array:
    """The first ``most`` of each task among the ascending ``rows``, of shape (n_rows,)."""
    owners = tasks[rows]
    return rows[np.arange(len(rows)) - np.searchsorted(owners, owners) < most]


def linked(n_samples: int, *memberships: tuple[Array, Array]) -> Array:
    """A group for each row, of shape (n_samples,), such that rows which share an id share a group.

    Each membership is some rows, and an integer id for each.
    """
    rows = np.concatenate([own for own, _ in memberships])
    nodes = []
    size = n_samples
    for _, ids in memberships:
        nodes.append(size + np.unique(ids, return_inverse=True)[1])
        size = nodes[-1].max() + 1
    links = sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(nodes))), (size, size))
    return np.unique(csgraph.connected_components(links)[1][:n_samples], return_inverse=True)[1]


def make_splits(
    tasks: Array, strata: Array, groups: Array, random_state: np.random.RandomState
) -> list[Split]:
    """Folds that spread each stratum and keep each group whole. All three are (n_samples,)."""
    n_samples = len(tasks)
    is_large = n_samples > THREE_FOLD_ROWS
    n_folds = 3 if FIVE_FOLD_ROWS < n_samples <= THREE_FOLD_ROWS else 5
    if groups.max() + 1 == n_samples:
        folds = assign_rows(strata, n_folds, random_state)
    else:
        folds = assign_groups(strata, groups, n_folds, random_state)
    splits = []
    for fold in range(n_folds):
        whole = Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        split = whole.narrowed(tasks, MOST_TRAINED, MOST_TRAINED, MOST_TESTED)
        if len(split.test):
            splits.append(split)
    return splits[:2] if is_large else splits
