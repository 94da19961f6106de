"""Soft neighbours over all pairs inside each segment, in memory linear in the rows.

Row i picks j with probability p_ij ∝ w_j exp(-|z_i - z_j|²), and its mean is the share that goes to
its own class or, if y holds numbers, Σ_j p_ij y_j. The first pass keeps a running peak for each
row, so nothing overflows; the second works the distances out again rather than store them.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport log
from libc.stdint cimport int64_t

from .batches import batches
from .buffers import aligned_empty

from .checks cimport check_starts, require
from .sharing cimport threads_for
from .simd cimport (
    Softmax, SoftmaxRows, Tiles, active_tiles, multiply, softmax_sums, softmax_weights,
)
from .tiling cimport STRIP, TILE, list_strips

cdef enum:
    BAND = 6  # rows that skip a tile together: one register tile


cdef struct Job:
    # The untyped arrays have the precision of Z.
    const void* rows  # [n][rank]
    const void* panels  # [tile][rank][TILE] the same values
    SoftmaxRows terms
    const int64_t* strips  # [strip][4]
    const int64_t* first_tiles  # [strip] of its segment
    int64_t rank


cdef class NeighbourMeans:
    """The first pass, over Z of shape (n, rank), in its precision. Segments need two rows or more.

    Attributes
    ----------
    means : (n,)
    """

    cdef Job job
    cdef object Z, panels, terms, strips, first_tiles
    cdef int64_t step
    cdef int n_threads
    cdef readonly object means

    def __init__(self, Z, y, bint are_numbers, weights, const int64_t[::1] starts, int n_threads):
        cdef int64_t n = Z.shape[0], rank = Z.shape[1]
        require(n == len(y) == len(weights) and rank > 0, "a y and a w for each row")
        require(Z.flags.c_contiguous and Z.dtype in (np.float32, np.float64), "C-ordered floats")
        check_starts(starts, n)
        sizes = np.diff(starts)
        require(sizes.min() > 1, "two rows in each segment")
        self.Z = Z
        self.terms = np.empty((5, n), Z.dtype)
        # Through the norms, a pair's logit gains log w_i + log w_j. The first cancels in row i.
        self.terms[0] = np.einsum("ij,ij->i", Z, Z) - np.log(weights)
        self.terms[1] = y
        self.strips = np.asarray(list_strips(starts))
        n_tiles = (sizes + TILE - 1) // TILE
        self.first_tiles = np.repeat(np.cumsum(n_tiles) - n_tiles, (sizes + STRIP - 1) // STRIP)
        self.panels = aligned_empty((n_tiles.sum(), rank, TILE), Z.dtype)
        self.job = Job(
            address(Z), address(self.panels),
            SoftmaxRows(address(self.terms[0]), address(self.terms[1]), address(self.terms[2]),
                        address(self.terms[3]), address(self.terms[4]), are_numbers),
            <int64_t*>address(self.strips), <int64_t*>address(self.first_tiles), rank,
        )
        cdef int64_t row_work = sizes.max() * (rank + 32)
        self.n_threads = threads_for(n * row_work // 16, n_threads)
        self.step = self.n_threads * (2 + (1 << 24) // row_work)
        if Z.dtype == np.float32:
            first_pass[float](self, NULL)
        else:
            first_pass[double](self, NULL)
        self.means = self.terms[3].astype(float)

    def gradient(self, slopes):
        """The second pass: the gradient of ``slopes @ means`` in Z."""
        require(len(slopes) == len(self.Z), "a slope for each row")
        self.terms[4] = slopes
        result = np.zeros_like(self.Z)
        if result.dtype == np.float32:
            second_pass(self, <float*>address(result))
        else:
            second_pass(self, <double*>address(result))
        return result


cdef void* address(array) except? NULL:
    return <void*><size_t>array.ctypes.data


cdef int first_pass(NeighbourMeans owner, floating* precision) except -1:
    cdef int64_t s, first, stop, n_strips = len(owner.strips)
    for s in prange(n_strips, nogil=True, num_threads=owner.n_threads):
        transpose(&owner.job, s, <floating*>owner.job.panels)
    for first, stop in batches(n_strips, owner.step):
        for s in prange(first, stop, nogil=True, schedule="dynamic", num_threads=owner.n_threads):
            normalise(&owner.job, s, <floating*>owner.job.terms.offsets,
                      <floating*>owner.job.terms.means)
    return 0


cdef int second_pass(NeighbourMeans owner, floating* gradient) except -1:
    cdef int64_t s, first, stop
    for first, stop in batches(len(owner.strips), owner.step):
        for s in prange(first, stop, nogil=True, schedule="dynamic", num_threads=owner.n_threads):
            pull(&owner.job, s, gradient)
    return 0


cdef void transpose(const Job* job, int64_t s, floating* panels) noexcept nogil:
    cdef const int64_t* strip = job.strips + 4 * s
    cdef const floating* rows = <const floating*>job.rows
    cdef int64_t row, k, at
    cdef floating* column
    for row in range(strip[0], strip[0] + strip[1]):
        at = row - strip[2]
        column = panels + (job.first_tiles[s] + at // TILE) * job.rank * TILE + at % TILE
        for k in range(job.rank):
            column[k * TILE] = rows[row * job.rank + k]


cdef void dots_without_self(
    const Job* job, int64_t s, int64_t j, int64_t n, floating* tile
) noexcept nogil:
    """The dot products of a strip with the n rows from j."""
    cdef const int64_t* strip = job.strips + 4 * s
    cdef int64_t row, i = strip[0], m = strip[1], at = (j - strip[2]) // TILE
    multiply(active_tiles(), m, n, job.rank, <const floating*>job.rows + i * job.rank, job.rank, 1,
             <const floating*>job.panels + (job.first_tiles[s] + at) * job.rank * TILE, TILE, tile,
             TILE, False)
    for row in range(max(i, j), min(i + m, j + n)):
        tile[(row - i) * TILE + row - j] = nowhere(tile)


cdef inline floating nowhere(const floating* precision) noexcept nogil:
    """The dot product that keeps a row from picking itself."""
    return <floating>(-1e36 if floating is float else -1e300)


cdef void normalise(const Job* job, int64_t s, floating* offsets, floating* means) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef const int64_t* strip = job.strips + 4 * s
    cdef const floating* norms = <const floating*>job.terms.norms
    cdef const floating* labels = <const floating*>job.terms.labels
    cdef floating tile[STRIP * TILE]
    cdef Softmax sums[STRIP]
    cdef int64_t row, n, done = 0, i = strip[0], m = strip[1], size = strip[3] - strip[2]
    # Starting at the strip's own tile finds a high peak early, and so skips more.
    cdef int64_t j = i - (i - strip[2]) % TILE
    for row in range(m):
        sums[row] = Softmax(nowhere(offsets), 0, 0)
    while done < size:
        n = min(<int64_t>TILE, strip[3] - j)
        dots_without_self(job, s, j, n, &tile[0])
        for row in range(m):
            softmax_sums(tiles, &tile[row * TILE], n, norms[i + row], norms + j, labels[i + row],
                         labels + j, job.terms.are_numbers, sums + row)
        done += n
        j = j + n if j + n < strip[3] else strip[2]
    for row in range(m):
        offsets[i + row] = <floating>(-sums[row].peak - log(sums[row].all))
        means[i + row] = <floating>(sums[row].same / sums[row].all)


cdef void pull(const Job* job, int64_t s, floating* gradient) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef const int64_t* strip = job.strips + 4 * s
    cdef const floating* rows = <const floating*>job.rows
    cdef floating tile[STRIP * TILE]
    cdef double weight_sums[STRIP]
    cdef int64_t row, k, band, first, stop, n, i = strip[0], m = strip[1], j = strip[2]
    cdef int64_t rank = job.rank
    cdef bint matters
    for row in range(m):
        weight_sums[row] = 0
    while j < strip[3]:
        n = min(<int64_t>TILE, strip[3] - j)
        dots_without_self(job, s, j, n, &tile[0])
        # Each run of bands that matter adds its Σ_j w_ij z_j in one product.
        first = band = 0
        while band < m:
            stop, matters = min(band + BAND, m), False
            for row in range(band, stop):
                matters |= softmax_weights(tiles, &tile[row * TILE], i + row, j, n, &job.terms,
                                           weight_sums + row)
            if not matters or stop == m:
                multiply(tiles, (stop if matters else band) - first, rank, n, &tile[first * TILE],
                         TILE, 1, rows + j * rank, rank, gradient + (i + first) * rank, rank, True)
                first = stop
            band = stop
        j += TILE
    for row in range(m):
        for k in range((i + row) * rank, (i + row + 1) * rank):
            gradient[k] = <floating>(2 * (weight_sums[row] * rows[k] - gradient[k]))
