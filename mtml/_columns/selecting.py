"""Taking one column out of a table."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._text import listed
from .._types import Array


def split_column(X: Any, column: Any) -> tuple[Any, Array]:
    """X without the column, and the column. A string is a name; an integer, a position.

    The results are (n_samples, n_features) and (n_samples,).
    """
    names = list(getattr(X, "columns", ()))
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif not names:
        # A list that mixes ids with numbers must not be turned into text.
        X = np.asarray(X, object if isinstance(X, list) else None)
    width = X.shape[1] if X.ndim == 2 else 0
    if isinstance(column, str) and names.count(column) == 1:
        at = names.index(column)
    elif isinstance(column, Integral) and -width <= int(column) < width:
        at = int(column) % width
    else:
        found = f"its columns are {listed(names)}" if names else f"it has {width} unnamed columns"
        raise ValueError(f"X needs one task column {column!r}, but {found}.")
    rest = np.delete(np.arange(width), at)
    cells = getattr(X, "iloc", X)
    task = cells[:, [at]].toarray().ravel() if sparse.issparse(X) else np.asarray(cells[:, at])
    return cells[:, rest], task
