"""A column with no value at fit. Nothing was learned of it, so later values are ignored."""

import numpy as np

from .._io.state import saved
from .._types import Array
from .column import Column, Kind


@saved("mtml.columns.Empty")
class Empty(Kind):
    name = "empty"

    @classmethod
    def detect(cls, column: Column) -> bool:
        if not column.is_numeric:
            return not column.counts
        return bool(np.isnan(column.values[:100]).all() and np.isnan(column.values).all())

    @property
    def roles(self) -> dict[str, str]:
        return {}

    @property
    def reading(self) -> str:
        return "empty, left out"


@saved("mtml.columns.Blank")
class Blank(Empty):
    """The one cell of a table whose columns are all empty, where tasks alone tell rows apart."""

    @property
    def roles(self) -> dict[str, str]:
        return {"": "number"}

    def cells(self, column: Column) -> Array:
        return np.full((len(column.values), 1), np.nan)
