"""Numbers, typed or written as text."""

import re
from typing import Any

import numpy as np

from .._io.state import saved
from .._types import Array
from .column import FEW_VALUES, Column, Kind
from .spelling import NUMBER, as_number, loose

# What was meant as a number in some notation: (1,234.50), 12 %, 3-, $5, inf.
_NUMBER_LIKE = re.compile(
    r"(?!.*, )[-+(<>$€£¥ ]*([.,]?\d[\d.,' ]*(e[-+]?\d+)?[-)%€ ]*|inf|infinity)"
)
_AMOUNT = re.compile(rf"(?:{NUMBER.pattern}) ?(?P<unit>[^\W\d]{{1,7}}|°[cf]|\w+/\w+)")
MOST_UNITS = 3  # more endings than these, as in seat 12F, make codes
STRAY_ROWS = 2  # a word in no more rows than these is a slip, and not a level
_CODE = re.compile(r"[a-z]+[-/]?\d\w*|\d+(, \d+)+")
_SUBDIVISION = re.compile(r"\d+[abc]")
FEWEST_CODES = 3
CODE_SHARE = 0.02  # of the distinct values
MOST_REMARKS = 10  # different ones, such as "refused" or "about 40", in a column of numbers


@saved("mtml.columns.Number")
class Number(Kind):
    name = "number"

    @classmethod
    def detect(cls, column: Column) -> bool:
        """Also where numbers were meant but cannot be read: as categories they would lose order."""
        if column.is_categorical:
            return False
        if column.is_numeric:
            return True
        if not column.mostly(_is_number_like):
            return _are_amounts(column)
        if not any(_is_number_like(value) for value in column.counts if value != "None"):
            return False
        words = [value for value in column.counts if as_number(value) is None]
        return not (words and (_are_levels(words, column) or _are_codes(words, column)))

    @classmethod
    def fit(cls, column: Column) -> Kind:
        cls().cells(column)
        return cls()

    def cells(self, column: Column) -> Array:
        if column.is_numeric:
            numbers = column.values
        else:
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


def _are_levels(words: list[Any], column: Column) -> bool:
    """As 4+ is beside 1, 2 and 3: the column has few values, and a word among them recurs."""
    counts = column.counts
    are_few = len(counts) <= min(FEW_VALUES, sum(counts.values()) / 2)
    return are_few and max(counts[word] for word in words) > STRAY_ROWS


def _are_codes(words: list[Any], column: Column) -> bool:
    """As tickets and stations are: whole numbers, beside many values such as C168 or 36A."""
    if any((as_number(value) or 0) % 1 > 0 for value in column.counts):
        return False
    if all(_SUBDIVISION.fullmatch(loose(word)) for word in words):
        return sum(column.counts[word] for word in words) > STRAY_ROWS
    texts = [loose(word) for word in words if not _is_number_like(word)]
    if len(texts) < CODE_SHARE * len(column.counts):
        return False
    n_remarks = len({re.sub(r"[\W\d]", "", text) for text in texts})
    return n_remarks > MOST_REMARKS or sum(map(bool, map(_CODE.fullmatch, texts))) >= FEWEST_CODES


def _are_amounts(column: Column) -> bool:
    amounts = [found for value in column.counts if (found := _AMOUNT.fullmatch(loose(value)))]
    are_many = len(amounts) > max(FEW_VALUES, len(column.counts) / 2)
    return are_many and len({amount["unit"] for amount in amounts}) <= MOST_UNITS
