"""Tables as they come: frames of any library, arrays, lists or sparse matrices."""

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
from .column import Column
from .selecting import as_frame, columns_of
from .spelling import NUMBER_TYPES

EXACT_INTEGERS = 2**53  # a float would merge larger ones, which may be ids


@dataclass(frozen=True)
class Table:
    """Values that are not yet interpreted: that is the work of a `Schema`."""

    name: str
    columns: Columns
    rows: Array  # (n_samples,) where each stood in the table that was passed
    numbers: Array  # (n_samples, n_columns) NaN all through a column of objects
    objects: dict[int, Array] = field(default_factory=dict)  # (n_samples,) for each other column
    categorical: frozenset[int] = frozenset()  # the columns that have such a type
    is_frame: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def take_rows(self, rows: Array) -> "Table":
        objects = {at: values[rows] for at, values in self.objects.items()}
        return replace(self, rows=self.rows[rows], numbers=self.numbers[rows], objects=objects)

    def column(self, at: int) -> Column:
        names = self.columns.names or ()
        values = self.objects[at] if at in self.objects else self.numbers[:, at]
        origins = [(self.name, self.rows)]
        return Column(names[at] if names else at, values, origins, names, at in self.categorical)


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
    numbers = np.empty(X.shape)
    return Table(name, columns, np.arange(len(X)), numbers, _fill(numbers, dict(enumerate(X.T))))


def _read_frame(frame: nw.DataFrame[Any], name: str) -> Table:
    if 0 in frame.shape:
        raise ValueError(f"{name} has shape {frame.shape}. Pass at least one row and one column.")
    header = list(frame.columns)
    columns = columns_of(frame, len(header))
    numbers = np.full(frame.shape, np.nan)
    is_read = np.zeros(len(header), dtype=bool)
    if frame.implementation.is_pandas():
        # pandas keeps numbers in blocks, and is slow to hand them out one column at a time.
        native = frame.to_native()
        is_read = np.array([own.kind in "biuf" for own in native.dtypes.tolist()])
        block = native if is_read.all() else native.take(np.flatnonzero(is_read), axis=1)
        numbers[:, is_read] = block.to_numpy(float, na_value=np.nan)
        is_read &= ~(np.abs(numbers) > EXACT_INTEGERS).any(axis=0)
    values = {}
    categorical = set()
    for at in np.flatnonzero(~is_read).tolist():
        series = frame.get_column(header[at])
        dtype = series.dtype
        if dtype in (nw.Categorical, nw.Enum):
            categorical.add(at)
        is_plain = dtype.is_numeric() or dtype == nw.Boolean
        # Beside a missing value, integers would come as floats.
        is_plain &= not (dtype.is_integer() and (np.abs(series.to_numpy()) > EXACT_INTEGERS).any())
        values[at] = series.to_numpy() if is_plain else np.fromiter(series.to_list(), object)
    objects = _fill(numbers, values)
    return Table(
        name, columns, np.arange(len(frame)), numbers, objects, frozenset(categorical), True
    )


def _fill(numbers: Array, values: dict[int, Array]) -> dict[int, Array]:
    """Write each column of numbers into its place, and give the other columns as objects."""
    objects = {}
    for at, own in values.items():
        floats = _as_floats(own)
        numbers[:, at] = np.nan if floats is None else floats
        if floats is None:
            objects[at] = own if own.dtype == object else np.fromiter(own, object)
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
