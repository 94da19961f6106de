"""Numbers, typed or written as text."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._types import Array
from .._warnings import note, warn
from .column import FEW_VALUES, Column, Kind
from .notation import SIGNS, as_amount, decimal_mark, marks_thousands
from .spelling import MISSING_MARKERS, as_number, is_gap, loose

# What was meant as a number in some notation: (1,234.50), 12 %, 3-, <5, inf.
_NUMBER_LIKE = re.compile(
    rf"(?!.*, )[-+(<>{SIGNS} ]*([.,]?\d[\d.,' ]*(e[-+]?\d+)?[-)%€ ]*|inf|infinity)"
)
_NO_MONEY = re.compile(rf"[{SIGNS}] ?-|- ?[{SIGNS}]")  # zero, in a spreadsheet's accounting format
MOST_UNITS = 3  # more endings than these, as in seat 12F, make codes
STRAY_ROWS = 2  # a word in no more rows than these is a slip, and not a level
_CODE = re.compile(r"[a-z]+[-/]?\d\w*|\d+(, \d+)+")
_SUBDIVISION = re.compile(r"\d+[abc]")
FEWEST_CODES = 3
CODE_SHARE = 0.02  # of the distinct values
MOST_REMARKS = 10  # different ones, such as "refused" or "about 40", in a column of numbers
SAMPLE_ROWS = 2000
MARKS = {"point": ".", "comma": ","}
_SIGNS_READ = {")": "brackets as minus", "-": "a trailing minus", "+": "4+ as 4"}


@saved(
    "mtml.columns.Number",
    decimal=Field("decimal", checks.one_of(None, *MARKS.values()), None),
    unit=Field("unit", checks.instance(str), ""),
    is_large=Field("is_large", checks.instance(bool), False),
)
@dataclass(frozen=True)
class Number(Kind):
    decimal: str | None = None  # the mark, if any text showed it
    unit: str = ""
    is_large: bool = False  # whether most exceed 1, so that a later 40% means 40 and not 0.4

    name = "number"
    options = tuple(MARKS)

    @classmethod
    def detect(cls, column: Column) -> bool:
        """Also where numbers were meant but cannot be read: as categories they would lose order."""
        if column.is_categorical:
            return False
        if column.is_numeric:
            return True
        if not column.mostly(_is_number_like):
            return _are_amounts(column)
        if _are_lists(column):
            return False
        words = [value for value in column.counts if not _is_surely_number(value, column)]
        return not (words and (_are_levels(words, column) or _are_codes(words, column)))

    @classmethod
    def fit(cls, column: Column) -> Kind:
        kind = cls(MARKS.get(column.option))
        kind = kind if column.is_numeric else kind._settled(column)
        # 40% is 40 among 35 and 52, or under a name that says the same as the sign.
        if kind.unit == "%" and (_typical(column.bare_numbers) > 1 or _says_per_cent(column)):
            kind = replace(kind, unit="", is_large=True)
        return replace(kind, is_large=_typical(kind.cells(column)[:, 0]) > 1 or kind.is_large)

    @property
    def option(self) -> str:
        return next((name for name, mark in MARKS.items() if mark == self.decimal), "")

    @property
    def reading(self) -> str:
        unit = {"": "", "%": ", per cents as fractions"}.get(self.unit, f", in {self.unit}")
        return f"number{unit}{', decimal comma' * (self.decimal == ',')}"

    def cells(self, column: Column) -> Array:
        numbers = column.values if column.is_numeric else self._parsed(column)
        if (is_infinite := np.isinf(numbers)).any():
            remedy = "Replace it, with NaN if the value is unknown."
            raise column.error(is_infinite.argmax(), "holds infinity", remedy)
        had_fractions = self.unit == "%" and not self.is_large
        if had_fractions and _typical(numbers) > 2 and (column.is_numeric or not _units(column)):
            warn(f"Column {column.name!r} had per cent signs at fit, so 40 is read as 40%.")
            numbers = numbers / 100
        return numbers[:, None]

    def _settled(self, column: Column) -> Self:
        """With the decimal mark and the unit that the column's text has."""
        amounts = list(column.amounts.values())
        decimal = decimal_mark(amounts) or self.decimal
        doubtful = (v for v, own in column.amounts.items() if own.is_doubtful and "," in own.digits)
        if decimal is None and (value := next(doubtful, None)):
            if not (marks_thousands(amounts) or column.amounts[value].unit in set("$£¥₹₩")):
                raise column.error(
                    column.first_row(value),
                    f"holds {value!r}, whose comma may mark thousands or decimals",
                    f"Write plain numbers, or fit with {column.setting('number:point')} for "
                    f"thousands or {column.setting('number:comma')} for decimals.",
                )
            decimal = "."
        if decimal == "." and not any("," in own.digits for own in amounts):
            decimal = MARKS.get(column.option)
        return replace(self, decimal=decimal, unit=self.unit or _main_unit(column))

    def _parsed(self, column: Column) -> Array:
        own = self._settled(column)
        decimal = decimal_mark(column.amounts.values()) or own.decimal or "."
        per_cent = 1 if self.is_large and self.unit != "%" else 100

        def parse(value: Any) -> float | None:
            if (amount := column.amounts.get(value)) is None:
                return 0.0 if _NO_MONEY.fullmatch(loose(value)) else as_number(value)
            if amount.unit not in ("", own.unit):
                return None
            number = amount.number(decimal)
            # Rounded once, so that 7.3% is exactly the float 0.073.
            return float(f"{number / per_cent:.15g}") if amount.unit == "%" else number

        remedy = (
            "Write numbers in one unit, and leave unknown ones empty. If the column holds "
            f"categories, fit with {column.setting('category')}."
        )
        problem = f"which is not a number{f' in {own.unit}' * bool(own.unit)}"
        numbers = column.parsed(parse, problem, remedy)
        _note_notation(column, decimal, per_cent)
        return numbers


def numbers_of(column: Column) -> Array:
    """Of shape (n_samples,), for a column that must hold them."""
    return Number.fit(column).cells(column)[:, 0]


def _note_notation(column: Column, decimal: str, per_cent: int) -> None:
    found = {f"{v!r} as missing" for v in column.counts if is_gap(v) and v not in MISSING_MARKERS}
    for amount in column.amounts.values():
        mark = decimal if decimal in amount.marks else amount.marks
        if mark == "," and "," in amount.digits:
            found.add("decimal commas")
        if re.search(rf"[^-+\de{mark}]", amount.digits):
            found.add("marks between thousands")
        if unit := amount.unit:
            found.add(f"40% as {40 / per_cent:g}" if unit == "%" else f"amounts in {unit}")
        if amount.sign:
            found.add(_SIGNS_READ[amount.sign])
    for how in sorted(found):
        note(how, repr(column.name))


def _says_per_cent(column: Column) -> bool:
    return bool(re.search(r"%|per ?cent(?!ile)|pct", loose(column.name)))


def _typical(numbers: Array) -> float:
    """The median size of those that are not zero."""
    sizes = np.abs(numbers[:: 1 + len(numbers) // SAMPLE_ROWS])
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[len(sizes) // 2]) if len(sizes) else 0.0


def _units(column: Column) -> Counter[str]:
    """How many rows have each."""
    units: Counter[str] = Counter()
    for value, amount in column.amounts.items():
        units[amount.unit] += column.counts[value]
    del units[""]
    return units


def _main_unit(column: Column) -> str:
    """A word after a few numbers may be another unit than the rest have, unless the name has it."""
    for unit, count in _units(column).most_common(1):
        is_symbol = any(own.unit == unit and own.has_symbol for own in column.amounts.values())
        is_named = unit in re.split(r"[\s_()\[\],]", loose(column.name))
        if is_symbol or is_named or count >= np.sum(np.abs(column.bare_numbers) > 0):
            return unit
    return ""


def _is_number_like(value: Any) -> bool:
    return as_number(value) is not None or bool(_NUMBER_LIKE.fullmatch(loose(value)))


def _is_surely_number(value: Any, column: Column) -> bool:
    """Unlike 4+, 2- and 7p, which may be levels."""
    amount = column.amounts.get(value)
    if amount is None:
        return as_number(value) is not None or bool(_NO_MONEY.fullmatch(loose(value)))
    return amount.sign in ("", ")") and (not amount.unit or amount.has_symbol)


def _are_lists(column: Column) -> bool:
    """As 1,2 and 2,4 are among the answers 1, 2, 3 and 4. Halves, such as 3,5, are numbers."""
    if len(column.counts) > 2 * FEW_VALUES:
        return False
    lists = [word.split(",") for word in map(loose, column.counts) if "," in word]
    answers = set(map(loose, column.counts))
    are_chosen = all(set(own) <= answers - {"0"} and own == sorted(set(own)) for own in lists)
    return are_chosen and any(own[-1] != "5" for own in lists)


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
    """Many values in few units, or nothing but numbers in one. 3G and 4G are codes."""
    if not column.mostly(as_amount):
        return False
    amounts, units = column.amounts, _units(column)
    if len(amounts) > max(FEW_VALUES, len(column.counts) / 2):
        return len(units) <= MOST_UNITS
    is_code = re.compile(r"\d+[a-z]").fullmatch
    return len(units) == 1 < len(amounts) and all(
        is_gap(value) or (value in amounts and not is_code(loose(value))) for value in column.counts
    )
