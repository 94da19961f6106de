"""Distances of listed pairs, and the Laplacian product that is their gradient.

For weights w on pairs (i, j) with Laplacian Λ, the gradient of Σ w |z_i - z_j|² in Z is 2ΛZ,
and Δ = Σ w δδ' is X'ΛX. Callers pass bounded lists, which keeps Ctrl-C prompt.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int64_t

from .checks cimport check_indices, require
from .sharing cimport owner, threads_for
from .simd cimport Tiles, active_tiles, squared_distance


def pair_distances(const floating[:, ::1] Z, const int64_t[:, ::1] pairs, int n_threads):
    """The squared distance of each pair of rows, in float64."""
    cdef int64_t p, n_pairs = pairs.shape[0], width = Z.shape[1]
    require(pairs.shape[1] == 2, "two indices in a pair")
    check_indices(&pairs[0, 0], 2 * n_pairs, 0, Z.shape[0])
    result = np.empty(n_pairs)
    cdef double[::1] distances = result
    cdef const Tiles* tiles = active_tiles()
    for p in prange(n_pairs, nogil=True, num_threads=threads_for(n_pairs * width, n_threads)):
        distances[p] = squared_distance(tiles, &Z[pairs[p, 0], 0], &Z[pairs[p, 1], 0], width)
    return result


def add_pair_gradient(
    const double[:, ::1] Z, const int64_t[:, ::1] pairs, const double[::1] weights,
    double[:, ::1] gradient, int n_threads,
):
    """Add 2ΛZ to ``gradient``."""
    cdef int64_t p, i, j, n_pairs = pairs.shape[0], width = Z.shape[1]
    require(pairs.shape[1] == 2 and weights.shape[0] == n_pairs, "one weight for each pair")
    require(gradient.shape[0] == Z.shape[0] and gradient.shape[1] == width, "a gradient like Z")
    check_indices(&pairs[0, 0], 2 * n_pairs, 0, Z.shape[0])
    cdef int thread
    n_threads = threads_for(n_pairs * width, n_threads)
    for thread in prange(n_threads, nogil=True, num_threads=n_threads):
        for p in range(n_pairs):
            if weights[p] == 0:
                continue
            i = pairs[p, 0]
            j = pairs[p, 1]
            if owner(i, n_threads) == thread:
                add_difference(&gradient[i, 0], &Z[i, 0], &Z[j, 0], 2 * weights[p], width)
            if owner(j, n_threads) == thread:
                add_difference(&gradient[j, 0], &Z[j, 0], &Z[i, 0], 2 * weights[p], width)


cdef inline void add_difference(
    double* out, const double* a, const double* b, double weight, int64_t width
) noexcept nogil:
    active_tiles().f64.add_differences(out, a, &b, &weight, 1, width)
