"""Feature matrices."""

import mmap
from dataclasses import dataclass
from importlib.util import find_spec
from operator import ne
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._types import Matrix
from .ids import spelled

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
SCANNED_VALUES = 1 << 17  # read twice, so a block should stay in cache


def headers_of(X: Any) -> list[Any]:
    """What heads each column of a frame from pandas, polars or Arrow. Other inputs have none."""
    if type(X) is np.ndarray or not nw.dependencies.is_into_dataframe(X):
        return []
    return list(X.columns if hasattr(X, "iloc") else nw.from_native(X).columns)


@saved(
    "mtml.Columns",
    count=Field("count", checks.size("n_features")),
    names=Field("names", checks.optional(checks.instance(tuple))),
    numbers=Field("numbers", checks.optional(checks.instance(tuple)), None),
)
@dataclass(frozen=True)
class Columns:
    """How many columns a matrix has, and their headers if it is a frame."""

    count: int
    names: tuple[str, ...] | None  # scikit-learn's feature names, which must all be text
    numbers: tuple[str, ...] | None = None  # any other headers, as text

    @classmethod
    def of(cls, X: Any, count: int) -> "Columns":
        headers = headers_of(X)
        if len(headers) != count:
            return cls(count, None)
        if all(isinstance(header, str) for header in headers):
            return cls(count, tuple(map(str, headers)))
        return cls(count, None, tuple(map(spelled, headers)))

    @property
    def headers(self) -> tuple[str, ...]:
        return self.names or self.numbers or ()

    @property
    def _is_named(self) -> bool:
        """Headers that count from 0 are pandas' stand-ins, and say only where a column stood."""
        return bool(self.names) or self.headers not in ((), tuple(map(str, range(self.count))))

    def select(self, X: Any) -> Any:
        """These columns of a frame, in this order. Any other X is left for `check` to judge."""
        given = Columns.of(X, len(headers_of(X)))
        if not given.headers or given.headers == self.headers:
            return X
        wanted, found = self._comparable(given)
        place = {header: at for at, header in enumerate(found)}
        has_each_once = bool(wanted) and set(wanted) <= set(place) and len(place) == given.count
        if not has_each_once or not (self._is_named or self.count == given.count):
            return X
        at = [place[header] for header in wanted]
        return X.iloc[:, at] if hasattr(X, "iloc") else nw.from_native(X)[:, at].to_native()

    def _comparable(self, given: "Columns") -> tuple[list[str], list[str]]:
        """The headers of both, spelled so that the number 450 equals the text "450.0"."""
        spell = str if self.names and given.names else spelled
        return list(map(spell, self.headers)), list(map(spell, given.headers))

    def _verify_saved(self) -> None:
        for headers in filter(None, (self.names, self.numbers)):
            are_text = all(isinstance(header, str) for header in headers)
            checks.require(are_text and len(headers) == self.count, "has the wrong names")

    def check(self, given: "Columns", what: str, owner: str) -> None:
        """Raise unless ``given`` are these columns. Names are compared if both have them."""
        if given._is_named and self._is_named and ne(*self._comparable(given)):
            wanted, found = self._comparable(given)
            missing = [name for name in wanted if name not in found]
            unknown = [name for name in found if name not in wanted]
            faults = [f"{missing[:5]} are missing"] * bool(missing)
            faults += [f"{unknown[:5]} are new"] * bool(unknown)
            raise ValueError(
                f"The columns of {what} differ from those that {owner} expects: "
                f"{' and '.join(faults) or 'their order has changed'}. "
                f"Select the same columns in the same order, starting {wanted[:5]}."
            )
        if self.count != given.count:
            raise ValueError(
                f"{what} has {given.count} features, but {owner} is expecting {self.count} "
                "features as input. Pass the same columns."
            )


def read_like(X: Any, columns: Columns, owner: str, name: str = "X", **options: bool) -> Matrix:
    """`read_matrix`, for rows that must have these columns."""
    matrix, found = read_matrix(columns.select(X), name, **options)
    columns.check(found, name, owner)
    return matrix


def saved_columns(width: str) -> checks.Check:
    """The check of saved `Columns`, whose count is the size ``width``."""

    def check(value: object, sizes: checks.Sizes) -> None:
        if not isinstance(value, Columns):
            raise ValueError("holds no columns")
        sizes.bind(width, value.count)

    return check


def with_names(X: Matrix, columns: Columns) -> Any:
    """X as a table again if its columns had names, for an estimator that looks at them."""
    if columns.names is None or sparse.issparse(X):
        return X
    library: Any = next(filter(find_spec, ("pandas", "polars", "pyarrow")))
    return nw.from_numpy(X, list(columns.names), backend=library).to_native()


def check_container(X: Any, name: str) -> None:
    """Refuse the two forms of X that would be misread in silence."""
    if isinstance(X, list | tuple) and X and getattr(X[0], "ndim", 0) == 2:
        raise ValueError(
            f"{name} is a list of matrices, which cross-validation would split by task. "
            "Pass a dict {task: matrix}, or one matrix with task=."
        )
    if np.ma.is_masked(X):
        raise ValueError(f"{name} has masked values. Fill them in, or drop their rows.")


def read_matrix(X: Any, name: str = "X", keeps_half: bool = False) -> tuple[Matrix, Columns]:
    """X as a finite, C-ordered or CSR matrix of floats. It is copied only if it is not one.

    It has shape (n_samples, n_features). With ``keeps_half``, it may be float16.
    """
    check_container(X, name)
    is_single = getattr(getattr(X, "dtype", None), "char", None) == "f"
    dtype = np.float32 if is_single else [np.float64, np.float32, *[np.float16] * keeps_half]
    matrix = X
    # check_array would take longer than a small query does, only to hand such an array back.
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS):
        matrix = check_array(
            X, accept_sparse="csr", dtype=dtype, order="C", ensure_all_finite=False, input_name=name
        )
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        matrix.check_format()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    else:
        matrix = np.require(matrix, requirements=["C", "A"])
    columns = Columns.of(X, matrix.shape[1])
    _check_values(matrix, columns, name)
    return matrix, columns


def is_memory_mapped(X: Matrix) -> bool:
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def _check_values(X: Matrix, columns: Columns, name: str) -> None:
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    limits = np.finfo(np.result_type(X.dtype, np.float32))
    # Headroom for sums of squares over many rows and columns; float32 is summed in float64.
    largest = np.sqrt(limits.max) * (1e-10 if X.dtype == np.float64 else 1)
    peak = 0.0
    for first, stop in batches(len(values), SCANNED_VALUES):
        block = values[first:stop].astype(limits.dtype, copy=False)
        low = block.min()
        high = block.max()
        if not -largest < low <= high < largest:
            at = first + int(np.argmin(np.abs(block) < largest))
            raise ValueError(_describe_fault(X, at, values[at], columns, name))
        peak = max(peak, -low, high)
    if 0 < peak < 1 / largest:
        raise ValueError(
            f"The largest value in {name} is {peak:.3g}, whose square underflows {X.dtype}. "
            "Rescale the features."
        )


def _describe_fault(X: Matrix, at: int, value: float, columns: Columns, name: str) -> str:
    if sparse.issparse(X):
        row = np.searchsorted(X.indptr, at, side="right") - 1
        column = X.indices[at]
    else:
        row, column = divmod(at, X.shape[1])
    where = f"at row {row}, column {repr(columns.names[column]) if columns.names else column}"
    if np.isnan(value):
        return f"{name} contains NaN {where}. Impute missing values, or drop their rows."
    if np.isinf(value):
        return f"{name} contains infinity {where}. Replace it, or drop its row."
    return (
        f"{name} contains {value:.3g} {where}, whose square overflows {X.dtype} sums. "
        "Rescale the features."
    )
