"""What every estimator knows about its tasks and their columns."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._data.dataset import Dataset
from .._data.reading import is_keyed, read_rows, read_task, split_task
from .._io import checks
from .._io.foreign import check_input_width
from .._io.state import ABSENT, Field, saved
from .._text import listed
from .._threads import thread_count
from .._types import Array
from .._validation.ids import find_ids, id_array, read_ids
from .._validation.matrices import Columns, headers_of, saved_columns
from .._validation.parameters import check_n_jobs

# The index that stands for a task that the model has not seen, where it allows one.
UNSEEN = -1


@saved(
    tasks=Field("tasks_", checks.ids("n_tasks")),
    columns=Field("_columns", checks.per_task(saved_columns("task_features"))),
    n_features_in=Field("n_features_in_", checks.size("n_features"), ABSENT),
    feature_names_in=Field("feature_names_in_", checks.array("O", "n_features"), ABSENT),
)
class TaskEstimator(BaseEstimator):
    """Remembers the tasks of a fit, and matches later rows to them.

    A fit stores nothing until it has succeeded, so a failure leaves an earlier model intact.
    """

    tasks_: Array
    _columns: list[Columns]
    _task_indices: dict[Any, int]
    _derived: ClassVar[tuple[str, ...]] = ("_task_indices",)

    def _derive(self) -> None:
        self._task_indices = {task: i for i, task in enumerate(self.tasks_.tolist())}

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in self._derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "tasks_" in state:
            self._derive()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _check_fitted(self) -> None:
        # scikit-learn's check builds the tags, which takes as long as a small query.
        if "tasks_" not in vars(self):
            check_is_fitted(self, "tasks_")

    def _n_threads(self) -> int:
        return thread_count(check_n_jobs(getattr(self, "n_jobs", None)))

    def _remember(self, ids: list[Any], columns: list[Columns]) -> None:
        self.tasks_ = id_array([0] if ids == [None] else ids)
        self._columns = list(columns)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        if all(other.count == columns[0].count for other in columns):
            self.n_features_in_ = columns[0].count
        if columns[0].names and all(other == columns[0] for other in columns):
            self.feature_names_in_ = np.array(columns[0].names, dtype=object)
        self._derive()

    def _verify_saved(self) -> None:
        widths = {columns.count for columns in self._columns}
        shared_width = min(widths) if len(widths) == 1 else None
        is_consistent = getattr(self, "n_features_in_", None) == shared_width
        checks.require(is_consistent, "has columns that do not match n_features_in")

    def _verify_inner(self, inner: BaseEstimator) -> None:
        """Check that a loaded estimator inside this one takes this one's tasks and columns."""
        if not (isinstance(inner, TaskEstimator) and has_fit_parameter(inner, "task")):
            for columns in set(self._columns):
                check_input_width(inner, columns.count)
            return
        checks.require(hasattr(inner, "tasks_"), "holds an estimator that is not fitted")
        known = dict(zip(inner.tasks_.tolist(), inner._columns, strict=True))
        for task, columns in zip(self.tasks_.tolist(), self._columns, strict=True):
            is_known = task in known and known[task].count == columns.count
            checks.require(is_known, f"holds an estimator that does not fit task {task!r}")

    def _starts_warm(self, ids: list[Any], columns: list[Columns]) -> bool:
        """Whether to start from the last fit. If so, the tasks must have their columns of then."""
        if not (getattr(self, "warm_start", False) and hasattr(self, "tasks_")):
            return False
        last = dict(zip(self.tasks_.tolist(), self._columns, strict=True))
        for task, now in zip(ids, columns, strict=True):
            if (then := last.get(task, self._columns_of_any_task(task))) is not None:
                what = "X" if task is None else f"X, in task {task!r},"
                then.check(now, what, "the last fit, kept by warm_start,")
        return True

    def _columns_of_any_task(self, task: Any) -> Columns | None:
        """The columns that a task which was not fitted must have, if there are such."""
        return self._columns[0]

    def _new_id(self, task: Any) -> Any:
        """The id of a task to add."""
        check_is_fitted(self, "tasks_")
        if task is None or np.ndim(task) > 0:
            raise ValueError("add_task takes the rows of one task. Pass its one id as task=.")
        [new] = read_task(task, 1)[0]
        known = self.tasks_.tolist()
        if find_ids([new], known)[0] in known:
            raise ValueError(f"Task {new!r} is already fitted. Choose a new id, or fit again.")
        read_ids([*known, new], "The set of task ids", len(known) + 1)
        return new

    def _new_task(self, X: Any, task: Any) -> tuple[Any, Any]:
        """The rows of a task to add, under the fitted columns if it must have them; and its id."""
        self._check_fitted()
        X, ids = split_task(X, task, self._columns[0].headers)
        if np.ndim(ids) > 0 and isinstance(task, str):
            ids = read_task(ids, len(ids))[0]
            if len(ids) > 1:
                raise ValueError(
                    f"add_task takes the rows of one task, but the column {task!r} holds "
                    f"{listed(ids)}. Add them one at a time."
                )
            [task] = ids
        new = self._new_id(task)
        columns = self._columns_of_any_task(new)
        return X if columns is None else columns.select(X), new

    def _serves_unseen_tasks(self) -> bool:
        return False

    def _indices(self, ids: list[Any]) -> list[int]:
        """Where each id stands in ``tasks_``."""
        self._check_fitted()
        index = self._task_indices
        if ids == [None]:
            if len(index) > 1:
                raise ValueError(
                    f"{type(self).__name__} was fitted on {len(index)} tasks "
                    f"({listed(list(index))}), so it needs task=. In a pipeline or a search, which "
                    "may drop that argument, keep the task in a column of X and wrap the model in "
                    "mtml.TaskColumn."
                )
            return [0]
        ids = find_ids(ids, index)
        unknown = [task for task in ids if task not in index]
        if unknown and not self._serves_unseen_tasks():
            has_option = any(name.endswith("unseen_tasks") for name in self.get_params())
            remedy = "fit again" if hasattr(self, "views_") else "add the new one with add_task"
            raise ValueError(
                f"Unknown task {listed(unknown)}: {type(self).__name__} was fitted on "
                f"{listed(list(index))}. Pass one of those, or {remedy}."
                + " With unseen_tasks='shared', it gets what all tasks share."
                * has_option
            )
        return [index.get(task, UNSEEN) for task in ids]

    def _index(self, task: Any) -> int:
        """Where one id stands in ``tasks_``."""
        if np.ndim(task) > 0:
            raise ValueError("task must be one id here, not one for each row.")
        return self._indices(read_task(task, 1)[0])[0]

    def _fitted_index(self, task: Any) -> int:
        """As `_index`, for a task that must have been fitted."""
        if (index := self._index(task)) == UNSEEN:
            raise ValueError(f"Task {task!r} is not fitted. Add it with add_task.")
        return index

    def _read_rows(self, X: Any, task: Any) -> Dataset:
        return read_rows(X, task)

    def _read(self, X: Any, task: Any) -> tuple[Dataset, list[int]]:
        """Rows to transform or predict, and the index of each of their tasks."""
        self._check_fitted()
        rows = self._read_rows(*self._arranged(X, task))
        return rows, self._match(rows)

    def _arranged(self, X: Any, task: Any) -> tuple[Any, Any]:
        """X and ``task`` as at fit: each frame has just its task's columns, in their order."""
        if is_keyed(X):
            return {t: self._columns[self._index(t)].select(part) for t, part in X.items()}, task
        if not headers_of(X):
            return X, task
        X, task = split_task(X, task, self._task_indices)
        are_alike = hasattr(self, "feature_names_in_")
        index = 0 if are_alike else self._indices(read_task(task, len(X))[0])[0]
        return self._columns[index].select(X), task

    def _match(self, rows: Dataset) -> list[int]:
        """The index of each of their tasks, once the rows are known to have its columns."""
        indices = self._indices(rows.ids)
        for i, index in enumerate(indices):
            self._columns[index].check(rows.columns[i], rows.name(i), type(self).__name__)
        return indices
