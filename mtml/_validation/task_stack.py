"""Tasks of different widths, as one container that can be indexed by row."""

from typing import Any

import numpy as np

from .._types import Array, Matrix
from .ids import id_array
from .matrices import Columns


class TaskStack:
    """What `stack_tasks` returns in place of X. Its rows carry their tasks with them."""

    def __init__(
        self,
        ids: list[Any],
        matrices: list[Matrix],
        columns: list[Columns],
        codes: Array,
        rows: Array,
    ) -> None:
        self.ids = ids
        self.matrices = matrices
        self.columns = columns
        self.codes = codes
        self.rows = rows

    @property
    def task(self) -> Array:
        """The task of each row."""
        return id_array(self.ids)[self.codes]

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, key: Any) -> "TaskStack":
        codes, rows = np.atleast_1d(self.codes[key], self.rows[key])
        return TaskStack(self.ids, self.matrices, self.columns, codes, rows)

    def __array__(self, *arguments: Any, **options: Any) -> Array:
        raise TypeError(
            "Stacked tasks are not one matrix, so only mtml's estimators take them. "
            "Preprocess each task before stack_tasks."
        )

    def __repr__(self) -> str:
        return f"<{len(self)} rows of {len(np.unique(self.codes))} stacked tasks>"
