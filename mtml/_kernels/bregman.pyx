"""ITML's Bregman projections (Davis et al. 2007), each a rank-one change of the matrix."""

import numpy as np

from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from .checks cimport require
from .simd cimport Tiles, active_tiles


def project(
    double[:, ::1] M, const double[:, ::1] deltas, const double[::1] signs,
    double[::1] duals, double[::1] bounds, double softness,
):
    """Project M on each constraint  sign (δ'Mδ - bound) <= 0  in turn, in place.

    ``softness`` is 1/γ: how readily a bound gives way. ``duals`` and ``bounds`` are updated too.
    """
    cdef int64_t i, j, count = deltas.shape[0], width = M.shape[0]
    require(width > 0 and M.shape[1] == width == deltas.shape[1], "a square M as wide as the pairs")
    require(signs.shape[0] == duals.shape[0] == bounds.shape[0] == count, "one value for each pair")
    cdef const Tiles* tiles = active_tiles()
    cdef double[:, ::1] room = np.zeros((2, width))
    cdef const double* zeros = &room[0, 0]
    cdef double* image = &room[1, 0]
    cdef vector[const double*] rows
    for j in range(width):
        rows.push_back(&M[j, 0])
    cdef double distance, step, growth, weight
    with nogil:
        for i in range(count):
            for j in range(width):
                image[j] = 0
            # The tile adds Σ w (0 - row), so the image is -Mδ. Its sign cancels in the update.
            tiles.f64.add_differences(image, zeros, rows.data(), &deltas[i, 0], width, width)
            distance = 0
            for j in range(width):
                distance -= image[j] * deltas[i, j]
            if not distance > 0:
                continue  # no matrix moves two equal points
            step = min(duals[i], signs[i] * (1 / distance - 1 / bounds[i]) / (1 + softness))
            if step == 0:
                continue
            duals[i] -= step
            step *= signs[i]
            bounds[i] = 1 / (1 / bounds[i] + step * softness)
            growth = step / (1 - step * distance)
            for j in range(width):
                weight = growth * image[j]
                tiles.f64.add_differences(&M[j, 0], image, &zeros, &weight, 1, width)
