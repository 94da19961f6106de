"""The two passes of `softmax` for one segment whose dot products are all at hand.

``terms`` is (5, n): each row's squared norm less the log of its weight, its y, and then its offset,
mean and slope.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport log
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from .checks cimport require
from .simd cimport Softmax, SoftmaxRows, active_tiles, softmax_sums, softmax_weights

cdef enum:
    CHUNK = 512


cdef int check(floating[:, ::1] gram, floating[:, ::1] terms) except -1:
    return require(1 < gram.shape[0] == gram.shape[1] == terms.shape[1] and terms.shape[0] == 5,
                   "five terms for each of two or more rows")


def normalise(floating[:, ::1] gram, floating[:, ::1] terms, bint are_numbers, int n_threads):
    """Fill in the offsets and the means. The diagonal of ``gram`` is overwritten."""
    check(gram, terms)
    cdef int64_t i, n = gram.shape[0]
    for i in prange(n, nogil=True, num_threads=n_threads):
        normalise_row(&gram[i, 0], i, n, &terms[0, 0], are_numbers)


cdef void normalise_row(
    floating* dots, int64_t i, int64_t n, floating* terms, bint are_numbers
) noexcept nogil:
    cdef floating chunk[CHUNK]
    cdef int64_t count, j = 0
    dots[i] = <floating>(-1e36 if floating is float else -1e300)  # so that it never picks itself
    cdef Softmax sums = Softmax(dots[i], 0, 0)
    while j < n:
        count = min(<int64_t>CHUNK, n - j)
        memcpy(chunk, dots + j, count * sizeof(floating))
        softmax_sums(active_tiles(), &chunk[0], count, terms[i], terms + j, terms[n + i],
                     terms + n + j, are_numbers, &sums)
        j += count
    terms[2 * n + i] = <floating>(-sums.peak - log(sums.all))
    terms[3 * n + i] = <floating>(sums.same / sums.all)


def weigh(floating[:, ::1] gram, floating[:, ::1] terms, bint are_numbers, int n_threads):
    """Turn ``gram`` into the slopes in each squared distance. Returns each row's sum: (n,)."""
    check(gram, terms)
    cdef int64_t i, n = gram.shape[0]
    cdef SoftmaxRows rows = SoftmaxRows(
        &terms[0, 0], &terms[1, 0], &terms[2, 0], &terms[3, 0], &terms[4, 0], are_numbers)
    result = np.zeros(n)
    cdef double[::1] sums = result
    for i in prange(n, nogil=True, num_threads=n_threads):
        softmax_weights(active_tiles(), &gram[i, 0], i, 0, n, &rows, &sums[i])
    return result
