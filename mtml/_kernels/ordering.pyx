"""Orders rows so that each leaf is compact in space, which is what makes pruning work."""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t
from libcpp.algorithm cimport nth_element
from libcpp.utility cimport pair

from .batches import batches

from .checks cimport check_indices, check_starts, require
from .simd cimport BLOCK_LEAVES, LEAF, active_tiles, dot_products, multiply, prefetch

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
    cdef floating[:, ::1] scratch = np.empty((n_threads, (SAMPLE + 1) * width + 16), np.asarray(X).dtype)
    cdef int64_t[::1] low, size, half
    lows, sizes = np.asarray(starts)[:len(starts) - 1], np.diff(starts)
    lows, sizes = lows[sizes > LEAF], sizes[sizes > LEAF]
    while len(lows):
        low, size, half = lows, sizes, np.empty_like(sizes)
        for first, stop in batches(len(lows), n_threads * (1 + (1 << 15) // width)):
            for node in prange(first, stop, nogil=True, schedule="dynamic", num_threads=n_threads):
                half[node] = divide(&X[0, 0], width, &order[low[node]], size[node],
                                    <Key*>&keys[low[node], 0], &scratch[threadid(), 0])
        is_open = np.tile(sizes > SUBTREE, 2)
        lows, sizes = np.append(lows, lows + half)[is_open], np.append(half, sizes - half)[is_open]
    return result


cdef int64_t divide(
    const floating* X, int64_t width, int64_t* rows, int64_t count, Key* keys, floating* scratch
) noexcept nogil:
    """Halve a node, and a small one to the end. Returns the size of the first half."""
    cdef int64_t unit = LEAF * BLOCK_LEAVES if count > LEAF * BLOCK_LEAVES else (
        LEAF if count > LEAF else SMALLEST)
    cdef int64_t half = (count + unit - 1) // unit // 2 * unit
    if half == 0:
        return 0
    find_axis(X, width, rows, count, scratch + width, scratch)
    split(X, width, rows, half, count, keys, scratch)
    if count <= SUBTREE:
        divide(X, width, rows, half, keys, scratch)
        divide(X, width, rows + half, count - half, keys, scratch)
    return half


cdef void find_axis(
    const floating* X, int64_t width, const int64_t* rows, int64_t count, floating* sample,
    floating* axis,
) noexcept nogil:
    """Power steps on a centred sample, from the rows that lie farthest out."""
    cdef int64_t i, k, step, n_sampled = min(<int64_t>SAMPLE, count)
    cdef const floating* sampled[SAMPLE]
    cdef floating weights[SAMPLE]
    cdef double along[SAMPLE]
    cdef double norm
    cdef const floating* row
    for k in range(width):
        axis[k] = 0
    for i in range(n_sampled):
        sampled[i] = row = X + rows[i * count // n_sampled] * width
        for k in range(width):
            axis[k] += row[k] * <floating>(1.0 / n_sampled)
    for i in range(n_sampled):
        row, sampled[i] = sampled[i], sample + i * width
        for k in range(width):
            sample[i * width + k] = row[k] - axis[k]
        dot_products(active_tiles(), sampled[i], &sampled[i], 1, width, &along[i])
    for step in range(POWER_STEPS):
        if step:
            dot_products(active_tiles(), <const floating*>axis, sampled, n_sampled, width, along)
        norm = 1e-300
        for i in range(n_sampled):
            norm += abs(along[i])
        for i in range(n_sampled):
            weights[i] = <floating>(along[i] / norm)
        multiply(active_tiles(), 1, width, n_sampled, <const floating*>weights, 0, 1, sample, width,
                 axis, width, False)


cdef void split(
    const floating* X, int64_t width, int64_t* rows, int64_t half, int64_t count, Key* keys,
    const floating* axis,
) noexcept nogil:
    cdef int64_t i
    cdef const floating* row
    cdef double key
    for i in range(count):
        if i + 4 < count and count > SUBTREE // 2:
            prefetch(X + rows[i + 4] * width, width)
        row = X + rows[i] * width
        dot_products(active_tiles(), axis, &row, 1, width, &key)
        # NaN would break the ordering that nth_element relies on to stay in bounds.
        keys[i] = Key(key if key == key else 0, rows[i])
    nth_element(keys, keys + half, keys + count)
    for i in range(count):
        rows[i] = keys[i].second
