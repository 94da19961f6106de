"""One input's table: finding its columns, and saying where a cell is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._text import listed
from .._types import Array
from .sources import STDIN, unpacked_name
from .spelling import Notation, column_key


@dataclass(frozen=True)
class Table:
    path: Path
    frame: Any  # a DataFrame, whose index counts lines or rows as an editor shows them
    unit: str = "row"  # what the index counts
    notation: Notation = Notation()  # noqa: RUF009 (it is frozen)
    features: Sequence[str] | None = None  # if the format says which columns are
    categorical: Sequence[str] = ()  # columns that the format declares so
    index: Sequence[str] = ()  # columns that the format marks as a row index

    def __post_init__(self) -> None:
        keys = Counter(map(column_key, self.frame.columns))
        if twice := [key for key, count in keys.items() if count > 1]:
            raise ValueError(f"it has two columns named {twice[0]!r}. Rename one.")
        if self.frame.empty:
            raise ValueError("it has no rows of data.")

    @property
    def name(self) -> str:
        """The task's id, where each file is a task."""
        return "stdin" if self.path == STDIN else unpacked_name(self.path).stem

    @cached_property
    def _spelled(self) -> dict[str, str]:
        return {column_key(name): name for name in self.frame.columns}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._spelled

    def __getitem__(self, name: str) -> Any:
        return self.frame[self.find([name])[0]]

    def find(self, names: Sequence[str]) -> list[str]:
        """The columns' own spellings."""
        if missing := [name for name in names if name not in self]:
            raise ValueError(
                f"{self.path} has no column {listed(missing)}; "
                f"it has {listed(list(self.frame.columns), 20)}."
            )
        return [self._spelled[column_key(name)] for name in names]

    def fault(self, name: str, is_bad: Array, problem: str) -> ValueError:
        """An error about the first cell in the mask ``is_bad``, of shape (n_rows,)."""
        column = self[name]
        at = int(np.argmax(is_bad))
        value = "nothing" if column.isna().iloc[at] else repr(str(column.iloc[at])[:60])
        where = f"{self.path}, {self.unit} {column.index[at]}"
        return ValueError(f"{where}: column {column.name!r} holds {value}, {problem}")
