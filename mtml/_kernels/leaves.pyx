"""Rows packed in float32 for the screening tile, with a proven bound on what that loses.

With u = 2⁻²⁴, rounding a row x moves it by at most u|x|, and rotating it by (d + 2)√d u|x| more;
call the total η|x|. A squared distance then moves by at most 5η(|a|² + |b|²), and the tile's own
sums add (3d + 16)u(|a|² + |b|²). Taking κ|x|² off each squared norm, with κ the sum of the two
factors, makes every screened distance a lower bound on the true one.

Where the CPU gains from it, each row is also rounded to whole steps of |x| / 32000. That moves it
by at most ε|x|, with ε = 0.51√d / 32000. Dot products of such rows are exact in int32, and move a
squared distance by at most (2ε + ε²)(|a|² + |b|²), so κ grows by that factor.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t

from .batches import batches
from .buffers import aligned_empty

from .checks cimport check_indices, require
from .sharing cimport threads_for
from .simd cimport GAP_WIDTH, LEAF, active_tiles, prefetch

cdef double ROUNDING = 2.0 ** -24
cdef double UNDERFLOW = 1e-30  # slack for products that float32 flushes to zero
cdef double TOO_FAR = 1e30  # a squared norm whose products could overflow: such a row hits all
cdef float ALWAYS = 1e37
cdef float NEVER = -1e38
cdef float STEPS = 32000  # in the length of a row: its columns fit in int16, its square in int32

cdef enum:
    NARROWEST_SHORTS = 16  # on fewer columns, the conversions cost what the products save
    WIDEST_SHORTS = 1024  # on more, the slack passes a thousandth


cdef class Leaves:
    """The rows ``slots`` of a matrix, as `pack` lays them out; -1 pads the end of a leaf."""

    def __init__(self, slots, int64_t n_rows, int64_t width, double scale):
        self.slots, self.n_rows, self.scale = slots, n_rows, scale
        cdef int64_t n_leaves = self.slots.shape[0]
        require(self.slots.shape[1] == LEAF and np.all(slots[:, 0] >= 0), "non-empty leaves")
        check_indices(&self.slots[0, 0], n_leaves * LEAF, -1, n_rows)
        cdef bint has_shorts = (NARROWEST_SHORTS <= width <= WIDEST_SHORTS
                                and active_tiles().gains_from_shorts())
        cdef int64_t n_words = has_shorts * ((width + 1) // 2)
        # One large array gets huge pages sooner than two, and a sweep touches every page anew.
        room = aligned_empty((n_leaves * (width + n_words), LEAF), np.float32)
        self.coords = room[:n_leaves * width].reshape(n_leaves, width, LEAF)
        self.norms = np.empty((n_leaves, LEAF), np.float32)
        self.centres = np.zeros((n_leaves, GAP_WIDTH), np.float32)
        self.errors = np.empty(n_leaves, np.float32)
        self.shorts = self.steps = None
        if has_shorts:
            self.shorts = room[n_leaves * width:].view(np.int32).reshape(n_leaves, n_words, LEAF)
            self.steps = np.empty((n_leaves, LEAF), np.float32)
        self.clear_radii()

    def twin(self):
        """The same packed rows, with radii of their own, which start at zero."""
        cdef Leaves other = Leaves.__new__(Leaves)
        other.slots, other.n_rows, other.scale = self.slots, self.n_rows, self.scale
        other.coords, other.norms = self.coords, self.norms
        other.centres, other.errors = self.centres, self.errors
        other.shorts, other.steps = self.shorts, self.steps
        other.clear_radii()
        return other

    cdef clear_radii(self):
        self.reach, self.radius = np.zeros((2, self.slots.shape[0], LEAF), np.float32)
        self.view = LeafView(
            &self.coords[0, 0, 0], &self.norms[0, 0], &self.centres[0, 0], &self.errors[0],
            &self.reach[0, 0], &self.radius[0, 0], self.coords.shape[1], NULL, NULL,
        )
        if self.shorts is not None:
            self.view.shorts, self.view.steps = &self.shorts[0, 0, 0], &self.steps[0, 0]

    cdef double screened(self, double reach) noexcept nogil:
        """A squared radius in the data's units, in those of the leaves, rounded up."""
        return min(reach * self.scale * self.scale * (1 + 1e-5), 1e36)

    cdef void set_reach(self, int64_t leaf, int64_t slot, double reach) noexcept nogil:
        """Set a row's squared radius, in the data's units."""
        reach = self.screened(reach)
        self.reach[leaf, slot] = <float>(reach / 2)
        self.radius[leaf, slot] = <float>sqrt(reach)


def pack(
    const floating[:, ::1] X, slots, const double[:, ::1] origins, const int64_t[::1] leaf_origins,
    double scale, const float[:, ::1] basis, const floating[::1] reach, int n_threads,
):
    """Leaves of ``scale * basis @ (x - origin)``; ``basis`` is orthogonal, or None.

    ``reach`` holds a squared radius for each row of X, or is None for radii of zero.
    """
    cdef Leaves leaves = Leaves(slots, X.shape[0], X.shape[1], scale)
    cdef int64_t leaf, batch, batch_stop, slot, width = X.shape[1], n_leaves = leaves.slots.shape[0]
    require(0 < width == origins.shape[1], "origins as wide as X")
    require(basis is None or basis.shape[0] == basis.shape[1] == width, "a square basis")
    require(reach is None or reach.shape[0] == X.shape[0], "a reach for each row")
    require(leaf_origins.shape[0] == n_leaves, "an origin for each leaf")
    check_indices(&leaf_origins[0], n_leaves, 0, origins.shape[0])
    cdef const float* rotation = <const float*>NULL if basis is None else &basis[0, 0]
    cdef const floating* reaches = <const floating*>NULL if reach is None else &reach[0]
    cdef float[:, ::1] scratch = np.empty((n_threads, width * LEAF), np.float32)
    cdef int64_t step = n_threads * (1 + (1 << 18) // width)
    for batch, batch_stop in batches(n_leaves, step):
        for leaf in prange(batch, batch_stop, nogil=True,
                           num_threads=threads_for(n_leaves * LEAF * width, n_threads)):
            pack_leaf(leaves, leaf, &X[0, 0], &origins[leaf_origins[leaf], 0], rotation,
                      &scratch[threadid(), 0])
            for slot in range(LEAF):
                if reaches != NULL and leaves.slots[leaf, slot] >= 0:
                    leaves.set_reach(leaf, slot, reaches[leaves.slots[leaf, slot]])
    return leaves


cdef void pack_leaf(
    Leaves leaves, int64_t leaf, const floating* X, const double* origin, const float* basis,
    float* scratch,
) noexcept nogil:
    cdef int64_t slot, k, row, width = leaves.view.width
    cdef const int64_t* slots = &leaves.slots[leaf, 0]
    cdef float* coords = &leaves.coords[leaf, 0, 0]
    cdef float* plain = coords if basis == NULL else scratch
    cdef double scale = leaves.scale, largest = 0
    cdef double eta = ROUNDING * (1 if basis == NULL else 1 + (width + 2) * sqrt(width))
    cdef double kappa = 5 * eta + (3 * width + 16) * ROUNDING
    cdef double epsilon = 0 if leaves.view.shorts == NULL else 0.51 * sqrt(width) / STEPS
    cdef float slack[LEAF]
    cdef float sums[LEAF]
    cdef float shares[LEAF]

    for slot in range(LEAF):
        if slot + 4 < LEAF and slots[slot + 4] >= 0:
            prefetch(X + slots[slot + 4] * width, width)
        # Padding repeats the first row, so that it does not widen the leaf.
        row = slots[slot] if slots[slot] >= 0 else slots[0]
        for k in range(width):
            plain[k * LEAF + slot] = <float>((X[row * width + k] - origin[k]) * scale)
    sum_squares(plain, width, sums)
    for slot in range(LEAF):
        if sums[slot] < TOO_FAR:
            slack[slot] = <float>((kappa + epsilon * (2 + epsilon)) * sums[slot] + UNDERFLOW)
            largest = max(largest, sums[slot])
        else:
            slack[slot], sums[slot] = ALWAYS, 0
            largest = <double>ALWAYS * TOO_FAR
            for k in range(width):
                plain[k * LEAF + slot] = 0
        if slots[slot] < 0:
            slack[slot] = NEVER
    leaves.errors[leaf] = <float>((kappa + epsilon) * sqrt(largest) + sqrt(UNDERFLOW))

    if basis != NULL:
        active_tiles().f32.multiply(width, LEAF, width, basis, width, 1, plain, LEAF, coords, LEAF,
                                    False)
        sum_squares(coords, width, sums)
    for slot in range(LEAF):
        leaves.norms[leaf, slot] = (slack[slot] - sums[slot]) / 2
        shares[slot] = <float>1 / <float>LEAF
    active_tiles().f32.multiply(min(width, <int64_t>GAP_WIDTH), 1, LEAF, coords, LEAF, 1, shares, 1,
                                &leaves.centres[leaf, 0], 1, False)
    if leaves.view.shorts != NULL:
        shorten(coords, width, sums, &leaves.shorts[leaf, 0, 0], &leaves.steps[leaf, 0])


cdef void shorten(
    const float* coords, int64_t width, const float* squares, int32_t* shorts, float* steps
) noexcept nogil:
    cdef int64_t slot, k
    cdef float inverses[LEAF]
    cdef const float* columns
    for slot in range(LEAF):
        steps[slot] = sqrtf(squares[slot] + <float>UNDERFLOW) / STEPS
        inverses[slot] = <float>1 / steps[slot]
    for k in range((width + 1) // 2):
        columns = coords + 2 * k * LEAF
        for slot in range(LEAF):
            shorts[k * LEAF + slot] = rounded(columns[slot] * inverses[slot])
        if 2 * k + 1 < width:
            for slot in range(LEAF):
                shorts[k * LEAF + slot] |= rounded(columns[LEAF + slot] * inverses[slot]) << 16


cdef inline uint32_t rounded(float value) noexcept nogil:
    """The bits of the nearest int16. A cast rounds down only what is positive."""
    return <int32_t>(value + <float>32768.5) ^ 32768


cdef void sum_squares(const float* coords, int64_t width, float* sums) noexcept nogil:
    cdef int64_t slot, k
    for slot in range(LEAF):
        sums[slot] = 0
    for k in range(width):
        for slot in range(LEAF):
            sums[slot] += coords[k * LEAF + slot] * coords[k * LEAF + slot]
