"""From the rows of a text or a sheet to a table."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._types import Array
from .._warnings import note
from .header import Header, Row
from .sources import check_size
from .table import Table, empty_rows

BATCH_ROWS = 5000


def gathered(rows: Iterable[Row], header: Header) -> tuple[list[Any], Array]:
    """Columns of text, and each row's line. Only empty cells may be lacking, or too many."""
    width, lines = len(header.names), []
    # A sheet has no cells past a row's last value.
    named = (at for at, name in enumerate(header.names, 1) if name and header.separator)
    least = max(named, default=0)

    def evened(line: int, row: list[str]) -> list[str]:
        lines.append(line)
        if len(row) < least and "".join(row).strip():
            raise ValueError(
                f"line {line} has {len(row)} of the header's {least} cells. Complete the row, or "
                "remove it."
            )
        for at in (at for at in range(width, len(row)) if row[at].strip()):
            raise _unnamed(line, at)
        return row[:width] + [""] * (width - len(row))

    batches, even = [], (evened(*row) for row in rows)
    while batch := list(islice(even, BATCH_ROWS)):
        batches.append([pa.array(own, pa.string()) for own in zip(*batch, strict=True)])
        check_size(2 * len(lines) * width)
    columns = [pa.chunked_array([own[at] for own in batches], pa.string()) for at in range(width)]
    return columns, np.array(lines, int)


def _unnamed(line: int, at: int) -> ValueError:
    return ValueError(
        f"line {line} has a value in column {at + 1}, which has no name in the header. Name the "
        "column, or remove it."
    )


def as_table(path: Path, columns: list[Any], lines: Array, header: Header) -> Table:
    """Any values ahead of the first name are the row index."""
    kept = []
    index: list[str] = []
    for at, (name, column) in enumerate(zip(header.names, columns, strict=True)):
        if not name and not (is_empty := empty_rows(pa.table([column], [""]))).all():
            if any(header.names[:at]):
                raise _unnamed(lines[is_empty.argmin()], at)
            index.append(name := f"__index_level_{len(index)}__")
        kept += [(name, column)] * bool(name)
    if header.decimal == ",":
        note("decimal commas", str(path))
    cells = pa.table([column for _, column in kept], [name for name, _ in kept])
    return Table(path, cells, lines, header, index=index)
