"""The large-margin loss, row by row: w_i (pull Σ_j f_ij + push_i Σ_jl w_l [1 + f_ij - f_il]₊)."""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from libcpp.algorithm cimport lower_bound

from .batches import batches
from .buffers import aligned_empty

from .checks cimport check_indices, require
from .links cimport Links
from .sharing cimport threads_for
from .simd cimport MarginView, TargetView, Tiles, active_tiles

cdef enum:
    PIECE = 4096  # candidates in one thread's turn
    BATCH_WORK = 1 << 16  # pieces times rank for each thread between two checks for Ctrl-C
    RUN = 64  # rows whose target pairs are taken in one call


cdef class MarginSums:
    """One evaluation is `begin`, `add` for each batch of candidates, and `finish`.

    ``targets`` holds each row's target neighbours, padded with -1. Each unordered pair of different
    classes may be added once; both rows act as anchor, and must have the same push weight.
    ``weights`` holds each row's w; None stands for ones.
    Results depend on the order of the candidates, but not on how they are batched.
    Arrays that come out are written again by the next evaluation.

    Attributes
    ----------
    distances : (n, k) the squared distance to each target, or 0 where there is none.
    reach : (n,) 1 plus the squared distance to the farthest target, or 0.
    n_impostors : candidates that were within reach.
    """

    cdef const int64_t[:, ::1] targets
    cdef const int64_t[::1] pointers, pointer_starts  # the slots of `targets` that name each row
    cdef const double[::1] push_weights, weights
    cdef double[:, ::1] distance_view, counts
    cdef double[::1] values
    cdef MarginView view
    cdef TargetView pairs
    cdef int n_threads
    cdef int64_t n_ends
    cdef object rows, margins, gradient
    cdef readonly object distances, reach

    def __init__(self, targets, double pull_weight, push_weights, weights, int n_threads):
        self.targets, self.push_weights, self.weights = targets, push_weights, weights
        self.n_threads = n_threads
        cdef int64_t n_rows = len(targets), size = targets.size
        require(size and len(push_weights) == n_rows, "targets and a weight for each row")
        require(weights is None or len(weights) == n_rows, "a weight for each row")
        check_indices(&self.targets[0, 0], size, -1, n_rows)
        self.pointers, self.pointer_starts = invert(self.targets)
        self.distance_view = self.distances = np.empty(targets.shape)
        self.counts, self.values = np.empty(targets.shape), np.empty(n_rows)
        self.gradient = np.empty(0)
        self.pairs = TargetView(
            &self.targets[0, 0], &self.pointers[0], &self.pointer_starts[0],
            &self.distance_view[0, 0], &self.push_weights[0], pull_weight, False,
        )

    @property
    def n_impostors(self):
        return self.n_ends // 2

    def begin(self, const floating[:, ::1] Z):
        """Measure the targets in Z, of shape (n_samples, rank).

        Distances and the gradient are taken in the precision of Z; the loss in float64.
        """
        cdef int64_t first, n_rows = self.targets.shape[0], k = self.targets.shape[1]
        require(Z.shape[0] == n_rows, "a row of Z for each row")
        dtype, self.rows = np.asarray(Z).dtype, None
        if self.gradient.shape != (n_rows, Z.shape[1]) or self.gradient.dtype != dtype:
            self.gradient = aligned_empty((n_rows, Z.shape[1]), dtype)
            self.margins, self.reach = np.zeros((n_rows, (k + 3) // 4 * 4), dtype), np.empty(n_rows, dtype)
        cdef floating[:, ::1] gradient = self.gradient, margins = self.margins
        cdef floating[::1] reach = self.reach
        cdef const double* weights = NULL
        if self.weights is not None:
            weights = &self.weights[0]
        self.view = MarginView(
            &Z[0, 0], &margins[0, 0], &reach[0], &gradient[0, 0], &self.values[0],
            &self.counts[0, 0], weights, Z.shape[1], k, margins.shape[1],
        )
        self.rows, self.pairs.is_single, self.n_ends = Z, floating is float, 0
        for first in prange(0, n_rows, RUN, nogil=True, schedule="guided", num_threads=self.team()):
            active_tiles().begin_rows(&self.view, &self.pairs, first, min(first + RUN, n_rows))

    def add(self, Links links not None):
        """Add the candidates that are within reach by direct subtraction."""
        require(self.rows is not None, "a call of begin first")
        require(links.first_row + links.starts.shape[0] - 1 <= len(self.reach), "links of its rows")
        cdef int64_t piece, first, stop, n_ends = 0, n_pieces = 2 * links.n_pairs // PIECE + 1
        cdef int64_t step = self.n_threads * (8 + BATCH_WORK // (1 + self.view.rank))
        for first, stop in batches(n_pieces, step):
            for piece in prange(first, stop, nogil=True, schedule="dynamic",
                                num_threads=min(self.n_threads, n_pieces)):
                n_ends += push_piece(self, links, piece)
        self.n_ends += n_ends

    def finish(self):
        """Each row's loss as an anchor, and the gradient in Z."""
        require(self.rows is not None, "a call of begin first")
        cdef int64_t first, n_rows = self.values.shape[0]
        for first in prange(0, n_rows, RUN, nogil=True, schedule="guided", num_threads=self.team()):
            active_tiles().finish_rows(&self.view, &self.pairs, first, min(first + RUN, n_rows))
        self.rows = None
        return np.asarray(self.values), self.gradient

    cdef int team(self) noexcept nogil:
        return threads_for(self.values.shape[0] * self.view.rank, self.n_threads)


cdef int64_t push_piece(MarginSums sums, Links links, int64_t piece) noexcept nogil:
    """Add the rows whose lists start in this piece."""
    cdef const Tiles* tiles = active_tiles()
    cdef const int64_t* starts = &links.starts[0]
    cdef int64_t n_rows = links.starts.shape[0] - 1, n_ends = 0, row, count
    cdef int64_t at = lower_bound(starts, starts + n_rows, piece * PIECE) - starts
    cdef double weight
    while at < n_rows and starts[at] < (piece + 1) * PIECE:
        row, count = links.first_row + at, starts[at + 1] - starts[at]
        weight = -2 * sums.push_weights[row] * (1 if sums.weights is None else sums.weights[row])
        if count and sums.pairs.is_single:
            n_ends += tiles.f32.push_row(&sums.view, row, &links.others[starts[at]], count, weight)
        elif count:
            n_ends += tiles.f64.push_row(&sums.view, row, &links.others[starts[at]], count, weight)
        at += 1
    return n_ends


cdef tuple invert(const int64_t[:, ::1] targets):
    """The flat positions in ``targets`` that hold each row, and the bounds of each row's."""
    cdef const int64_t* flat = &targets[0, 0]
    cdef int64_t slot, size = targets.shape[0] * targets.shape[1]
    # Padding is counted as a row before the first.
    ends = np.cumsum(np.bincount(np.ravel(targets) + 1, minlength=targets.shape[0] + 1))
    cdef int64_t[::1] places = np.append(0, ends), pointers = np.empty(size, np.int64)
    for slot in range(size):
        pointers[places[flat[slot] + 1]] = slot
        places[flat[slot] + 1] += 1
    return pointers, ends
