"""Warnings about data that can be fitted, but perhaps not as the user hopes."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np
from scipy import sparse

from .._rows import spread
from .._types import Array, Matrix
from .matrices import Columns

# Euclidean neighbours ignore a typical column once another is this many times wider.
WIDEST_SPREAD = 1e3
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Not warnings.catch_warnings, which is process-wide and so unsafe with fits in several threads.
_gathered: ContextVar[dict[type[Warning], list[str]] | None] = ContextVar("gathered", default=None)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    if (gathered := _gathered.get()) is not None:
        gathered.setdefault(category, []).append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def gathered_warnings(ignoring: type[Warning] | None = None) -> Iterator[None]:
    """Merge what many inner fits pass to `warn` into one warning of each category."""
    gathered: dict[type[Warning], list[str]] = {}
    token = _gathered.set(gathered)
    try:
        yield
    finally:
        _gathered.reset(token)
    for category, messages in gathered.items():
        if category is not ignoring:
            warn(" ".join(list(dict.fromkeys(messages))[:3]), category)


def column_spreads(X: Matrix) -> Array:
    """The range of each column, in a sample of rows."""
    sample = X[spread(X.shape[0], 1 + (1 << 17) // min(X.shape[1], 512))]
    if sparse.issparse(X):
        return (sample.max(axis=0) - sample.min(axis=0)).toarray().ravel()
    return np.ptp(sample, axis=0)


def caution_about_units(X: Matrix, columns: Columns) -> None:
    caution_about_spreads([column_spreads(X)], columns)


def caution_about_spreads(parts: list[Array], columns: Columns) -> None:
    """``parts`` holds the `column_spreads` of each part of the rows."""
    spreads = np.max(parts, axis=0)
    varying = np.sort(spreads[spreads > 0]).astype(float)
    ratio = varying[-1] / varying[(len(varying) - 1) // 2] if len(varying) else 1
    if ratio > WIDEST_SPREAD:
        widest = int(np.argmax(spreads))
        warn(
            f"Column {repr(columns.names[widest]) if columns.names else widest} spreads "
            f"{ratio:.2g} times wider than a typical column, so it alone decides which rows "
            "start as neighbours. Scale the features first, for example with StandardScaler."
        )
