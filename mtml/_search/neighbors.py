"""Exact nearest neighbours of dense or sparse rows. Ties go to the lower row index."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._kernels import neighbors as kernel
from .._kernels.batches import batches
from .._kernels.leaves import Leaves
from .._kernels.ordering import tree_order
from .._kernels.simd import LEAF_ROWS
from .._types import Array, Matrix
from .layout import Frame, fill_slots

# Up to this size, direct subtraction beats packing.
SMALL_GROUP_ROWS = 96
# Rows are packed this many float32 values at a time, so that X is never copied whole.
PACKED_VALUES = 1 << 24
# A group with no more values than this may go to one thread whole: Ctrl-C has to wait for it.
ONE_THREAD_VALUES = 1 << 20
# A sample this many times shorter than X is copied out, as there is a heap for each row of X.
SAMPLE_RATIO = 32


class Heaps:
    """The k nearest rows offered so far to each query."""

    def __init__(self, n_queries: int, k: int) -> None:
        self.distances = np.full((n_queries, k), np.inf)
        self.indices = np.full((n_queries, k), kernel.NO_ROW)

    def offer(self, Q: Matrix, queries: Array, X: Matrix, rows: Array, n_threads: int) -> None:
        """Dense rows come in tree order. If ``queries`` is ``rows``, none is offered itself."""
        same = queries is rows
        arguments = (self.distances, self.indices, n_threads)
        if sparse.issparse(X):
            asked = Q[queries].astype(float)
            gallery = X[rows].astype(float)
            kernel.search_sparse(
                asked, queries, row_norms(asked, squared=True), gallery, rows,
                row_norms(gallery, squared=True), same, *arguments,
            )  # fmt: skip
            return
        for packed, leaves in _packed_parts(Q, queries, X, rows, n_threads):
            kernel.search_leaves(Q, packed, X, leaves, same, *arguments)

    def result(self) -> tuple[Array, Array]:
        kernel.sort_heaps(self.distances, self.indices)
        self.indices[self.indices == kernel.NO_ROW] = -1
        return self.distances, self.indices


def _packed_parts(
    Q: Array, queries: Array, X: Array, rows: Array, n_threads: int
) -> Iterator[tuple[Leaves, Leaves]]:
    """Each part of the queries with each part of the gallery, all packed in one frame."""
    frame = Frame.of(X, rows, min(len(rows), len(queries)))
    n_leaves = 1 + PACKED_VALUES // (LEAF_ROWS * X.shape[1])
    query_slots, slots = (fill_slots(part, np.array([0, len(part)])) for part in (queries, rows))
    for first, stop in batches(len(query_slots), n_leaves):
        asked = frame.pack(Q, query_slots[first:stop], n_threads)
        # A query's own part of the gallery goes first: it gives the tightest radii.
        for low, high in sorted(batches(len(slots), n_leaves), key=lambda b: b[0] != first):
            is_own = queries is rows and low == first
            yield asked, asked.twin() if is_own else frame.pack(X, slots[low:high], n_threads)


def _in_tree_order(X: Matrix, rows: Array, starts: Array, n_threads: int) -> Array:
    return rows if sparse.issparse(X) else tree_order(X, rows, starts, n_threads)


def nearest_rows(Q: Matrix, X: Matrix, k: int, n_threads: int) -> tuple[Array, Array]:
    """Squared distances and indices of the k rows of X nearest to each row of Q, nearest first.

    Q is (n_queries, n_features), X (n_samples, n_features), and both results (n_queries, k).
    """
    if sparse.issparse(X) or sparse.issparse(Q):
        Q = sparse.csr_array(Q)
        X = sparse.csr_array(X)
    else:
        Q, X = (np.ascontiguousarray(M, dtype=np.result_type(Q, X)) for M in (Q, X))
    heaps = Heaps(Q.shape[0], k)
    queries, rows = (
        _in_tree_order(M, np.arange(M.shape[0]), np.array([0, M.shape[0]]), n_threads)
        for M in (Q, X)
    )
    heaps.offer(Q, queries, X, rows, n_threads)
    return heaps.result()


def nearest_in_groups(
    X: Matrix, rows: Array, starts: Array, k: int, n_threads: int, in_order: bool = False
) -> tuple[Array, Array]:
    """For each of ``rows``, its k nearest others in its segment, nearest first.

    Returns squared distances and positions in ``rows``; infinity and -1 where there are too few.
    ``in_order`` says that each segment is in tree order already.
    ``rows`` is (n_samples,), ``starts`` (n_groups + 1,), and both results (n_samples, k).
    """
    if SAMPLE_RATIO * len(rows) < X.shape[0] and not sparse.issparse(X):
        kept = np.sort(rows)  # in order, so that ties fall as they would in X
        X, rows = X[kept], np.searchsorted(kept, rows)
    heaps = Heaps(X.shape[0], k)
    sizes = np.diff(starts)
    small = sizes <= (1 if sparse.issparse(X) else SMALL_GROUP_ROWS)
    if not sparse.issparse(X):
        members = rows[np.repeat(small, sizes)]
        bounds = np.append(0, np.cumsum(sizes[small]))
        kernel.search_small_groups(X, members, bounds, heaps.distances, heaps.indices, n_threads)
    ordered = rows if in_order else _in_tree_order(X, rows, starts, n_threads)

    def search(group: int, n_threads: int = 1) -> None:
        members = ordered[starts[group] : starts[group + 1]]
        heaps.offer(X, members, X, members, n_threads)

    # Preparing a group is serial work, so many modest groups are best shared out whole.
    modest = ~small & (sizes * X.shape[1] <= ONE_THREAD_VALUES)
    modest &= 1 < n_threads <= modest.sum() / 4
    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(search, np.flatnonzero(modest)))
    for group in np.flatnonzero(~small & ~modest).tolist():
        search(group, n_threads)
    distances, indices = heaps.result()
    positions = np.full(X.shape[0] + 1, -1)
    positions[rows] = np.arange(len(rows))
    return distances[rows], positions[indices[rows]]
