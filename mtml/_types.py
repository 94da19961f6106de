"""Type aliases used across the layers."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
# A C-ordered float32 or float64 array, or a canonical SciPy CSR array of either.
Matrix: TypeAlias = Any

# What users pass. A DataFrame or a Series is an ArrayLike, as is the result of `stack_tasks`.
MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
Id: TypeAlias = str | int | float | date | UUID | np.generic  # of a task or a class
# Keys are task ids. Mapping is invariant in them, so `Id` there would refuse a dict[str, _].
MatrixByTask: TypeAlias = Mapping[Any, MatrixLike]
TaskMatrices: TypeAlias = MatrixLike | MatrixByTask
TaskValues: TypeAlias = ArrayLike | Mapping[Any, ArrayLike | None]
TaskIds: TypeAlias = Id | ArrayLike  # one for all rows, or one for each
Seed: TypeAlias = int | np.random.RandomState | None
FilePath: TypeAlias = str | os.PathLike[str]
AlignedRows: TypeAlias = MatrixByTask | Sequence[MatrixByTask]
Preprocessor: TypeAlias = ArrayLike | Callable[[Array], ArrayLike]
