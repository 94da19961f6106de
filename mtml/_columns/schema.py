"""Which columns a predictor takes, and which of them hold categories."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import OrdinalEncoder

from .._io import checks
from .._io.state import Field, saved
from .._text import listed
from .._types import Array
from .._validation.matrices import Columns, saved_columns
from .table import Table, as_words

UNSEEN_CATEGORY = -1
# Text is taken for categories unless it has more distinct values than this, in over half its cells.
FEW_WORDS = 20
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


@saved(
    "mtml.predictor.Schema",
    columns=Field("columns", saved_columns("n_columns")),
    categories=Field("categories", checks.instance(dict)),
)
@dataclass(frozen=True)
class Schema:
    """Turns tables into *cells*: one float for each column, a category's code or NaN for a gap."""

    columns: Columns
    categories: dict[int, list[str]]  # sorted, for each column that has them

    @classmethod
    def of(cls, tables: list[Table]) -> Self:
        """For one table, or one for each task."""
        columns = _all_columns([table.columns for table in tables])
        places = [_places(columns, table) for table in tables]
        worded = {
            place[at] for table, place in zip(tables, places, strict=True) for at in table.words
        }
        categories = {}
        for column in sorted(worded):
            having = [
                (table, place.index(column))
                for table, place in zip(tables, places, strict=True)
                if column in place
            ]
            words = np.concatenate([_words(table, at) for table, at in having])
            present = [word for word in words if word is not None]
            if not any(at in table.declared for table, at in having):
                _check_text(present, having[0][0].title(having[0][1]))
            if present:
                categories[column] = sorted(set(present))
        return cls(columns, categories)

    def _verify_saved(self) -> None:
        for column, words in self.categories.items():
            is_listed = isinstance(words, list) and all(isinstance(word, str) for word in words)
            is_sound = is_listed and words and words == sorted(set(words))
            checks.require(is_sound and column in range(self.columns.count), "has odd categories")

    def cells(self, table: Table, name: str, owner: str) -> Array:
        """The table's cells, of shape (n_samples, n_columns). A column that it lacks is gaps."""
        if self.columns.names and table.columns.names:
            if unknown := [own for own in table.columns.names if own not in self.columns.names]:
                raise ValueError(
                    f"{name} has the columns {listed(unknown)}, which {owner} was not fitted on. "
                    f"Pass only {listed(self.columns.names)}."
                )
        else:
            self.columns.check(table.columns, name, owner)
        places = _places(self.columns, table)
        cells = np.full((table.shape[0], self.columns.count), np.nan)
        cells[:, places] = table.numbers
        for at, column in enumerate(places if table.words or self.categories else ()):
            if column in self.categories:
                cells[:, column] = _codes(_words(table, at), self.categories[column])
            elif at in table.words and (word := next(filter(None, table.words[at]), None)):
                raise ValueError(
                    f"Column {table.title(at)} of {name} holds text, such as {word!r}, but held "
                    "numbers at fit. Convert it, with NaN for a gap."
                )
        return cells


def _all_columns(given: list[Columns]) -> Columns:
    """The tasks' columns. Where all have names, each task may have its own."""
    if len(set(given)) == 1 or not all(own.names for own in given):
        for own in given:
            given[0].check(own, "one table of X", "the first")
        return given[0]
    names = tuple(dict.fromkeys(name for own in given for name in own.names or ()))
    return Columns(len(names), names)


def _places(columns: Columns, table: Table) -> list[int]:
    """Where each of the table's columns stands among ``columns``."""
    if not (columns.names and table.columns.names) or columns == table.columns:
        return list(range(table.columns.count))
    if len(set(table.columns.names)) < table.columns.count:
        raise ValueError("Two columns of X have the same name. Rename one.")
    place = {name: at for at, name in enumerate(columns.names)}
    return [place[name] for name in table.columns.names]


def _words(table: Table, at: int) -> Array:
    return table.words[at] if at in table.words else as_words(table.numbers[:, at])


def _check_text(words: list[str], title: str) -> None:
    distinct = set(words)
    if len(distinct) <= FEW_WORDS:
        return
    others = sorted(word for word in distinct if not _NUMBER.fullmatch(word))
    if len(others) < 0.2 * len(distinct):
        example = f", and others such as {others[0]!r}" if others else ""
        raise ValueError(
            f"Column {title} holds numbers written as text{example}. Convert it to numbers, with "
            "NaN for a gap; or, if they are codes, give it a categorical type."
        )
    if 2 * len(distinct) > len(words):
        raise ValueError(
            f"Column {title} looks like free text, dates or ids: it has {len(distinct):,} "
            f"different values in {len(words):,} cells. Leave it out, or embed the text; or, if "
            "they are categories, give it a categorical type."
        )


def _codes(words: Array, categories: list[str]) -> Array:
    is_gap = np.equal(words, np.array(None))
    encoder = OrdinalEncoder(
        categories=[categories], handle_unknown="use_encoded_value", unknown_value=UNSEEN_CATEGORY
    )
    codes = encoder.fit_transform(np.where(is_gap, categories[0], words)[:, None]).ravel()
    return np.where(is_gap, np.nan, codes)
