"""The distinct training rows that a predictor keeps."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._linalg.matrices import row_hashes
from .._types import Array


@saved(
    "mtml.predictor.Rows",
    cells=Field("cells", checks.array("f", "n_samples", "n_columns")),
    y=Field("y", checks.floats("n_samples")),
    tasks=Field("tasks", checks.array("i", "n_samples")),
    weights=Field("weights", checks.floats("n_samples")),
    numbers=Field("numbers", checks.array("i", "n_samples")),
    own_numbers=Field("own_numbers", checks.array("i", "n_samples")),
)
@dataclass(frozen=True)
class KeptRows:
    cells: Array  # (n_samples, n_columns)
    y: Array  # (n_samples,) a number, or the index of a class
    tasks: Array  # (n_samples,) the index of each row's task
    weights: Array  # (n_samples,)
    numbers: Array  # (n_samples,) where each row stood among all that were passed
    own_numbers: Array  # (n_samples,) and among those of its task

    def _verify_saved(self) -> None:
        checks.require(not np.isinf(self.cells).any(), "holds infinity")
        checks.require(self.weights.min() > 0, "has a weight that is not positive")
        checks.require(np.isin(np.diff(self.tasks, prepend=-1), (0, 1)).all(), "is out of order")

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def joined(self, other: Self) -> Self:
        parts = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return type(self)(*map(np.concatenate, parts))

    def hashes(self) -> Array:
        """Equal for rows with equal cells, of shape (n_samples,)."""
        # NaN has many bit patterns, and no cell is infinite.
        return row_hashes(np.where(np.isnan(self.cells), np.inf, self.cells), 1)

    def merged(self) -> tuple[Self, Array]:
        """One row for each set of copies, task by task; and where each row went: (n_samples,).

        Inside a task they are in the order of their hashes, which is as good as random and does not
        depend on the order in which they came.
        """
        hashes = self.hashes()
        keys = (self.y, hashes, self.tasks)
        order = np.lexsort(keys)
        is_first = np.append(True, np.any([key[order][1:] != key[order][:-1] for key in keys], 0))
        went_to = np.empty_like(order)
        went_to[order] = np.cumsum(is_first) - 1
        weights = np.add.reduceat(self.weights[order], np.flatnonzero(is_first))
        return replace(self.take(order[is_first]), weights=weights), went_to

    def of_task(self, task: int) -> slice:
        """The rows of one task, once they are `merged`."""
        return slice(*np.searchsorted(self.tasks, [task, task + 1]))
