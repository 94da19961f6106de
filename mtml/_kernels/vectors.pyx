"""The solver's arithmetic on whole vectors, which with many tasks outgrow the cache."""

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
    require(x.shape[0] == y.shape[0] == q.shape[0], "vectors of one length")
    return sum_pieces(&q[0], weight, &x[0], &y[0], q.shape[0], n_threads)


def dot(const double[::1] x, const double[::1] y, int n_threads):
    require(x.shape[0] == y.shape[0], "vectors of one length")
    return sum_pieces(<double*>&x[0], 0, NULL, &y[0], x.shape[0], n_threads)


def combined(double a, const double[::1] x, double b, const double[::1] y, int n_threads):
    """``a * x + b * y``"""
    cdef int64_t i, size = x.shape[0]
    require(y.shape[0] == size, "vectors of one length")
    result = np.empty(size)
    cdef double[::1] out = result
    for i in prange(size, nogil=True, schedule="static",
                    num_threads=threads_for(size // 2, n_threads)):
        out[i] = a * x[i] + b * y[i]
    return result


def divide_rows(const double[:, ::1] X, const double[::1] divisors, double[:, ::1] out, int n_threads):
    cdef int64_t i, k, n_rows = X.shape[0], width = X.shape[1]
    require(divisors.shape[0] == out.shape[0] == n_rows and out.shape[1] == width,
            "a divisor and room for each row")
    for i in prange(n_rows, nogil=True, schedule="static",
                    num_threads=threads_for(n_rows * width // 2, n_threads)):
        for k in range(width):
            out[i, k] = X[i, k] / divisors[i]


cdef object sum_pieces(
    double* q, double weight, const double* x, const double* y, int64_t size, int n_threads
):
    """``q @ y``, after ``weight * x`` is added to q, unless x is null."""
    cdef int64_t piece, first, n_pieces = (size + PIECE - 1) // PIECE
    cdef double[::1] sums = np.empty(n_pieces)
    cdef double total = 0
    for piece in prange(n_pieces, nogil=True, schedule="static",
                        num_threads=threads_for(size // 2, n_threads)):
        first = piece * PIECE
        sums[piece] = add_and_dot_piece(q + first, weight, x if x == NULL else x + first, y + first,
                                        min(<int64_t>PIECE, size - first))
    for piece in range(n_pieces):
        total += sums[piece]
    return total


cdef double add_and_dot_piece(
    double* q, double weight, const double* x, const double* y, int64_t size
) noexcept nogil:
    cdef double sums[LANES]
    cdef double total = 0
    cdef int64_t i, lane
    if x != NULL:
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
