"""A `Dataset` from any of the forms in which users pass rows and their tasks."""

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from scipy import sparse

from .._columns.ids import FEWEST_ROWS, index_like
from .._columns.selecting import split_column
from .._columns.spelling import find_names
from .._columns.table import read_table
from .._text import listed
from .._types import Array, MatrixByTask, TaskValues
from .._validation.ids import encode, id_array, read_ids, spelled
from .._validation.index import by_index, index_of
from .._validation.matrices import Columns, headers_of, read_matrix
from .._warnings import warn
from .dataset import Block, Dataset
from .task_stack import TaskStack

# From what was passed and its name, to its checked form and its columns.
Reader: TypeAlias = Callable[[Any, str], tuple[Any, Columns]]


def read_rows(X: Any, task: Any, name: str = "X", keeps_half: bool = False) -> Dataset:
    """Matrices of finite numbers."""
    X = in_one_column_order(X) if is_keyed(X) else X
    return read_dataset(X, task, partial(read_matrix, keeps_half=keeps_half), name)


def read_training_rows(X: Any, task: Any, keeps_half: bool = False) -> Dataset:
    """`read_rows` for a fit. A metric keeps every column, so it only warns of one that is an id."""
    data = read_rows(X, task, keeps_half=keeps_half)
    found = (name for block in data.blocks for name in _id_columns(block))
    if names := list(dict.fromkeys(found)):
        warn(
            f"Column {listed(names)} looks like a row index or an id, and is learned from like any "
            "other. It can give away the order of the labels: drop it."
        )
    return data


def _id_columns(block: Block) -> list[str]:
    if not (names := block.columns.names) or sparse.issparse(block.X):
        return []
    # The first rows rule out nearly every column of a wide frame, at no cost.
    head = np.sort(block.X[:FEWEST_ROWS], axis=0)
    n_repeats = np.sum(head[1:] == head[:-1], axis=0)
    may_count = (head == np.round(head)).all(axis=0) & (n_repeats <= 1)
    return [
        names[j] for j in np.flatnonzero(may_count) if index_like(names[j], block.X[:, j], names)
    ]


def in_one_column_order(X: MatrixByTask) -> dict[Any, Any]:
    """Frames with the same columns take the order of the first of them."""
    orders: dict[frozenset[str], Columns] = {}
    ordered = {}
    for task, frame in X.items():
        columns = Columns.of(frame, len(headers_of(frame)))
        first = orders.setdefault(frozenset(map(spelled, columns.headers)), columns)
        ordered[task] = first.select(frame)
    return ordered


def read_tables(X: Any, task: Any) -> Dataset:
    """Tables as they come: each block holds a `Table`."""

    def read(given: Any, name: str) -> tuple[Any, Columns]:
        table = read_table(given, name)
        return table, table.columns

    data = read_dataset(X, task, read)
    if not isinstance(X, TaskStack):
        return data
    blocks = [Block(*read(block.X, "X"), block.rows) for block in data.blocks]
    return Dataset(blocks, data.ids, data.task)


def read_dataset(X: Any, task: Any, read: Reader, name: str = "X") -> Dataset:
    """One matrix with ``task``, a dict of them, or stacked tasks."""
    if isinstance(X, TaskStack):
        if task is not None or len(X) == 0:
            raise ValueError(
                "Stacked tasks need at least one row, and name their tasks: leave task= out."
            )
        return X.data
    if not is_keyed(X):
        X, task = split_task(X, task)
        matrix, columns = read(X, name)
        block = Block(matrix, columns, np.arange(matrix.shape[0]), index_of(X))
        return Dataset([block], *read_task(by_index(task, block.index, "task"), len(block.rows)))
    ids = read_keys(X, task, name)
    blocks = []
    first = 0
    for id_ in ids:
        matrix, columns = read(X[id_], f"{name}[{id_!r}]")
        blocks.append(Block(matrix, columns, first + np.arange(matrix.shape[0]), index_of(X[id_])))
        first += matrix.shape[0]
    sizes = [len(block.rows) for block in blocks]
    return Dataset(blocks, ids, np.repeat(np.arange(len(ids)), sizes), keyed=True)


def split_task(X: Any, task: Any, ids: Container[Any] = ()) -> tuple[Any, Any]:
    """If ``task`` names a column of X and is none of ``ids``: X without that column, and it."""
    if not isinstance(task, str):
        return X, task
    headers = [header for header in headers_of(X) if isinstance(header, str)]
    at = find_names([task], headers)[0]
    # A task "a" beside a column "A" is no slip of case.
    if at < 0 or (len(task) == 1 and headers[at] != task):
        return X, task
    return (X, one_id(task)) if task in ids or headers[at] in ids else split_column(X, task)


def one_id(task: Any) -> Array:
    """An id in a form that is never taken for the name of a column."""
    return np.array(task, dtype=object)


def read_task(task: Any, n_samples: int) -> tuple[list[Any], Array]:
    """The distinct ids in ``task`` (None, one id, or one for each row), and each row's index."""
    if task is None:
        return [None], np.zeros(n_samples, dtype=np.int64)
    if not isinstance(task, list | tuple) and np.ndim(task) == 0:
        ids = read_ids(np.reshape(task, 1), "task", 1)
        return id_array(ids.tolist()).tolist(), np.zeros(n_samples, dtype=np.int64)
    ids, codes = encode(read_ids(task, "task", n_samples))
    return ids.tolist(), codes


def is_keyed(X: object) -> TypeGuard[MatrixByTask]:
    """Whether X is a dict of tasks. SciPy's dictionary-of-keys matrices are mappings too."""
    return isinstance(X, Mapping) and not sparse.issparse(X)


def read_keys(X: MatrixByTask, task: Any, name: str) -> list[Any]:
    """The tasks of a dict, sorted."""
    if task is not None:
        raise ValueError(f"{name} is a dict, whose keys name the tasks. Leave task= out.")
    if not X:
        raise ValueError(f"{name} is an empty dict. Pass at least one task.")
    return id_array(sorted(read_ids(list(X), f"The keys of {name}", len(X)))).tolist()


def stack_tasks(X: MatrixByTask, y: TaskValues) -> tuple[TaskStack, Array]:
    """Turn dicts keyed by task into an X and a y that cross-validation can split by row.

    The tasks may have different columns. mtml's estimators take the result with no ``task=``, and
    its ``task`` attribute holds each row's id. Rows run task by task, in sorted order.
    """
    data = read_rows(X, None)
    if not data.keyed:
        raise ValueError("stack_tasks takes a dict {task: matrix}. One matrix needs no stacking.")
    return TaskStack(data), data.labels(y)
