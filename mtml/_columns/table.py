"""Tables as they come: pandas or polars frames, or arrays, with categories and gaps."""

import datetime
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._types import Array
from .._validation.matrices import Columns, check_container
from .._validation.memory import check_memory

_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
# pandas' own markers of a gap, known by name so that pandas need not be installed.
_GAP_TYPES = ("NoneType", "NAType", "NaTType")


@dataclass(frozen=True)
class Table:
    columns: Columns
    numbers: Array  # (n_samples, n_columns) NaN for a gap, and all through a column of words
    words: dict[int, Array]  # for each column of categories or text: (n_samples,) str or None
    declared: frozenset[int] = frozenset()  # those of them that have a categorical type

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def take_rows(self, rows: Array) -> "Table":
        words = {at: column[rows] for at, column in self.words.items()}
        return Table(self.columns, self.numbers[rows], words, self.declared)

    def title(self, column: int) -> str:
        return repr(self.columns.names[column]) if self.columns.names else str(column)


def read_table(X: Any, name: str) -> Table:
    """X, of shape (n_samples, n_columns). Dates and infinities are refused by their column."""
    check_container(X, name)
    if hasattr(X, "columns") and 0 not in X.shape:
        cells = getattr(X, "iloc", X)
        series = [cells[:, at] for at in range(X.shape[1])]
        declared = [at for at, own in enumerate(series) if _is_categorical(own)]
        table = _from_columns(Columns.of(X, len(series)), series, frozenset(declared), name)
    else:
        # A list that mixes words with numbers must not be turned into text.
        dtype = object if isinstance(X, list | tuple) else None
        array = check_array(
            X, accept_sparse=True, dtype=dtype, ensure_all_finite=False, input_name=name
        )
        columns = Columns(array.shape[1], None)
        if sparse.issparse(array):
            check_memory(4 * np.prod(array.shape), "Making X dense", "Reduce its columns first.")
            array = array.toarray()
        if array.dtype.kind in "biuf":
            table = Table(columns, np.asarray(array, dtype=float, order="C"), {})
        else:
            table = _from_columns(columns, list(array.T), frozenset(), name)
    for row, column in np.argwhere(np.isinf(table.numbers))[:1]:
        raise ValueError(
            f"{name} contains infinity at row {row}, column {table.title(column)}. Replace it, "
            "with NaN if the value is unknown."
        )
    return table


def _is_categorical(series: Any) -> bool:
    return str(series.dtype).lower().startswith(("categor", "enum", "dictionary"))


def _from_columns(
    columns: Columns, series: list[Any], declared: frozenset[int], name: str
) -> Table:
    table = Table(columns, np.full((len(series[0]), len(series)), np.nan), {}, declared)
    for at, own in enumerate(series):
        values = np.asarray(own)
        if values.dtype.kind in "biuf" and at not in declared:
            table.numbers[:, at] = values
            continue
        kinds = {kind for kind in set(map(type, values)) if kind.__name__ not in _GAP_TYPES}
        where = f"Column {table.title(at)} of {name}"
        if at in declared:
            table.words[at] = as_words(values)
        elif any(issubclass(kind, _TIMES) or kind.__name__ == "Period" for kind in kinds):
            raise ValueError(
                f"{where} holds dates or times. Turn them into numbers that mean something, such "
                "as days since a start or the month, or leave the column out."
            )
        elif all(map(_is_number, kinds)):
            table.numbers[:, at] = [np.nan if _is_gap(value) else value for value in values]
        elif all(_is_number(kind) or issubclass(kind, str) for kind in kinds):
            table.words[at] = as_words(values)
        else:
            odd = next(k for k in kinds if not (_is_number(k) or issubclass(k, str)))
            raise TypeError(
                f"{where} holds a {odd.__name__}, but each cell of that argument must be a string, "
                "a number or a gap. Convert the column, or leave it out."
            )
    return table


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | np.bool_) or kind.__name__ == "Decimal"


def _is_gap(value: object) -> bool:
    return type(value).__name__ in _GAP_TYPES or value != value


def as_words(values: Array) -> Array:
    """Each value as text, or None for a gap or blank; both (n_samples,). 3 and 3.0 are one word."""

    def word(value: Any) -> str | None:
        if _is_gap(value):
            return None
        is_whole = _is_number(type(value)) and float(value).is_integer()
        return str(int(value) if is_whole else value).strip() or None

    return np.fromiter(map(word, values), object, len(values))
