"""Products of the data with each task's map, and back: Z_t = X_t L_t' and G_t = W_t' X_t.

Rows are gathered and centred one block at a time, so X is never copied, whatever its row order.
Products are taken in the precision of the maps, or of W; sums over blocks in float64.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t

from .batches import batches
from .buffers import aligned_empty

from .checks cimport check_indices, check_starts, require
from .sharing cimport threads_for
from .simd cimport Tiles, active_tiles, multiply, prefetch

ctypedef fused stored:
    float
    double

cdef enum:
    BLOCK = 96  # rows gathered at once: 16 register tiles, in L2 up to about 1,000 features
    PIECE_WORK = 1 << 25  # most multiply-adds in one thread's turn: a few milliseconds
    PIECES = 64  # pieces between two checks for Ctrl-C


cdef tuple cut(const int64_t[::1] starts, int64_t row_work):
    """Bounds and segments of pieces that each lie in one segment."""
    cdef int64_t last = starts.shape[0] - 1
    cdef int64_t size = BLOCK * max(1, min(starts[last] // 32, PIECE_WORK // row_work) // BLOCK)
    cdef int64_t[:, ::1] table = np.empty((2, starts[last] // size + last + 1), np.int64)
    cdef int64_t t, first, count = 0
    for t in range(last):
        first = starts[t]
        while first < starts[t + 1]:
            table[0, count], table[1, count] = first, t
            first, count = first + size, count + 1
    table[0, count] = starts[last]
    return table[0, :count + 1], table[1, :count]


cdef const floating* gather(
    const stored* X, int64_t width, const int64_t* rows, const stored* centre, int64_t first,
    int64_t count, floating* block,
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t i
    if rows == NULL:
        return <const floating*>X + first * width
    rows += first
    for i in range(count):
        if i + 3 < count:
            prefetch(X + rows[i + 3] * width, width)
        if stored is float and floating is float:
            tiles.f32.subtract_to_f32(block + i * width, X + rows[i] * width, centre, width)
        elif stored is float:
            tiles.f32.subtract_to_f64(block + i * width, X + rows[i] * width, centre, width)
        elif floating is float:
            tiles.f64.subtract_to_f32(block + i * width, X + rows[i] * width, centre, width)
        else:
            tiles.f64.subtract_to_f64(block + i * width, X + rows[i] * width, centre, width)
    return block


cdef int64_t check_source(
    const stored[:, ::1] X, const int64_t[::1] rows, const stored[::1] centre, size_t precision,
    const int64_t[::1] starts,
) except -1:
    cdef int64_t n_rows = X.shape[0]
    require(X.shape[1] > 0, "at least one column")
    require((rows is None) == (centre is None), "both rows and a centre, or neither")
    require(rows is not None or precision == sizeof(stored), "one precision, or rows to convert")
    if rows is not None:
        n_rows = rows.shape[0]
        require(centre.shape[0] == X.shape[1], "a centre as wide as X")
        check_indices(&rows[0], n_rows, 0, X.shape[0])
    check_starts(starts, n_rows)
    return n_rows


def project(
    const stored[:, ::1] X, const int64_t[::1] rows, const stored[::1] centre,
    const int64_t[::1] starts, const floating[:, :, :] maps, int n_threads, out=None,
):
    """``(X[rows[s]] - centre) @ maps[t].T`` for each segment ``s = starts[t]:starts[t + 1]``.

    With ``rows`` and ``centre`` None, X is taken as it stands. The result goes in ``out``, if given.
    """
    cdef int64_t n_rows = check_source(X, rows, centre, sizeof(floating), starts)
    cdef int64_t width = X.shape[1], rank = maps.shape[1]
    require(maps.shape[0] == starts.shape[0] - 1 and maps.shape[2] == width and rank > 0,
            "one map as wide as X for each segment")
    dtype = np.asarray(maps).dtype
    result = aligned_empty((n_rows, rank), dtype) if out is None else out
    require(result.shape == (n_rows, rank), "room for the result")
    cdef floating[:, :, ::1] B = aligned_empty((len(maps), width, rank), dtype)
    cdef floating[:, ::1] Z = result, scratch = aligned_empty((n_threads, BLOCK * width), dtype)
    cdef const int64_t[::1] bounds, segments
    bounds, segments = cut(starts, width * rank)
    cdef const int64_t* row_pointer = <const int64_t*>NULL if rows is None else &rows[0]
    cdef const stored* centre_pointer = <const stored*>NULL if rows is None else &centre[0]
    cdef int64_t batch, batch_stop, piece, n_pieces = segments.shape[0]
    cdef int64_t t, k, j
    n_threads = threads_for((n_pieces > 1) * n_rows * width * rank // 8, n_threads)
    for t in prange(B.shape[0], nogil=True, num_threads=n_threads):
        for k in range(width):
            for j in range(rank):
                B[t, k, j] = maps[t, j, k]
    for batch, batch_stop in batches(n_pieces, PIECES * n_threads):
        for piece in prange(batch, batch_stop, nogil=True, schedule="guided", num_threads=n_threads):
            project_piece(&X[0, 0], width, row_pointer, centre_pointer, bounds[piece],
                          bounds[piece + 1], &B[segments[piece], 0, 0], rank, &Z[0, 0],
                          &scratch[threadid(), 0])
    return result


cdef void project_piece(
    const stored* X, int64_t width, const int64_t* rows, const stored* centre, int64_t first,
    int64_t stop, const floating* B, int64_t rank, floating* Z, floating* scratch,
) noexcept nogil:
    cdef int64_t count
    cdef const floating* block
    while first < stop:
        count = min(<int64_t>BLOCK, stop - first)
        block = gather(X, width, rows, centre, first, count, scratch)
        if floating is float and rows == NULL:
            active_tiles().multiply_ahead(count, rank, width, block, width, 1, B, rank, Z + first * rank,
                                          rank, False, block + count * width, count * width)
        else:
            multiply(active_tiles(), count, rank, width, block, width, 1, B, rank, Z + first * rank,
                     rank, False)
        first += count


def back_project(
    const stored[:, ::1] X, const int64_t[::1] rows, const stored[::1] centre,
    const int64_t[::1] starts, const floating[:, ::1] W, int n_threads,
):
    """``W[s].T @ (X[rows[s]] - centre)`` for each segment, in float64: the adjoint of `project`."""
    cdef int64_t n_rows = check_source(X, rows, centre, sizeof(floating), starts)
    cdef int64_t width = X.shape[1], rank = W.shape[1], size = rank * width
    require(W.shape[0] == n_rows and rank > 0, "one row of W for each row")
    result, dtype = np.zeros((starts.shape[0] - 1, rank, width)), np.asarray(W).dtype
    cdef double[:, :, ::1] G = result
    cdef floating[:, ::1] scratch = aligned_empty((n_threads, BLOCK * width), dtype)
    cdef const int64_t[::1] bounds, segments
    bounds, segments = cut(starts, size)
    cdef int64_t n_pieces = segments.shape[0]
    n_threads = threads_for((n_pieces > 1) * n_rows * size // 8, n_threads)
    # Partial sums are matrices: hold two million values, or one matrix for each thread.
    cdef int64_t step = max(n_threads, min(PIECES * n_threads, (1 << 21) // size))
    cdef floating[:, ::1] partials = aligned_empty((min(step, n_pieces), size), dtype)
    cdef const int64_t* row_pointer = <const int64_t*>NULL if rows is None else &rows[0]
    cdef const stored* centre_pointer = <const stored*>NULL if rows is None else &centre[0]
    cdef int64_t batch, batch_stop, piece
    for batch, batch_stop in batches(n_pieces, step):
        for piece in prange(batch, batch_stop, nogil=True, schedule="guided", num_threads=n_threads):
            back_project_piece(&X[0, 0], width, row_pointer, centre_pointer, bounds[piece],
                               bounds[piece + 1], &W[0, 0], rank, &partials[piece - batch, 0],
                               &scratch[threadid(), 0])
            if is_whole(starts, bounds, segments[piece], piece):
                add_partial(&G[segments[piece], 0, 0], &partials[piece - batch, 0], size)
        for piece in range(batch, batch_stop):
            if not is_whole(starts, bounds, segments[piece], piece):
                add_partial(&G[segments[piece], 0, 0], &partials[piece - batch, 0], size)
    return result


cdef inline bint is_whole(
    const int64_t[::1] starts, const int64_t[::1] bounds, int64_t segment, int64_t piece
) noexcept nogil:
    return bounds[piece + 1] - bounds[piece] == starts[segment + 1] - starts[segment]


cdef void add_partial(double* total, const floating* partial, int64_t size) noexcept nogil:
    cdef int64_t i
    for i in range(size):
        total[i] += partial[i]


cdef void back_project_piece(
    const stored* X, int64_t width, const int64_t* rows, const stored* centre, int64_t start,
    int64_t stop, const floating* W, int64_t rank, floating* partial, floating* scratch,
) noexcept nogil:
    cdef int64_t count, first = start
    cdef const floating* block
    while first < stop:
        count = min(<int64_t>BLOCK, stop - first)
        block = gather(X, width, rows, centre, first, count, scratch)
        if floating is float and rows == NULL:
            active_tiles().multiply_ahead(rank, width, count, W + first * rank, 1, rank, block, width,
                                          partial, width, first > start, block + count * width,
                                          count * width)
        else:
            multiply(active_tiles(), rank, width, count, W + first * rank, 1, rank, block, width,
                     partial, width, first > start)
        first += count
