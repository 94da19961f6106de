"""When two texts are the same word, and when a text is a number or is missing."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from .._columns.spelling import MISSING_MARKERS, NUMBER, loose, unique_keys

GAPS = MISSING_MARKERS | {""}
TRUTHS = {"true", "false"}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_WHOLE = re.compile(r"(-?\d+)([.,]0+)?")
# Full-width forms, no-break spaces and the minus sign. Unlike NFKC, this leaves m² as it is.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= {0xA0: 0x20, 0x202F: 0x20, 0x3000: 0x20, 0x2212: 0x2D}


def as_typed(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value)).strip()


def label_key(value: Any) -> str:
    """Texts with the same result may well be meant as one label."""
    return loose(value).rstrip(".")


def usual_spelling(words: list[str]) -> dict[str, str]:
    """For each label, the first in the list that is surely the same one."""
    if all(wholes := [whole(word) for word in words]):
        return dict(zip(words, map(str, wholes), strict=True))
    are_truths = all(word.lower() in TRUTHS for word in words)
    usual: dict[str, str] = {}
    return {w: usual.setdefault(w.lower() if are_truths else w.translate(_PLAIN), w) for w in words}


def whole(word: str) -> str | None:
    """The digits of 3 or of 3.0, which is how a column of codes is saved once it has a gap."""
    found = _WHOLE.fullmatch(word)
    return found[1] if found else None


def column_key(name: Any) -> str:
    """Column names match in any letter case and spacing."""
    return loose(name)


def matched(words: list[str], known: list[Any]) -> list[Any]:
    """For each word, the known value that it spells exactly, or alone loosely; or else None."""

    def key(value: Any) -> str:
        return whole(str(value)) or label_key(str(value))

    places = [(at, str(value)) for at, value in enumerate(known)]
    exact, near = unique_keys(places, str), unique_keys(places, key)
    found = [exact.get(word, near.get(key(word), -1)) for word in words]
    return [known[at] if at >= 0 else None for at in found]


@dataclass(frozen=True)
class Notation:
    """How numbers are written."""

    decimal: str = "."
    thousands: str | None = None

    def rewritten(self, word: str) -> str | None:
        """A number as Python writes it, or None if the word is not one in this notation."""
        text = loose(word)
        if self.thousands and re.fullmatch(self._grouped, text):
            text = text.replace(self.thousands, "")
        if self.decimal == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        return text if NUMBER.fullmatch(text) else None

    @property
    def _grouped(self) -> str:
        mark = re.escape(self.thousands or "")
        return rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+({re.escape(self.decimal)}\d*)?"
