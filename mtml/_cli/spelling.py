"""When two texts are the same word, and when a text is a number or a gap."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

GAPS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "\\N"}
)
TRUTHS = {"true": 1.0, "false": 0.0}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# What was meant as a number in some notation: (1,234.50), 12 %, 3-, $5, inf.
NUMBER_LIKE = re.compile(
    r"[-+(<>$€£¥ ]*([.,]?\d[\d.,' ]*([eE][-+]?\d+)?[-)%€ ]*|(?i:inf|infinity))"
)
_WHOLE = re.compile(r"(-?\d+)([.,]0+)?")
# Full-width forms, no-break spaces and the minus sign. Unlike NFKC, this leaves m² as it is.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    0xA0: 0x20,
    0x202F: 0x20,
    0x3000: 0x20,
    0x2212: 0x2D,
}


def as_typed(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value)).strip()


def plain(value: Any) -> str:
    """Texts with the same result are one word."""
    return as_typed(value).translate(_PLAIN)


def loose(value: Any) -> str:
    """Texts with the same result may well be meant as one word."""
    return " ".join(plain(value).split()).casefold().rstrip(".")


def whole(word: str) -> str | None:
    """The digits of 3 or of 3.0, which is how a column of codes is saved once it has a gap."""
    found = _WHOLE.fullmatch(word)
    return found[1] if found else None


def column_key(name: Any) -> str:
    """Column names match in any letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).lstrip("\ufeff").split()).casefold()


def matched(words: list[str], known: list[Any]) -> list[Any]:
    """For each word, the known value that it spells, or None.

    A loose match counts only if there is no other.
    """

    def key(value: Any) -> str:
        text = loose(unicodedata.normalize("NFKC", str(value)))
        return whole(text) or text

    near: dict[str, Any] = {}
    for value in known:
        near[key(value)] = None if key(value) in near else value
    exact = {plain(value): value for value in known}
    return [exact.get(plain(word), near.get(key(word))) for word in words]


@dataclass(frozen=True)
class Notation:
    """How numbers are written."""

    decimal: str = "."
    thousands: str | None = None

    def number(self, value: Any) -> float | None:
        """NaN for a gap, and None for what is neither that nor a number."""
        if isinstance(value, int | float):
            return float(value)
        text = plain(value)
        if text in GAPS:
            return float("nan")
        if self.thousands and re.fullmatch(self._grouped, text):
            text = text.replace(self.thousands, "")
        if self.decimal == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        return float(text) if NUMBER.fullmatch(text) else TRUTHS.get(text.lower())

    @property
    def _grouped(self) -> str:
        mark = re.escape(self.thousands or "")
        return rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+({re.escape(self.decimal)}\d*)?"
