"""One input's table: finding its columns, and reading one of them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._columns.column import Column, Stored
from .._columns.ids import RepeatedId, index_like
from .._columns.notation import decimal_mark, marks_thousands, restated
from .._columns.number import Number
from .._text import listed
from .._types import Array
from .._warnings import note
from .header import Header
from .sources import STDIN, unpacked_name
from .spelling import GAPS, INTEGER, column_key

UNSAVED = "\0"  # stands for a formula that was saved without its value
FEWEST_GROUPED = 10  # different numbers, which it takes to tell thousands from three decimals


def is_exact(numbers: Array) -> bool:
    """Whether floats can hold these integers. Long ids would run together."""
    if np.fmax.reduce(np.abs(numbers), None, initial=0) < 2**53:
        return True
    return not np.isfinite(numbers[np.abs(numbers) >= 2**53]).any()


def empty_rows(cells: Any) -> Array:
    """A mask of the rows of a pyarrow Table that hold nothing: (n_rows,)."""
    is_empty = np.ones(len(cells), dtype=bool)
    for column in sorted(cells.columns, key=lambda own: own.type == pa.string()):  # text is slower
        if not is_empty.any():
            break
        if column.type == pa.string():
            is_empty &= pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True).to_numpy()
        else:
            is_empty &= column.is_null(nan_is_null=True).to_numpy()
    return is_empty


@dataclass(frozen=True)
class Table:
    path: Path
    cells: Any  # a pyarrow Table
    lines: Array  # (n_rows,) the line, or row, that an editor shows for each
    header: Header | None = None  # of text or a sheet, which have no types of their own
    features: Sequence[str] | None = None  # if the format says which columns are
    index: Sequence[str] = ()  # columns that the format marks as a row index
    all_lines: Array | None = None  # with those of its totals, if it had any

    def __post_init__(self) -> None:
        keys = Counter(self.cells.column_names)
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
        names = self.cells.column_names
        return {column_key(name): name for name in names} | {name: name for name in names}

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return name in self._spelled or column_key(name) in self._spelled

    def __getitem__(self, name: str) -> Any:
        column = self.cells[self.find([name])[0]]
        is_sheet = self.header and not self.header.separator
        if is_sheet and (row := pc.index(column, UNSAVED).as_py()) >= 0:
            raise ValueError(
                f"{self.place(row)}: column {name!r} holds a formula with no saved value. Open "
                "the file in a spreadsheet, and save it again."
            )
        return column

    def columns(self, name: str) -> list[str]:
        """The column's own spelling, or those that its vectors were spread over."""
        if name in self:
            return [self._spelled.get(name) or self._spelled[column_key(name)]]
        is_entry = re.compile(rf"{re.escape(name)}_\d+", re.IGNORECASE).fullmatch
        return [] if self.header else list(filter(is_entry, self.cells.column_names))

    def find(self, names: Sequence[str], spreads: bool = False) -> list[str]:
        if missing := [n for n in names if not (n in self or (spreads and self.columns(n)))]:
            raise ValueError(
                f"{self.path} has no column {listed(missing)}; "
                f"it has {listed(self.cells.column_names, 20)}."
            )
        return [own for name in names for own in self.columns(name)]

    def only(self, is_kept: Array) -> "Table":
        if is_kept.all():
            return self
        n_kept = np.count_nonzero(is_kept)  # the first rows need no copy
        cells = self.cells[:n_kept] if is_kept[:n_kept].all() else self.cells.filter(is_kept)
        return replace(self, cells=cells, lines=self.lines[is_kept])

    def trimmed(self) -> "Table":
        """Without the empty rows at its end."""
        return self.only(np.arange(len(self)) < len(self) - empty_rows(self.cells)[::-1].argmin())

    @property
    def unit(self) -> str:
        return "line" if self.header and self.header.separator else "row"

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def values(self, name: str, as_text: bool = False) -> Any:
        """A Series: floats if every cell of a text format is a plain number, or else as it is."""
        column = self[name]
        if self.header is None or column.type != pa.string():
            is_long = pa.types.is_integer(column.type) and not is_exact(column.to_numpy())
            return column.to_pandas(integer_object_nulls=is_long)
        text = pc.utf8_trim_whitespace(column)
        text = pc.if_else(pc.is_in(text, pa.array(GAPS)), None, text)
        if as_text:
            return text.to_pandas()
        mark = self.header.decimal
        with suppress(pa.ArrowInvalid):
            plain = text if mark == "." else pc.replace_substring(text, ".", "not a decimal mark")
            plain = pc.replace_substring(plain, ",", ".") if mark == "," else plain
            if is_exact(numbers := plain.cast(pa.float64()).to_numpy()):
                return pd.Series(numbers)
        is_marked = pc.any(pc.match_substring_regex(text.unique(), r"\d[.,]\d{3}")).as_py()
        if is_marked and (settled := self._settled(name, self.header)):
            return text.to_pandas().map(lambda word: settled.get(word, word))
        return text.to_pandas()

    def _settled(self, name: str, header: Header) -> dict[str, str]:
        """Plain words for those such as 1,234, which a column may leave in doubt but a file not."""
        column = Column(name, self.stored_words(name), [(name, self.lines)])
        if RepeatedId.detect(column) or not Number.detect(column):
            return {}
        amounts = list(column.amounts.values())
        doubtful = {word: own for word, own in column.amounts.items() if own.is_doubtful}
        mark = decimal_mark(amounts) or header.decimal
        if mark is None and (word := next((w for w in doubtful if "." in w), None)):
            is_grouped = marks_thousands(amounts) and len(amounts) >= FEWEST_GROUPED
            if header.separator == ";" and not is_grouped:
                raise ValueError(
                    f"{self.place(column.first_row(word))}: column {name!r} holds {word!r}, whose "
                    "point may mark thousands or decimals. Pass --thousands . or --decimal ."
                )
            mark = "," if is_grouped else "."
        if mark and any(mark not in own.digits for own in doubtful.values()):
            note("marks between thousands", repr(name))
        return {word: restated(word, own, mark) for word, own in doubtful.items() if mark}

    def is_row_index(self, name: str) -> bool:
        """Whether the format marks the column so, or its numbers only tell the rows apart."""
        name = self.find([name])[0]
        if name in self.index or name in (self.features or ()):
            return name in self.index
        values = self.values(name)
        numbers = values.to_numpy(float) if values.dtype.kind in "iuf" else np.empty(0)
        return index_like(name, numbers, self.cells.column_names)

    def _plain(self, name: str) -> Any:
        column = self[name]
        if self.header and column.type == pa.float64():
            return pa.array(column.to_numpy(), from_pandas=True)
        return (
            column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        )

    def stored_words(self, name: str) -> Stored:
        """Each cell as text, with "" for an empty one."""
        distinct = (column := self._plain(name)).unique()
        values = distinct.to_pandas(integer_object_nulls=True)
        words = (normalize("NFC", str(value)).strip() for value in values)
        items = np.where(values.isna(), "", np.fromiter(words, object))
        return Stored(items, np.asarray(pc.index_in(column, distinct)))

    def copy(self, name: str) -> Any:
        """A Series to write out again. Text that only spells integers becomes them."""
        column = self._plain(name)
        if self.header and column.type == pa.float64():
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.int64())
        elif self.header:
            text = pc.utf8_ltrim_whitespace(column)
            column = pc.if_else(pc.equal(text, ""), None, text)
            if pc.all(pc.match_substring_regex(column, f"^({INTEGER.pattern})$")).as_py():
                column = column.cast(pa.int64())
        # Nullable integers, since floats would round long ids.
        is_integer = pa.types.is_integer(column.type) and column.null_count
        return column.to_pandas(types_mapper=pd.ArrowDtype if is_integer else None)
