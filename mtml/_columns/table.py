"""Tables as they come: frames of any library, arrays, lists or sparse matrices."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._types import Array
from .._validation.ids import is_missing
from .._validation.matrices import Columns, check_container
from .._validation.memory import check_memory
from .column import Column, Stored
from .selecting import as_frame, columns_of
from .spelling import NUMBER_TYPES

EXACT_INTEGERS = 2**53  # a float would merge larger ones, which may be ids
LONG_COLUMN = 5000  # rows, from which a call for each column costs less than its cells do


@dataclass(frozen=True)
class Table:
    """Values that are not yet interpreted: that is the work of a `Schema`."""

    name: str
    columns: Columns
    rows: Array  # (n_samples,) where each stood in the table that was passed
    numbers: Array  # (n_samples, n_columns) NaN all through a column of objects
    objects: dict[int, Stored] = field(default_factory=dict)  # each other column
    categorical: frozenset[int] = frozenset()  # the columns that have such a type
    is_frame: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def take_rows(self, rows: Array) -> "Table":
        objects = {at: stored.take(rows) for at, stored in self.objects.items()}
        if self.numbers.flags.c_contiguous:
            numbers = self.numbers[rows]
        else:  # a frame's columns stay contiguous, since kinds scan one at a time
            places = np.flatnonzero(rows) if rows.dtype == bool else rows
            numbers = self.numbers.T.take(places, axis=1).T
        return replace(self, rows=self.rows[rows], numbers=numbers, objects=objects)

    def column(self, at: int) -> Column:
        names = self.columns.names or ()
        stored = self.objects[at] if at in self.objects else Stored(self.numbers[:, at])
        origins = [(self.name, self.rows)]
        return Column(names[at] if names else at, stored, origins, names, at in self.categorical)


def read_table(X: Any, name: str) -> Table:
    """X, of shape (n_samples, n_columns)."""
    check_container(X, name)
    if (frame := as_frame(X)) is not None:
        return _read_frame(frame, name)
    # check_array would take longer than a small query does, only to hand such an array back.
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biufmM"):
        # A list that mixes words with numbers must not be turned into text.
        dtype = object if isinstance(X, list | tuple) else None
        X = check_array(
            X, accept_sparse=True, dtype=dtype, ensure_all_finite=False, input_name=name
        )
    if sparse.issparse(X):
        check_memory(4 * np.prod(X.shape), "Making X dense", "Reduce its columns first.")
        X = X.toarray()
    columns = Columns(X.shape[1], None)
    if X.dtype.kind in "biuf":
        return Table(name, columns, np.arange(len(X)), np.asarray(X, dtype=float, order="C"))
    numbers = np.empty(X.shape, order="F")
    objects = _fill(numbers, enumerate(map(Stored, X.T)))
    return Table(name, columns, np.arange(len(X)), numbers, objects)


def _read_frame(frame: nw.DataFrame[Any], name: str) -> Table:
    if 0 in frame.shape:
        raise ValueError(f"{name} has shape {frame.shape}. Pass at least one row and one column.")
    header = list(frame.columns)
    columns = columns_of(frame, len(header))
    numbers = np.empty(frame.shape, order="F")
    is_read = np.zeros(len(header), dtype=bool)
    if frame.implementation.is_pandas() and len(frame) < LONG_COLUMN:
        # pandas keeps numbers in blocks, and is slow to hand them out one column at a time.
        native = frame.to_native()
        is_read = np.array([own.kind in "biuf" for own in native.dtypes.tolist()])
        block = native if is_read.all() else native.take(np.flatnonzero(is_read), axis=1)
        numbers[:, is_read] = floats = block.to_numpy(float, na_value=np.nan)
        is_read[is_read] = ~(np.abs(floats) > EXACT_INTEGERS).any(axis=0)
    others = {at: frame.get_column(header[at]) for at in np.flatnonzero(~is_read).tolist()}
    categorical = frozenset(at for at in others if others[at].dtype in (nw.Categorical, nw.Enum))
    objects = _fill(numbers, ((at, _stored(series)) for at, series in others.items()))
    return Table(name, columns, np.arange(len(frame)), numbers, objects, categorical, True)


def _stored(series: nw.Series[Any]) -> Stored:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        values = series.to_numpy()
        # Beside a missing value, integers come as floats.
        if not (dtype.is_integer() and (np.abs(values) > EXACT_INTEGERS).any()):
            return Stored(values)
    elif len(series) >= LONG_COLUMN and dtype != nw.Object:
        if series.implementation.is_pandas():
            with suppress(TypeError, NotImplementedError):  # from cells such as lists
                codes, distinct = series.to_native().factorize(use_na_sentinel=False)
                return Stored(np.fromiter(distinct.tolist(), object), codes)
        elif dtype in (nw.String, nw.Categorical, nw.Enum):
            text = series.cast(nw.String).fill_null("")
            words = text.unique(maintain_order=True).to_list()
            places = text.replace_strict(words, list(range(len(words))), return_dtype=nw.Int64)
            return Stored(np.fromiter(words, object), places.to_numpy())
    return Stored(np.fromiter(series.to_list(), object))


def _fill(numbers: Array, columns: Iterable[tuple[int, Stored]]) -> dict[int, Stored]:
    """Write each column of numbers into its place, and give the other columns as objects."""
    objects = {}
    for at, own in columns:
        floats = _as_floats(own.items)
        numbers[:, at] = np.nan if floats is None else own.by_row(floats)
        if floats is None:
            is_boxed = own.items.dtype == object
            objects[at] = own if is_boxed else Stored(np.fromiter(own.items, object))
    return objects


def _as_floats(values: Array) -> Array | None:
    """None unless floats hold the values without loss. Both are (n_samples,)."""
    if values.dtype.kind in "bf":
        return values
    if values.dtype == object:
        kinds = {kind for kind in set(map(type, values)) if not issubclass(kind, NUMBER_TYPES)}
        if any(kind.__name__ not in ("NoneType", "NAType") for kind in kinds):
            return None
        if np.timedelta64 in map(type, values):  # which NumPy counts as an integer
            return None
        values = np.where(is_missing(values), np.nan, values) if kinds else values
    elif values.dtype.kind not in "iu":
        return None
    floats = values.astype(float)
    return None if (np.abs(floats) > EXACT_INTEGERS).any() else floats
