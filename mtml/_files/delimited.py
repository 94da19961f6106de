"""Tables as text. pyarrow parses those that have one whole row on each line."""

import codecs
import csv
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .._types import Array
from .._warnings import note
from .header import HEAD_LINES, SEPARATORS, Header, Request, Row, find_header
from .rows import as_table, gathered
from .sources import check_size
from .spelling import GAPS, column_key
from .table import Table, empty_rows, is_exact

BLOCK_BYTES = 1 << 21  # parsed at a time, within the cache
BLOCK_ROWS = 1000  # at least, since each block costs a call for each column
# Words of other scripts, and of other code pages, come out of cp1252 as these.
_GARBLED = re.compile(r"[À-ÿ]{4}|[^\0-\x7f]{5}|[a-z][¹³¿ƒ†‡ˆ‰‹›][a-z]")


def read_delimited(path: Path, data: Any, request: Request) -> Table:
    """A row is a line that is not blank, even if its cells are all empty."""
    data = _as_utf8(path, data, request.encoding)
    starts = _line_starts(data)
    head = data[: starts[:HEAD_LINES][-1]].removeprefix(codecs.BOM_UTF8).splitlines(True)
    found = {mark: _head_rows(head, mark) for mark in request.separator or SEPARATORS}
    header = find_header(found, request)
    check_size(2 * len(starts) * len(header.names))  # as if every short row were filled out
    # pyarrow takes a quote after a space for text, and a run of spaces for empty cells.
    is_spaced = data.find(b'"') >= 0 and data.find(f'{header.separator} "'.encode()) >= 0
    if not (is_spaced or header.separator == " ") and len(starts) > header.line + 1:
        for is_number in _number_columns(header, request), [False] * len(header.names):
            with suppress(pa.ArrowInvalid):
                cells = _parse(data, starts[header.line :], header, is_number)
                table = as_table(path, cells, np.arange(header.line + 1, len(starts)), header)
                is_empty = empty_rows(table.cells) & (len(cells) > 1)
                lines = table.lines[is_empty]
                is_empty[is_empty] = [data[starts[at - 1] : starts[at]].isspace() for at in lines]
                return table.only(~is_empty)
    rows = _rows(data[starts[header.line] :].splitlines(True), header)
    return as_table(path, *gathered(rows, header), header)


def _as_utf8(path: Path, data: Any, encoding: str | None) -> Any:
    """Excel saves UTF-8, UTF-16 or the system's code page, which is cp1252 in the West."""
    found = encoding or json.detect_encoding(data[:4])
    if encoding is None and found.startswith("utf-8"):
        ends = pa.py_buffer(np.array([0, len(data)]))
        try:
            pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(data)).validate(full=True)
        except pa.ArrowInvalid:
            found = "cp1252"
    if encoding or not found.startswith("utf-8"):
        text = str(data, found)
        if encoding is None:
            note(f"text as {found}", str(path))
            if found == "cp1252" and (garbled := _GARBLED.search(text)):
                raise UnicodeError(f"cp1252 gives {garbled[0]!r}")
        data = text.encode()
    if re.search(rb"\r[^\n]", data[:BLOCK_BYTES]):
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (at := data.find(b"\0")) >= 0:
        raise UnicodeError(f"line {len(data[: at + 1].splitlines())} has a NUL character")
    return data


def _line_starts(data: Any) -> Array:
    """And the end of the last line: (n_lines + 1,)."""
    codes = np.frombuffer(data, np.uint8)[:-1]

    def within(at: int) -> Array:
        return at + 1 + np.flatnonzero(codes[at : at + BLOCK_BYTES] == ord("\n"))

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        found = pool.map(within, range(0, len(codes), BLOCK_BYTES))
        return np.concatenate([[0], *found, [len(data)]])


def _head_rows(head: list[bytes], separator: str) -> list[Row]:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(map(bytes.decode, head), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, row) for row in reader]


def _number_columns(header: Header, request: Request) -> list[bool]:
    """Those whose first rows hold only numbers. 007 may be an id, which is copied as typed."""
    as_text = {"", *map(column_key, request.as_text)}
    mark = header.decimal or "0"
    is_number = re.compile(rf"[-+]?(?!0\d)(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)? *").fullmatch
    return [
        column_key(name) not in as_text and all(map(is_number, header.column(at) - GAPS))
        for at, name in enumerate(header.names)
    ]


def _parse(data: Any, starts: Array, header: Header, is_number: list[bool]) -> list[Any]:
    """The columns, with a row for each line. Numbers go straight to their place in one block."""
    schema = pa.schema([(str(at), "f8" if own else "string") for at, own in enumerate(is_number)])
    n_rows = len(starts) - 1
    numbers = np.empty((sum(is_number), n_rows))
    step = max(BLOCK_ROWS, n_rows * BLOCK_BYTES // len(data))
    parse = pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False)
    # While the decimal mark is unknown, a number with either mark must be left as text.
    convert = pyarrow.csv.ConvertOptions(
        column_types=schema, null_values=list(GAPS), decimal_point=header.decimal or "_"
    )

    def text_of(rows: tuple[int, int]) -> Any:
        first, stop = rows
        piece = pa.py_buffer(data)[starts[first] : starts[stop]]
        options = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=min(piece.size + 1, 2**30), column_names=schema.names
        )
        cells = pyarrow.csv.read_csv(piece, options, parse, convert)
        is_open = data[starts[stop - 1] : starts[stop]].count(b'"') % 2
        if len(cells) != stop - first or is_open:
            raise pa.ArrowInvalid("a row is not one line")
        for row, at in zip(numbers, np.flatnonzero(is_number), strict=True):
            row[first:stop] = cells.column(int(at)).to_numpy()
        if not is_exact(numbers[:, first:stop]):
            raise pa.ArrowInvalid("long ids")
        return cells.select([at for at, own in enumerate(is_number) if not own])

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        text = pa.concat_tables(pool.map(text_of, pairwise([*range(0, n_rows, step), n_rows])))
    columns = {True: map(pa.array, numbers), False: iter(text.columns)}
    return [next(columns[own]) for own in is_number]


def _rows(lines: list[bytes], header: Header) -> Iterator[Row]:
    """Slower than pyarrow, but it takes ragged rows, padding and cells that span lines."""
    dialect: dict[str, Any] = {"delimiter": header.separator, "skipinitialspace": True}
    reader = csv.reader(map(bytes.decode, lines), **dialect)
    first = 0
    for row in reader:
        line = header.line + first + 1
        if reader.line_num > first + 1 or reader.line_num == len(lines):
            text = b"".join(lines[first : reader.line_num]).decode()
            try:
                list(csv.reader([re.sub(r'" +(?=\W|$)', '"', text)], strict=True, **dialect))
            except csv.Error:
                raise ValueError(
                    f"line {line} opens a quote that is not closed. Close or remove it."
                ) from None
        if len(row) > 1 or "".join(row).strip() or len(header.names) == 1:
            yield line, row
        first = reader.line_num
