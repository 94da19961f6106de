"""Numbers as people write them: with marks, brackets, a currency or a unit."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from .spelling import loose

SIGNS = "$€£¥₹₩₽₺₪₫฿¢"
_CODES = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£"}
_CURRENCY = rf"[a-z]{{0,2}}[{SIGNS}]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|(?:kr|rs)\.?"
_UNIT = rf"(?:[%‰°℃℉㎀-㏟{SIGNS}]|°?[^\W\d_]{{1,10}}[23]?\.?)(?:/[^\W_]{{1,8}})?"
# Matches text in lower case, with single spaces.
_AMOUNT = re.compile(
    rf"(?P<open>\(?[-+]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '](?=[0-9]{3}))*(?:e[-+]?[0-9]+)?)"
    rf"(?P<close>[-+)]?) ?(?P<unit>{_UNIT})?(?P<end>\)?)"
)
_FACTORS = {"": 1, "+": 1, "-": -1, "()": -1}
_MULTIPLES = {"k": 1e3, "m": 1e6, "bn": 1e9, "b": 1e9}  # of money
_ORDINALS = ("st", "nd", "rd", "th")
# Under each decimal mark. Groups of two are India's.
_DIGITS = {
    decimal: re.compile(
        rf"([1-9]\d{{0,2}}(([{other} ']\d{{3}})+|(,\d\d)+,\d{{3}})|\d*)([{decimal}]\d*)?(e.*)?"
    )
    for decimal, other in (".,", ",.")
}
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Amount(NamedTuple):
    digits: str  # with their marks
    marks: str  # the decimal marks under which they are a number
    factor: float
    unit: str
    sign: str  # brackets, or a sign that follows the digits

    @property
    def is_doubtful(self) -> bool:
        """As 1,234 is: its mark may stand between thousands, or before the decimals."""
        return is_doubtful(self.digits)

    @property
    def has_symbol(self) -> bool:
        """Whether its unit is one that no code ends in."""
        return self.unit == "%" or bool(re.fullmatch(_CURRENCY, self.unit))

    def plain_digits(self, decimal: str) -> str:
        """As Python writes them. ``decimal`` counts only if they are doubtful."""
        decimal = decimal if decimal in self.marks else self.marks
        return re.sub(rf"[^-+\de{decimal}]", "", self.digits).replace(",", ".")

    def number(self, decimal: str) -> float:
        return self.factor * float(self.plain_digits(decimal))


def is_doubtful(digits: str) -> bool:
    return bool(_DOUBTFUL.fullmatch(digits))


def beyond_doubt(number: str) -> str:
    """A number with a decimal mark, written so that it cannot be taken for thousands."""
    return number + "0" * is_doubtful(number.lstrip("-"))


def as_amount(value: Any) -> Amount | None:
    if not isinstance(value, str) or not (found := _AMOUNT.fullmatch(loose(value))):
        return None
    opening, currency, inner, digits, close, unit, end = found.groups("")
    marks = "".join(mark for mark, form in _DIGITS.items() if form.fullmatch(digits))
    factor: float | None = _FACTORS.get(opening + inner + close + end)
    if factor is None or not marks or unit in _ORDINALS:
        return None
    # Such as 2,4-D and 1990, July.
    if unit[:1].isalpha() and (close in ("-", "+") or not digits[-1].isdigit()):
        return None
    if currency and unit in _MULTIPLES:
        factor, unit = factor * _MULTIPLES[unit], ""
    unit = unit.rstrip(".")
    unit = currency.rstrip(".") + (unit.removesuffix("s") if len(unit) > 2 else unit)
    return Amount(digits, marks, factor, _CODES.get(unit, unit), close or end)


def decimal_mark(amounts: Iterable[Amount]) -> str | None:
    """The one that a column's own numbers show, as 0,5 and 1,234.5 do."""
    shown = {amount.marks for amount in amounts} - {".,"}
    return shown.pop() if len(shown) == 1 else None


def marks_thousands(amounts: list[Amount]) -> bool:
    """Whether doubtful numbers stand beside whole ones, as 2,568 does beside 870.

    If they had three decimals, others would have one or two.
    """
    return any(amount.digits.isdigit() and len(amount.digits) == 3 for amount in amounts)


def restated(word: str, amount: Amount, decimal: str) -> str:
    """The word, with digits that can be read without knowing its file's decimal mark."""
    return loose(word).replace(amount.digits, beyond_doubt(amount.plain_digits(decimal)), 1)
