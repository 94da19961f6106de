"""A 64-bit hash of each row's values: the sum, over its non-zero cells, of a mix of value and column.

So a row has one hash whether it is dense or sparse, and whether its values are held in float32 or,
exactly the same, in float64. The mix is the finaliser of SplitMix64 (Steele, Lea and Flood 2014).
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from .batches import batches

from .checks cimport index, require
from .sharing cimport threads_for

cdef enum:
    BATCH_CELLS = 1 << 24  # between two checks for Ctrl-C


cdef inline uint64_t cell_hash(double value, uint64_t column) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(double))
    bits += (column + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    # A product, as a branch on the zeros of images and counts would often be mispredicted.
    return (bits ^ (bits >> 31)) * <uint64_t>(value != 0)


def dense_hashes(const floating[:, ::1] X, int n_threads):
    """The hash of each row of X, of shape (n_samples,)."""
    cdef int64_t row, column, first, stop, width = X.shape[1]
    result = np.zeros(X.shape[0], np.uint64)
    cdef uint64_t[::1] hashes = result
    cdef uint64_t total
    n_threads = threads_for(X.shape[0] * width, n_threads)
    for first, stop in batches(X.shape[0], n_threads + BATCH_CELLS // (1 + width)):
        for row in prange(first, stop, nogil=True, num_threads=n_threads):
            total = 0
            for column in range(width):
                total = total + cell_hash(X[row, column], column)
            hashes[row] = total
    return result


def sparse_hashes(const floating[::1] values, const index[::1] columns, const int64_t[::1] starts):
    """The same for the parts of a CSR matrix that names no cell twice."""
    cdef int64_t row, at, n_rows = starts.shape[0] - 1
    require(values.shape[0] == columns.shape[0], "a column for each value")
    result = np.zeros(n_rows, np.uint64)
    cdef uint64_t[::1] hashes = result
    for row in range(n_rows):
        require(0 <= starts[row] and starts[row + 1] <= values.shape[0], "rows in range")
        for at in range(starts[row], starts[row + 1]):
            hashes[row] += cell_hash(values[at], columns[at])
    return result
