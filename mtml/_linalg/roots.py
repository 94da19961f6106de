"""The inverse of a Cholesky factor, from matrix products.

SciPy's triangular solvers hold the GIL, so they would keep other threads waiting.
"""

import numpy as np

from .._kernels.roots import LEAF_ROWS, invert_leaf
from .._threads import in_threads
from .._types import Array

PANEL = 256  # rows of a product with a triangle, whose zeros are skipped


def inverse_root(K: Array, added: Array | float, n_threads: int = 1) -> Array:
    """The lower triangular R with Rᵀ R = (K + diag(added))⁻¹. K is (n, n), and is left as it was.

    Where rounding has left the sum not quite positive definite, the diagonal is raised until it is.
    """
    diagonal = K.diagonal().copy()
    root = np.zeros_like(K)
    try:
        for jitter in 0, *(np.finfo(K.dtype).eps * 30.0 ** np.arange(1, 11)):
            np.fill_diagonal(K, diagonal * (1 + jitter) + added)
            if _invert(K, root, n_threads):
                return root
    finally:
        np.fill_diagonal(K, diagonal)
    raise ValueError("A kernel matrix is not finite. Rescale the weights.")


def _invert(K: Array, root: Array, n_threads: int) -> bool:
    """Only the lower triangle of K is read."""
    if len(K) <= LEAF_ROWS:
        return invert_leaf(K, root)
    half = (len(K) + LEAF_ROWS) // (2 * LEAF_ROWS) * LEAF_ROWS
    first, last = root[:half, :half], root[half:, half:]
    if not _invert(K[:half, :half], first, n_threads):
        return False
    if len(last) <= PANEL:
        below = K[half:, :half] @ first.T
        is_positive = _invert(K[half:, half:] - below @ below.T, last, 1)
        np.matmul(last, below @ -first, out=root[half:, :half])
        return is_positive
    below = np.empty((len(last), half), K.dtype)
    carried = np.empty_like(below)
    rest = np.zeros_like(last)

    def by_columns(at: slice) -> None:
        np.matmul(K[half:, : at.stop], first[at, : at.stop].T, out=below[:, at])

    def carry(at: slice) -> None:
        np.matmul(below[:, at.start :], -first[at.start :, at], out=carried[:, at])

    def update(at: slice) -> None:
        rest[at, : at.stop] = K[half:, half:][at, : at.stop] - below[at] @ below[: at.stop].T

    def by_rows(at: slice) -> None:
        np.matmul(last[at, : at.stop], carried[: at.stop], out=root[half:, :half][at])

    in_threads(by_columns, _panels(half)[::-1], n_threads)
    in_threads(carry, _panels(half), n_threads)
    in_threads(update, _panels(len(last))[::-1], n_threads)
    if not _invert(rest, last, n_threads):
        return False
    in_threads(by_rows, _panels(len(last))[::-1], n_threads)
    return True


def _panels(size: int) -> list[slice]:
    return [slice(first, min(first + PANEL, size)) for first in range(0, size, PANEL)]
