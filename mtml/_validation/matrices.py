"""Feature matrices."""

import mmap
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._types import Matrix

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
SCANNED_VALUES = 1 << 17  # read twice, so a block should stay in cache


@saved(
    "mtml.Columns",
    count=Field("count", checks.size("n_features")),
    names=Field("names", checks.optional(checks.instance(tuple))),
)
@dataclass(frozen=True)
class Columns:
    """How many columns a matrix has, and their names if it is a table with text headers."""

    count: int
    names: tuple[str, ...] | None

    @classmethod
    def of(cls, X: Any, count: int) -> "Columns":
        names = tuple(getattr(X, "columns", ()))
        named = len(names) == count and all(isinstance(name, str) for name in names)
        return cls(count, tuple(map(str, names)) if named else None)

    def _verify_saved(self) -> None:
        if self.names is not None:
            are_text = all(isinstance(name, str) for name in self.names)
            checks.require(are_text and len(self.names) == self.count, "has the wrong names")

    def check(self, given: "Columns", what: str, owner: str) -> None:
        """Raise unless ``given`` are these columns. Names are compared if both have them."""
        if self.names and given.names and self.names != given.names:
            missing = [name for name in self.names if name not in given.names]
            unknown = [name for name in given.names if name not in self.names]
            faults = [f"{missing[:5]} are missing"] * bool(missing)
            faults += [f"{unknown[:5]} are new"] * bool(unknown)
            raise ValueError(
                f"The columns of {what} differ from those that {owner} expects: "
                f"{' and '.join(faults) or 'their order has changed'}. "
                f"Select the same columns in the same order, starting {list(self.names[:5])}."
            )
        if self.count != given.count:
            raise ValueError(
                f"{what} has {given.count} features, but {owner} is expecting {self.count} "
                "features as input. Pass the same columns."
            )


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
    if find_spec("pandas"):
        return import_module("pandas").DataFrame(X, columns=columns.names, copy=False)
    return import_module("polars").from_numpy(X, columns.names, orient="row")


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
