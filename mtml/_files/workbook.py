"""A sheet is read as the text that it would be saved as, so that both give the same table."""

import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from .._columns.notation import beyond_doubt
from .._text import listed
from .._warnings import note
from .header import HEAD_LINES, Request, Row, find_header
from .rows import as_table, gathered
from .sources import checked_archive
from .table import UNSAVED, Table

# In its streaming mode, openpyxl reports neither.
_MERGED = re.compile(r'<mergeCell ref="(\w+:\w+)"')
_UNSAVED = re.compile(r'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, data: Any, request: Request) -> Table:
    """The sheet asked for, or else the only one whose header has the wanted columns."""
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        file = checked_archive(data)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if request.sheet not in (None, *sheets):
            raise ValueError(f"it has no sheet {request.sheet!r}; it has {listed(list(sheets))}.")
        titles = [request.sheet] if request.sheet else sheets
        heads = {title: list(islice(_rows(sheets[title]), HEAD_LINES)) for title in titles}
        headers = {
            title: find_header({"": head}, request)
            for title, head in heads.items()
            if any("".join(row).strip() for _, row in head)
        }
        most = max((header.n_wanted for header in headers.values()), default=0)
        best = [title for title, header in headers.items() if header.n_wanted == most]
        if len(best) != 1:
            ties = f"its sheets {listed(best)} fit equally well. Choose one with --sheet."
            raise ValueError(ties if best else "it has no header row.")
        header = headers[best[0]]
        rows = _rows(sheets[best[0]], path, header.line)
        # Rows below the last value have only a style.
        return as_table(path, *gathered(rows, header), header).trimmed()


def _rows(sheet: Any, path: Path | None = None, top: int = 0) -> Iterator[Row]:
    """Those below line ``top``. A cell that is merged downwards holds for each of its rows."""
    with sheet._get_source() as source:
        xml = source.read().decode(errors="replace")
    merged: dict[int, list[tuple[int, int]]] = {}
    for left, first, _, last in map(range_boundaries, _MERGED.findall(xml)):
        merged.setdefault(first, []).append((left - 1, last))
    unsaved = set(map(coordinate_to_tuple, _UNSAVED.findall(xml)))
    held: dict[int, tuple[str, int]] = {}
    sheet.reset_dimensions()  # some programs save wrong ones
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        row = {at: _as_text(cell, (line, at + 1) in unsaved) for at, cell in enumerate(cells)}
        row |= {at: text for at, (text, last) in held.items() if line <= last}
        for at, last in merged.get(line, ()):
            held[at] = row.get(at, ""), last
            if path and last > max(line, top):
                note("merged cells as filled down", str(path))
        if line > top:
            yield line, [row.get(at, "") for at in range(max(row, default=-1) + 1)]


def _as_text(cell: Any, is_unsaved: bool) -> str:
    if cell is None:
        return UNSAVED * is_unsaved
    return beyond_doubt(repr(cell)) if isinstance(cell, float) else str(cell)
