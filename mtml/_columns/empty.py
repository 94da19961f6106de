"""A column with no value at fit. Nothing was learned of it, so later values are ignored."""

import numpy as np

from .._io.state import saved
from .column import Column, Kind


@saved("mtml.columns.Empty")
class Empty(Kind):
    name = "empty"

    @classmethod
    def detect(cls, column: Column) -> bool:
        return bool(np.isnan(column.values).all()) if column.is_numeric else not column.counts

    @property
    def roles(self) -> dict[str, str]:
        return {}

    @property
    def reading(self) -> str:
        return "empty, left out"
