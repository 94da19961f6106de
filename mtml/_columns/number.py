"""Numbers, typed or written as text."""

import re
from typing import Any

import numpy as np

from .._io.state import saved
from .._types import Array
from .column import FEW_VALUES, Column, Kind
from .spelling import NUMBER, as_number, loose

# What was meant as a number in some notation: (1,234.50), 12 %, 3-, $5, inf.
_NUMBER_LIKE = re.compile(r"[-+(<>$€£¥ ]*([.,]?\d[\d.,' ]*(e[-+]?\d+)?[-)%€ ]*|inf|infinity)")
_AMOUNT = re.compile(rf"(?:{NUMBER.pattern}) ?(?P<unit>[^\W\d]{{1,7}}|°[cf]|\w+/\w+)")
MOST_UNITS = 3  # more endings than these, as in seat 12F, make codes


@saved("mtml.columns.Number")
class Number(Kind):
    name = "number"

    @classmethod
    def detect(cls, column: Column) -> bool:
        """Also where numbers were meant but cannot be read: as categories they would lose order."""
        if column.is_categorical:
            return False
        return column.is_numeric or column.mostly(_is_number_like) or _are_amounts(column)

    @classmethod
    def fit(cls, column: Column) -> Kind:
        cls().cells(column)
        return cls()

    def cells(self, column: Column) -> Array:
        numbers = column.values
        if not column.is_numeric:
            remedy = (
                "Write plain numbers, and leave unknown ones empty. If the column holds "
                f"categories, fit with {column.setting('category')}."
            )
            numbers = column.parsed(as_number, "which is not a number", remedy)
        if (is_infinite := np.isinf(numbers)).any():
            remedy = "Replace it, with NaN if the value is unknown."
            raise column.error(is_infinite.argmax(), "holds infinity", remedy)
        return numbers[:, None]


def _is_number_like(value: Any) -> bool:
    return as_number(value) is not None or bool(_NUMBER_LIKE.fullmatch(loose(value)))


def _are_amounts(column: Column) -> bool:
    amounts = [found for value in column.counts if (found := _AMOUNT.fullmatch(loose(value)))]
    are_many = len(amounts) > max(FEW_VALUES, len(column.counts) / 2)
    return are_many and len({amount["unit"] for amount in amounts}) <= MOST_UNITS
