"""Rows grouped by task, from any of the forms in which users pass them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from .._linalg.matrices import join_rows
from .._types import Array, Matrix, MatrixByTask
from .ids import encode, id_array, read_ids
from .matrices import Columns, is_memory_mapped, read_matrix
from .task_stack import TaskStack

# Memory maps up to this size are joined like any arrays: one shard is quicker than many.
COPIED_BYTES = 1 << 20


@dataclass(frozen=True)
class TaskRows:
    """Checked rows and their tasks.

    The rows have one order: that of the matrix passed or, for a dict, task after task.
    """

    ids: list[Any]  # sorted; [None] if no task was named
    positions: list[Array]  # each task's rows in that order
    sources: list[Matrix]  # one matrix for all tasks, or one for each
    columns: list[Columns]  # one for each task
    keyed: bool  # whether the rows came as a dict, and so results leave as one

    @classmethod
    def of_dict(cls, ids: list[Any], parts: list[tuple[Matrix, Columns]]) -> "TaskRows":
        matrices, columns = map(list, zip(*parts, strict=True))
        ends = np.cumsum([matrix.shape[0] for matrix in matrices])
        return cls(ids, np.split(np.arange(ends[-1]), ends[:-1]), matrices, columns, keyed=True)

    @property
    def n_samples(self) -> int:
        return sum(map(len, self.positions))

    def name(self, i: int) -> str:
        return f"X[{self.ids[i]!r}]" if self.keyed else "X"

    def locate(self, positions: Array, at: int) -> tuple[str, int]:
        """The matrix that the row ``positions[at]`` was passed in, and its number there."""
        position = int(positions[at])
        if not self.keyed:
            return "X", position
        i = int(self.codes()[position])
        return self.name(i), position - int(self.positions[i][0])

    def part(self, i: int) -> tuple[Matrix, Array]:
        """A matrix, and the rows of it that belong to the i-th task."""
        if len(self.sources) == 1:
            return self.sources[0], self.positions[i]
        return self.sources[i], np.arange(len(self.positions[i]))

    def matrix(self, i: int) -> Matrix:
        """The i-th task's rows. They have shape (n_samples of that task, n_features)."""
        X, rows = self.part(i)
        return X if len(rows) == X.shape[0] else X[rows]

    def only(self, is_kept: Array) -> "TaskRows":
        """Some of the rows, by a mask of shape (n_samples,). A task that has none is left out."""
        if is_kept.all():
            return self
        renumbered = np.cumsum(is_kept) - 1
        tasks = [i for i, rows in enumerate(self.positions) if is_kept[rows].any()]
        masks = [is_kept[self.positions[i]] for i in tasks]
        return TaskRows(
            [self.ids[i] for i in tasks],
            [renumbered[self.positions[i][own]] for i, own in zip(tasks, masks, strict=True)],
            [self.matrix(i)[np.flatnonzero(own)] for i, own in zip(tasks, masks, strict=True)],
            [self.columns[i] for i in tasks],
            self.keyed,
        )

    def codes(self) -> Array:
        """The index of each row's task. It has shape (n_samples,)."""
        return self.in_row_order([np.full(len(rows), i) for i, rows in enumerate(self.positions)])

    def as_one_matrix(self) -> Matrix:
        """All rows as one matrix, for tasks that have the same columns.

        It has shape (n_samples, n_features).
        """
        if len(self.sources) == 1:
            return self.sources[0]
        self.check_same_columns()
        return self.in_row_order(self.sources)

    def check_same_columns(self) -> None:
        for i, columns in enumerate(self.columns):
            self.columns[0].check(columns, self.name(i), f"a fit with task {self.ids[0]!r}")

    @property
    def must_stay_apart(self) -> bool:
        """Whether joining the tasks' matrices would copy a sizeable file into memory."""
        mapped = sum(X.nbytes for X in self.sources if is_memory_mapped(X))
        return len(self.sources) > 1 and mapped > COPIED_BYTES

    def as_task_stack(self) -> TaskStack:
        """The rows of a dict, whatever their columns, as one container."""
        rows = np.concatenate([np.arange(len(own)) for own in self.positions])
        return TaskStack(self.ids, self.sources, self.columns, self.codes(), rows)

    def in_row_order(self, parts: Sequence[Matrix]) -> Matrix:
        """One array from one for each task, in the order of the rows."""
        if len(parts) == 1:
            return parts[0]
        order = np.concatenate(self.positions)
        joined = join_rows(parts)
        return joined if np.all(order[1:] > order[:-1]) else joined[np.argsort(order)]

    def by_task(self, parts: list[Array]) -> list[Array]:
        """One array for each task, from one for each of ``sources`` with an entry for each row."""
        return parts if len(parts) > 1 else [parts[0][rows] for rows in self.positions]

    def assemble(self, parts: Sequence[Array]) -> Any:
        """Results for each task, in the form in which the rows came."""
        return dict(zip(self.ids, parts, strict=True)) if self.keyed else self.in_row_order(parts)

    def shaped(self, results: Array) -> Any:
        """As `assemble`, from one array in the order of the rows."""
        return self.assemble(self.by_task([results])) if self.keyed else results

    def labels(self, y: Any, name: str = "y") -> Array:
        """The checked label, or other id, of each row. The result has shape (n_samples,)."""
        if y is None:
            raise missing_target("class label")
        if not self.keyed and not isinstance(y, Mapping):
            return read_ids(y, name, self.n_samples)
        check_keys(y, name, self)
        parts = [
            read_ids(y[task], f"{name}[{task!r}]", len(rows))
            for task, rows in zip(self.ids, self.positions, strict=True)
        ]
        if len({part.dtype for part in parts}) > 1:
            parts = [part.astype(object) for part in parts]
        return read_ids(np.concatenate(parts), name, self.n_samples)


def missing_target(kind: str) -> ValueError:
    return ValueError(
        "This estimator requires y to be passed, but the target y is None. "
        f"Pass a {kind} for each row."
    )


def check_keys(mapping: object, name: str, rows: TaskRows) -> Mapping[Any, Any]:
    """``mapping``, once it is known to be a dict with the tasks of ``rows``."""
    if not (rows.keyed and isinstance(mapping, Mapping)):
        raise ValueError(f"X and {name} must both be dicts keyed by task, or neither.")
    if set(mapping) != set(rows.ids):
        raise ValueError(
            f"The keys of {name} ({listed(list(mapping))}) do not match those of X "
            f"({listed(rows.ids)}). Give both the same tasks."
        )
    return mapping


def listed(ids: Sequence[Any], most: int = 8) -> str:
    """The first few ids, for a message."""
    more = f" and {len(ids) - most} more" if len(ids) > most else ""
    return ", ".join(map(repr, ids[:most])) + more


def group_positions(codes: Array, n_groups: int) -> list[Array]:
    """The positions that hold each code, in order."""
    ends = np.cumsum(np.bincount(codes, minlength=n_groups))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def read_task(task: Any, n_samples: int) -> tuple[list[Any], list[Array]]:
    """The distinct ids in ``task`` (None, one id, or one for each row), and the rows of each."""
    if task is None:
        return [None], [np.arange(n_samples)]
    if not isinstance(task, list | tuple) and np.ndim(task) == 0:
        return read_ids([np.asarray(task).item()], "task", 1).tolist(), [np.arange(n_samples)]
    ids, codes = encode(read_ids(task, "task", n_samples))
    return ids.tolist(), group_positions(codes, len(ids))


def is_keyed(X: object) -> TypeGuard[MatrixByTask]:
    """Whether X is a dict of tasks. SciPy's dictionary-of-keys matrices are mappings too."""
    return isinstance(X, Mapping) and not sparse.issparse(X)


def read_rows(X: Any, task: Any, name: str = "X", keeps_half: bool = False) -> TaskRows:
    """Read a matrix with ``task``, a dict of matrices, or stacked tasks."""
    if isinstance(X, TaskStack):
        if task is not None or len(X) == 0:
            raise ValueError(
                "Stacked tasks need at least one row, and name their tasks: leave task= out."
            )
        present, codes = np.unique(X.codes, return_inverse=True)
        positions = group_positions(codes, len(present))
        parts = [X.matrices[t][X.rows[rows]] for t, rows in zip(present, positions, strict=True)]
        return TaskRows(
            [X.ids[t] for t in present], positions, parts, [X.columns[t] for t in present], False
        )
    if not is_keyed(X):
        matrix, columns = read_matrix(X, name, keeps_half)
        ids, positions = read_task(task, matrix.shape[0])
        return TaskRows(ids, positions, [matrix], [columns] * len(ids), keyed=False)
    ids = read_dict_keys(X, task, name)
    return TaskRows.of_dict(ids, [read_matrix(X[t], f"{name}[{t!r}]", keeps_half) for t in ids])


def read_dict_keys(X: MatrixByTask, task: Any, name: str) -> list[Any]:
    """The tasks of a dict, sorted."""
    if task is not None:
        raise ValueError(f"{name} is a dict, whose keys name the tasks. Leave task= out.")
    if not X:
        raise ValueError(f"{name} is an empty dict. Pass at least one task.")
    return id_array(sorted(read_ids(list(X), f"The keys of {name}", len(X)))).tolist()
