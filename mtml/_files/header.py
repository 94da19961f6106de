"""Finding the separator and the header of a table of text."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

from .spelling import column_key

SEPARATORS = ",;\t|"
HEAD_LINES = 200


@dataclass(frozen=True)
class Request:
    """The columns that are asked for, by which their header is known, and how to read the file."""

    as_text: Sequence[str] = ()  # labels, ids and codes, which must stay as typed
    others: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


@dataclass(frozen=True)
class Header:
    separator: str
    line: int  # its last one, from 1
    names: list[str]
    n_wanted: int  # of its names
    below: list[list[str]]  # the first rows

    @property
    def omits_index_name(self) -> bool:
        """As R's ``write.table`` does: each row has one more cell, and begins with its own name."""
        rows = self.below
        are_longer = all(len(row) == len(self.names) + 1 for row in rows)
        are_named = len({row[0] for row in rows}) == len(rows)
        return are_longer and are_named and any(row[-1] for row in rows)


def find_header(head: list[str], separators: str, request: Request) -> Header:
    """Of the rows that name most of the wanted columns, the first that is about as full as any."""
    keys = set(map(column_key, [*request.as_text, *request.others]))
    found = []
    for separator in separators:
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, row) for row in reader if _n_filled(row)]
        except csv.Error:  # a wide row is one enormous cell under the wrong separator
            continue
        if not rows:
            continue
        n_wanted = [len(keys.intersection(map(column_key, row[:1000]))) for _, row in rows]
        most = max(n_wanted)
        best = [at for at, count in enumerate(n_wanted) if count == most]
        fullest = max(_n_filled(rows[at][1]) for at in best)
        at = next(at for at in best if _n_filled(rows[at][1]) >= fullest - (fullest > 2))
        below = [row for _, row in rows[at + 1 :]]
        found.append(Header(separator, *rows[at], n_wanted[at], below))
    if not found:
        raise ValueError("it has no header row.")
    return max(found, key=lambda header: (header.n_wanted, _n_filled(header.names)))


def _n_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
