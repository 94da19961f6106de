"""The soft neighbours of `softmax`, over listed pairs alone, with distances by subtraction."""

import numpy as np

from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .checks cimport require
from .links cimport Links
from .sharing cimport threads_for
from .simd cimport Softmax, SoftmaxRows, Tiles, active_tiles

cdef enum:
    CHUNK = 128  # partners gathered at once


cdef struct Row:  # one cache line
    Softmax sums
    double norm  # minus the log of its weight
    double label
    double offset
    double mean
    double slope


cdef class NearMeans:
    """For Z of shape (n, rank): `add` each batch of pairs, take the `means`, then `pull` each.

    Every row needs a partner. The bits depend on where the batches are cut.

    Attributes
    ----------
    nearest : (n,) each row's nearest partner so far
    gradient : (n, rank)
    """

    cdef const double[:, ::1] Z
    cdef double[:, ::1] table, gradient_view
    cdef double[::1] least
    cdef int64_t[::1] nearest_view
    cdef bint are_numbers
    cdef int n_threads
    cdef readonly object nearest, gradient

    def __init__(self, Z, y, bint are_numbers, weights, int n_threads):
        self.Z, self.are_numbers, self.n_threads = Z, are_numbers, n_threads
        require(len(Z) == len(y) == len(weights) and Z.shape[1] > 0, "a y and a w for each row")
        self.table = table = np.zeros((len(Z), sizeof(Row) // sizeof(double)))
        table[:, 0], table[:, 3], table[:, 4] = -1e300, -np.log(weights), y
        self.least = np.full(len(Z), INFINITY)
        self.nearest_view = self.nearest = np.full(len(Z), -1)
        self.gradient_view = self.gradient = np.zeros_like(Z)

    def add(self, Links links not None):
        cdef int64_t r, n_rows = self.check(links)
        for r in prange(n_rows, nogil=True, schedule="dynamic", chunksize=32,
                        num_threads=threads_for(64 * links.n_pairs, self.n_threads)):
            self.add_row(links.first_row + r, &links.others[links.starts[r]],
                         links.starts[r + 1] - links.starts[r])

    def means(self):
        """Ends the first pass. The result is (n,)."""
        table = np.asarray(self.table)
        table[:, 5] = -table[:, 0] - np.log(table[:, 1])
        table[:, 6] = table[:, 2] / table[:, 1]
        return table[:, 6].copy()

    def set_slopes(self, slopes):
        """Begins the second pass, for the gradient of ``slopes @ means``."""
        np.asarray(self.table)[:, 7] = slopes

    def pull(self, Links links not None):
        cdef int64_t r, n_rows = self.check(links)
        for r in prange(n_rows, nogil=True, schedule="dynamic", chunksize=32,
                        num_threads=threads_for(64 * links.n_pairs, self.n_threads)):
            self.pull_row(links.first_row + r, &links.others[links.starts[r]],
                          links.starts[r + 1] - links.starts[r])

    cdef int64_t check(self, Links links) except -1:
        cdef int64_t n_rows = links.starts.shape[0] - 1
        require(links.first_row + n_rows <= self.Z.shape[0], "links among these rows")
        return n_rows

    cdef void add_row(self, int64_t i, const int32_t* others, int64_t count) noexcept nogil:
        cdef const Tiles* tiles = active_tiles()
        cdef Row* rows = <Row*>&self.table[0, 0]
        cdef const double* Z = &self.Z[0, 0]
        cdef double dots[CHUNK]
        cdef double norms[CHUNK]
        cdef double labels[CHUNK]
        cdef double distance, least = self.least[i]
        cdef int64_t p, j, n, rank = self.Z.shape[1], nearest = self.nearest_view[i]
        while count > 0:
            n = min(<int64_t>CHUNK, count)
            for p in range(n):
                j = others[p]
                distance = tiles.f64.squared_distance(Z + i * rank, Z + j * rank, rank)
                dots[p], norms[p], labels[p] = -distance / 2, rows[j].norm, rows[j].label
                if distance < least:
                    least, nearest = distance, j
            tiles.f64.softmax_sums(dots, n, rows[i].norm, norms, rows[i].label, labels,
                                   self.are_numbers, &rows[i].sums)
            others, count = others + n, count - n
        self.least[i], self.nearest_view[i] = least, nearest

    cdef void pull_row(self, int64_t i, const int32_t* others, int64_t count) noexcept nogil:
        cdef const Tiles* tiles = active_tiles()
        cdef const Row* rows = <Row*>&self.table[0, 0]
        cdef const double* Z = &self.Z[0, 0]
        cdef double dots[CHUNK]
        cdef const double* partners[CHUNK]
        cdef double terms[5][CHUNK + 1]  # of the partners, and last of the row itself
        cdef SoftmaxRows gathered = SoftmaxRows(
            &terms[0][0], &terms[1][0], &terms[2][0], &terms[3][0], &terms[4][0], self.are_numbers)
        cdef double unused = 0
        cdef int64_t p, n, rank = self.Z.shape[1]
        gather(rows + i, &terms[0][CHUNK])
        while count > 0:
            n = min(<int64_t>CHUNK, count)
            for p in range(n):
                partners[p] = Z + others[p] * rank
                dots[p] = -tiles.f64.squared_distance(Z + i * rank, partners[p], rank) / 2
                gather(rows + others[p], &terms[0][p])
            if tiles.f64.softmax_weights(dots, CHUNK, 0, n, &gathered, &unused):
                for p in range(n):
                    dots[p] *= 2
                tiles.f64.add_differences(&self.gradient_view[i, 0], Z + i * rank, partners, dots, n,
                                          rank)
            others, count = others + n, count - n


cdef inline void gather(const Row* row, double* column) noexcept nogil:
    column[0] = row.norm
    column[CHUNK + 1] = row.label
    column[2 * (CHUNK + 1)] = row.offset
    column[3 * (CHUNK + 1)] = row.mean
    column[4 * (CHUNK + 1)] = row.slope
