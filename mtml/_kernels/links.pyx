"""Pairs of rows, listed under each of their two ends, so that a sum over them has one owner."""

import numpy as np

from cython.parallel cimport prange
from libcpp.vector cimport vector

from .checks cimport require
from .simd cimport LOOK_AHEAD

cdef enum:
    PIECE = 1 << 12  # pairs; threads take runs of whole pieces

cdef struct Piece:
    const int32_t* ends
    int64_t n_ends
    int32_t lowest
    int32_t highest


cdef class Links:
    """Each row's partners in ``batches``, which are int32 arrays of shape (m, 2), in their order."""

    def __init__(self, list batches, int64_t n_rows, int n_threads):
        cdef vector[Piece] pieces = cut(batches)
        cdef int64_t p, lowest = n_rows, highest = -1, n_pieces = pieces.size()
        for p in prange(n_pieces, nogil=True, num_threads=n_threads if n_pieces > 4 else 1):
            find_range(&pieces[p])
        for p in range(n_pieces):
            lowest, highest = min(lowest, pieces[p].lowest), max(highest, pieces[p].highest)
        require(0 <= lowest and highest < n_rows, "row indices in range")
        self.first_row, self.n_pairs = lowest, sum(map(len, batches))
        self.starts = np.zeros(max(highest - lowest + 1, 0) + 1, np.int64)
        self.others = np.empty(2 * self.n_pairs + LOOK_AHEAD, np.int32)
        self.others[2 * self.n_pairs:] = 0
        # A thread needs a counter for every row, which must not outweigh its pairs.
        n_threads = max(1, min(n_threads, n_pieces // 4, self.n_pairs // self.starts.shape[0]))
        sort_ends(self, pieces, n_threads)


cdef vector[Piece] cut(list batches) except *:
    cdef vector[Piece] pieces
    cdef const int32_t[:, ::1] pairs
    cdef int64_t first
    for pairs in batches:
        require(pairs.shape[1] == 2, "two indices in a pair")
        for first in range(0, pairs.shape[0], PIECE):
            pieces.push_back(
                Piece(&pairs[first, 0], 2 * min(<int64_t>PIECE, pairs.shape[0] - first), 0, 0))
    return pieces


cdef void find_range(Piece* piece) noexcept nogil:
    cdef int32_t lowest = piece.ends[0], highest = lowest
    cdef int64_t e
    for e in range(piece.n_ends):
        lowest, highest = min(lowest, piece.ends[e]), max(highest, piece.ends[e])
    piece.lowest, piece.highest = lowest, highest


cdef int sort_ends(Links links, vector[Piece]& pieces, int n_threads) except -1:
    """A stable counting sort, in which each thread counts and then places its own pieces."""
    cdef int64_t row, p, count, total = 0, n_pieces = pieces.size()
    cdef int64_t[:, ::1] places = np.zeros((n_threads, links.starts.shape[0]), np.int64)
    cdef int thread
    for thread in prange(n_threads, nogil=True, num_threads=n_threads):
        for p in range(n_pieces * thread // n_threads, n_pieces * (thread + 1) // n_threads):
            count_ends(pieces[p], links.first_row, &places[thread, 0])
    for row in range(links.starts.shape[0]):
        links.starts[row] = total
        for thread in range(n_threads):
            count, places[thread, row] = places[thread, row], total
            total += count
    for thread in prange(n_threads, nogil=True, num_threads=n_threads):
        for p in range(n_pieces * thread // n_threads, n_pieces * (thread + 1) // n_threads):
            place_ends(pieces[p], links.first_row, &places[thread, 0], &links.others[0])
    return 0


cdef void count_ends(Piece piece, int64_t first_row, int64_t* counts) noexcept nogil:
    cdef int64_t e
    for e in range(piece.n_ends):
        counts[piece.ends[e] - first_row] += 1


cdef void place_ends(Piece piece, int64_t first_row, int64_t* places, int32_t* others) noexcept nogil:
    cdef int64_t e, row
    for e in range(piece.n_ends):
        row = piece.ends[e] - first_row
        others[places[row]] = piece.ends[e ^ 1]
        places[row] += 1
