"""Reading a table, in the format that its suffix names."""

import codecs
import csv
import io
import re
import warnings
from argparse import Namespace
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from .._text import listed
from .delimited import HEAD_LINES, SEPARATORS, Wanted, find_header, read_delimited
from .sources import check_archive, check_size, opened, unpacked_name
from .spelling import Notation
from .table import Table

UNREAD_SUFFIXES = (".xls", ".ods", ".json", ".jsonl", ".feather", ".npy", ".pkl", ".tar", ".zst")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def read_table(path: Path, options: Namespace, wanted: Wanted) -> Table:
    try:
        if path.is_dir():
            return _read_folder(path)
        suffix = unpacked_name(path).suffix.lower()
        if suffix in UNREAD_SUFFIXES:
            raise ValueError(f"{suffix} is not read. Save it as CSV, Parquet, .xlsx or .npz.")
        with opened(path) as file:
            if suffix in (".parquet", ".pq"):
                return _read_parquet(path, file)
            if suffix == ".npz":
                return _read_npz(path, file)
            read = _read_workbook if suffix in (".xlsx", ".xlsm") else _read_text
            table = read(path, file, options, wanted)
        _check_no_totals(table)
        return replace(table, notation=Notation(options.decimal or ".", options.thousands))
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text ({error}). Pass "
            "--encoding: usually cp1252 for a CSV from Excel, utf-16 for its Unicode text, or "
            "latin-1. If it is not text at all, give it the suffix of its format or compression."
        ) from error
    except ImportError:
        raise
    except Exception as error:  # each format's parser raises kinds of its own
        raise ValueError(f"Cannot read {path}: {error or type(error).__name__}") from error


def _read_text(path: Path, file: IO[bytes], options: Namespace, wanted: Wanted) -> Table:
    if codecs.lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
        file = io.BytesIO(file.read().decode(options.encoding).encode())
    with io.TextIOWrapper(file, "utf-8-sig") as text:
        frame = read_delimited(text, options.sep or SEPARATORS, options.decimal, wanted)
    return Table(path, frame, "line")


def _read_workbook(path: Path, file: IO[bytes], options: Namespace, wanted: Wanted) -> Table:
    """A sheet is read as the text that it would be saved as, so that both give the same table."""
    import openpyxl

    check_archive(file)
    decimal = options.decimal or "."
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        text = _as_csv(_sheet(book, options.sheet, wanted), decimal)
    return Table(path, read_delimited(text, ",", decimal, wanted, is_ragged=True))


def _sheet(book: Any, name: str | None, wanted: Wanted) -> Any:
    """The one asked for, or else the only one whose header has the wanted columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is not None:
        if name not in sheets:
            raise ValueError(f"it has no sheet {name!r}; it has {listed(list(sheets))}.")
        return sheets[name]
    heads = {title: list(_as_csv(sheet, ".", HEAD_LINES)) for title, sheet in sheets.items()}
    n_wanted = {
        title: find_header(head, ",", wanted).n_wanted
        for title, head in heads.items()
        if "".join(head).strip('", \n')
    }
    best = [title for title, count in n_wanted.items() if count == max(n_wanted.values())]
    if len(best) > 1:
        raise ValueError(f"its sheets {listed(best)} fit equally well. Choose one with --sheet.")
    return sheets[best[0]] if best else book.worksheets[0]


def _as_csv(sheet: Any, decimal: str, n_rows: int | None = None) -> io.TextIOWrapper:
    text = io.TextIOWrapper(io.BytesIO(), "utf-8")
    writer = csv.writer(text, lineterminator="\n")
    sheet.reset_dimensions()  # some programs save wrong ones
    for row in islice(sheet.iter_rows(values_only=True), n_rows):
        writer.writerow(
            repr(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row
        )
        check_size(text.buffer.tell())
    text.seek(0)
    return text


def _check_no_totals(table: Table) -> None:
    for name, column in table.frame.items():
        last = column.iloc[-1]
        if column.dtype.kind in "iuf":
            above = column.to_numpy()[:-1]
            is_total = np.isfinite(last) and not (above > last).any() and _sums_to(above, last)
        else:
            is_total = bool(_TOTAL.fullmatch(str(last).strip())) and (column == last).sum() == 1
        if is_total:
            raise ValueError(
                f"{table.unit} {column.index[-1]} looks like a row of totals, as column {name!r} "
                f"holds {str(last)!r}. Remove that row."
            )


def _sums_to(values: Any, total: float) -> bool:
    """Only for many positive values, where chance cannot do it."""
    is_telling = not (values < 0).any() and np.count_nonzero(values > 0) >= 8
    return bool(is_telling and np.isclose(np.nansum(values), total, rtol=1e-5, atol=0))


def _read_npz(path: Path, file: IO[bytes]) -> Table:
    check_archive(file)
    with np.load(file, allow_pickle=False) as arrays:
        if "X" not in arrays or (X := arrays["X"]).ndim != 2:
            raise ValueError("it needs a matrix named X, beside one array for each other column.")
        names = list(map(str, arrays.get("feature_names", [f"x{i}" for i in range(X.shape[1])])))
        others = {
            name: values.astype(str) if values.dtype.kind == "S" else values
            for name in arrays
            if name != "X" and not name.endswith("_names")
            if (values := arrays[name]).shape == (len(X),)
        }
    frame = pd.concat([pd.DataFrame(X, columns=names, copy=False), pd.DataFrame(others)], axis=1)
    return Table(path, frame, features=names)


def _read_parquet(path: Path, file: IO[bytes]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source = pq.ParquetFile(file)
    metadata = source.metadata
    check_size(4 * metadata.num_rows * metadata.num_columns)
    check_size(sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)))
    schema = source.schema_arrow
    # As dictionaries, so that a long text repeated in every row is held once.
    worded = [own.name for own in schema if own.type in (pa.string(), pa.large_string())]
    nested = [own.name for own in schema if pa.types.is_nested(own.type)]
    # Vectors are measured as they come: pyarrow aborts on a damaged column's own metadata.
    n_bytes = 0
    for batch in source.iter_batches(1024, columns=nested) if nested else ():
        check_size(n_bytes := n_bytes + batch.nbytes)
    arrow = pq.ParquetFile(file, metadata=metadata, read_dictionary=worded).read()
    frame = arrow.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    for name in nested:
        frame = _spread(frame, name)
    saved_index = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [own for own in saved_index if isinstance(own, str)]
    categorical = [own.name for own in schema if pa.types.is_dictionary(own.type)]
    for own in saved_index:  # a named range is saved as its ends alone
        if isinstance(own, dict) and own["name"] and own["name"] not in frame:
            steps = range(own["start"], own["stop"], own["step"])
            if len(steps) == len(frame):
                frame[own["name"]] = steps
                index.append(own["name"])
    return Table(path, frame, categorical=categorical, index=index)


def _spread(frame: Any, name: str) -> Any:
    """A column of vectors as one column for each entry. Other nested columns become text."""
    shapes = {getattr(cell, "shape", None) for cell in frame[name]}
    if len(shapes) > 1 or None in shapes or frame[name].iloc[0].dtype.kind not in "iuf":
        return frame.assign(**{name: frame[name].map(str)})
    vectors = pd.DataFrame(np.stack(frame[name]), copy=False).add_prefix(f"{name}_")
    return pd.concat([frame.drop(columns=name), vectors], axis=1)


def _read_folder(folder: Path) -> Table:
    """Parquet parts, as Spark, Dask and pandas write them. A folder ``key=value`` is a column."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(own.startswith((".", "_")) for own in path.relative_to(folder).parts)
    ]
    if not paths or any(path.suffix.lower() not in (".parquet", ".pq", "") for path in paths):
        raise ValueError("a folder must hold Parquet files, and no others. Name its files instead.")
    parts = []
    n_cells = 0
    for path in paths:
        with opened(path) as file:
            part = _read_parquet(folder, file)
        check_size(4 * (n_cells := n_cells + part.frame.size))
        for key, is_pair, value in (
            own.partition("=") for own in path.relative_to(folder).parts[:-1]
        ):
            if is_pair:
                part.frame[unquote(key)] = None if value.startswith("__HIVE_") else unquote(value)
        parts.append(part)
    return replace(parts[0], frame=pd.concat([own.frame for own in parts], ignore_index=True))
