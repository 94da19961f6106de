"""Categories, of which there may be any number."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from .._io import checks
from .._io.state import Field, saved
from .._types import Array
from .column import Column, Kind
from .spelling import MISSING_MARKERS, as_word, truth, unique_keys, word_key

UNSEEN_CATEGORY = -1


@saved(
    "mtml.columns.Category",
    words=Field("words", checks.listing(checks.instance(str))),
    is_declared=Field("is_declared", checks.instance(bool)),
    is_exact=Field("is_exact", checks.instance(bool)),
    had_gaps=Field("had_gaps", checks.instance(bool), True),
)
@dataclass(frozen=True)
class Category(Kind):
    words: list[str]  # one spelling of each category, in the order of their codes
    is_declared: bool  # whether a marker such as "NA" is a category, and not a missing value
    is_exact: bool = False  # whether spellings are kept apart, as the genotypes AA and Aa must be
    had_gaps: bool = True

    name = "category"
    options = ("exact",)
    _derived = ("_by_word", "_by_key")

    @classmethod
    def detect(cls, column: Column) -> bool:
        return True

    @classmethod
    def fit(cls, column: Column) -> Kind:
        had_gaps = sum(column.counts.values()) < len(column.values)
        return cls([], column.is_categorical, column.option == "exact", had_gaps).extended(column)

    def extended(self, column: Column) -> Self:
        new = [as_word(v) for v in column.factorized[0] if self._code(v) == UNSEEN_CATEGORY]
        key = str if self.is_exact else _key_among([*self.words, *new])
        spellings = {key(word): word for word in sorted(new)}
        return replace(self, words=self.words + [spellings[own] for own in sorted(spellings)])

    def _verify_saved(self) -> None:
        checks.require(0 < len(self.words) == len(set(self.words)), "has odd categories")

    @property
    def roles(self) -> dict[str, str]:
        return {"": "code"}

    @property
    def reading(self) -> str:
        return f"category ({len(self.words):,} {'value' if len(self.words) == 1 else 'values'})"

    def cells(self, column: Column) -> Array:
        # pandas reads the word None as missing, and the command does not. Either finds the other.
        return column.parsed(
            lambda value: np.nan if (own := self._code(value)) < 0 and value == "None" else own,
            missing=np.nan if self.had_gaps else self._by_word.get("None", np.nan),
        )[:, None]

    @cached_property
    def _by_word(self) -> dict[str, int]:
        return {word: code for code, word in enumerate(self.words)}

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return unique_keys(enumerate(self.words), word_key)

    def _code(self, value: Any) -> float:
        if (word := as_word(value)) in self._by_word:
            return self._by_word[word]
        if word in MISSING_MARKERS and not self.is_declared:
            return np.nan
        if self.is_exact and isinstance(value, str):
            return UNSEEN_CATEGORY
        if word_key(word) not in self._by_key and _key_among(chain([word], self.words)) is _answer:
            return unique_keys(enumerate(self.words), _answer).get(_answer(word), UNSEEN_CATEGORY)
        return self._by_key.get(word_key(word), UNSEEN_CATEGORY)


def _answer(word: str) -> str:
    return str(int(bool(truth(word))))


def _key_among(words: Iterable[str]) -> Callable[[str], str]:
    """Y is Yes only among answers. Elsewhere it may be a chromosome."""
    return _answer if all(truth(word) is not None for word in words) else word_key
