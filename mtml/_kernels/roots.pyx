"""The inverse Cholesky factor of a small block, which is where `_linalg.roots` stops dividing.

LAPACK's overhead, and the GIL around it, would cost more than the arithmetic.
"""

from cython cimport floating
from libc.math cimport sqrt

from .checks cimport require

cdef enum:
    MOST_ROWS = 32

LEAF_ROWS = MOST_ROWS


def invert_leaf(const floating[:, :] K, floating[:, :] root):
    """Set ``root`` to L⁻¹, where L Lᵀ = K. False if K is not positive definite.

    It reads the lower triangle of K, writes that of ``root``, and works in float64.
    """
    cdef int i, j, k, n = K.shape[0]
    require(K.shape[1] == root.shape[0] == root.shape[1] == n <= MOST_ROWS, "small square blocks")
    # Gaussian elimination on [K | I], whose rows end as [Lᵀ | L⁻¹].
    cdef double left[MOST_ROWS][MOST_ROWS]
    cdef double right[MOST_ROWS][MOST_ROWS]
    cdef double factor
    cdef bint is_positive = True
    with nogil:
        for i in range(n):
            for j in range(i + 1):
                left[j][i] = K[i, j]
                right[i][j] = i == j
        for k in range(n):
            if not left[k][k] > 0:
                is_positive = False
                break
            factor = 1 / sqrt(left[k][k])
            for j in range(k, n):
                left[k][j] *= factor
            for j in range(k + 1):
                right[k][j] *= factor
                root[k, j] = right[k][j]
            for i in range(k + 1, n):
                factor = left[k][i]
                for j in range(i, n):
                    left[i][j] -= factor * left[k][j]
                for j in range(k + 1):
                    right[i][j] -= factor * right[k][j]
    return is_positive
