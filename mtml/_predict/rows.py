"""The training rows that a predictor keeps: a `Dataset` of cells, with duplicates merged."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.duplicates import with_duplicates_merged
from .._io import checks
from .._types import Array


def appended(rows: Dataset, more: Dataset, outputs: Array) -> Dataset:
    """With ``more`` rows, each a group of its own. Earlier classes now stand at ``outputs``."""
    if rows.classes is not None:
        rows = replace(rows, y=outputs[rows.y])
    if rows.group is not None:
        more = replace(more, group=rows.group.max() + 1 + np.arange(more.n_samples))
    names = ["task", "y", "weight", "origin"] + ["group"] * (rows.group is not None)
    both: Any = {name: np.concatenate([getattr(rows, name), getattr(more, name)]) for name in names}
    cells = np.vstack([rows.as_one_matrix(), more.as_one_matrix()])
    classes = None if rows.classes is None else np.arange(both["y"].max() + 1)
    ids = list(range(both["task"].max() + 1))
    joined = replace(rows, ids=ids, classes=classes, time=None, **both).with_matrix(cells)
    return with_duplicates_merged(joined)


def check_rows(rows: Dataset, n_cells: int, n_tasks: int) -> None:
    """Raise ValueError unless loaded rows are as `with_duplicates_merged` leaves them."""
    shapes = [X.shape for X in rows.sources]
    checks.require(shapes == [(rows.n_samples, n_cells)], "has rows of other columns")
    checks.require(not np.isinf(rows.sources[0]).any(), "holds infinity")
    checks.require(np.min(np.asarray(rows.weight)) > 0, "has a weight that is not positive")
    is_in_order = np.isin(np.diff(rows.task, prepend=-1), (0, 1)).all() and rows.task[0] == 0
    checks.require(is_in_order and rows.task[-1] + 1 == n_tasks == len(rows.ids), "has other tasks")
    y = np.asarray(rows.y)
    is_known = np.isfinite(y) if rows.classes is None else np.isin(y, range(len(rows.classes)))
    checks.require(is_known.all() and (rows.classes is None or y.dtype.kind == "i"), "has an odd y")
    checks.require(rows.row_numbers.shape[1] == 2, "has odd row numbers")
