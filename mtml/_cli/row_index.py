"""Which columns only number the rows. As features, they would leak the order of the labels."""

import re

import numpy as np
import pandas as pd

from .table import Table

# From pandas, Dask and R.
SURE_INDEX_NAME = re.compile(
    r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|row\.?names"
)
# Given by various tools to an index, or to a first column with no name. Features have them too.
INDEX_NAMES = frozenset(
    {"index", "level_0", "row", "row_nr", "row_number", "rowid", "row_id", "id", "Id", "ID"}
    | {"X", "X.1", "V1", "Column1", "column0", "_c0", "field1"}
)
FEWEST_COUNTED = 10  # rows that it takes to tell a count from chance


def index_columns(table: Table) -> list[str]:
    features = set(table.features or ())
    others = [name for name in table.frame if name not in features]
    return [name for name in others if name in table.index or _is_index(table, name)]


def _is_index(table: Table, name: str) -> bool:
    if SURE_INDEX_NAME.fullmatch(name):
        return True
    column = table.frame[name]
    if name not in INDEX_NAMES and (len(column) < FEWEST_COUNTED or not _starts_a_count(column)):
        return False
    values = pd.to_numeric(column.to_numpy(), errors="coerce").astype(float)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    steps = np.diff(values)
    if name not in INDEX_NAMES:
        return bool((steps == 1).all())
    # Tables that were stacked count again from the start.
    return len(np.unique(values)) == len(values) or bool(np.mean(steps == 1) > 0.8)


def _starts_a_count(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.iloc[:2].astype(float).tolist() in ([0, 1], [1, 2])
