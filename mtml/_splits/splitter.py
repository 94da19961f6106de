"""Cross-validation over several tasks."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from .._columns.selecting import split_column
from .._data.dataset import Dataset
from .._data.task_stack import TaskStack
from .._types import Array, MatrixLike, Seed, TaskIds
from .._validation.ids import encode, looks_continuous, read_ids
from .._validation.index import by_index, index_of
from .._validation.parameters import check_integer
from .splits import make_splits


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
        index = index_of(X)

        def codes(values: Any, name: str) -> tuple[Array, Array]:
            return encode(read_ids(by_index(values, index, name), name, n_samples))

        ids, tasks = codes(task, "task")
        classes, labels = (None, None) if looks_continuous(y) else codes(y, "y")
        group = None if groups is None else codes(groups, "groups")[1]
        data = Dataset([], ids.tolist(), tasks, y=labels, classes=classes, group=group)
        random_state = check_random_state(self.random_state) if self.shuffle else None
        splits = make_splits(data, "rows", self.n_splits, random_state)
        if len(splits) < self.n_splits:
            kind = "rows" if groups is None else "groups"
            n_found = max(len(splits), 1)
            raise ValueError(
                f"{n_found} {kind} cannot fill n_splits={self.n_splits} folds. Lower it."
            )
        yield from map(tuple, splits)
