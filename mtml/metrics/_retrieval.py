"""Recall@k and MAP@R. Queries are ranked in blocks, so no distance matrix is formed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.batches import batches
from .._search.neighbors import nearest_rows
from .._threads import thread_count
from .._types import Array, MatrixLike
from .._validation.ids import encode, read_ids
from .._validation.matrices import read_matrix
from .._validation.parameters import check_integer, check_n_jobs

BLOCK_RESULTS = 1 << 21


def _matches(
    queries: Any, labels: Any, gallery: Any, gallery_labels: Any, k: int | None, n_jobs: int | None
) -> Iterator[tuple[Array, Array]]:
    """Blocks of: whether each ranked row has the query's label, and how many such rows exist."""
    if (gallery is None) != (gallery_labels is None):
        raise ValueError("Pass gallery and gallery_labels together, or neither.")
    n_threads = thread_count(check_n_jobs(n_jobs))
    is_own = gallery is None
    Q, columns = read_matrix(queries, "queries")
    X, gallery_columns = (Q, columns) if is_own else read_matrix(gallery, "gallery")
    columns.check(gallery_columns, "gallery", "a search with these queries")
    asked = read_ids(labels, "labels", Q.shape[0])
    held = asked if is_own else read_ids(gallery_labels, "gallery_labels", X.shape[0])
    both = np.concatenate([asked.astype(object), held.astype(object)])
    distinct, codes = encode(read_ids(both, "labels with gallery_labels", len(both)))
    asked, held = np.split(codes, [len(asked)])
    n_relevant = np.bincount(held, minlength=len(distinct))[asked] - is_own
    scored = np.flatnonzero(n_relevant)
    if len(scored) == 0:
        raise ValueError("No query has a row with its label to find. Check the labels.")
    depth = min((k or n_relevant.max()) + is_own, X.shape[0])
    for first, stop in batches(len(scored), 1 + BLOCK_RESULTS // depth):
        rows = scored[first:stop]
        ranked = nearest_rows(Q[rows], X, depth, n_threads)[1]
        if is_own:
            # Duplicates may push a row out of its own first place, or off its list.
            itself_last = np.argsort(ranked == rows[:, None], axis=1, kind="stable")
            ranked = np.take_along_axis(ranked, itself_last[:, :-1], axis=1)
        yield held[ranked] == asked[rows, None], n_relevant[rows]


def recall_at_k(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    k: int = 1,
    n_jobs: int | None = None,
) -> float:
    """The share of queries that have a row with their label among their k nearest.

    Parameters
    ----------
    queries : matrix of shape (n_queries, n_components)
    labels : one for each query
        To score the search for the very same object, use row numbers as labels. A query whose
        label no gallery row has is left out.
    gallery, gallery_labels : default=None
        The rows searched. None searches the other queries.
    k : int, default=1
    n_jobs : int, default=None

    Examples
    --------
    >>> recall_at_k([[0], [1], [3], [9]], ["a", "a", "b", "b"])
    0.75
    """
    blocks = _matches(queries, labels, gallery, gallery_labels, check_integer("k", k, 1), n_jobs)
    return float(np.concatenate([match.any(axis=1) for match, _ in blocks]).mean())


def map_at_r(
    queries: MatrixLike,
    labels: ArrayLike,
    gallery: MatrixLike | None = None,
    gallery_labels: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> float:
    """Mean average precision over each query's R nearest, where R rows have its label.

    It is 1 only if every query ranks all of those first. Arguments are as for `recall_at_k`.
    """
    scores = []
    for match, n_relevant in _matches(queries, labels, gallery, gallery_labels, None, n_jobs):
        ranks = np.arange(1, match.shape[1] + 1)
        match &= ranks <= n_relevant[:, None]
        scores.append((match * match.cumsum(axis=1) / ranks).sum(axis=1) / n_relevant)
    return float(np.concatenate(scores).mean())
