"""Parquet files, and folders of them."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .sources import check_size, read_bytes
from .table import Table


def read_parquet(path: Path, data: bytes) -> Table:
    cells, index = _read_part(data)
    return Table(path, cells, np.arange(len(cells)), index=index)


def read_folder(folder: Path) -> Table:
    """Parts, as Spark, Dask and pandas write them. A folder ``key=value`` is a column."""
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    paths = [path for path in files if not any(name.startswith((".", "_")) for name in path.parts)]
    if not paths or any(path.suffix.lower() not in (".parquet", ".pq", "") for path in paths):
        raise ValueError("a folder must hold Parquet files, and no others. Name its files instead.")
    parts, index, n_cells = [], [], 0
    for path in sorted(paths, key=_counting_order):
        cells, marked = _read_part(read_bytes(folder / path))
        check_size(4 * (n_cells := n_cells + cells.num_rows * cells.num_columns))
        for key, is_pair, value in (name.partition("=") for name in path.parts[:-1]):
            if is_pair and unquote(key) not in cells.column_names:
                word = pa.scalar(None if value.startswith("__HIVE_") else unquote(value), "string")
                cells = cells.append_column(unquote(key), pa.repeat(word, len(cells)))
        # An empty part may have other types than the rest.
        if len(cells):
            parts.append(cells)
            index += [name for name in marked if name not in index]
    cells = pa.concat_tables(parts or [cells], promote_options="permissive")
    return Table(folder, cells, np.arange(len(cells)), index=index)


def _counting_order(path: Path) -> list[Any]:
    """Puts part.10 after part.9."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", str(path)))]


def _read_part(data: bytes) -> tuple[Any, list[str]]:
    """A pyarrow Table, and the names of its row index."""
    cells = _within_limit(pa.py_buffer(data))
    schema = cells.schema
    columns = [pair for name in schema.names for pair in _spread(name, cells[name])]
    index = []
    for saved in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(saved, str):
            index.append(saved)
        elif saved["name"] and saved["name"] not in schema.names:
            steps = range(saved["start"], saved["stop"], saved["step"])  # saved as its ends alone
            if len(steps) == len(cells):
                columns.append((saved["name"], pa.array(steps)))
                index.append(saved["name"])
    return pa.table([column for _, column in columns], [name for name, _ in columns]), index


def _within_limit(file: Any) -> Any:
    """A value that repeats is stored once, so text and vectors are measured before they expand."""
    source = pq.ParquetFile(file)
    metadata, schema = source.metadata, source.schema_arrow
    check_size(4 * metadata.num_rows * metadata.num_columns)
    check_size(sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)))
    worded = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    streamed = [field.name for field in schema if pa.types.is_nested(field.type)]
    n_bytes = 0
    try:
        for column in pq.ParquetFile(file, read_dictionary=worded).read(worded).columns:
            lengths = [pc.binary_length(c.dictionary).take(c.indices) for c in column.chunks]
            n_bytes += sum(pc.sum(chunk, min_count=0).as_py() for chunk in lengths)
    except OSError:  # pyarrow makes no dictionary of text in the DELTA encodings
        streamed += worded
    check_size(n_bytes)
    for batch in source.iter_batches(1024, columns=streamed) if streamed else ():
        check_size(n_bytes := n_bytes + batch.nbytes)
    return source.read()


def _spread(name: str, column: Any) -> list[tuple[str, Any]]:
    """A column of vectors as one column for each entry. Other nested columns become text."""
    if isinstance(column.type, pa.FixedShapeTensorType):
        column = column.cast(column.type.storage_type)
    if not pa.types.is_nested(column.type):
        return [(name, column)]
    entry, filled = getattr(column.type, "value_type", pa.null()), column.drop_null()
    is_numeric = pa.types.is_integer(entry) or pa.types.is_floating(entry)
    if not is_numeric or len(pc.list_value_length(filled).unique()) != 1:
        return [(name, pa.array(map(str, column.to_pylist()), pa.string()))]
    vectors = pc.list_flatten(filled).to_numpy().reshape(len(filled), -1)
    rows = pa.array(np.cumsum(column.is_valid()) - 1, mask=column.is_null().to_numpy())
    return [(f"{name}_{at}", pa.array(own).take(rows)) for at, own in enumerate(vectors.T)]
