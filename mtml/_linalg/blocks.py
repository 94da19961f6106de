"""Products that are large on every side, where BLAS's packing beats the tiles.

Each block is one serial call, and the cuts depend on the shapes alone, so threads change no bit.
"""

import numpy as np

from .._kernels.batches import batches
from .._threads import in_threads
from .._types import Array

# From this size on every side, a product belongs here.
LEAST_SIDE = 128
BLOCK_ROWS = 400


def _cuts(n_rows: int) -> list[slice]:
    n_blocks = 2 * -(-n_rows // (2 * BLOCK_ROWS))
    return [slice(*bounds) for bounds in batches(n_rows, -(-n_rows // n_blocks))]


def product(A: Array, B: Array, n_threads: int, out: Array | None = None) -> Array:
    """``A @ B``, from (m, k) and (k, n) of one precision to (m, n)."""
    result = np.empty((len(A), B.shape[1]), A.dtype) if out is None else out
    in_threads(lambda rows: np.matmul(A[rows], B, out=result[rows]), _cuts(len(A)), n_threads)
    return result


def gram(Z: Array, n_threads: int, out: Array) -> Array:
    """``Z @ Z.T`` into ``out``, from (n, rank) to (n, n), for about half the work."""

    def fill(rows: slice) -> None:
        np.matmul(Z[rows], Z[: rows.stop].T, out=out[rows, : rows.stop])
        out[: rows.start, rows] = out[rows, : rows.start].T

    in_threads(fill, _cuts(len(Z))[::-1], n_threads)
    return out
