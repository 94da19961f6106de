"""Some rows of a matrix, without a copy of them."""

from dataclasses import dataclass
from typing import Any

from .._types import Array


@dataclass(frozen=True)
class Subset:
    """It is indexed as the matrix of its rows would be: by some rows, or by ``[:, columns]``."""

    matrix: Array  # (n_all, n_columns)
    rows: Array  # (n_samples,)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Array:
        if isinstance(key, tuple):
            rows, columns = key
            return self.matrix[:, columns][self.rows[rows]]
        return self.matrix[self.rows[key]]
