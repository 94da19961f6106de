"""Reading and writing tables. Column names match in any letter case."""

import csv
import sys
import unicodedata
import zipfile
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._io.drafts import replacing
from .._types import Array
from .._validation.memory import check_memory
from .._validation.tasks import listed

SEPARATORS = ",;\t|"
HEAD_LINES = 200
MISSING_IDS = {"", "NA", "N/A", "#N/A", "NaN", "nan", "NULL"}


def _key(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    frame: Any  # indexed by line, or by row for a binary file
    unit: str
    decimal: str = "."

    def __post_init__(self) -> None:
        if twice := [key for key, n in Counter(map(_key, self.frame.columns)).items() if n > 1]:
            raise ValueError(f"{self.path} has two columns named {twice[0]!r}. Rename one.")
        if self.frame.empty:
            raise ValueError(f"{self.path} has no rows of data.")

    def has(self, name: str) -> bool:
        return _key(name) in map(_key, self.frame.columns)

    def find(self, names: Sequence[str]) -> list[str]:
        """The columns' own spellings."""
        spelled = {_key(column): column for column in self.frame.columns}
        if missing := [name for name in names if _key(name) not in spelled]:
            raise ValueError(
                f"{self.path} has no column {listed(missing)}; "
                f"it has {listed(list(spelled.values()), 20)}."
            )
        return [spelled[_key(name)] for name in names]

    def _fault(self, column: Any, is_bad: Any, problem: str) -> ValueError:
        at = int(np.argmax(is_bad))
        value = "nothing" if pd.isna(column.iloc[at]) else repr(str(column.iloc[at]))
        where = f"{self.path}, {self.unit} {column.index[at]}"
        return ValueError(f"{where}: column {column.name!r} holds {value}, {problem}")

    def ids(self, name: str) -> Array:
        """A column of labels or task ids, as text, so that every format gives the same ones."""
        column = self.frame[self.find([name])[0]]
        text = column.astype(str).str.normalize("NFKC").str.strip()
        text = text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
        if (is_missing := column.isna() | text.isin(MISSING_IDS)).any():
            raise self._fault(
                column, is_missing, "which means missing. Fill it in, or drop the row."
            )
        if (is_measure := text.str.fullmatch(r"-?\d*[.,]\d+")).any():
            raise self._fault(
                column, is_measure, "a measurement and not a class or id. Bin it first."
            )
        is_variant = ~text.duplicated() & text.str.casefold().str.rstrip(".").duplicated()
        if is_variant.any():
            raise self._fault(column, is_variant, "also spelled another way. Use one spelling.")
        return text.to_numpy(dtype=object)

    def numbers(self, names: Sequence[str]) -> Any:
        """The columns as floats, under the names asked for."""
        result = {}
        for name, own in zip(names, self.find(names), strict=True):
            values = column = self.frame[own]
            if not pd.api.types.is_numeric_dtype(column):
                text = column.astype(str).str.strip()
                swapped = (
                    text.str.translate(str.maketrans(",.", ".,")) if self.decimal == "," else text
                )
                values = pd.to_numeric(swapped, errors="coerce")
            result[name] = values.to_numpy(dtype=float, na_value=np.nan)
            if not np.isfinite(result[name]).all():
                remedy = "Fix the cell, leave the column out with --drop, or set --decimal."
                raise self._fault(
                    column, ~np.isfinite(result[name]), f"which is not a number. {remedy}"
                )
        return pd.DataFrame(result)


def read_table(path: Path, options: Namespace, id_columns: Sequence[str]) -> Table:
    check_memory(path.stat().st_size, f"Reading {path}", "Split it, or use the library.")
    try:
        if path.suffix.lower() not in (".parquet", ".npz"):
            frame = _read_text(path, options, id_columns)
            unit = "line"
        else:
            read = _read_npz if path.suffix.lower() == ".npz" else pd.read_parquet
            frame = read(path)
            unit = "row"
            frame = frame.reset_index(drop=frame.index.names == [None]).rename(columns=str)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding} text. Save it as UTF-8 CSV, or pass --encoding."
        ) from error
    except ImportError:
        raise
    except Exception as error:  # each format's parser raises kinds of its own
        raise ValueError(f"Cannot read {path}: {error}") from error
    return Table(path, frame, unit, options.decimal)


def _read_npz(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        check_memory(sum(entry.file_size for entry in archive.infolist()), "It", "Split it.")
    with np.load(path, allow_pickle=False) as file:
        if "X" not in file or (X := file["X"]).ndim != 2:
            raise ValueError("it needs a matrix named X, beside one array for each other column.")
        names = (
            file["feature_names"]
            if "feature_names" in file
            else [f"x{i}" for i in range(X.shape[1])]
        )
        others = {
            n: file[n] for n in file if not n.endswith("_names") and file[n].shape == (len(X),)
        }
    frame = pd.concat([pd.DataFrame(X, columns=names), pd.DataFrame(others)], axis=1)
    frame.attrs["features"] = list(map(str, names))
    return frame


def _read_text(path: Path, options: Namespace, id_columns: Sequence[str]) -> Any:
    with path.open(encoding=options.encoding, newline="") as file:
        head = list(islice(file, HEAD_LINES))
    wanted = set(map(_key, id_columns))
    found = (_find_header(head, separator, wanted) for separator in options.sep or SEPARATORS)
    _, separator, line, names = max(found)
    is_id = {at: str for at, name in enumerate(names) if _key(name) in wanted}
    with path.open(encoding=options.encoding, newline="") as file:
        for _ in range(line):
            file.readline()
        if any("\0" in text for text in head):
            raise ValueError("it is not text. Save it as UTF-8 CSV, or pass --encoding.")
        # Two spare columns catch rows that are too long, which pandas would shift or cut.
        frame = pd.read_csv(
            file, sep=separator, header=None, names=range(len(names) + 2), dtype=is_id,
            decimal=options.decimal, keep_default_na=False, na_values=[""], skipinitialspace=True,
            skip_blank_lines=False, low_memory=False,
        )  # fmt: skip
    if not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(f"line {line + 1} has more values than the header has names.")
    frame = frame.set_axis(frame.index + line + 1).dropna(how="all")
    names = [name.strip() for name in names] + ["", ""]
    for at in (at for at, name in enumerate(names) if not name and frame[at].notna().any()):
        raise ValueError(
            f"line {frame[at].first_valid_index()} has a value in column {at + 1}, which has no "
            "name in the header. Name the column, or remove it."
        )
    return frame.set_axis(names, axis=1).loc[:, [bool(name) for name in names]]


def _find_header(
    head: list[str], separator: str, wanted: set[str]
) -> tuple[Any, str, int, list[str]]:
    """How well the separator fits, and under it the header's last line and names.

    The header is the first row with all the columns that were asked for; failing that, the first
    that is about as full as the usual row.
    """
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, row, sum(bool(cell.strip()) for cell in row)) for row in reader]
    widths = Counter(filled for *_, filled in rows if filled > 1)
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    for line, row, filled in rows:
        if wanted and filled > 1 and wanted <= set(map(_key, row)):
            return (2, filled), separator, line, row
    line, row, filled = next((r for r in rows if r[2] >= max(usual - 1, min(usual, 2))), (0, [], 0))
    if not row:
        raise ValueError("it has no header row.")
    return (int(len(row) > 1), widths[filled]), separator, line, row


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    is_risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_risky and not value[1:].isdecimal() else value


def write_table(frame: Any, path: Path | None) -> None:
    suffix = path.suffix.lower() if path else ".csv"
    if suffix not in (".parquet", ".npz"):
        text = {name: frame[name].map(_inert) for name in frame.select_dtypes(exclude="number")}
        frame = frame.assign(**text).rename(columns=_inert)
    if path is None:
        frame.to_csv(sys.stdout, index=False)
        return
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".parquet":
            frame.to_parquet(file, index=False)
        elif suffix == ".npz":
            columns: dict[str, Any] = {name: np.array(frame[name].tolist()) for name in frame}
            np.savez(file, **columns)
        else:
            frame.to_csv(file, sep="\t" if suffix == ".tsv" else ",", index=False)
