"""The inverse of a Cholesky factor, from matrix products.

SciPy's triangular solvers hold the GIL, so they would keep other threads waiting.
"""

import numpy as np

from .._types import Array

LEAF = 40  # rows, up to which LAPACK's own inverse is the quicker


def inverse_root(K: Array, added: Array | float) -> Array:
    """The lower triangular R with Rᵀ R = (K + diag(added))⁻¹. K is (n, n), and is left as it was.

    Where rounding has left the sum not quite positive definite, the diagonal is raised until it is.
    """
    diagonal = K.diagonal().copy()
    root = np.zeros_like(K)
    try:
        for jitter in 1e-12 * 100.0 ** np.arange(7):
            np.fill_diagonal(K, diagonal * (1 + jitter) + added)
            try:
                _invert(K, root)
                return root
            except np.linalg.LinAlgError:
                continue
    finally:
        np.fill_diagonal(K, diagonal)
    raise ValueError("A kernel matrix is not finite. Rescale the weights.")


def _invert(K: Array, root: Array) -> None:
    if len(K) <= LEAF:
        root[:] = np.linalg.inv(np.linalg.cholesky(K))
        return
    half = len(K) // 2
    first, last = root[:half, :half], root[half:, half:]
    _invert(K[:half, :half], first)
    below = K[half:, :half] @ first.T
    _invert(K[half:, half:] - below @ below.T, last)
    np.matmul(last, below @ -first, out=root[half:, :half])
