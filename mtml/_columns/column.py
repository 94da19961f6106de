"""One column's values, and what a kind of column must do with them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .._types import Array
from .._validation.ids import is_missing
from .faults import CellTypeError, ColumnError, Fault
from .notation import Amount, as_amount
from .spelling import MISSING_MARKERS, as_number, is_gap

FEW_VALUES = 20  # a column of words with no more than these holds categories


@dataclass(frozen=True)
class Stored:
    """A column's values. With codes, what many rows hold is kept, and looked at, only once."""

    items: Array  # floats, or objects as they came; each is some row's
    codes: Array | None = None  # (n_samples,) each row's item; None if it has its own

    @classmethod
    def joined(cls, parts: list["Stored"]) -> "Stored":
        items = np.concatenate([part.items for part in parts])
        if all(part.codes is None for part in parts):
            return cls(items)
        ends = np.cumsum([len(part.items) for part in parts])
        places = zip(parts, np.split(np.arange(len(items)), ends[:-1]), strict=True)
        return cls(items, np.concatenate([part.by_row(own) for part, own in places]))

    def __len__(self) -> int:
        return len(self.items if self.codes is None else self.codes)

    def by_row(self, of_items: Array) -> Array:
        """From (n_items,) to (n_samples,)."""
        return of_items if self.codes is None else of_items[self.codes]

    def take(self, rows: Array) -> "Stored":
        if self.codes is None:
            return Stored(self.items[rows])
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Stored(self.items[used], codes)


@dataclass(frozen=True)
class Column:
    name: str | int  # its position if it has no name
    stored: Stored
    origins: list[tuple[str, Array]]  # the name of each table that they are from, and its rows
    header: Sequence[str] = ()  # the names of the columns beside it
    is_categorical: bool = False  # by its type, or on the user's word
    option: str = ""  # what follows the colon in columns={name: "kind:option"}

    @classmethod
    def joined(cls, parts: list["Column"]) -> "Column":
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0],
            stored=Stored.joined([part.stored for part in parts]),
            origins=[origin for part in parts for origin in part.origins],
            is_categorical=any(part.is_categorical for part in parts),
        )

    @cached_property
    def values(self) -> Array:
        """Floats, or objects as they came: (n_samples,)."""
        return self.stored.by_row(self.stored.items)

    @property
    def is_numeric(self) -> bool:
        return self.stored.items.dtype != object

    @cached_property
    def factorized(self) -> tuple[list[Any], Array]:
        """The distinct values, and each row's index among them or -1 if missing: (n_samples,)."""
        if self.is_numeric:
            numbers, codes = np.unique(self.values, return_inverse=True)
            return numbers[numbers == numbers].tolist(), np.where(np.isnan(self.values), -1, codes)
        items = self.stored.items
        kinds = set(map(type, items))
        if odd := {
            k for k in kinds if issubclass(k, complex | tuple) or not issubclass(k, Hashable)
        }:
            row = next(at for at, value in enumerate(self.values) if type(value) in odd)
            problem = (
                f"holds a {type(self.values[row]).__name__}, but each cell of that argument must "
                "be a string, a number, a date or missing"
            )
            raise CellTypeError(self.error(row, problem, "Convert it, or leave it out.").faults)
        raw = np.fromiter(dict.fromkeys(items), object)
        seen: dict[Any, int] = {}
        index = {
            value: -1 if is_absent else seen.setdefault(_stripped(value), len(seen))
            for value, is_absent in zip(raw, is_missing(raw), strict=True)
        }
        return list(seen), self.stored.by_row(np.fromiter(map(index.__getitem__, items), np.int64))

    @cached_property
    def counts(self) -> dict[Any, int]:
        """How many rows hold each value. Markers such as "NA" count only as declared categories."""
        distinct, codes = self.factorized
        counts = zip(distinct, np.bincount(codes + 1)[1:].tolist(), strict=True)
        return {v: n for v, n in counts if self.is_categorical or v not in MISSING_MARKERS}

    @cached_property
    def amounts(self) -> dict[Any, Amount]:
        """The distinct texts that are numbers in some notation."""
        return {value: amount for value in self.counts if (amount := as_amount(value))}

    @cached_property
    def bare_numbers(self) -> Array:
        """Roughly, since a doubtful mark is not settled; NaN for any other value: (n_samples,)."""
        if self.is_numeric:
            return self.values

        def read(value: Any) -> float:
            if (number := as_number(value)) is not None:
                return number
            amount = as_amount(value)
            return np.nan if amount is None or amount.unit else amount.number(".")

        return self.parsed(read)

    def first_row(self, value: Any) -> int:
        distinct, codes = self.factorized
        return int(np.argmax(codes == distinct.index(value)))

    def mostly(self, test: Callable[[Any], object]) -> bool:
        """Whether at least half of the rows pass the test, of those with a value that is no gap."""
        counts = {value: count for value, count in self.counts.items() if not is_gap(value)}
        half, rows = sum(counts.values()) / 2, {True: 0, False: 0}
        for value, count in counts.items():
            rows[bool(test(value))] += count
            if max(rows.values()) > half:
                break
        return rows[True] >= half > 0

    def parsed(
        self,
        parse: Callable[[Any], Any],
        problem: str = "",
        remedy: str = "",
        missing: Any = np.nan,
    ) -> Array:
        """Each row's ``parse(value)``, or ``missing``: (n_samples, ...). None marks a bad value."""
        distinct, codes = self.factorized
        results = [*map(parse, distinct), missing]
        for row in np.flatnonzero(np.array([own is None for own in results])[codes])[:1]:
            raise self.error(row, f"holds {distinct[codes[row]]!r}, {problem}", remedy)
        return np.array(results, dtype=float)[codes]

    def error(self, row: Any, problem: str, remedy: str) -> ColumnError:
        """``row`` indexes ``values``, or is None for a fault of the whole column."""
        if row is None:
            return ColumnError([Fault(self.name, None, problem, remedy)])
        places = ((name, int(at)) for name, rows in self.origins for at in rows)
        table, at = next(place for i, place in enumerate(places) if i == row)
        return ColumnError([Fault(self.name, at, problem, remedy, table)])

    def setting(self, kind: str) -> str:
        """The argument that makes this column one of that kind, for a remedy."""
        return f"columns={{{self.name!r}: {kind!r}}}"


def _stripped(value: Any) -> Any:
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    return str(value).strip() if isinstance(value, str) else value


class Kind:
    """How one column becomes cells. A new kind is `saved`, and listed in `registry.KINDS`."""

    name: ClassVar[str]  # in columns=
    options: ClassVar[tuple[str, ...]] = ()  # what may follow it there, after a colon

    @classmethod
    def detect(cls, column: Column) -> bool:
        """Whether to take a column that no earlier kind took."""
        return False

    @classmethod
    def fit(cls, column: Column) -> "Kind":
        """Learn what `cells` needs, or raise ``column.error``."""
        return cls()

    @property
    def roles(self) -> dict[str, str]:
        """For each cell, its name ("" for a lone one) and "number", "code" or "vector"."""
        return {"": "number"}

    @property
    def reading(self) -> str:
        """How the column was read, for a summary."""
        return self.name

    @property
    def option(self) -> str:
        """The one of `options` under which any part of the column is read as the whole was."""
        return ""

    @property
    def is_date(self) -> bool:
        """Whether the first cell is a point in time."""
        return False

    def cells(self, column: Column) -> Array:
        """Of shape (n_samples, n_cells), with NaN for a missing value."""
        raise NotImplementedError

    def extended(self, column: Column) -> Self:
        """With what more rows bring. Earlier rows must keep their cells."""
        return self
