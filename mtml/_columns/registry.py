"""The kinds of column, and which of them takes a column."""

from dataclasses import replace

from .._text import listed
from .category import Category
from .column import Column, Kind
from .date import Date
from .empty import Empty
from .ids import Id, RepeatedId
from .number import Number
from .text import Text

# The first that detects a column takes it.
KINDS: list[type[Kind]] = [
    Empty,
    Date,
    Id,
    RepeatedId,
    Number,
    Text,
    Category,
]


def fit_kind(column: Column, declared: str | None) -> Kind:
    """The column's fitted kind. ``declared`` is what ``columns=`` says of it."""
    if declared is None or declared == "feature":
        kinds = (kind for kind in KINDS if declared is None or kind.name != Id.name)
        return next(kind for kind in kinds if kind.detect(column)).fit(column)
    choices: dict[str, type[Kind]] = {}
    for kind in KINDS:
        for spelling in (kind.name, *(f"{kind.name}:{option}" for option in kind.options)):
            choices.setdefault(spelling, kind)
    if not isinstance(declared, str) or declared not in choices:
        remedy = f"In columns=, choose among {listed([*choices, 'feature'], most=99)}."
        raise column.error(None, f"is declared as {declared!r}, which is no kind", remedy)
    kind = choices[declared]
    column = replace(column, is_categorical=kind is Category, option=declared.partition(":")[2])
    return (Empty if kind is not Id and Empty.detect(column) else kind).fit(column)
