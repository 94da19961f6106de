"""Exact k-nearest neighbours. Ties go to the lower row index.

Every function updates the same two tables, ``distances`` (squared) and ``indices``, with a row
for each query. A row is a max-heap, which starts as infinity and `NO_ROW`; `sort_heaps` ends it.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from .batches import batches

from .checks cimport check_indices, check_starts, require
from .leaves cimport Leaves
from .sharing cimport threads_for
from .simd cimport (
    BLOCK_LEAVES, GAP_WIDTH, LEAF, Hit, Tiles, __builtin_ctzll, active_tiles, squared_distance,
)

ctypedef fused stored:
    float
    double

NO_ROW = INT64_MAX
cdef double SURE_DIGITS = 1e9  # how far a distance from dot products must exceed its error

cdef enum:
    BATCH_WORK = 1 << 30  # multiply-adds for each thread between two checks for Ctrl-C


cdef inline bint farther(double distance, int64_t row, double other, int64_t other_row) noexcept nogil:
    return distance > other or (distance == other and row > other_row)


cdef inline void offer(
    double* distances, int64_t* indices, int64_t k, double distance, int64_t row
) noexcept nogil:
    """Put a row in place of the heap's farthest, if it is nearer."""
    cdef int64_t at = 0, child = 1
    if not farther(distances[0], indices[0], distance, row):
        return
    while child < k:
        if child + 1 < k and farther(distances[child + 1], indices[child + 1], distances[child],
                                     indices[child]):
            child += 1
        if not farther(distances[child], indices[child], distance, row):
            break
        distances[at], indices[at] = distances[child], indices[child]
        at, child = child, 2 * child + 1
    distances[at], indices[at] = distance, row


cdef int check_heaps(double[:, ::1] distances, int64_t[:, ::1] indices, int64_t n) except -1:
    return require(distances.shape[0] == indices.shape[0] == n
                   and distances.shape[1] == indices.shape[1] > 0, "a heap for each query")


def sort_heaps(double[:, ::1] distances, int64_t[:, ::1] indices):
    """Put the nearest first in each row."""
    check_heaps(distances, indices, distances.shape[0])
    cdef int64_t query, last, row
    cdef double distance
    with nogil:
        for query in range(distances.shape[0]):
            for last in range(distances.shape[1] - 1, 0, -1):
                distance, row = distances[query, last], indices[query, last]
                distances[query, last], indices[query, last] = distances[query, 0], indices[query, 0]
                offer(&distances[query, 0], &indices[query, 0], last, distance, row)


def search_small_groups(
    const floating[:, ::1] X, const int64_t[::1] rows, const int64_t[::1] starts,
    double[:, ::1] distances, int64_t[:, ::1] indices, int n_threads,
):
    """Offer each of ``rows`` the others in its segment, by direct subtraction."""
    check_heaps(distances, indices, X.shape[0])
    check_indices(&rows[0], rows.shape[0], 0, X.shape[0])
    check_starts(starts, rows.shape[0])
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t batch, batch_stop, group, a, b, k = distances.shape[1], n_groups = starts.shape[0] - 1
    cdef int64_t width = X.shape[1], step = n_threads * (1 + (1 << 15) // (width + 8))
    cdef double distance
    for batch, batch_stop in batches(n_groups, step):
        for group in prange(batch, batch_stop, nogil=True, schedule="dynamic",
                            num_threads=threads_for(rows.shape[0] * width, n_threads)):
            for a in range(starts[group], starts[group + 1]):
                for b in range(starts[group], a):
                    distance = squared_distance(tiles, &X[rows[a], 0], &X[rows[b], 0], width)
                    offer(&distances[rows[a], 0], &indices[rows[a], 0], k, distance, rows[b])
                    offer(&distances[rows[b], 0], &indices[rows[b], 0], k, distance, rows[a])


cdef inline double between(
    const Tiles* tiles, const floating* query, const stored* row, int64_t width
) noexcept nogil:
    """Their squared distance, whatever their two precisions."""
    if floating is float and stored is float:
        return tiles.f32.squared_distance(query, row, width)
    elif floating is float:
        return tiles.mixed_distance(row, query, width)
    elif stored is float:
        return tiles.mixed_distance(query, row, width)
    else:
        return tiles.f64.squared_distance(query, row, width)


def search_directly(
    const floating[:, ::1] Q, const stored[:, ::1] X, double[:, ::1] distances,
    int64_t[:, ::1] indices,
):
    """Offer each row of Q each row of X, by direct subtraction. It is for few pairs."""
    check_heaps(distances, indices, Q.shape[0])
    require(Q.shape[1] == X.shape[1] > 0, "rows of one width")
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t query, row
    with nogil:
        for query in range(Q.shape[0]):
            for row in range(X.shape[0]):
                offer(&distances[query, 0], &indices[query, 0], distances.shape[1],
                      between(tiles, &Q[query, 0], &X[row, 0], X.shape[1]), row)


cdef struct Heaps:
    double* distances
    int64_t* indices
    int64_t k
    bint skip_self


def search_leaves(
    const floating[:, ::1] Q, Leaves queries not None, const stored[:, ::1] X,
    Leaves gallery not None, bint skip_self, double[:, ::1] distances, int64_t[:, ::1] indices,
    int n_threads,
):
    """Offer the packed rows of Q the packed rows of X; both are packed in one frame."""
    check_heaps(distances, indices, Q.shape[0])
    require(queries is not gallery, "queries with radii of their own")
    require(queries.n_rows == Q.shape[0] and gallery.n_rows == X.shape[0]
            and Q.shape[1] == X.shape[1] == queries.view.width == gallery.view.width
            and gallery.slots.shape[0] > 0, "leaves of Q and X")
    cdef Heaps heaps = Heaps(&distances[0, 0], &indices[0, 0], distances.shape[1], skip_self)
    cdef double[:, ::1] hits = np.empty((n_threads, LEAF * LEAF * BLOCK_LEAVES))
    cdef int64_t batch, batch_stop, leaf, n_leaves = queries.slots.shape[0]
    cdef int64_t leaf_work = gallery.slots.shape[0] * LEAF * LEAF * (X.shape[1] + 8)
    cdef int64_t step = n_threads * (4 + BATCH_WORK // leaf_work)
    for batch, batch_stop in batches(n_leaves, step):
        for leaf in prange(batch, batch_stop, nogil=True, schedule="dynamic",
                           num_threads=n_threads):
            search_leaf(&Q[0, 0], queries, leaf, &X[0, 0], gallery, heaps, <Hit*>&hits[threadid(), 0])


cdef void search_leaf(
    const floating* Q, Leaves queries, int64_t leaf, const stored* X, Leaves gallery, Heaps heaps,
    Hit* hits,
) noexcept nogil:
    cdef int64_t other, slot, size = 1, nearest = 0, n_leaves = gallery.slots.shape[0]
    cdef double distance, least = INFINITY
    for other in range(n_leaves):
        distance = active_tiles().f32.squared_distance(
            &queries.centres[leaf, 0], &gallery.centres[other, 0], GAP_WIDTH)
        if distance < least:
            least, nearest = distance, other
    for slot in range(LEAF):
        if queries.slots[leaf, slot] >= 0:
            queries.set_reach(leaf, slot, heaps.distances[queries.slots[leaf, slot] * heaps.k])
    # Walk the tree outwards from the nearest leaf, so that the radii shrink early.
    visit(Q, queries, leaf, X, gallery, nearest, nearest + 1, heaps, hits)
    cdef int64_t stop
    while size < n_leaves:
        other = (nearest // size ^ 1) * size
        stop = min(other + size, n_leaves)
        while other < stop:
            visit(Q, queries, leaf, X, gallery, other, min(other + BLOCK_LEAVES, stop), heaps, hits)
            other += BLOCK_LEAVES
        size *= 2


cdef void visit(
    const floating* Q, Leaves queries, int64_t leaf, const stored* X, Leaves gallery,
    int64_t first, int64_t stop, Heaps heaps, Hit* hits,
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t h, query, row, width = queries.view.width
    cdef const int64_t* rows = &gallery.slots[first, 0]
    cdef double* distances
    for h in range(tiles.screen(&queries.view, leaf, leaf + 1, &gallery.view, first, stop, False,
                                True, hits)):
        if hits[h].bound > 2 * queries.reach[leaf, hits[h].a]:
            continue
        query, row = queries.slots[leaf, hits[h].a], rows[hits[h].b]
        if heaps.skip_self and query == row:
            continue
        distances = heaps.distances + query * heaps.k
        offer(distances, heaps.indices + query * heaps.k, heaps.k,
              between(tiles, Q + query * width, X + row * width, width), row)
        queries.set_reach(leaf, hits[h].a, distances[0])


def search_singly(
    const floating[:, ::1] Q, Leaves queries not None, const stored[:, ::1] X,
    Leaves gallery not None, double[:, ::1] distances, int64_t[:, ::1] indices, int n_threads,
):
    """As `search_leaves`, for one leaf of a few queries. The threads share out the gallery."""
    check_heaps(distances, indices, Q.shape[0])
    require(queries.n_rows == Q.shape[0] and gallery.n_rows == X.shape[0]
            and Q.shape[1] == X.shape[1] == queries.view.width == gallery.view.width
            and gallery.slots.shape[0] > 0 and queries.slots.shape[0] == 1, "leaves of Q and X")
    cdef int64_t slot, query, part, at, k = distances.shape[1], n_leaves = gallery.slots.shape[0]
    cdef int n_parts = min(n_leaves, threads_for(X.shape[0] * X.shape[1] // 32, n_threads))
    # The padding keeps the threads' heaps off each other's cache lines.
    cdef double[:, ::1] own_distances = np.empty((n_parts, k + 8))
    cdef int64_t[:, ::1] own_indices = np.empty((n_parts, k + 8), np.int64)
    for slot in range(LEAF):
        query = queries.slots[0, slot]
        if query < 0:
            continue
        own_distances[:, :] = INFINITY
        own_indices[:, :] = INT64_MAX
        for part in prange(n_parts, nogil=True, num_threads=n_parts):
            scan(&Q[query, 0], queries, slot, &X[0, 0], gallery, n_leaves * part // n_parts,
                 n_leaves * (part + 1) // n_parts,
                 Heaps(&own_distances[part, 0], &own_indices[part, 0], k, False))
        for part in range(n_parts):
            for at in range(k):
                offer(&distances[query, 0], &indices[query, 0], k, own_distances[part, at],
                      own_indices[part, at])


cdef void scan(
    const floating* query, Leaves queries, int64_t slot, const stored* X, Leaves gallery,
    int64_t first, int64_t stop, Heaps heap,
) noexcept nogil:
    cdef const Tiles* tiles = active_tiles()
    cdef int64_t leaf, row, width = queries.view.width
    cdef uint64_t near
    for leaf in range(first, stop):
        near = tiles.screen_row(&queries.view, 0, slot, &gallery.view, leaf,
                                <float>(queries.screened(heap.distances[0]) / 2))
        while near:
            row = gallery.slots[leaf, __builtin_ctzll(near)]
            near &= near - 1
            if row >= 0:
                offer(heap.distances, heap.indices, heap.k,
                      between(tiles, query, X + row * width, width), row)


cdef struct SparseRows:
    const int64_t* starts
    const int64_t* features
    const double* values


cdef double sparse_distance(SparseRows a, int64_t i, SparseRows b, int64_t j) noexcept nogil:
    """The squared distance of two rows with sorted features, by direct subtraction."""
    cdef int64_t p = a.starts[i], q = b.starts[j], ours, theirs
    cdef double delta, total = 0
    while p < a.starts[i + 1] or q < b.starts[j + 1]:
        ours = a.features[p] if p < a.starts[i + 1] else INT64_MAX
        theirs = b.features[q] if q < b.starts[j + 1] else INT64_MAX
        delta = (a.values[p] if ours <= theirs else 0) - (b.values[q] if theirs <= ours else 0)
        total += delta * delta
        p += ours <= theirs
        q += theirs <= ours
    return total


cdef tuple parts_of(matrix):
    matrix.check_format()
    return (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64),
            matrix.data.astype(np.float64))


def search_sparse(
    queries, const int64_t[::1] query_rows, const double[::1] query_norms, gallery,
    const int64_t[::1] rows, const double[::1] norms, bint skip_self, double[:, ::1] distances,
    int64_t[:, ::1] indices, int n_threads,
):
    """Offer each row of the CSR ``queries`` each row of the CSR ``gallery``.

    ``query_rows`` and ``rows`` name them in the heaps, and the norms are squared. Distances come
    from dot products, unless those leave too few digits, as beside a column of Unix times.
    """
    check_heaps(distances, indices, distances.shape[0])
    cdef int64_t batch, batch_stop, q, n_queries = query_rows.shape[0], n_rows = rows.shape[0]
    require(queries.format == gallery.format == "csr"
            and queries.shape == (n_queries, gallery.shape[1]) and gallery.shape[0] == n_rows
            and query_norms.shape[0] == n_queries and norms.shape[0] == n_rows, "matching shapes")
    check_indices(&query_rows[0], n_queries, 0, distances.shape[0])
    cdef const int64_t[::1] q_starts, q_features, g_starts, g_features, starts, members
    cdef const double[::1] q_values, g_values, values
    q_starts, q_features, q_values = parts_of(queries)
    g_starts, g_features, g_values = parts_of(gallery)
    starts, members, values = parts_of(gallery.tocsc())
    require(queries.has_sorted_indices and gallery.has_sorted_indices, "sorted features")
    cdef SparseRows asked = SparseRows(&q_starts[0], &q_features[0], &q_values[0])
    cdef SparseRows held = SparseRows(&g_starts[0], &g_features[0], &g_values[0])
    # A bound on a distance's rounding error, as a share of the two squared norms.
    cdef double error = 2.0**-51 * (4 + max(np.diff(q_starts).max(), np.diff(g_starts).max()))
    cdef double[:, ::1] scratch = np.zeros((n_threads, n_rows + 8))
    cdef int64_t entry, p, j, step = n_threads * (1 + (1 << 26) // (n_rows + gallery.nnz + 1))
    cdef double* dots
    cdef double* heap
    cdef double distance, slack
    for batch, batch_stop in batches(n_queries, step):
        for q in prange(batch, batch_stop, nogil=True,
                        num_threads=threads_for(n_queries * n_rows, n_threads)):
            dots = &scratch[threadid(), 0]
            heap = &distances[query_rows[q], 0]
            for entry in range(q_starts[q], q_starts[q + 1]):
                for p in range(starts[q_features[entry]], starts[q_features[entry] + 1]):
                    dots[members[p]] += q_values[entry] * values[p]
            for j in range(n_rows):
                distance = query_norms[q] + norms[j] - 2 * dots[j]
                slack = error * (query_norms[q] + norms[j])
                dots[j] = 0
                if distance - slack > heap[0] or (skip_self and rows[j] == query_rows[q]):
                    continue
                if distance < SURE_DIGITS * slack:
                    distance = sparse_distance(asked, q, held, j)
                offer(heap, &indices[query_rows[q], 0], distances.shape[1], distance, rows[j])
