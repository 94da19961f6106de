"""Ranks a gallery for each query, in blocks, so that no distance matrix is formed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._kernels.batches import batches
from .._search.neighbors import nearest_rows
from .._threads import thread_count
from .._types import Array, Matrix
from .._validation.ids import encode, read_ids
from .._validation.index import by_index, index_of
from .._validation.matrices import read_like, read_matrix
from .._validation.parameters import check_n_jobs
from .._warnings import warn

BLOCK_RESULTS = 1 << 21
FIRST_DEPTH = 16  # of the search for a query's first match


@dataclass(frozen=True)
class Ranking:
    """Each method scores the ``scored`` queries, and so gives an array of shape (n_scored,)."""

    queries: Matrix  # (n_queries, n_components)
    gallery: Matrix  # (n_gallery, n_components)
    asked: Array  # (n_queries,) classes
    held: Array  # (n_gallery,) classes
    is_own: bool  # whether row i of the gallery is query i, which must not find it
    n_threads: int

    @classmethod
    def read(
        cls, queries: Any, labels: Any, gallery: Any, gallery_labels: Any, n_jobs: int | None
    ) -> Self:
        """From a user's arguments."""
        if (gallery is None) != (gallery_labels is None):
            raise ValueError("Pass gallery and gallery_labels together, or neither.")
        n_threads = thread_count(check_n_jobs(n_jobs))
        is_own = gallery is None
        Q, columns = read_matrix(queries, "queries")
        X = Q if is_own else read_like(gallery, columns, "a search with these queries", "gallery")
        asked = read_ids(by_index(labels, index_of(queries), "labels"), "labels", Q.shape[0])
        gallery_labels = by_index(gallery_labels, index_of(gallery), "gallery_labels")
        held = asked if is_own else read_ids(gallery_labels, "gallery_labels", X.shape[0])
        both = np.concatenate([asked.astype(object), held.astype(object)])
        codes = encode(read_ids(both, "labels with gallery_labels", len(both)))[1]
        ranking = cls(Q, X, codes[: len(asked)], codes[len(asked) :], is_own, n_threads)
        if len(ranking.scored) == 0:
            raise ValueError("No query has a row with its label to find. Check the labels.")
        if n_lone := len(asked) - len(ranking.scored):
            warn(
                f"{n_lone:,} of {len(asked):,} queries have no row with their label to find, and "
                "are left out of the score."
            )
        return ranking

    @property
    def n_relevant(self) -> Array:
        """The rows that each query should find, of shape (n_queries,)."""
        return np.bincount(self.held, minlength=self.asked.max() + 1)[self.asked] - self.is_own

    @property
    def scored(self) -> Array:
        return np.flatnonzero(self.n_relevant)

    def recalls(self, k: int) -> Array:
        return self._each(k, lambda match, _: match.max(axis=1))

    def precisions(self, k: int) -> Array:
        return self._each(k, lambda match, _: match.sum(axis=1) / k)

    def average_precisions(self) -> Array:
        def score(match: Array, n_relevant: Array) -> Array:
            ranks = np.arange(1, match.shape[1] + 1)
            match &= ranks <= n_relevant[:, None]
            return (match * match.cumsum(axis=1) / ranks).sum(axis=1) / n_relevant

        return self._each(self.n_relevant.max(), score)

    def discounted_gains(self, k: int) -> Array:
        def score(match: Array, n_relevant: Array) -> Array:
            discounts = 1 / np.log2(np.arange(match.shape[1]) + 2)
            return match @ discounts / discounts.cumsum()[np.minimum(n_relevant, k) - 1]

        return self._each(k, score)

    def reciprocal_ranks(self, k: int | None) -> Array:
        """Only the queries that have found nothing yet are ranked more deeply."""
        scored = self.scored
        scores = np.zeros(len(scored))
        depth = k or FIRST_DEPTH
        while len(left := np.flatnonzero(scores == 0)):
            scores[left] = np.concatenate(
                [
                    match.any(axis=1) / (1 + match.argmax(axis=1))
                    for _, match in self._matches(scored[left], depth)
                ]
            )
            if k is not None:
                break
            depth *= 8
        return scores

    def _each(self, depth: int, score: Callable[[Array, Array], Array]) -> Array:
        n_relevant = self.n_relevant
        blocks = self._matches(self.scored, depth)
        return np.concatenate([score(match, n_relevant[rows]) for rows, match in blocks])

    def _matches(self, queries: Array, depth: int) -> Iterator[tuple[Array, Array]]:
        """Blocks of queries, and whether each ranked row has their class: (n_block, depth)."""
        depth = min(depth + self.is_own, len(self.held))
        for first, stop in batches(len(queries), 1 + BLOCK_RESULTS // depth):
            rows = queries[first:stop]
            ranked = nearest_rows(self.queries[rows], self.gallery, depth, self.n_threads)[1]
            if self.is_own:
                # Duplicates may push a row out of its own first place, or off its list.
                itself_last = np.argsort(ranked == rows[:, None], axis=1, kind="stable")
                ranked = np.take_along_axis(ranked, itself_last[:, :-1], axis=1)
            yield rows, self.held[ranked] == self.asked[rows, None]
