"""Writing a table, in the format that its suffix names. Text in it stays text."""

import io
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from pandas.api.types import infer_dtype

from .._io.drafts import check_target, replacing
from .sources import UNPACKERS, unpacked_name
from .spelling import is_number

SHEET_SHAPE = (1_048_575, 16_384)  # below the header
CELL_LENGTH = 32_767
CELL_INTEGERS = 10**15  # a sheet keeps 15 digits
# How the header of each command's output begins.
_RESULTS = re.compile(
    r"(task|[^\t]*\tviews)\t([^\t]*prediction|z0)\t|(task|target)\trows\t.*\tverdict\t|views\tsubjects\t"
)


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    is_risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_risky and not is_number(value) else value


def _write_text(frame: Any, file: IO[Any], sep: str = ",", compression: Any = None) -> None:
    text = {name: frame[name].map(_inert) for name in frame.select_dtypes(exclude="number")}
    inert = frame.assign(**text).rename(columns=_inert)
    inert.to_csv(file, sep=sep, index=False, compression=compression)


def _write_parquet(frame: Any, file: IO[bytes]) -> None:
    """A copied column may have had another type in each input, and then becomes text."""
    mixed = [name for name in frame if infer_dtype(frame[name]).startswith("mixed")]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(file, index=False)


def _write_npz(frame: Any, file: IO[bytes]) -> None:
    """Without object arrays, which only a pickle could hold."""
    columns = {name: np.array(frame[name].tolist()) for name in frame}
    plain: dict[str, Any] = {
        name: own.astype(str) if own.dtype == object else own for name, own in columns.items()
    }
    if taken := sorted({"file", "allow_pickle"} & set(plain)):
        raise ValueError(f"An .npz cannot have a column {taken[0]!r}. Write another format.")
    np.savez(file, **plain)


def _write_workbook(frame: Any, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if np.any(np.array(frame.shape) > SHEET_SHAPE):
        raise ValueError(
            f"A sheet cannot hold a table of shape {frame.shape}. Write CSV or Parquet."
        )
    cells = frame.astype(object).where(frame.notna(), None)
    rows = [list(frame), *cells.itertuples(index=False)]
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
            raise ValueError(f"A sheet cannot hold the text {text[:60]!r}. Write CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        is_short = isinstance(value, int) and abs(value) < CELL_INTEGERS
        if value is None or is_short or isinstance(value, float):
            return value
        made = WriteOnlyCell(sheet, str(value))
        made.data_type = "s"  # or "=1+1" would be a formula
        return made

    try:
        for row in rows:
            sheet.append(list(map(cell, row)))
        sheet.close()
    except OSError:
        # Left open, the sheet would fail again when it is collected, and print a traceback.
        with suppress(Exception):
            sheet._writer.close()
        raise
    book.save(whole := io.BytesIO())
    file.write(whole.getbuffer())


# Suffixes that name no format get CSV.
SEPARATOR_OF = {".tsv": "\t"} | dict.fromkeys([".csv", ".txt", ".dat", ".out", ".tmp", ""], ",")
WRITERS: dict[str, Callable[[Any, IO[bytes]], Any]] = {
    ".parquet": _write_parquet,
    ".npz": _write_npz,
    ".xlsx": _write_workbook,
}


def _writer(path: Path) -> Callable[[Any, IO[bytes]], Any]:
    suffix = path.suffix.lower()
    if suffix in WRITERS:
        return WRITERS[suffix]
    inner = unpacked_name(path)
    if inner.suffix.lower() not in SEPARATOR_OF:
        raise ValueError(
            f"Cannot write {path}: end its name in .parquet, .xlsx, .npz, or else in .csv or .tsv, "
            f"with {', '.join(UNPACKERS)} after that to compress it."
        )
    compression: Any = {
        ".gz": {"method": "gzip", "filename": inner.name},
        ".bz2": "bz2",
        ".xz": "xz",
        ".zip": {"method": "zip", "archive_name": inner.name},
    }.get(suffix)
    return partial(_write_text, sep=SEPARATOR_OF[inner.suffix.lower()], compression=compression)


def check_output(output: Path | None, inputs: list[Path], is_table: bool = True) -> None:
    if output is None:
        return
    if any(map(check_target(output).is_relative_to, map(Path.resolve, inputs))):
        raise ValueError(f"{output} is also an input, or inside one. Write to another file.")
    if is_table:
        _writer(output)
        # With the name after -o forgotten, the first table would take its place.
        if output.exists() and output.stat().st_size > 0 and not _holds_results(output):
            raise ValueError(
                f"{output} exists and is not a table of results, so it is left as it is. Put the "
                "output's name after -o, or remove that file."
            )


def _holds_results(path: Path) -> bool:
    suffix = path.suffix.lower()
    try:
        if suffix == ".npz":
            with np.load(path) as arrays:
                names = list(arrays)
        elif suffix == ".parquet":
            names = pq.read_schema(path).names
        elif suffix == ".xlsx":
            names = list(pd.read_excel(path, nrows=0, engine="openpyxl"))
        else:
            separator = SEPARATOR_OF[unpacked_name(path).suffix.lower()]
            names = list(pd.read_csv(path, sep=separator, nrows=0))
    except Exception:  # each format's parser raises kinds of its own
        return False
    return bool(_RESULTS.match("\t".join(map(str, names)) + "\t"))


def write_table(frame: Any, path: Path | None) -> None:
    if path is None:
        _write_text(frame, sys.stdout)
        return
    with replacing(path) as draft, draft.open("wb") as file:
        _writer(path)(frame, file)
