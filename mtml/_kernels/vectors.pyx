"""The step of L-BFGS's recursion. With many tasks its vectors outgrow the cache."""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int64_t

from .checks cimport require
from .sharing cimport threads_for

cdef enum:
    PIECE = 2048  # values that stay in L1 between the two loops
    LANES = 8  # independent sums, which the compiler may keep in vectors


def add_and_dot(
    double[::1] q, double weight, const double[::1] x, const double[::1] y, int n_threads
):
    """Add ``weight * x`` to q, and return ``q @ y``, in one pass over memory."""
    cdef int64_t piece, size = q.shape[0], n_pieces = (size + PIECE - 1) // PIECE
    require(x.shape[0] == y.shape[0] == size, "vectors of one length")
    cdef double[::1] sums = np.empty(n_pieces)
    cdef double total = 0
    for piece in prange(n_pieces, nogil=True, schedule="static",
                        num_threads=threads_for(size // 2, n_threads)):
        sums[piece] = add_and_dot_piece(&q[piece * PIECE], weight, &x[piece * PIECE],
                                        &y[piece * PIECE], min(<int64_t>PIECE, size - piece * PIECE))
    for piece in range(n_pieces):
        total += sums[piece]
    return total


cdef double add_and_dot_piece(
    double* q, double weight, const double* x, const double* y, int64_t size
) noexcept nogil:
    cdef double sums[LANES]
    cdef double total = 0
    cdef int64_t i, lane
    for i in range(size):
        q[i] += weight * x[i]
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(size // LANES):
        for lane in range(LANES):
            sums[lane] += q[i * LANES + lane] * y[i * LANES + lane]
    for i in range(size - size % LANES, size):
        total += q[i] * y[i]
    for lane in range(LANES):
        total += sums[lane]
    return total
