"""Tables as text. pyarrow parses them, once their bytes are in the form that it takes."""

import codecs
import csv
import io
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .._types import Array
from .header import HEAD_LINES, SEPARATORS, Header, Request, find_header
from .sources import check_size
from .spelling import GAPS, NUMBER, Notation, column_key
from .table import Table, empty_rows, is_exact

BLOCK_BYTES = 1 << 20
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_PADDED = re.compile(r" *0\d")  # perhaps an id, which is copied to the output as typed
_QUOTED = rb'"(?:[^"]++|"")*+'


def read_delimited(path: Path, data: bytes, request: Request, is_sheet: bool = False) -> Table:
    """A row is a line that is not blank, even if its cells are all empty."""
    data = _as_utf8(data, request.encoding)
    head = [line.decode() for line in islice(io.BytesIO(data), HEAD_LINES)]
    header = find_header(head, "," if is_sheet else request.separator or SEPARATORS, request)
    if request.decimal is None and header.separator != ",":
        _check_one_decimal_mark(header)
    names = [name.lstrip("\ufeff").strip() for name in header.names]
    if not is_sheet and header.omits_index_name:
        names.insert(0, "")
    data = _without_spaces(data, header.separator)
    starts = _starts_of_rows(data, header)
    check_size(2 * len(starts) * len(names))  # as if every short row were filled out
    types = _types(names, header, request)
    try:
        cells = _parse(data, header, types, request.decimal)
    except pa.ArrowInvalid:
        data.decode()  # to name the encoding, if that is the cause
        last_named = max(at for at, name in enumerate(names, 1) if name or at == 1)
        data = _evened(data, header, starts, len(names), 0 if is_sheet else last_named)
        cells = _parse(data, header, [pa.string()] * len(names))
    if not is_sheet and empty_rows(cells).any():
        is_blank = np.array([line.isspace() for line in io.BytesIO(data)])[starts - 1]
        cells, starts = cells.filter(~is_blank), starts[~is_blank]
    cells, index = _named(cells, names, starts)
    notation = Notation(request.decimal or ".", request.thousands)
    return Table(path, cells, starts, "row" if is_sheet else "line", notation, index=index)


def _as_utf8(data: bytes, encoding: str) -> bytes:
    """With no byte order mark, and a line feed at the end of every line."""
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        data = data.decode(encoding).encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (at := data.find(b"\0")) >= 0:
        raise UnicodeError(f"line {len(data[: at + 1].splitlines())} has a NUL character")
    return data.removeprefix(codecs.BOM_UTF8) + b"\n" * (not data.endswith(b"\n"))


def _check_one_decimal_mark(header: Header) -> None:
    cells = [cell.strip() for row in header.below for cell in row]
    comma = next(filter(_DECIMAL_COMMA.fullmatch, cells), None)
    if comma and (point := next(filter(_THOUSANDS_POINT.fullmatch, cells), None)):
        raise ValueError(
            f"it has both {point!r} and {comma!r}, so its decimal mark is unclear. Pass "
            "--decimal , --thousands . or else --decimal ."
        )


def _without_spaces(data: bytes, separator: str) -> bytes:
    """pyarrow takes a quote after a space for text, and a run of spaces for empty cells."""
    mark = re.escape(separator).encode()
    if separator == " " or (b'"' in data and re.search(rb'"(?<= ")', data)):
        return re.sub(rb'(?<![^%b\n])(?: *(%b")| +)' % (mark, _QUOTED), rb"\1", data)
    return data


def _starts_of_rows(data: bytes, header: Header) -> Array:
    """The line of each row below the header. An unclosed quote would swallow those after it."""
    # In blocks that fit the cache, NumPy counts three times as fast as bytes.count.
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // BLOCK_BYTES)
    is_start = np.ones(1 + sum(np.count_nonzero(own == ord("\n")) for own in blocks), dtype=bool)
    mark = re.escape(header.separator).encode()
    opening = rb'"(?<![^%b\n]")' % mark
    # Skips to a quoted cell that runs past the end of its line.
    spanning = re.compile(rb'(?:[^"]++|%b(?:[^"\n]++|"")*+"|(?!%b)")*+' % (opening, opening))
    closed = re.compile(rb'%b" *(?=[%b\n])' % (_QUOTED, mark))
    line, at = header.line + 1, _end_of_header(data, header)
    while b'"' in data and (start := spanning.match(data, at).end()) < len(data):  # type: ignore[union-attr]
        line += data.count(b"\n", at, start)
        if (cell := closed.match(data, start)) is None:
            raise ValueError(f"line {line} opens a quote that is not closed. Close or remove it.")
        n_more = cell[0].count(b"\n")
        is_start[line + 1 : line + 1 + n_more] = False
        line, at = line + n_more, cell.end()
    is_start[: header.line + 1] = False
    return np.flatnonzero(is_start)


def _end_of_header(data: bytes, header: Header) -> int:
    return sum(map(len, islice(io.BytesIO(data), header.line)))


def _types(names: list[str], header: Header, request: Request) -> list[Any]:
    """Floats where the first rows hold only numbers. pyarrow is left to guess nothing."""
    as_text = {"", *map(column_key, request.as_text)}
    # So that a point is no number among decimal commas.
    swapped = str.maketrans(",.", ".,") if request.decimal == "," else {}

    def is_numeric(at: int) -> bool:
        cells = {row[at] for row in header.below if at < len(row)} - GAPS
        is_grouped = request.thousands and any(request.thousands in cell for cell in cells)
        if is_grouped or any(map(_PADDED.match, cells)):
            return False
        return all(NUMBER.fullmatch(cell.strip().translate(swapped)) for cell in cells)

    return [
        pa.float64() if column_key(name) not in as_text and is_numeric(at) else pa.string()
        for at, name in enumerate(names)
    ]


def _parse(
    data: bytes,
    header: Header,
    types: list[Any],
    decimal: str | None = None,
    on_ragged: Callable[[Any], str] | None = None,
) -> Any:
    """A pyarrow Table whose columns are numbered, with a row for a blank line too."""
    schema = pa.schema([(str(at), kind) for at, kind in enumerate(types)])
    body = pa.py_buffer(data)[_end_of_header(data, header) :]
    if body.size == 0:
        return schema.empty_table()
    # A row must fit in a block, so text, which is the last resort, gets large ones.
    block = BLOCK_BYTES if pa.float64() in types else 256 * BLOCK_BYTES
    cells = pyarrow.csv.read_csv(
        body,
        # Ragged rows are numbered only on one thread.
        pyarrow.csv.ReadOptions(
            column_names=schema.names, block_size=block, use_threads=on_ragged is None
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=schema, null_values=list(GAPS), decimal_point=decimal or "."
        ),
    )
    columns = cells.columns
    del cells
    # In one piece, numbers reach pandas with no copy. Each column's old pieces are freed in turn.
    for at in (at for at, kind in enumerate(types) if kind == pa.float64()):
        columns[at] = pa.chunked_array([columns[at].combine_chunks()])
        if not is_exact(columns[at]):
            return _parse(data, header, [pa.string()] * len(types))
    return pa.table(columns, schema=schema)


def _evened(data: bytes, header: Header, starts: Array, width: int, least: int) -> bytes:
    """Adds or removes empty cells at the ends of rows, and refuses any other ragged row."""
    ragged = []

    def note(row: Any) -> str:
        ragged.append(row)
        return "skip"

    _parse(data, header, [pa.string()] * width, on_ragged=note)
    lines, mark = data.split(b"\n") if ragged else [data], header.separator.encode()
    for row in ragged:
        line, n_cells = starts[row.number - 1], row.actual_columns
        last = line - 1 + row.text.count("\n")
        if not row.text.replace(header.separator, "").strip():
            lines[last] = mark * (width - 1) * (n_cells > 1)
        elif n_cells < least:
            raise ValueError(
                f"line {line} has {n_cells} of the header's {least} cells. Complete the row, or "
                "remove it."
            )
        elif n_cells < width:
            lines[last] += mark * (width - n_cells)
        else:
            cells = next(csv.reader([row.text], delimiter=header.separator))
            if filled := [at for at in range(width, len(cells)) if cells[at].strip()]:
                raise _unnamed(line, filled[0])
            lines[last] = lines[last].rsplit(mark, n_cells - width)[0]
    return b"\n".join(lines)


def _unnamed(line: int, at: int) -> ValueError:
    return ValueError(
        f"line {line} has a value in column {at + 1}, which has no name in the header. Name the "
        "column, or remove it."
    )


def _named(cells: Any, names: list[str], starts: Array) -> tuple[Any, list[str]]:
    """The columns under their names, and the row index: any values ahead of the first name."""
    kept = {at: name for at, name in enumerate(names) if name}
    index: list[str] = []
    for at in sorted(set(range(len(names))) - set(kept)):
        if not (is_empty := empty_rows(cells.select([at]))).all():
            if any(names[:at]):
                raise _unnamed(starts[is_empty.argmin()], at)
            kept[at] = f"__index_level_{len(index)}__"
            index.append(kept[at])
    return cells.select(sorted(kept)).rename_columns([kept[at] for at in sorted(kept)]), index
