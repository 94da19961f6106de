"""Reading a table, in the format that its suffix names."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .delimited import read_delimited
from .header import Request
from .parquet import read_folder, read_parquet
from .sources import checked_archive, read_bytes, unpacked_name
from .table import Table, empty_rows
from .workbook import read_workbook

UNREAD_SUFFIXES = (".xls", ".ods", ".json", ".jsonl", ".feather", ".npy", ".pkl", ".tar", ".zst")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def read_table(path: Path, request: Request) -> Table:
    try:
        if path.is_dir():
            return read_folder(path)
        suffix = unpacked_name(path).suffix.lower()
        if suffix in UNREAD_SUFFIXES:
            raise ValueError(f"{suffix} is not read. Save it as CSV, Parquet, .xlsx or .npz.")
        if suffix in (".parquet", ".pq"):
            return read_parquet(path, read_bytes(path))
        if suffix == ".npz":
            return _read_npz(path, read_bytes(path))
        read = read_workbook if suffix in (".xlsx", ".xlsm") else read_delimited
        table = read(path, read_bytes(path), request)
        _check_no_totals(table)
        return table
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {request.encoding} text ({error}). Pass --encoding: usually cp1252 "
            "for a CSV from Excel, utf-16 for its Unicode text, or latin-1. If it is not text at "
            "all, give it the suffix of its format or compression."
        ) from error
    except ImportError:
        raise
    except Exception as error:  # each format's parser raises kinds of its own
        raise ValueError(f"Cannot read {path}: {error or type(error).__name__}") from error


def _check_no_totals(table: Table) -> None:
    row = len(table) - 1 - int(empty_rows(table.cells)[::-1].argmin())
    for name in table.cells.column_names:
        column = table.cells[name][: row + 1]
        last = column[row].as_py()
        if isinstance(last, str) and _TOTAL.fullmatch(last.strip()):
            is_total = pc.sum(pc.equal(column, last)).as_py() == 1
        else:
            is_total = isinstance(last, float) and _is_sum(last, column[:row])
        if is_total:
            raise ValueError(
                f"{table.unit} {table.lines[row]} looks like a row of totals, as column {name!r} "
                f"holds {str(last)!r}. Remove that row."
            )


def _is_sum(total: float, values: pa.ChunkedArray) -> bool:
    """Only of many positive values, where chance cannot do it."""
    if not 0 < total < np.inf or not np.isclose(pc.sum(values).as_py() or 0, total, 1e-5, 0):
        return False
    return pc.min(values).as_py() >= 0 and pc.sum(pc.greater(values, 0)).as_py() >= 8


def _read_npz(path: Path, data: bytes) -> Table:
    with np.load(checked_archive(data), allow_pickle=False) as arrays:
        if "X" not in arrays or (X := arrays["X"]).ndim != 2:
            raise ValueError("it needs a matrix named X, beside one array for each other column.")
        names = list(map(str, arrays.get("feature_names", [f"x{i}" for i in range(X.shape[1])])))
        others = {
            name: values.astype(str) if values.dtype.kind == "S" else values
            for name in arrays
            if name != "X" and not name.endswith("_names")
            if (values := arrays[name]).shape == (len(X),)
        }
    # pyarrow takes only the machine's byte order, and computes nothing on half floats.
    columns = [
        values.astype("f" if values.dtype == "e" else values.dtype.newbyteorder("="))
        for values in (*X.T, *others.values())
    ]
    return Table(path, pa.table(columns, [*names, *others]), np.arange(len(X)), features=names)
