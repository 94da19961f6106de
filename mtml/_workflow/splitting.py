"""Cross-validation over several tasks."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from .._folds import deal_folds, deal_groups
from .._types import Array, MatrixByTask, MatrixLike, Seed, TaskIds, TaskValues
from .._validation.ids import encode, looks_continuous, read_ids
from .._validation.parameters import check_integer
from .._validation.task_stack import TaskStack
from .._validation.tasks import read_rows
from .column import split_column


def stack_tasks(X: MatrixByTask, y: TaskValues) -> tuple[TaskStack, Array]:
    """Turn dicts keyed by task into an X and a y that cross-validation can split by row.

    The tasks may have different columns. mtml's estimators take the result with no ``task=``, and
    its ``task`` attribute holds each row's id. Rows run task by task, in sorted order.
    """
    data = read_rows(X, None)
    if not data.keyed:
        raise ValueError("stack_tasks takes a dict {task: matrix}. One matrix needs no stacking.")
    return data.as_task_stack(), data.labels(y)


class TaskStratifiedKFold(BaseCrossValidator):
    """Folds that spread each class of each task as evenly as it allows, however small it is.

    For a y with fractions they spread each task. Rows with the same ``groups`` value stay in one
    fold, across all tasks.

    Parameters
    ----------
    n_splits : int, default=5
    column : str or int, default=None
        The column of X that holds the task.
    task : array-like, default=None
        Or the task of each row. Neither is needed for the result of `stack_tasks`.
    shuffle : bool, default=True
    random_state : int, RandomState or None, default=None
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        column: str | int | None = None,
        task: TaskIds | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.n_splits = check_integer("n_splits", n_splits, 2)
        self.column = column
        self.task = task
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(
        self,
        X: MatrixLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        """The number of folds."""
        return self.n_splits

    def split(
        self, X: MatrixLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test rows of each fold."""
        task = X.task if isinstance(X, TaskStack) else self.task
        task = task if self.column is None else split_column(X, self.column)[1]
        if task is None:
            raise ValueError("TaskStratifiedKFold needs the tasks: pass it column= or task=.")
        n_samples = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X, dtype=object))
        y = np.zeros(n_samples, dtype=int) if looks_continuous(y) else y
        tasks, labels = (
            encode(read_ids(v, name, n_samples))[1] for name, v in (("task", task), ("y", y))
        )
        strata = np.unique(tasks * n_samples + labels, return_inverse=True)[1]
        random_state = check_random_state(self.random_state) if self.shuffle else None
        if groups is None:
            folds = deal_folds(strata, self.n_splits, random_state)
        else:
            owners = encode(read_ids(groups, "groups", n_samples))[1]
            folds = deal_groups(strata, owners, self.n_splits, random_state)
        if (found := len(np.unique(folds))) < self.n_splits:
            kind = "rows" if groups is None else "groups"
            raise ValueError(
                f"{found} {kind} cannot fill n_splits={self.n_splits} folds. Lower it."
            )
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
