"""Finding the header of a table of text, with its separator and its decimal mark."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeAlias

from .._columns.notation import as_amount, decimal_mark
from .._columns.spelling import is_gap
from .._warnings import note
from .spelling import column_key

SEPARATORS = ",;\t|"
HEAD_LINES = 200
VOTING_COLUMNS = 15
Row: TypeAlias = tuple[int, list[str]]  # its line, from 1, and its cells


@dataclass(frozen=True)
class Request:
    """The columns that are asked for, by which their header is known, and how to read the file."""

    as_text: Sequence[str] = ()  # labels, ids and codes, which must stay as typed
    others: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Header:
    separator: str  # none in a sheet
    line: int  # its last one
    names: list[str]
    n_wanted: int  # of its names
    below: list[list[str]]  # the first rows
    decimal: str | None = None  # None if nothing shows it

    def column(self, at: int) -> set[str]:
        return {row[at] for row in self.below if at < len(row)}


def find_header(heads: Mapping[str, list[Row]], request: Request) -> Header:
    """Of the rows that name most of the wanted columns, the first that is about as full as any.

    ``heads`` has the first rows under each separator.
    """
    keys = set(map(column_key, [*request.as_text, *request.others]))
    found = []
    for separator, head in heads.items():
        if rows := [(line, row) for line, row in head if _n_filled(row)]:
            n_wanted = [len(keys.intersection(map(column_key, row[:1000]))) for _, row in rows]
            best = [at for at, count in enumerate(n_wanted) if count == max(n_wanted)]
            fullest = max(_n_filled(rows[at][1]) for at in best)
            at = next(at for at in best if _n_filled(rows[at][1]) >= fullest - (fullest > 2))
            header = Header(separator, *rows[at], n_wanted[at], [row for _, row in rows[at + 1 :]])
            found.append((header, rows[at + 1 : at + 2]))
    if not found:
        raise ValueError("it has no header row.")
    header, following = max(found, key=lambda own: (own[0].n_wanted, _n_filled(own[0].names)))
    names, below = [name.lstrip("\ufeff").strip() for name in header.names], header.below
    # R's write.table gives each row one more cell: its name.
    are_longer = header.separator and all(len(row) == len(names) + 1 for row in below)
    if are_longer and len(header.column(0)) == len(below) and any(row[-1] for row in below):
        names.insert(0, "")
    if len(below) > 1 and _are_units(below[0], below[1:]):
        note("units skipped", f"line {following[0][0]}")
        header = replace(header, line=following[0][0], below=below[1:])
    header = replace(header, names=names)
    return replace(header, decimal=request.decimal or _decimal(header, request))


def _n_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _are_units(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a unit or a dash above each column of numbers, and nothing else."""
    for cell, *column in zip(map(str.strip, row), *below[:20], strict=False):
        filled = [own for own in map(str.strip, column) if own and not is_gap(own)]
        are_numbers = all(map(as_amount, filled))
        if re.search(r"\d\d|(?<![a-z^])\d", cell) or (filled and are_numbers != bool(cell)):
            return False
    return len(row) > 1 and not all(is_gap(cell.strip()) for cell in row if cell.strip())


def _decimal(header: Header, request: Request) -> str | None:
    """The mark that most columns of numbers show. Commas between cells suggest a point."""
    as_text = set(map(column_key, request.as_text))
    places = (at for at, name in enumerate(header.names) if column_key(name) not in as_text)
    columns = ([as_amount(c) for c in header.column(at) if c and not is_gap(c)] for at in places)
    marks = (decimal_mark(filter(None, own)) for own in columns if own.count(None) <= len(own) / 10)
    votes = list(islice(filter(None, marks), VOTING_COLUMNS))
    return max(".,", key=votes.count) if votes or header.separator == "," else None
