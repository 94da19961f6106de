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
    held: Array | list[Array]  # `numbers`, or a long frame's own columns, to spare a copy
    objects: dict[int, Stored] = field(default_factory=dict)  # each other column
    categorical: frozenset[int] = frozenset()  # the columns that have such a type
    is_frame: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), self.columns.count

    @property
    def numbers(self) -> Array:
        """Of shape (n_samples, n_columns), with NaN all through a column of objects."""
        return self.numbers_in(slice(None))

    def numbers_in(self, rows: slice) -> Array:
        held = self.held
        return np.array([own[rows] for own in held]).T if isinstance(held, list) else held[rows]

    def take_rows(self, rows: Array) -> "Table":
        objects = {at: stored.take(rows) for at, stored in self.objects.items()}
        places = np.flatnonzero(rows) if rows.dtype == bool else rows
        if isinstance(self.held, list):
            held: Any = [own[places] for own in self.held]
        elif self.held.flags.c_contiguous:
            held = self.held[places]
        else:  # a frame's columns stay contiguous, since kinds scan one at a time
            held = self.held.T.take(places, axis=1).T
        return replace(self, rows=self.rows[rows], held=held, objects=objects)

    def column(self, at: int) -> Column:
        names = self.columns.names or ()
        numbers = self.held[at] if isinstance(self.held, list) else self.held[:, at]
        stored = self.objects.get(at, Stored(numbers))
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
    objects = _fill(numbers.T, enumerate(map(Stored, X.T)))
    return Table(name, columns, np.arange(len(X)), numbers, objects)


def _read_frame(frame: nw.DataFrame[Any], name: str) -> Table:
    if 0 in frame.shape:
        raise ValueError(f"{name} has shape {frame.shape}. Pass at least one row and one column.")
    header = list(frame.columns)
    columns = columns_of(frame, len(header))
    is_short = len(frame) < LONG_COLUMN
    numbers = np.empty(frame.shape if is_short else 0, order="F")
    is_read = np.zeros(len(header), dtype=bool)
    if frame.implementation.is_pandas() and is_short:
        # pandas keeps numbers in blocks, and is slow to hand them out one column at a time.
        native = frame.to_native()
        is_read = np.array([own.kind in "biuf" for own in native.dtypes.tolist()])
        block = native if is_read.all() else native.take(np.flatnonzero(is_read), axis=1)
        numbers[:, is_read] = floats = block.to_numpy(float, na_value=np.nan)
        is_read[is_read] = ~(np.abs(floats) > EXACT_INTEGERS).any(axis=0)
    others = {at: frame.get_column(header[at]) for at in np.flatnonzero(~is_read).tolist()}
    categorical = frozenset(at for at in others if others[at].dtype in (nw.Categorical, nw.Enum))
    held: Any = numbers if is_short else [None] * len(header)
    stored = ((at, _stored(series)) for at, series in others.items())
    objects = _fill(numbers.T if is_short else held, stored)
    return Table(name, columns, np.arange(len(frame)), held, objects, categorical, True)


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


def _fill(numbers: Any, columns: Iterable[tuple[int, Stored]]) -> dict[int, Stored]:
    """Put each column of numbers at ``numbers[at]``, and give the other columns as objects."""
    objects = {}
    for at, own in columns:
        floats = _as_floats(own.items)
        cells = np.broadcast_to(np.nan, len(own)) if floats is None else own.by_row(floats)
        numbers[at] = np.asarray(cells, float)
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
