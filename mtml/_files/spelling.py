"""When two texts in a file are the same name."""

import re
from typing import Any

from .._columns.spelling import MISSING_MARKERS, NUMBER, label_key, loose, unique_keys

GAPS = MISSING_MARKERS | {""}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def whole(word: str) -> str | None:
    """The digits of 3 or of 3.0, which is how a column of codes is saved once it has a gap."""
    found = re.fullmatch(r"(-?\d+)([.,]0+)?", word)
    return found[1] if found else None


def is_number(word: str) -> bool:
    return bool(NUMBER.fullmatch(word.replace(",", ".")))


def column_key(name: Any) -> str:
    """Column names match in any letter case and spacing, with or without underscores."""
    return loose(name).replace("_", " ")


def matched(words: list[str], known: list[Any]) -> list[Any]:
    """For each word, the known value that it spells exactly, or alone loosely; or else None."""

    def key(word: str) -> str:
        return whole(word) or label_key(word)

    places = list(enumerate(map(str, known)))
    exact, near = unique_keys(places, str), unique_keys(places, key)
    choices = [*known, None]
    return [choices[exact.get(word, near.get(key(word), -1))] for word in words]
