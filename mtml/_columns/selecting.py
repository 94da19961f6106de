"""A frame's column names, and taking one column out of a table."""

from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from scipy import sparse

from .._text import listed
from .._types import Array
from .._validation.ids import exact_array
from .._validation.matrices import Columns
from .spelling import as_word, find_names


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """X through narwhals, or None if it is no frame."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    try:
        frame = nw.from_native(X, pass_through=True)
    except DuplicateError as error:
        raise ValueError(f"Two columns of X have the same name. Rename one. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Pass its rows, from .collect() or .compute().")
    return frame if isinstance(frame, nw.DataFrame) else None


def column_names(X: Any) -> list[Any]:
    """Those of a frame, as they are. An array has none."""
    return [] if (frame := as_frame(X)) is None else list(frame.columns)


def columns_of(X: Any, count: int) -> Columns:
    """A header of 0, 1, 2... only gives positions, and no names."""
    header = column_names(X)
    return Columns(
        count, None if header == list(range(len(header))) else tuple(map(as_word, header))
    )


def all_columns(parts: list[Columns]) -> Columns:
    """Where all tables have names, each may have its own. The first spelling of a name counts."""
    if not all(columns.names for columns in parts):
        return parts[0]
    names: list[str] = []
    for header in dict.fromkeys(columns.names or () for columns in parts):
        taken = set(find_names(names, header))
        names += [name for at, name in enumerate(header) if at not in taken]
    return Columns(len(names), tuple(names))


def spelled_as(frame: nw.DataFrame[Any], columns: Columns) -> nw.DataFrame[Any]:
    """The frame, with its names spelled as ``columns`` spell them."""
    header, names = frame.columns, columns.names or ()
    places = zip(find_names(names, list(map(as_word, header))), names, strict=True)
    return frame.rename({header[at]: name for at, name in places if at >= 0})


def has_column(X: Any, name: Any) -> bool:
    return isinstance(name, str) and _position(name, column_names(X)) >= 0


def _position(name: str, names: list[Any]) -> int:
    return find_names([name], list(map(as_word, names)))[0]


def split_column(X: Any, column: Any) -> tuple[Any, Array]:
    """X without the column, and the column. A string is a name; an integer, a position.

    The results are (n_samples, n_features), of X's own type, and (n_samples,).
    """
    frame = as_frame(X)
    names = column_names(frame)
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif frame is None:
        X = exact_array(X)
    width = X.shape[1] if len(X.shape) == 2 else 0
    if isinstance(column, Integral) and -width <= int(column) < width:
        at = int(column) % width
    elif not isinstance(column, str) or (at := _position(column, names)) < 0:
        found = f"its columns are {listed(names)}" if names else f"it has {width} unnamed columns"
        raise ValueError(f"X needs one task column {column!r}, but {found}.")
    if frame is not None:
        return frame.drop([names[at]]).to_native(), frame.get_column(names[at]).to_numpy()
    values = X[:, [at]].toarray().ravel() if sparse.issparse(X) else X[:, at]
    return X[:, np.delete(np.arange(width), at)], values
