"""Principal axes, from a scatter matrix that need never be formed."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._types import Array

# Up to this width a width x width matrix is cheap; beyond it none is formed.
WIDEST_EXACT = 1024
OVERSAMPLING = 10
POWER_STEPS = 6


def principal_axes(
    scatter: Callable[[Array | None], Array],
    n_features: int,
    rank: int,
    random_state: np.random.RandomState,
) -> Array:
    """The ``rank`` axes of most variance, as rows; zeros stand for any that the data lacks.

    ``scatter(None)`` is the matrix and ``scatter(basis)`` is ``basis`` times it. Wide data gets
    a randomised estimate.
    The result is (rank, n_features).
    """
    if n_features <= WIDEST_EXACT:
        variances, axes = linalg.eigh(scatter(None), driver="evd")
        return _spanned(variances, axes.T, rank)
    image = random_state.standard_normal((min(rank + OVERSAMPLING, n_features), n_features))
    for _ in range(POWER_STEPS + 1):
        basis = linalg.qr(image.T, mode="economic")[0].T
        image = scatter(basis)
    variances, rotation = linalg.eigh(image @ basis.T)
    return _spanned(variances, rotation.T @ basis, rank)


def _spanned(variances: Array, axes: Array, rank: int) -> Array:
    """The leading axes, from an ascending list. Those of no variance are arbitrary, so zero."""
    kept = axes[variances > 1e-13 * max(variances[-1], 0)][::-1][:rank]
    return np.pad(kept, ((0, rank - len(kept)), (0, 0)))


def square_root(M: Array) -> Array:
    """L with L'L = M, the most stretched row first, for one matrix or a stack of them.

    Each is (n_features, n_features).
    """
    scales, axes = np.linalg.eigh(M)
    return (axes * np.sqrt(np.maximum(scales, 0))[..., None, :]).mT[..., ::-1, :]
