"""Reads what `compare` is given, as rows that folds can index and any estimator can take."""

from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import indexable

from .._adapter.estimator import EmbeddingAdapter
from .._base.steps import takes_task
from .._columns.schema import Schema
from .._columns.selecting import (
    all_columns,
    as_frame,
    column_names,
    columns_of,
    has_column,
    spelled_as,
    split_column,
)
from .._columns.table import read_table
from .._data.aligned import aligned_groups, arranged, check_lengths
from .._data.dataset import Dataset
from .._data.duplicates import with_duplicates_grouped
from .._data.reading import is_keyed, read_dataset
from .._data.subjects import Subjects
from .._data.task_stack import TaskStack
from .._linalg.matrices import row_hashes
from .._text import listed
from .._types import Array
from .._validation.matrices import Columns, check_container, read_matrix
from .._warnings import gathered_warnings
from .estimators import is_metric, is_predictor


@dataclass(frozen=True)
class Cells:
    """A table as the predictors read it."""

    schema: Schema
    values: Array  # (n_samples, n_cells)

    @classmethod
    def of(cls, data: Dataset, columns: Any = None, schema: Schema | None = None) -> Self:
        tables = [read_table(X, data.name(i)) for i, X in enumerate(data.sources)]
        schema = schema or Schema.of(tables, columns)
        parts = [schema.cells(table, table.name, "compare") for table in tables]
        return cls(schema, data.in_row_order(parts))

    def kinds(self) -> dict[Any, str]:
        """The ``columns=`` under which any part of the table is read as the whole was."""
        names = self.schema.columns.names
        found = {at: kind.name if kind.roles else "id" for at, kind in self.schema.kinds.items()}
        for at, kind in self.schema.kinds.items():
            # One small task may not show the decimal mark, or whether the day comes first.
            if kind.option:
                found[at] += f":{kind.option}"
        return {name: found.get(at, "number") for at, name in enumerate(names)} if names else found

    def times(self, time: Any) -> Array:
        if (cell := self.schema.time_cell(time)) is None:
            raise ValueError("hold_out='future' needs time=, the name of a column of X.")
        return self.values[:, cell]


def read_inputs(X: Any, task: Any, groups: Any) -> tuple[Dataset, Any]:
    """The rows as they came, and the groups. Columns named by ``task`` or ``groups`` leave X."""
    named = {name for name in (task, groups) if isinstance(name, str)}
    if isinstance(task, str) and not is_keyed(X):
        task = _column(X, task, "task")
    if isinstance(groups, str):
        groups = _column(X, groups, "groups")
    for name in named:
        X = {t: _without(X[t], name) for t in X} if is_keyed(X) else _without(X, name)
    return read_dataset(X, task, as_it_came), groups


def read_one_table(
    passed: Dataset, steps: list[Any], columns: Any, is_timed: bool, keeps_columns: bool
) -> tuple[Dataset, list[Any], Cells | None]:
    """One table, the steps, and its cells. Kinds are detected once, so that the folds agree."""
    *front, last = steps
    reads_table = not front and is_predictor(last)
    if reads_table:
        columns = {**(last.columns or {}), **(columns or {})}
    cells = read_cells(passed, steps, columns, is_timed or bool(columns))
    if cells is not None and reads_table:
        steps = [clone(last).set_params(columns=cells.kinds() | columns)]
    elif cells is not None and not (front or keeps_columns):
        passed = without_ids(passed, cells.schema)
    if not front and is_metric(last):
        as_matrices(passed)  # only to check them: a frame keeps its names
    return joined(passed), steps, cells


def read_cells(data: Dataset, steps: list[Any], columns: Any, are_needed: bool) -> Cells | None:
    """None if the rows are no table that the predictors could read, unless they are needed."""
    if len(steps) == 1:
        # Cells would be a dense copy of a sparse matrix, or a needless one of embeddings.
        are_embeddings = isinstance(steps[0], EmbeddingAdapter) and not data.columns[0].names
        is_table = not (are_embeddings or any(map(sparse.issparse, data.sources)))
        return Cells.of(data, columns) if is_table or are_needed else None
    # A pipeline's first step judges the cells for itself: it may take anything.
    try:
        with gathered_warnings(ignoring=Warning):
            return Cells.of(data, columns)
    except (TypeError, ValueError):
        if are_needed:
            raise
        return None


def without_ids(data: Dataset, schema: Schema) -> Dataset:
    """For an estimator that would take every column as a feature."""
    names = schema.columns.names
    unused = np.setdiff1d(np.arange(schema.columns.count), schema.sources)[::-1].tolist()
    blocks = []
    for block in data.blocks:
        X = block.X
        for at in unused:
            X = _without(X, names[at]) if names else split_column(X, at)[0]
        blocks.append(replace(block, X=X, columns=columns_of(X, X.shape[1])))
    return replace(data, blocks=blocks)


def stays_apart(data: Dataset, X: Any, steps: list[Any]) -> bool:
    """Whether each task keeps a feature space of its own."""
    spaces = {frozenset(columns.names or [columns.count]) for columns in data.columns}
    takes_stack = is_metric(steps[-1]) or (isinstance(X, TaskStack) and takes_task(steps[0]))
    return len(spaces) > 1 and takes_stack


def as_matrices(data: Dataset) -> Dataset:
    """Finite numbers. A fault is then reported at the user's row, and not at a fold's."""
    found = [read_matrix(X, data.name(i))[0] for i, X in enumerate(data.sources)]
    return replace(data, blocks=[replace(b, X=X) for b, X in zip(data.blocks, found, strict=True)])


def joined(data: Dataset) -> Dataset:
    """With one table for all tasks. A column that a task lacks is missing in its rows."""
    if len(data.blocks) == 1:
        return data
    columns = all_columns(data.columns)
    frames = [
        spelled_as(frame, columns) for X in data.sources if (frame := as_frame(X)) is not None
    ]
    if not all(own.names for own in data.columns) or len(frames) < len(data.blocks):
        data.check_same_columns()
        X = data.in_row_order([X if sparse.issparse(X) else np.asarray(X) for X in data.sources])
    elif not any(frame.implementation.is_polars() for frame in frames) and find_spec("pandas"):
        tables = [frame.to_pandas() for frame in frames]
        # Joining forgets that a column is categorical, unless all have the same categories.
        declared = [name for table in tables for name in table.select_dtypes("category")]
        X = import_module("pandas").concat(tables, ignore_index=True)
        X = X.astype(dict.fromkeys(declared, "category"))
    elif all(frame.implementation.is_pyarrow() for frame in frames):
        tables = [frame.to_native() for frame in frames]
        X = import_module("pyarrow").concat_tables(tables, promote_options="permissive")
    else:
        X = import_module("polars").concat([f.to_polars() for f in frames], how="diagonal_relaxed")
    return data.with_matrix(*as_it_came(X, "X"))


def linking_duplicates(data: Dataset, cells: Cells | None, n_threads: int) -> Dataset:
    """With the copies of a row in one group. An id column does not tell copies apart."""
    sources = data.sources
    if cells is not None:
        values = cells.values[data.row_numbers[:, 0]]
        sources = [np.where(np.isnan(values), np.inf, values)]  # NaN has many spellings in bits
    elif len(sources) == 1 and sparse.issparse(sources[0]):
        sources = [sparse.csr_array(sources[0], dtype=float)]
    elif len(sources) == 1:
        try:
            sources = as_matrices(data).sources
        except (TypeError, ValueError):  # what only a pipeline's first step can read
            return data
    hashes = data.in_row_order([row_hashes(X, n_threads) for X in sources])
    judged = data.with_matrix(sources[0]) if len(sources) == 1 else data
    return replace(data, group=with_duplicates_grouped(judged, hashes).group)


def find_subjects(data: Dataset, unlabeled: Any) -> Subjects:
    """Those of the labelled rows in ``data``, and of the aligned rows."""
    assert data.y is not None
    columns = dict(zip(data.ids, data.columns, strict=True))
    groups = []
    for group in aligned_groups(unlabeled):
        found = arranged(group, columns).items()
        groups.append({task: as_it_came(U, f"unlabeled[{task!r}]")[0] for task, U in found})
        check_lengths({task: U.shape[0] for task, U in groups[-1].items()})
    X = {task: data.matrix(i) for i, task in enumerate(data.ids)}
    return Subjects.find(X, dict(zip(data.ids, data.by_task([data.y]), strict=True)), groups)


def as_it_came(X: Any, name: str) -> tuple[Any, Columns]:
    check_container(X, name)
    if isinstance(X, list | tuple):
        array = np.asarray(X)
        X = array if array.dtype.kind in "biuf" else np.asarray(X, dtype=object)
    X = X if as_frame(X) is not None else indexable(X)[0]
    return X, columns_of(X, X.shape[1] if len(X.shape) > 1 else 1)


def _column(X: Any, name: str, argument: str) -> Any:
    if is_keyed(X):
        return {task: _column(table, name, argument) for task, table in X.items()}
    if not has_column(X, name):
        raise ValueError(
            f"{argument}={name!r} is none of the named columns of X ({listed(column_names(X))}). "
            "Name one of them, or pass a value for each row."
        )
    return split_column(X, name)[1]


def _without(X: Any, name: str) -> Any:
    return split_column(X, name)[0] if has_column(X, name) else X
