"""Orders rows so that each leaf is compact in space, which is what makes pruning work.

A fit takes its samples of rows by their place in this order, so saved checkpoints depend on it.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t
from libcpp.algorithm cimport nth_element
from libcpp.utility cimport pair

from .batches import batches

from .checks cimport check_indices, check_starts, require
from .simd cimport BLOCK_LEAVES, LEAF, Tiles, active_tiles, prefetch, squared_distance

ctypedef pair[double, int64_t] Key

cdef enum:
    SAMPLE = 32  # rows from which a node's principal axis is estimated
    POWER_STEPS = 3
    SMALLEST = 16  # a panel of the AVX2 tile
    SUBTREE = 2 * LEAF * BLOCK_LEAVES  # rows that one thread finishes while they are in its cache


def tree_order(const floating[:, ::1] X, rows, const int64_t[::1] starts, int n_threads):
    """``rows``, with each segment halved again and again across its principal axis.

    Cuts fall on whole blocks, then on whole leaves. Segments of one leaf are left as they are.
    """
    result = np.array(rows, dtype=np.int64)
    cdef int64_t[::1] order = result
    cdef int64_t node, first, stop, width = X.shape[1]
    require(width > 0, "at least one column")
    check_indices(&order[0], order.shape[0], 0, X.shape[0])
    check_starts(starts, order.shape[0])
    cdef double[:, ::1] keys = np.empty((order.shape[0], 2))
    # The spare columns keep threads off each other's cache lines.
    cdef double[:, ::1] scratch = np.empty((n_threads, (SAMPLE + 2) * width + 8))
    cdef floating[:, ::1] poles = np.empty((n_threads, 2 * width + 16), np.asarray(X).dtype)
    cdef int64_t[::1] low, size, half
    lows, sizes = np.asarray(starts)[:len(starts) - 1], np.diff(starts)
    lows, sizes = lows[sizes > LEAF], sizes[sizes > LEAF]
    while len(lows):
        low, size, half = lows, sizes, np.empty_like(sizes)
        for first, stop in batches(len(lows), n_threads * (1 + (1 << 15) // width)):
            for node in prange(first, stop, nogil=True, schedule="dynamic", num_threads=n_threads):
                half[node] = divide(&X[0, 0], width, &order[low[node]], size[node],
                                    <Key*>&keys[low[node], 0], &scratch[threadid(), 0],
                                    &poles[threadid(), 0])
        is_open = np.tile(sizes > SUBTREE, 2)
        lows, sizes = np.append(lows, lows + half)[is_open], np.append(half, sizes - half)[is_open]
    return result


cdef int64_t divide(
    const floating* X, int64_t width, int64_t* rows, int64_t count, Key* keys, double* scratch,
    floating* poles,
) noexcept nogil:
    """Halve a node, and a small one to the end. Returns the size of the first half."""
    cdef int64_t unit = SMALLEST
    if count > LEAF:
        unit = LEAF * BLOCK_LEAVES if count > LEAF * BLOCK_LEAVES else LEAF
    cdef int64_t half = (count + unit - 1) // unit // 2 * unit
    if half == 0:
        return 0
    find_poles(X, width, rows, count, scratch, poles)
    split(X, width, rows, half, count, keys, poles)
    if count <= SUBTREE:
        divide(X, width, rows, half, keys, scratch, poles)
        divide(X, width, rows + half, count - half, keys, scratch, poles)
    return half


cdef void find_poles(
    const floating* X, int64_t width, const int64_t* rows, int64_t count, double* sample,
    floating* poles,
) noexcept nogil:
    """Two points on the principal axis, by power steps from the rows that lie farthest out."""
    cdef const Tiles* tiles = active_tiles()
    cdef double* mean = sample + SAMPLE * width
    cdef double* axis = mean + width
    cdef double along[SAMPLE]
    cdef int64_t i, k, step, n_sampled = min(<int64_t>SAMPLE, count)
    cdef const floating* row
    cdef double norm
    for k in range(width):
        mean[k] = 0
    for i in range(n_sampled):
        row = X + rows[i * count // n_sampled] * width
        for k in range(width):
            sample[i * width + k] = row[k]
            mean[k] += row[k] * (1.0 / n_sampled)
    for i in range(n_sampled):
        along[i] = tiles.f64.squared_distance(sample + i * width, mean, width)
        for k in range(width):
            sample[i * width + k] -= mean[k]
    for step in range(POWER_STEPS):
        if step:
            tiles.f64.multiply(n_sampled, 1, width, sample, width, 1, axis, 1, along, 1, False)
        norm = 0
        for i in range(n_sampled):
            norm += abs(along[i])
        for i in range(n_sampled):
            along[i] /= norm + 1e-300
        tiles.f64.multiply(1, width, n_sampled, along, 0, 1, sample, width, axis, width, False)
    for k in range(width):
        poles[k] = <floating>(mean[k] + axis[k])
        poles[width + k] = <floating>(mean[k] - axis[k])


cdef void split(
    const floating* X, int64_t width, int64_t* rows, int64_t half, int64_t count, Key* keys,
    const floating* poles,
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t i
    cdef const floating* row
    cdef double key
    for i in range(count):
        if i + 4 < count and count > SUBTREE // 2:
            prefetch(X + rows[i + 4] * width, width)
        row = X + rows[i] * width
        # The difference of the distances to two poles is linear along the axis between them.
        key = (squared_distance(tiles, row, poles, width)
               - squared_distance(tiles, row, poles + width, width))
        # NaN would break the ordering that nth_element relies on to stay in bounds.
        keys[i] = Key(key if key == key else 0, rows[i])
    nth_element(keys, keys + half, keys + count)
    for i in range(count):
        rows[i] = keys[i].second
