"""The penalties on each task's own factor R_t. With many tasks they would be a fit's serial part."""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t

from .checks cimport require
from .sharing cimport threads_for
from .simd cimport Tiles, active_tiles

cdef enum:
    PIECE = 32  # tasks that are summed by one thread


def penalise(
    const double[:, :, ::1] R, const double[::1] ridge, const double[::1] tie,
    const double[:, ::1] gram, const double[:, ::1] overlap, const double[:, :, ::1] dR,
    double[:, :, ::1] out, int n_threads,
):
    """Write ``dR_t + 2 ridge_t (R_t gram - overlap) + 2 tie_t (R_t - I)`` to ``out``.

    Returns Σ ridge_t R_t'R_t, Σ ridge_t R_t and Σ tie_t |R_t - I|².
    """
    cdef int64_t n_tasks = R.shape[0], rank = R.shape[1], size = rank * rank
    require(n_tasks == ridge.shape[0] == tie.shape[0] > 0, "weights for each task")
    require(np.shape(R) == np.shape(dR) == np.shape(out) == (n_tasks, rank, rank) and rank > 0
            and np.shape(gram) == np.shape(overlap) == (rank, rank), "square matrices of one rank")
    cdef int64_t piece, t, i, n_pieces = (n_tasks + PIECE - 1) // PIECE
    partials = np.zeros((n_pieces, 2 * size + 1))
    cdef double[:, ::1] sums = partials
    n_threads = min(n_pieces, threads_for(n_tasks * size, n_threads))
    cdef double[:, ::1] scratch = np.empty((n_threads, size))
    for piece in prange(n_pieces, nogil=True, schedule="static", num_threads=n_threads):
        for t in range(piece * PIECE, min(n_tasks, (piece + 1) * PIECE)):
            add_task(&R[t, 0, 0], rank, ridge[t], tie[t], &gram[0, 0], &overlap[0, 0],
                     &dR[t, 0, 0], &out[t, 0, 0], &sums[piece, 0], &scratch[threadid(), 0])
    total = partials.sum(axis=0)
    return *total[:2 * size].reshape(2, rank, rank), total[2 * size]


cdef void add_task(
    const double* R, int64_t rank, double ridge, double tie, const double* gram,
    const double* overlap, const double* dR, double* out, double* sums, double* weighted,
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t i, size = rank * rank
    cdef double squares = 0
    for i in range(size):
        weighted[i] = R[i]
    for i in range(rank):
        weighted[i * rank + i] -= 1
    for i in range(size):
        squares += weighted[i] * weighted[i]
        out[i] = dR[i] / 2 + tie * weighted[i] - ridge * overlap[i]
    sums[2 * size] += tie * squares
    if ridge:
        for i in range(size):
            weighted[i] = ridge * R[i]
            sums[size + i] += weighted[i]
        tiles.f64.multiply(rank, rank, rank, weighted, 1, rank, R, rank, sums, rank, True)
        tiles.f64.multiply(rank, rank, rank, weighted, rank, 1, gram, rank, out, rank, True)
    for i in range(size):
        out[i] *= 2
