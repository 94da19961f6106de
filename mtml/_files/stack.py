"""Several tables, one below another. A column is read over all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._columns.column import Column, Stored
from .._columns.faults import ColumnError
from .._columns.labels import usual_spellings
from .._columns.number import numbers_of
from .._text import listed
from .._types import Array
from .._warnings import note, warn
from .spelling import GAPS, whole
from .table import Table


@dataclass(frozen=True)
class Stack:
    tables: Sequence[Table]

    def place(self, row: int | None, name: str) -> str:
        """The file and line of a row. Without one, the files that have the column."""
        if row is None:
            return ", ".join(str(table.path) for table in self.tables if name in table)
        starts = np.cumsum([0, *map(len, self.tables)])
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return self.tables[at].place(row - starts[at])

    def only(self, is_kept: Array) -> "Stack":
        masks = np.split(is_kept, np.cumsum([len(table) for table in self.tables])[:-1])
        return Stack(
            [t.only(mask) for t, mask in zip(self.tables, masks, strict=True) if mask.any()]
        )

    def refuse(self, name: str, values: Any, is_bad: Array, problem: str) -> None:
        """Raise at the first cell in the mask, if there is one. Both arrays are (n_rows,)."""
        if is_bad.any():
            row = int(is_bad.argmax())
            value = "nothing" if pd.isna(values[row]) else repr(str(values[row])[:60])
            raise ValueError(f"{self.place(row, name)}: column {name!r} holds {value}, {problem}")

    def values(self, name: str, as_text: bool = False) -> Any:
        """A Series of shape (n_rows,). A table that lacks the column has missing values."""
        parts = [t.values(name, as_text) if name in t else None for t in self.tables]
        if len(parts) == 1 and parts[0] is not None:
            return parts[0]
        is_declared = any(part is not None and part.dtype == "category" for part in parts)
        arrays = [
            np.full(len(table), np.nan) if part is None else part.to_numpy()
            for table, part in zip(self.tables, parts, strict=True)
        ]
        if len({array.dtype.kind for array in arrays}) > 1:
            arrays = [pd.Series(array).to_numpy(object) for array in arrays]
        return pd.Series(np.concatenate(arrays), dtype="category" if is_declared else None)

    def numbers(self, name: str, no_missing: str = "") -> Array:
        """Floats of shape (n_rows,), with NaN where missing, unless ``no_missing`` says why not."""
        values = self.values(name)
        is_typed = isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
        items = values.to_numpy(("f" if values.dtype == "f" else float) if is_typed else object)
        try:
            numbers = numbers_of(Column(name, Stored(items), [(name, np.arange(len(items)))]))
        except ColumnError as error:
            fault = error.faults[0]
            raise ValueError(
                f"{self.place(fault.row, name)}: column {name!r} {fault.problem}. Fix the cell, or "
                "give the decimal mark with --decimal."
            ) from None
        if no_missing:
            self.refuse(name, values, np.isnan(numbers), f"but {no_missing}")
        return numbers

    def ids(self, name: str) -> Array:
        """Labels, tasks or groups as text, the same in every format; None if missing: (n_rows,)."""
        blank = np.array([""], dtype=object)
        stored = Stored.joined(
            [t.stored_words(name) if name in t else Stored(blank, 0 * t.lines) for t in self.tables]
        )
        counts = pd.Series(np.bincount(np.asarray(stored.codes))).groupby(stored.items).sum()
        usual = usual_spellings(counts.to_dict())
        names = set(filter(None, usual.values()))
        if doubtful := sorted(names & GAPS):
            warn(
                f"Column {name!r} holds {listed(doubtful)}, which is taken as a name. If it means "
                "missing, empty those cells."
            )
        for word in (word for word, own in usual.items() if own not in (word, None)):
            note(f"{word!r} as {usual[word]!r}", repr(name))
        if all(map(whole, names)):
            usual = {word: own and whole(own) for word, own in usual.items()}
        return stored.by_row(np.array([usual[word] for word in stored.items], dtype=object))

    def feature_names(self, left_out: list[str]) -> list[str]:
        """Those of all the tables, each as it is first spelled."""
        names: list[str] = []
        for table in self.tables:
            taken = {own for name in (*left_out, *names) for own in table.columns(name)}
            names += [own for own in table.features or table.cells.column_names if own not in taken]
        return names

    def note_lacking(self, names: list[str]) -> None:
        shared = [name for name in names if all(name in table for table in self.tables)]
        for table in self.tables:
            if lacking := [name for name in names if name not in table]:
                lacks = f"{table.path} lacks the columns {listed(lacking)}"
                if 2 * len(shared) < len(names):
                    raise ValueError(
                        f"{lacks}, and the files share under half of theirs. Name them alike or, "
                        "if they describe the same subjects, pass each as a --view. For other "
                        "tasks with different features, use mtml.HMTML from Python."
                    )
                warn(f"{lacks}, which count as missing there.")
