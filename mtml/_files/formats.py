"""Reading a table, in the format that its suffix names."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from .delimited import read_delimited
from .header import Request
from .parquet import read_folder, read_parquet
from .sources import checked_archive, read_bytes, unpacked_name
from .table import Table
from .totals import without_totals

UNREAD_SUFFIXES = (".xls", ".ods", ".json", ".jsonl", ".feather", ".npy", ".pkl", ".tar", ".zst")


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
        if suffix in (".xlsx", ".xlsm"):
            from .workbook import read_workbook  # openpyxl is slow to import

            return without_totals(read_workbook(path, read_bytes(path), request))
        return without_totals(read_delimited(path, read_bytes(path), request))
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {request.encoding or 'UTF-8, UTF-16 or Western'} text ({error}). Pass "
            "--encoding, such as cp1250, cp1251, gbk, cp932 or mac-roman. If it is not text at "
            "all, give it the suffix of its format or compression."
        ) from error
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each format's parser raises kinds of its own
        raise ValueError(f"Cannot read {path}: {error or type(error).__name__}") from error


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
