"""Checked rows, their tasks, and what else is known of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import _safe_indexing

from .._io import checks
from .._io.state import Field, saved
from .._linalg.matrices import join_rows
from .._text import listed
from .._types import Array, Matrix
from .._validation.ids import group_positions, read_ids
from .._validation.index import by_index
from .._validation.matrices import Columns, is_memory_mapped, saved_columns

# Memory maps up to this size are joined like any arrays: one shard is quicker than many.
COPIED_BYTES = 1 << 20
_OF_EACH_ROW = ("task", "y", "weight", "group", "time")


@saved(
    "mtml.Block",
    X=Field("X", checks.array("f", "n_rows", "n_columns")),
    columns=Field("columns", saved_columns("n_columns")),
    rows=Field("rows", checks.array("i", "n_rows")),
    index=Field("index", checks.one_of(None)),
)
@dataclass(frozen=True)
class Block:
    X: Any  # a matrix or a table; sparse and memory-mapped input is not copied
    columns: Columns
    rows: Array  # (n_rows,) those of the dataset that it describes
    index: Any = None  # if it came from pandas


@saved(
    "mtml.Dataset",
    blocks=Field("blocks", checks.listing(checks.instance(Block))),
    ids=Field("ids", checks.instance(list)),
    task=Field("task", checks.array("i", "n_samples")),
    is_keyed=Field("keyed", checks.instance(bool)),
    y=Field("y", checks.array("fi", "n_samples")),
    classes=Field("classes", checks.optional(checks.ids("n_classes"))),
    weight=Field("weight", checks.floats("n_samples")),
    group=Field("group", checks.optional(checks.array("i", "n_samples"))),
    time=Field("time", checks.optional(checks.array("f", "n_samples"))),
    origin=Field("origin", checks.array("i", "n_samples", "n_numberings")),
)
@dataclass(frozen=True)
class Dataset:
    """The rows have one order: that of the matrix passed or, for a dict, task after task.

    Each array but ``classes`` and ``origin`` is (n_samples,).
    """

    blocks: list[Block]  # one for all tasks, or one for each
    ids: list[Any]  # of the tasks; [None] if none was named
    task: Array  # indexes ``ids``
    keyed: bool = False  # whether the rows came as a dict, and so results leave as one
    y: Array | None = None  # numbers, or indices into ``classes``
    classes: Array | None = None  # (n_classes,) sorted; None for numbers
    weight: Array | None = None
    group: Array | None = None  # rows with one code are held out together
    time: Array | None = None
    origin: Array | None = None  # see `row_numbers`; None while the rows are as they were passed
    _derived: ClassVar = ("positions", "sources", "columns", "row_numbers", "shares_rows")

    @classmethod
    def of_matrix(cls, X: Any, columns: Columns, ids: list[Any], task: Array) -> Self:
        return cls([Block(X, columns, np.arange(len(task)))], ids, task)

    @property
    def n_samples(self) -> int:
        return len(self.task)

    @cached_property
    def positions(self) -> list[Array]:
        """The rows of each task."""
        return group_positions(self.task, len(self.ids))

    @cached_property
    def sources(self) -> list[Any]:
        return [block.X for block in self.blocks]

    @cached_property
    def shares_rows(self) -> bool:
        """Whether several tasks hold the very same matrix, as the labels of one table do."""
        return len(self.blocks) > 1 and all(X is self.sources[0] for X in self.sources)

    @cached_property
    def columns(self) -> list[Columns]:
        """Those of each task."""
        return [block.columns for block in self.blocks] * (len(self.ids) // len(self.blocks))

    @cached_property
    def row_numbers(self) -> Array:
        """Where each row stood among all that were passed, and in its task: (n_samples, 2)."""
        if self.origin is not None:
            return self.origin
        in_task = self.in_row_order([np.arange(len(rows)) for rows in self.positions])
        return np.column_stack([np.arange(self.n_samples), in_task])

    def name(self, i: int) -> str:
        return f"X[{self.ids[i]!r}]" if self.keyed and not self.shares_rows else "X"

    def locate(self, rows: Array, at: int) -> tuple[str, int]:
        """The matrix that the row ``rows[at]`` was passed in, and its number there."""
        row = rows[at]
        return self.name(self.task[row]), int(self.row_numbers[row, int(self.keyed)])

    def take(self, rows: Array) -> Self:
        """Some rows, by position. The tasks keep their indices, even those left with no row."""
        if len(self.blocks) == 1:
            chosen = [(np.arange(len(rows)), rows)]
        else:
            owned = group_positions(self.task[rows], len(self.ids))
            chosen = [
                (at, np.searchsorted(block.rows, rows[at]))
                for block, at in zip(self.blocks, owned, strict=True)
            ]
        blocks = [
            Block(take_rows(block.X, inner), block.columns, at)
            for block, (at, inner) in zip(self.blocks, chosen, strict=True)
        ]
        known = {name: getattr(self, name) for name in _OF_EACH_ROW}
        taken: Any = {name: values[rows] for name, values in known.items() if values is not None}
        return replace(self, blocks=blocks, origin=self.row_numbers[rows], **taken)

    def without_empty_tasks(self) -> Self:
        present, task = np.unique(self.task, return_inverse=True)
        blocks = self.blocks if len(self.blocks) == 1 else [self.blocks[t] for t in present]
        return replace(self, blocks=blocks, ids=[self.ids[t] for t in present], task=task)

    def only(self, is_kept: Array) -> Self:
        """Some of the rows, by a mask of shape (n_samples,). A task that has none is left out."""
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept)).without_empty_tasks()

    def with_matrix(self, X: Any, columns: Columns | None = None) -> Self:
        """The same rows, described by X, of shape (n_samples, n_features)."""
        columns = columns or Columns(X.shape[1], None)
        return replace(self, blocks=[Block(X, columns, np.arange(self.n_samples))])

    def with_columns(self, columns: list[Columns]) -> Self:
        """The same rows, under the columns given for each task."""
        blocks = [replace(own, columns=c) for own, c in zip(self.blocks, columns, strict=False)]
        return replace(self, blocks=blocks)

    def part(self, i: int) -> tuple[Matrix, Array]:
        """A matrix, and the rows of it that belong to the i-th task."""
        if len(self.blocks) == 1:
            return self.blocks[0].X, self.positions[i]
        return self.blocks[i].X, np.arange(len(self.blocks[i].rows))

    def matrix(self, i: int) -> Matrix:
        """The i-th task's rows. They have shape (n_samples of that task, n_features)."""
        X, rows = self.part(i)
        return X if len(rows) == X.shape[0] else take_rows(X, rows)

    def as_one_matrix(self) -> Matrix:
        """All rows, of shape (n_samples, n_features), for tasks that have the same columns."""
        if len(self.blocks) == 1:
            return self.blocks[0].X
        self.check_same_columns()
        return self.in_row_order(self.sources)

    def check_same_columns(self) -> None:
        for i, columns in enumerate(self.columns):
            self.columns[0].check(columns, self.name(i), f"a fit with task {self.ids[0]!r}")

    @property
    def must_stay_apart(self) -> bool:
        """Whether joining the tasks' matrices would copy a sizeable file into memory."""
        mapped = sum(X.nbytes for X in self.sources if is_memory_mapped(X))
        return len(self.blocks) > 1 and mapped > COPIED_BYTES

    def in_row_order(self, parts: Sequence[Matrix]) -> Matrix:
        """One array from one for each task, in the order of the rows."""
        if len(parts) == 1:
            return parts[0]
        order = np.concatenate(self.positions)
        joined = join_rows(parts)
        return joined if np.all(order[1:] > order[:-1]) else joined[np.argsort(order)]

    def by_task(self, parts: list[Array]) -> list[Array]:
        """One array for each task, from one for each block with an entry for each of its rows."""
        return parts if len(parts) > 1 else [parts[0][rows] for rows in self.positions]

    def assemble(self, parts: Sequence[Array]) -> Any:
        """Results for each task, in the form in which the rows came."""
        return dict(zip(self.ids, parts, strict=True)) if self.keyed else self.in_row_order(parts)

    def shaped(self, results: Array) -> Any:
        """As `assemble`, from one array in the order of the rows."""
        return self.assemble(self.by_task([results])) if self.keyed else results

    def beside(self, values: Any, name: str) -> list[tuple[Any, str, int]]:
        """An argument with a value for each row: its part, name and length for each matrix passed.

        Parts from pandas are put in the order of their matrix's index.
        """
        if not self.keyed and not isinstance(values, Mapping):
            return [(by_index(values, self.blocks[0].index, name), name, self.n_samples)]
        check_keys(values, name, self)
        names = [f"{name}[{task!r}]" for task in self.ids]
        return [
            (by_index(values[task], block.index, title), title, len(block.rows))
            for task, block, title in zip(self.ids, self.blocks, names, strict=True)
        ]

    def labels(self, y: Any, name: str = "y") -> Array:
        """The checked label, or other id, of each row. The result has shape (n_samples,)."""
        if y is None:
            raise missing_target("class label")
        return joined_ids([read_ids(*part) for part in self.beside(y, name)], name)


def take_rows(X: Any, rows: Array) -> Any:
    """Of a matrix, a frame or a table."""
    if hasattr(X, "take_rows"):
        return X.take_rows(rows)
    # scikit-learn 1.6 does not know Arrow's tables.
    return X.take(rows) if hasattr(X, "num_rows") else _safe_indexing(X, rows)


def joined_ids(parts: list[Array], name: str) -> Array:
    """Checked ids, one array after another, once they are known to be of one kind."""
    if len(parts) == 1:
        return parts[0]
    if len({part.dtype for part in parts}) > 1:
        parts = [part.astype(object) for part in parts]
    return read_ids(np.concatenate(parts), name, sum(map(len, parts)))


def missing_target(kind: str) -> ValueError:
    return ValueError(
        "This estimator requires y to be passed, but the target y is None. "
        f"Pass a {kind} for each row."
    )


def check_keys(mapping: object, name: str, data: Dataset) -> None:
    if not (data.keyed and isinstance(mapping, Mapping)):
        raise ValueError(f"X and {name} must both be dicts keyed by task, or neither.")
    if set(mapping) != set(data.ids):
        raise ValueError(
            f"The keys of {name} ({listed(list(mapping))}) do not match those of X "
            f"({listed(data.ids)}). Give both the same tasks."
        )
