"""When two texts are the same word or name, and when a text is a number or a missing value."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

MISSING_MARKERS = frozenset(
    {"?", ".", "NA", "N/A", "n/a", "#N/A", "<NA>"}
    | {"NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N"}
)
NUMBER_TYPES = (Real, np.bool_, Decimal)
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TRUTHS = {"true": "1", "false": "0"}
# Full-width forms and the minus sign. Unlike NFKC, this leaves m² as it is.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: 0x2D, 0xFEFF: None}


def as_word(value: Any) -> str:
    """A value as text. True, 1 and 1.0 are one word."""
    if type(value) is str:
        return value
    is_whole = isinstance(value, NUMBER_TYPES) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def loose(value: Any) -> str:
    """The same for all letter cases and spacings of a text."""
    if not (text := as_word(value)).isascii():
        text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    return " ".join(text.split()).casefold()


def word_key(value: Any) -> str:
    """As `loose`, and the same for all ways to write a number or a truth value."""
    text = loose(value)
    # Printed floats have a sign in the exponent; 12e345 is a code.
    if not NUMBER.fullmatch(text) or re.search(r"e\d", text):
        return _TRUTHS.get(text, text)
    # A float would merge long codes.
    return (text.lstrip("0") or "0") if text.isdigit() else as_word(float(text))


def as_number(value: Any) -> float | None:
    """NaN for a marker of a missing value, and None for what is neither that nor a number."""
    if isinstance(value, NUMBER_TYPES):
        return float(value)
    if value in MISSING_MARKERS or value == "None":
        return np.nan
    text = loose(value)
    text = _TRUTHS.get(text, text)
    return float(text) if NUMBER.fullmatch(text) else None


def unique_keys(words: Iterable[tuple[int, str]], key: Callable[[str], str]) -> dict[str, int]:
    """The position of the word that has each key, or -1 if several have it."""
    found: dict[str, int] = {}
    for at, word in words:
        own = key(word)
        found[own] = -1 if own in found else at
    return found


def find_names(wanted: Sequence[str], header: Sequence[str]) -> list[int]:
    """Where each name stands in ``header``, or -1. A loose match counts if there is no other."""
    exact = {name: at for at, name in enumerate(header)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    taken = set(wanted)
    near = unique_keys(((at, name) for name, at in exact.items() if name not in taken), loose)
    return [exact[name] if name in exact else near.get(loose(name), -1) for name in wanted]
