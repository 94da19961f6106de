"""Soft neighbours inside each segment, in memory linear in the rows.

Row i picks j with probability p_ij ∝ w_j exp(-|z_i - z_j|²), and its mean is the share that goes to
its own class or, if y holds numbers, Σ_j p_ij y_j. The first pass keeps a running peak for each
row, so nothing overflows; the second works the distances out again rather than store them.
"""

import numpy as np

from cython.parallel cimport prange
from libc.math cimport log
from libc.stdint cimport int64_t

from .batches import batches

from .checks cimport check_starts, require
from .sharing cimport threads_for
from .simd cimport Softmax, SoftmaxRows, Tiles, active_tiles
from .tiling cimport (
    STRIP, TILE, Points, add_weighted_rows, dot_tile, finish_strip, list_strips,
)

cdef double NOWHERE = -1e300  # the dot product that keeps a row from picking itself
cdef enum:
    BAND = 6  # rows that skip a tile together: one register tile


cdef class NeighbourMeans:
    """The first pass, over Z of shape (n, rank). Segments need two rows or more.

    Attributes
    ----------
    means : (n,)
    """

    cdef const double[:, ::1] rows, columns
    cdef const double[::1] norms, labels
    cdef double[::1] offsets, mean_view
    cdef const int64_t[:, ::1] strips
    cdef Points points
    cdef int64_t step
    cdef int n_threads
    cdef bint are_numbers
    cdef readonly object means

    def __init__(self, Z, y, bint are_numbers, weights, const int64_t[::1] starts, int n_threads):
        self.are_numbers = are_numbers
        self.rows = Z
        self.columns = Z.T.copy()
        self.labels = y.astype(float)
        cdef int64_t s, first, stop, n = self.rows.shape[0], rank = self.rows.shape[1]
        require(n == self.labels.shape[0] == len(weights) and rank > 0, "a y and a w for each row")
        check_starts(starts, n)
        require(np.diff(starts).min() > 1, "two rows in each segment")
        # Through the norms, a pair's logit gains log w_i + log w_j. The first cancels in row i.
        self.norms = np.einsum("ij,ij->i", Z, Z) - np.log(weights)
        self.points = Points(
            &self.rows[0, 0], &self.columns[0, 0], &self.norms[0], &self.labels[0], n, rank)
        self.strips = list_strips(starts)
        self.mean_view = self.means = np.empty(n)
        self.offsets = np.empty(n)
        cdef int64_t row_work = np.diff(starts).max() * (rank + 32)
        self.n_threads = threads_for(n * row_work // 16, n_threads)
        self.step = self.n_threads * (2 + (1 << 24) // row_work)
        for first, stop in batches(self.strips.shape[0], self.step):
            for s in prange(first, stop, nogil=True, schedule="dynamic", num_threads=self.n_threads):
                normalise(&self.points, &self.strips[s, 0], self.are_numbers, &self.offsets[0],
                          &self.mean_view[0])

    def gradient(self, const double[::1] slopes):
        """The second pass: the gradient of ``slopes @ means`` in Z."""
        require(slopes.shape[0] == self.points.n, "a slope for each row")
        result = np.zeros((self.points.n, self.points.rank))
        cdef double[:, ::1] gradient = result
        cdef SoftmaxRows rows = SoftmaxRows(
            &self.norms[0], &self.labels[0], &self.offsets[0], &self.mean_view[0], &slopes[0],
            self.are_numbers)
        cdef int64_t s, first, stop
        for first, stop in batches(self.strips.shape[0], self.step):
            for s in prange(first, stop, nogil=True, schedule="dynamic", num_threads=self.n_threads):
                pull(&self.points, &self.strips[s, 0], &rows, &gradient[0, 0])
        return result


cdef void dots_without_self(
    const Points* Z, int64_t i, int64_t m, int64_t j, int64_t n, double* tile
) noexcept nogil:
    cdef int64_t row
    dot_tile(active_tiles(), Z, i, m, j, n, tile)
    for row in range(max(i, j), min(i + m, j + n)):
        tile[(row - i) * TILE + row - j] = NOWHERE


cdef void normalise(
    const Points* Z, const int64_t* strip, bint are_numbers, double* offsets, double* means
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef double tile[STRIP * TILE]
    cdef Softmax sums[STRIP]
    cdef int64_t row, n, done = 0, i = strip[0], m = strip[1], size = strip[3] - strip[2]
    # Starting at the strip's own tile finds a high peak early, and so skips more.
    cdef int64_t j = i - (i - strip[2]) % TILE
    for row in range(m):
        sums[row] = Softmax(NOWHERE, 0, 0)
    while done < size:
        n = min(<int64_t>TILE, strip[3] - j)
        dots_without_self(Z, i, m, j, n, tile)
        for row in range(m):
            tiles.softmax_sums(tile + row * TILE, n, Z.norms[i + row], Z.norms + j,
                               Z.labels[i + row], Z.labels + j, are_numbers, sums + row)
        done += n
        j = j + n if j + n < strip[3] else strip[2]
    for row in range(m):
        offsets[i + row] = -sums[row].peak - log(sums[row].all)
        means[i + row] = sums[row].same / sums[row].all


cdef void pull(
    const Points* Z, const int64_t* strip, const SoftmaxRows* rows, double* gradient
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef double tile[STRIP * TILE]
    cdef double weight_sums[STRIP]
    cdef int64_t row, band, size, n, i = strip[0], m = strip[1], j = strip[2]
    cdef bint matters
    for row in range(m):
        weight_sums[row] = 0
    while j < strip[3]:
        n = min(<int64_t>TILE, strip[3] - j)
        dots_without_self(Z, i, m, j, n, tile)
        band = 0
        while band < m:
            size, matters = min(<int64_t>BAND, m - band), False
            for row in range(band, band + size):
                matters |= tiles.softmax_weights(tile + row * TILE, i + row, j, n, rows,
                                                 weight_sums + row)
            if matters:
                add_weighted_rows(tiles, Z, i + band, size, j, n, tile + band * TILE, gradient)
            band += BAND
        j += TILE
    finish_strip(Z, i, m, weight_sums, gradient)
