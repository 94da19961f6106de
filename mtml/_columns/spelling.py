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
    | {"#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
# In any letter case, and only among numbers or dates: among words they may be categories.
GAPS_AMONG_NUMBERS = frozenset(
    {"-", "--", "---", "–", "—", "..", "...", "na", "n/a", "n.a.", "nan", "null", "none"}
    | {"missing", "unknown", "#nv"}
)
NUMBER_TYPES = (Real, np.bool_, Decimal)
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TRUTHS = {"true": "1", "false": "0"}
_ANSWERS = dict.fromkeys(["true", "t", "yes", "y", "1"], True)
_ANSWERS |= dict.fromkeys(["false", "f", "no", "n", "0"], False)
# Full-width forms, and a word processor's dashes and quotes. Unlike NFKC, this leaves m² as it is.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0xFEFF: None}
_PLAIN |= dict(zip(map(ord, "−–—‘’“”"), b"---''\"\"", strict=True))


def as_word(value: Any) -> str:
    """A value as text. True, 1 and 1.0 are one word."""
    if type(value) is str:
        return value
    is_whole = isinstance(value, NUMBER_TYPES) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def plain(value: Any) -> str:
    """The same for all spacings of a text, and all ways to encode its letters."""
    if not (text := as_word(value)).isascii():
        text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    return " ".join(text.split())


def loose(value: Any) -> str:
    """As `plain`, and the same for all letter cases."""
    return plain(value).casefold()


def label_key(value: Any) -> str:
    """As `loose`, and the same for a word with a full stop after it."""
    text = loose(value)
    return text[:-1] if text.endswith(".") and text[-3:-1].isalpha() else text


def truth(value: Any) -> bool | None:
    """What Y, yes and TRUE, or their opposites, answer."""
    return _ANSWERS.get(label_key(value))


def word_key(value: Any) -> str:
    """As `label_key`, and the same for all ways to write a number or a truth value."""
    text = label_key(value)
    # Printed floats have a sign in the exponent; 12e345 is a code.
    if not NUMBER.fullmatch(text) or re.search(r"e\d", text):
        return _TRUTHS.get(text, text)
    # A float would merge long codes.
    return (text.lstrip("0") or "0") if text.isdigit() else as_word(float(text))


def as_number(value: Any) -> float | None:
    """NaN for a marker of a missing value, and None for what is neither that nor a number."""
    if isinstance(value, NUMBER_TYPES):
        return float(value)
    if value in MISSING_MARKERS or (text := loose(value)) in GAPS_AMONG_NUMBERS:
        return np.nan
    text = _TRUTHS.get(text, text)
    return float(text) if NUMBER.fullmatch(text) else None


def is_gap(value: Any) -> bool:
    """Whether a value means that a number or a date is missing."""
    return value in MISSING_MARKERS or (type(value) is str and value.lower() in GAPS_AMONG_NUMBERS)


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
