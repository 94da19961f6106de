"""SCML's steps: regularised dual averaging (Xiao 2010), with AdaGrad's rate for each weight."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from .checks cimport check_indices, require


def take_steps(
    const float[:, ::1] P, double unit, const int64_t[:, :, ::1] batches, int64_t n_done,
    double[:, ::1] state, double beta, double gamma, double floor,
):
    """One step for each batch of triplets, on  mean [1 + Σ_b w_b gap_b]₊ + β Σ w_b  with w >= 0.

    ``P`` is (n_points, n_basis): the points along each basis vector. A triplet (a, b, c) has the
    gaps unit ((P_a - P_b)² - (P_a - P_c)²). ``batches`` is (n_steps, batch_size, 3). The rows of
    ``state`` are the weights, the sum of all gradients so far, and the sum of their squares.
    """
    cdef int64_t n_steps = batches.shape[0], size = batches.shape[1], width = P.shape[1]
    require(batches.shape[2] == 3 and n_steps * size * width > 0, "some triplets and bases")
    require(state.shape[0] == 3 and state.shape[1] == width, "three values for each basis")
    check_indices(&batches[0, 0, 0], 3 * n_steps * size, 0, P.shape[0])
    cdef float[::1] gaps = np.empty(width, np.float32)
    cdef float[::1] totals = np.empty(width, np.float32)
    cdef double* weights = &state[0, 0]
    cdef double* sums = &state[1, 0]
    cdef double* squares = &state[2, 0]
    cdef int64_t step, i, j
    cdef double slope, push
    with nogil:
        for step in range(n_steps):
            for j in range(width):
                totals[j] = 0
            for i in range(size):
                fill_gaps(&gaps[0], &P[0, 0], &batches[step, i, 0], width)
                if 1 + unit * weighted_sum(&gaps[0], weights, width) > 0:
                    for j in range(width):
                        totals[j] += gaps[j]
            for j in range(width):
                slope = unit / size * totals[j]
                sums[j] += slope
                squares[j] += slope * slope
                push = -sums[j] - (n_done + step + 1) * beta
                weights[j] = push / (gamma * (floor + sqrt(squares[j]))) if push > 0 else 0


cdef inline void fill_gaps(
    float* gaps, const float* P, const int64_t* triplet, int64_t width
) noexcept nogil:
    cdef const float* a = P + triplet[0] * width
    cdef const float* b = P + triplet[1] * width
    cdef const float* c = P + triplet[2] * width
    cdef int64_t j
    for j in range(width):
        gaps[j] = (a[j] - b[j]) * (a[j] - b[j]) - (a[j] - c[j]) * (a[j] - c[j])


cdef inline double weighted_sum(
    const float* gaps, const double* weights, int64_t width
) noexcept nogil:
    # Eight sums side by side, as the compiler may not reorder one.
    cdef double[8] parts = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef int64_t block, j, lane
    for block in range(width // 8):
        for lane in range(8):
            parts[lane] += gaps[8 * block + lane] * weights[8 * block + lane]
    for j in range(width - width % 8, width):
        parts[0] += gaps[j] * weights[j]
    for lane in range(1, 8):
        parts[0] += parts[lane]
    return parts[0]
