"""One input's table: finding its columns, and reading one of them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._columns.column import Stored
from .._columns.ids import index_like
from .._text import listed
from .._types import Array
from .sources import STDIN, unpacked_name
from .spelling import GAPS, INTEGER, NUMBER, Notation, as_typed, column_key


def is_exact(numbers: Any) -> bool:
    """Whether floats can hold a column's integers. Long ids would run together."""
    values = numbers.to_numpy()
    return bool(np.isinf(values[(values >= 2**53) | (values <= -(2**53))]).all())


def empty_rows(cells: Any) -> Array:
    """A mask of the rows of a pyarrow Table that hold nothing: (n_rows,)."""
    is_empty = np.ones(len(cells), dtype=bool)
    for column in cells.columns:
        if not is_empty.any():
            break
        if column.type == pa.string():
            is_empty &= pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True).to_numpy()
        else:
            is_empty &= column.is_null().to_numpy()
    return is_empty


@dataclass(frozen=True)
class Table:
    path: Path
    cells: Any  # a pyarrow Table
    lines: Array  # (n_rows,) the line, or row, that an editor shows for each
    unit: str = "row"  # what ``lines`` counts
    notation: Notation | None = None  # for text formats, which have no types of their own
    features: Sequence[str] | None = None  # if the format says which columns are
    index: Sequence[str] = ()  # columns that the format marks as a row index

    def __post_init__(self) -> None:
        keys = Counter(map(column_key, self.cells.column_names))
        if twice := [key for key, count in keys.items() if count > 1]:
            raise ValueError(f"it has two columns named {twice[0]!r}. Rename one.")
        if len(self.cells) == 0:
            raise ValueError("it has no rows of data.")

    @property
    def name(self) -> str:
        """The task's id, where each file is a task."""
        return "stdin" if self.path == STDIN else unpacked_name(self.path).stem

    @cached_property
    def _spelled(self) -> dict[str, str]:
        return {column_key(name): name for name in self.cells.column_names}

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._spelled

    def __getitem__(self, name: str) -> Any:
        return self.cells[self.find([name])[0]]

    def find(self, names: Sequence[str]) -> list[str]:
        """The columns' own spellings."""
        if missing := [name for name in names if name not in self]:
            raise ValueError(
                f"{self.path} has no column {listed(missing)}; "
                f"it has {listed(self.cells.column_names, 20)}."
            )
        return [self._spelled[column_key(name)] for name in names]

    def only(self, is_kept: Array) -> "Table":
        return replace(self, cells=self.cells.filter(is_kept), lines=self.lines[is_kept])

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def values(self, name: str, as_text: bool = False) -> Any:
        """A Series: floats if every cell of a text format is a number, and otherwise as it is."""
        column = self[name]
        if self.notation is None or column.type != pa.string():
            is_long = pa.types.is_integer(column.type) and not is_exact(column)
            return column.to_pandas(integer_object_nulls=is_long)
        text = pc.utf8_trim_whitespace(column)
        text = pc.if_else(pc.is_in(text, pa.array(GAPS)), None, text)
        if as_text:
            return text.to_pandas()
        if self.notation != Notation():
            text = self._rewritten(name, text, self.notation)
        with suppress(pa.ArrowInvalid):
            if is_exact(numbers := text.cast(pa.float64())):
                return numbers.to_pandas()
        return text.to_pandas()

    def _rewritten(self, name: str, text: Any, notation: Notation) -> Any:
        """The same text, with its numbers as Python writes them."""
        distinct = text.unique().drop_null()
        words = []
        for word in distinct.to_pylist():
            words.append(notation.rewritten(word))
            if words[-1] is None and NUMBER.fullmatch(word):  # it would be misread further on
                raise ValueError(
                    f"{self.place(pc.index(text, word).as_py())}: column {name!r} holds {word!r}, "
                    "but the decimal mark is a comma. Fix the cell, pass --thousands ., or name "
                    "the column in --categorical."
                )
        return pc.coalesce(pa.array(words, pa.string()), distinct).take(pc.index_in(text, distinct))

    def is_row_index(self, name: str) -> bool:
        """Whether the format marks the column so, or its numbers only tell the rows apart."""
        name = self.find([name])[0]
        if name in self.index or name in (self.features or ()):
            return name in self.index
        values = self.values(name)
        numbers = values.to_numpy(float) if values.dtype.kind in "iuf" else np.empty(0)
        return index_like(name, numbers, self.cells.column_names)

    def words(self, name: str) -> Array:
        """Each cell as text, with "" for an empty one: (n_rows,)."""
        stored = self.stored_words(name)
        return stored.by_row(stored.items)

    def stored_words(self, name: str) -> Stored:
        column = self[name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        distinct = column.unique()
        values = distinct.to_pandas(integer_object_nulls=True)
        words = np.where(values.isna(), "", np.fromiter(map(as_typed, values), object))
        return Stored(words, pc.index_in(column, distinct).to_numpy())

    def copy(self, name: str) -> Any:
        """A Series to write out again. Text that only spells integers becomes them."""
        column = self[name]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if self.notation is not None and column.type == pa.float64():
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.int64())
        elif self.notation is not None:
            text = pc.utf8_ltrim_whitespace(column)
            column = pc.if_else(pc.equal(text, ""), None, text)
            if pc.all(pc.match_substring_regex(column, f"^({INTEGER.pattern})$")).as_py():
                column = column.cast(pa.int64())
        # Nullable integers, since floats would round long ids.
        is_integer = pa.types.is_integer(column.type) and column.null_count
        return column.to_pandas(types_mapper=pd.ArrowDtype if is_integer else None)
