"""Which columns a model takes, and how each becomes cells: floats, with NaN for a missing value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._io import checks
from .._io.state import Field, migrates, saved, verify
from .._kernels.batches import batches
from .._text import listed
from .._types import Array
from .._validation.matrices import Columns, saved_columns
from .._warnings import warn
from .category import Category
from .column import Column, Kind
from .empty import Blank
from .faults import for_each_column
from .ids import Id, rankings
from .number import Number
from .registry import fit_kind
from .selecting import all_columns
from .spelling import as_word, find_names, loose
from .table import Table

BATCH_CELLS = 1 << 15
BATCH_ROWS = 256
_NUMBERS = Number(), Number(is_large=True)


@saved(
    "mtml.predictor.Schema",
    columns=Field("columns", saved_columns("n_columns")),
    kinds=Field("kinds", checks.instance(dict)),
    is_sorted=Field("is_sorted", checks.instance(bool)),
    large=Field("large", checks.optional(checks.array("b", "n_columns")), None),
)
@dataclass(frozen=True)
class Schema:
    columns: Columns  # in the user's order
    kinds: dict[int, Kind]  # of the columns that are not plain numbers; those are read in one block
    is_sorted: bool = True  # whether cells follow the sorted names, so that order changes nothing
    large: Array | None = field(default=None, compare=False)  # (n_columns,) `Number.is_large`

    _derived = ("sources", "roles", "_first_cells")

    @classmethod
    def of(cls, tables: list[Table], columns: Mapping[Any, str] | None = None) -> Self:
        """For one table, or one for each task. ``columns`` overrules the detection of kinds."""
        if not isinstance(columns, Mapping | None):
            raise ValueError(f"columns={columns!r} must be a dict, such as {{'zip': 'category'}}.")
        blank = cls(all_columns([table.columns for table in tables]), {})
        declared = {blank._find(key, "columns"): kind for key, kind in (columns or {}).items()}
        places = [blank.places(table, table.name, "the first table") for table in tables]

        def joined(at: int) -> Column:
            having = zip(tables, places, strict=True)
            parts = [table.column(int(own[at])) for table, own in having if own[at] >= 0]
            return Column.joined(parts)

        doubtful = np.ones(blank.columns.count, dtype=bool)
        if not any(table.columns.names or table.categorical for table in tables):
            # With no name to go by, finite numbers are numbers.
            doubtful = ~np.all([np.isfinite(table.numbers).all(axis=0) for table in tables], axis=0)
            doubtful[list(declared)] = True
        kinds = for_each_column(
            lambda at: fit_kind(joined(at), declared.get(at)), np.flatnonzero(doubtful).tolist()
        )
        found = {at: joined(at) for at, k in kinds.items() if type(k) is Id and at not in declared}
        kinds |= for_each_column(lambda at: Number.fit(found.pop(at)), rankings(found))
        large = np.zeros(blank.columns.count, dtype=bool)
        large[[at for at, kind in kinds.items() if kind == _NUMBERS[1]]] = True
        others = {at: kind for at, kind in kinds.items() if kind not in _NUMBERS}
        schema = replace(blank, kinds=others, large=large)
        if ids := [schema._names[at] for at in found]:
            message = (
                f"Left out as ids or row indexes: {listed(ids, len(ids))}. To keep one, pass "
                f"columns={{{ids[0]!r}: 'feature'}}."
            )
            if not len(schema.sources):
                raise ValueError(f"X has no column to learn from. {message}")
            warn(message)
        return schema if len(schema.sources) else replace(schema, kinds=kinds | {0: Blank()})

    def _verify_saved(self) -> None:
        for at, kind in self.kinds.items():
            is_sound = isinstance(kind, Kind) and type(at) is int and 0 <= at < self.columns.count
            checks.require(is_sound, "has odd kinds of column")

    @property
    def _names(self) -> Any:
        return self.columns.names or range(self.columns.count)

    def _kind(self, at: int) -> Kind:
        return self.kinds.get(at, _NUMBERS[self.large is not None and bool(self.large[at])])

    @cached_property
    def sources(self) -> Array:
        """The column of each cell: (n_cells,)."""
        order = list(range(self.columns.count))
        if self.is_sorted:
            names = self._names
            order.sort(key=lambda at: (loose(names[at]) if self.columns.names else "", names[at]))
        return np.repeat(order, [len(self._kind(at).roles) for at in order])

    @cached_property
    def _first_cells(self) -> dict[int, int]:
        """For each column that has cells, in their order."""
        starts = np.flatnonzero(np.diff(self.sources, prepend=-1))
        return dict(zip(self.sources[starts].tolist(), starts.tolist(), strict=True))

    @cached_property
    def roles(self) -> Array:
        """Of each cell, "number", "code" or "vector": (n_cells,).

        A code is a category's index, or -1 for one not seen at fit. A column's vector cells may
        only be scaled together.
        """
        return np.array([r for at in self._first_cells for r in self._kind(at).roles.values()])

    @property
    def cell_names(self) -> list[str]:
        parts = ((self._names[at], p) for at in self._first_cells for p in self._kind(at).roles)
        return [f"{name} ({part})" if part else str(name) for name, part in parts]

    def readings(self) -> list[tuple[str, str]]:
        """Each column's name and how it was read, in the user's order."""
        return [(str(name), self._kind(at).reading) for at, name in enumerate(self._names)]

    def places(self, table: Table, name: str, owner: str) -> Array:
        """Where each column stands in the table, or -1 if that lacks it: (n_columns,)."""
        names, header = self.columns.names, table.columns.names
        if self.columns == table.columns:
            return np.arange(self.columns.count)
        if table.is_frame:
            positions = [str(at) for at in range(max(self.columns.count, table.columns.count))]
            wanted = names or positions[: self.columns.count]
            places = np.array(find_names(wanted, header or positions[: table.columns.count]))
            if places.min() >= 0 or (names and header and places.max() >= 0):
                return places
        self.columns.check(table.columns, name, owner)
        return np.arange(self.columns.count)

    def cells(self, table: Table, name: str, owner: str) -> Array:
        """Of shape (n_samples, n_cells). A column that the table lacks is missing all through."""
        table = replace(table, name=name)
        places = self.places(table, name, owner)
        taken = places[self.sources]
        cells = np.empty((len(table.rows), len(taken)))
        others = set(self.kinds)
        # In batches that fit the cache, since a frame's numbers lie column by column.
        for first, stop in batches(len(cells), max(BATCH_ROWS, BATCH_CELLS // table.shape[1])):
            batch = table.numbers_in(slice(first, stop)).take(taken, 1, cells[first:stop], "wrap")
            if (is_infinite := np.isinf(batch)).any():
                others.update(self.sources[is_infinite.any(axis=0)].tolist())
        cells[:, taken < 0] = np.nan
        if table.objects:
            others.update(np.flatnonzero(np.isin(places, list(table.objects))).tolist())

        def fill(at: int) -> None:
            block = self._kind(at).cells(table.column(int(places[at])))
            cells[:, self._first_cells[at] : self._first_cells[at] + block.shape[1]] = block

        for_each_column(fill, sorted(self._read_from(places, others)))
        return cells

    def _read_from(self, places: Array, columns: Any) -> list[int]:
        """Those of the columns that have cells, and that a table has."""
        return [at for at in columns if places[at] >= 0 and at in self._first_cells]

    def extended(self, table: Table) -> Self:
        """With the table's new categories appended. Earlier rows keep their cells."""
        places = self.places(table, table.name, "the model")
        kinds = for_each_column(
            lambda at: self.kinds[at].extended(table.column(int(places[at]))),
            self._read_from(places, self.kinds),
        )
        return replace(self, kinds=self.kinds | kinds)

    def time_cell(self, time: Any) -> int | None:
        """The cell that orders rows by the column ``time``; for None, by a lone date column."""
        if time is None:
            dates = [at for at, kind in self.kinds.items() if kind.is_date]
            return self._first_cells[dates[0]] if len(dates) == 1 else None
        at = self._find(time, "time")
        if not (isinstance(self._kind(at), Number) or self._kind(at).is_date):
            raise ValueError(
                f"time={time!r} must name a column of dates or numbers, but it was read as: "
                f"{self.kinds[at].reading}. Convert it, or give its kind in columns=."
            )
        return self._first_cells[at]

    def _find(self, key: Any, argument: str) -> int:
        """The column with that name or, failing that, at that position."""
        count = self.columns.count
        if isinstance(key, str | float | Integral):
            if (at := find_names([as_word(key)], self.columns.names or ())[0]) >= 0:
                return at
            if isinstance(key, Integral) and -count <= int(key) < count:
                return int(key) % count
        names = self.columns.names
        found = f"whose columns are {listed(names)}" if names else f"of {count} unnamed columns"
        shown = repr(key) if np.ndim(key) == 0 else "an array"
        raise ValueError(f"{argument}= must name a column of X, {found}, but it has {shown}.")


@migrates("mtml.predictor.Schema")
def _keep_as_fitted(parameters: dict[str, Any], state: dict[str, Any]) -> None:
    """Each column was one cell, a number or a category, in the user's order."""
    categories = state.pop("categories", None)
    checks.require(isinstance(categories, dict), "mtml.predictor.Schema has no categories")
    state["kinds"] = {at: Category(words, is_declared=True) for at, words in categories.items()}
    state["is_sorted"] = False
    for kind in state["kinds"].values():
        verify(kind)
