"""A sheet is read as the text that it would be saved as, so that both give the same table."""

import csv
import io
import warnings
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from .._text import listed
from .delimited import read_delimited
from .header import HEAD_LINES, Request, find_header
from .sources import check_size, checked_archive
from .table import Table


def read_workbook(path: Path, data: bytes, request: Request) -> Table:
    import openpyxl

    file = checked_archive(data)
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        text = _as_csv(_sheet(book, request), request.decimal or ".")
    return read_delimited(path, text.encode(), replace(request, encoding="utf-8"), is_sheet=True)


def _sheet(book: Any, request: Request) -> Any:
    """The one asked for, or else the only one whose header has the wanted columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if request.sheet is not None:
        if request.sheet not in sheets:
            raise ValueError(f"it has no sheet {request.sheet!r}; it has {listed(list(sheets))}.")
        return sheets[request.sheet]
    n_wanted = {
        title: find_header(head.splitlines(keepends=True), ",", request).n_wanted
        for title, sheet in sheets.items()
        if (head := _as_csv(sheet, ".", HEAD_LINES)).strip('", \n')
    }
    best = [title for title, count in n_wanted.items() if count == max(n_wanted.values())]
    if len(best) > 1:
        raise ValueError(f"its sheets {listed(best)} fit equally well. Choose one with --sheet.")
    return sheets[best[0]] if best else book.worksheets[0]


def _as_csv(sheet: Any, decimal: str, n_rows: int | None = None) -> str:
    """Down to the last row that holds anything. Those below it have only a style."""
    text, end = io.StringIO(), 0
    writer = csv.writer(text, lineterminator="\n")
    sheet.reset_dimensions()  # some programs save wrong ones
    for row in islice(sheet.iter_rows(values_only=True), n_rows):
        writer.writerow(
            repr(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row
        )
        check_size(text.tell())
        if any(cell not in (None, "") for cell in row):
            end = text.tell()
    return text.getvalue()[:end]
