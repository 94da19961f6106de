"""Tasks of different widths, as one container that can be indexed by row."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array
from .._validation.ids import id_array
from .dataset import Dataset


class TaskStack:
    """What `stack_tasks` returns in place of X. Its rows carry their tasks with them."""

    def __init__(self, data: Dataset) -> None:
        blocks = [replace(block, index=None) for block in data.blocks]
        self.data = Dataset(blocks, data.ids, data.task)

    @property
    def task(self) -> Array:
        """The task of each row."""
        return id_array(self.data.ids)[self.data.task]

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return self.data.n_samples

    def __getitem__(self, key: Any) -> "TaskStack":
        rows = np.atleast_1d(np.arange(len(self))[key])
        return TaskStack(self.data.take(rows).without_empty_tasks())

    def __array__(self, *arguments: Any, **options: Any) -> Array:
        raise TypeError(
            "Stacked tasks are not one matrix, so only mtml's estimators take them. "
            "Preprocess each task before stack_tasks."
        )

    def __repr__(self) -> str:
        return f"<{len(self)} rows of {len(self.data.ids)} stacked tasks>"
