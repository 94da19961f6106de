"""Tables as text: finding the separator and the header, and handing the rest to pandas."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pandas as pd

from .._types import Array
from .row_index import INDEX_NAMES, SURE_INDEX_NAME
from .row_widths import count_lines, count_separators, row_widths
from .sources import check_size
from .spelling import GAPS, column_key

SEPARATORS = ",;\t|"
HEAD_LINES = 200
PARALLEL_CELLS = 1_000_000
SPARE_COLUMNS = 2  # they catch rows that are too long, which pandas would shift or cut
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Wanted:
    """The columns that a command asks for, by which their header is known."""

    as_text: Sequence[str] = ()  # labels, ids and codes, which must stay as typed
    others: Sequence[str] = ()


@dataclass(frozen=True)
class Header:
    separator: str
    line: int  # its last one, from 1
    names: list[str]
    n_wanted: int  # of its names
    below: list[list[str]]  # the first rows


def find_header(head: list[str], separators: str, wanted: Wanted) -> Header:
    """Of the rows that name most of the wanted columns, the first that is about as full as any."""
    keys = set(map(column_key, [*wanted.as_text, *wanted.others]))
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


def read_delimited(
    file: io.TextIOWrapper,
    separators: str,
    decimal: str | None,
    wanted: Wanted,
    is_ragged: bool = False,
) -> Any:
    """A DataFrame indexed by line, from UTF-8. If ``is_ragged``, a row may omit its last gaps."""
    utf8 = cast(IO[bytes], file.buffer)
    n_lines = count_lines(utf8)
    file.seek(0)
    header = find_header(list(islice(file, HEAD_LINES)), separators, wanted)
    if decimal is None and header.separator != ",":
        _check_one_decimal_mark(header)
    names = [name.lstrip("\ufeff").strip() for name in header.names]
    if not is_ragged and _omits_index_name(header):
        names.insert(0, "")
    check_size(2 * n_lines * len(names))  # as if every short row were filled out
    # pandas parses in parallel only what it can open by name. A file on disk loses nothing by that.
    is_large = isinstance(utf8, io.BufferedReader) and n_lines * len(names) > PARALLEL_CELLS
    # Its skiprows can drop a cell after a line that ends in a bare carriage return.
    is_plain = header.line == 1 and file.newlines in ("\n", "\r\n")
    source = Path(utf8.name) if is_large and is_plain else _below(file, header)
    frame = _parse(source, header, names, decimal or ".", wanted)
    is_empty = _empty_rows(frame)
    named = _named_columns(frame, names)
    last = max(named, default=0)
    if not is_ragged and (may_be_short := frame[last].isna().to_numpy() & ~is_empty).any():
        n_separators = (len(names) - 1) * (1 + np.count_nonzero(~is_empty))
        if header.line > 1 or count_separators(utf8, header.separator) != n_separators:
            _check_no_short_row(_below(file, header), header, may_be_short, last + 1)
    for at in set(frame) - set(named):
        del frame[at]
    frame.columns = list(named.values())
    return frame[~is_empty] if is_empty.any() else frame


def _parse(
    source: Path | IO[str], header: Header, names: list[str], decimal: str, wanted: Wanted
) -> Any:
    """A DataFrame whose columns are numbered. A path has its header on the first line."""
    width = len(names) + SPARE_COLUMNS
    as_text = set(map(column_key, wanted.as_text))
    verbatim = {at for at, name in enumerate(names) if column_key(name) in as_text}
    indices = {
        at
        for at, name in enumerate(names)
        if name in INDEX_NAMES or SURE_INDEX_NAME.fullmatch(name)
    }
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            source,
            sep=header.separator,
            skiprows=int(isinstance(source, Path)),
            compression=None,
            header=None,
            names=range(width),
            dtype=dict.fromkeys(verbatim | indices, str),
            decimal=decimal,
            keep_default_na=False,
            na_values={at: [""] if at in verbatim else list(GAPS) for at in range(width)},
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    if not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(f"line {header.line + 1} has more values than the header has names.")
    frame.index += header.line + 1
    return frame


def _below(file: IO[str], header: Header) -> IO[str]:
    file.seek(0)
    for _ in range(header.line):
        file.readline()
    return file


def _check_one_decimal_mark(header: Header) -> None:
    cells = [cell.strip() for row in header.below for cell in row]
    comma = next(filter(_DECIMAL_COMMA.fullmatch, cells), None)
    if comma and (point := next(filter(_THOUSANDS_POINT.fullmatch, cells), None)):
        raise ValueError(
            f"it has both {point!r} and {comma!r}, so its decimal mark is unclear. Pass "
            "--decimal , --thousands . or else --decimal ."
        )


def _omits_index_name(header: Header) -> bool:
    """As R's ``write.table`` does: each row has one more cell, and begins with its own name."""
    rows = header.below
    are_longer = all(len(row) == len(header.names) + 1 for row in rows)
    return (
        are_longer and any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows)
    )


def _empty_rows(frame: Any) -> Array:
    is_empty = np.ones(len(frame), dtype=bool)
    for at in frame:
        is_empty &= frame[at].isna().to_numpy()
        if not is_empty.any():
            break
    return is_empty


def _named_columns(frame: Any, names: list[str]) -> dict[int, str]:
    """The name of each column that is kept. Values ahead of the first name are a row index."""
    named = {}
    for at, name in enumerate([*names, *[""] * SPARE_COLUMNS]):
        if name:
            named[at] = name
        elif (line := frame[at].first_valid_index()) is not None:
            if any(names[:at]):
                raise ValueError(
                    f"line {line} has a value in column {at + 1}, which has no name in the "
                    "header. Name the column, or remove it."
                )
            named[at] = f"__index_level_{len(named)}__"
    return named


def _check_no_short_row(file: IO[str], header: Header, is_suspect: Array, width: int) -> None:
    """pandas fills a short row with gaps, though its cells may stand under the wrong names."""
    for at, n_cells in enumerate(islice(row_widths(file, header.separator), len(is_suspect))):
        if is_suspect[at] and n_cells < width:
            raise ValueError(
                f"line {header.line + 1 + at} has {n_cells} of the header's {width} cells. "
                "Complete the row, or remove it."
            )
