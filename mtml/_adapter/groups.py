"""Assigns a task's supervision to groups of bounded size, so that a fit's cost is linear.

They are drawn once, so the objective is a fixed function.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._data.supervision import Supervision
from .._types import Array, Matrix
from .terms import LOG_OF_NOTHING, TUPLE_WEIGHT, Contrast, LabelledPairs, Term, Triplets

# Rows of a class that stay together, so that each has positives in its group.
CHUNK_ROWS = 4
# Positives that are this much lighter than their anchor would be lost in its rounding.
LIGHTEST_POSITIVES = 1e-3
TUPLES_PER_BATCH_ROW = 2


@dataclass(frozen=True)
class Group:
    """The term sees the ``mapped`` rows, and then the ``plain`` ones. Both count in their task."""

    mapped: Array
    plain: Array
    term: Term
    weight: float = 1.0


@dataclass(frozen=True)
class BatchSampler:
    batch_size: int
    maps_queries_only: bool
    rng: np.random.Generator

    def groups(self, supervision: Supervision, weights: Array) -> Iterator[Group]:
        """``weights`` is (n_samples,). Pairs that are all similar count as matches."""
        if supervision.has_targets:
            assert supervision.labels is not None
            yield from self._of_labels(supervision.labels, weights)
        if has_both_kinds(supervision):
            yield from self._of_pairs(supervision, weights)
        elif len(supervision.similar):
            yield from self._of_matches(supervision.similar, weights)
        for at in self._batches(len(supervision.triplets)):
            triplets = supervision.triplets[at]
            mapped, plain, slots = self._tuple_slots(triplets)
            yield Group(
                mapped, plain, Triplets(slots, weights[triplets].prod(axis=1)), TUPLE_WEIGHT
            )

    def _batches(self, n_tuples: int) -> list[Array]:
        n_groups = -(-n_tuples // (TUPLES_PER_BATCH_ROW * self.batch_size))
        return np.array_split(self.rng.permutation(n_tuples), n_groups) if n_tuples else []

    def _of_pairs(self, supervision: Supervision, weights: Array) -> Iterator[Group]:
        pairs = np.vstack([supervision.similar, supervision.dissimilar])
        for at in self._batches(len(pairs)):
            mapped, plain, slots = self._tuple_slots(pairs[at])
            is_similar = at < len(supervision.similar)
            term = LabelledPairs(slots, is_similar, weights[pairs[at]].prod(axis=1))
            yield Group(mapped, plain, term, TUPLE_WEIGHT)

    def _of_labels(self, labels: Array, weights: Array) -> Iterator[Group]:
        n_groups = -(-len(labels) * (1 + self.maps_queries_only) // self.batch_size)
        for rows in _class_batches(labels, n_groups, self.rng):
            codes = np.unique(labels[rows], return_inverse=True)[1]
            classes = sparse.csr_array((np.ones(len(rows)), (np.arange(len(rows)), codes)))
            if classes.shape[1] < len(rows):
                yield self._contrast(rows, weights[rows], classes, rows, weights[rows], classes)

    def _of_matches(self, matches: Array, weights: Array) -> Iterator[Group]:
        n_samples = len(weights)
        matches = np.unique(matches, axis=0)
        known = sparse.csr_array((np.ones(len(matches)), tuple(matches.T)), (n_samples, n_samples))
        n_matches = np.diff(known.indptr)
        documents = np.union1d(np.flatnonzero(n_matches == 0), matches[:, 1])
        order = np.argsort(self.rng.permutation(n_samples)[matches[:, 0]], kind="stable")
        for batch in np.array_split(matches[order], -(-2 * len(matches) // self.batch_size)):
            queries, counts = np.unique(batch[:, 0], return_counts=True)
            n_drawn = self.batch_size - len(queries)
            if n_drawn < len(documents):
                n_drawn -= len(np.unique(batch[:, 1]))
            drawn = self.rng.choice(documents, min(n_drawn, len(documents)), replace=False)
            candidates = np.union1d(batch[:, 1], drawn)
            asked, matched = known[queries].nonzero()
            is_here = np.isin(matched, candidates)
            cells = (np.searchsorted(candidates, matched[is_here]), asked[is_here])
            answers = sparse.csr_array(
                (np.ones(is_here.sum()), cells), (len(candidates), len(queries))
            )
            # A query whose matches lie in several groups is shared among them.
            shares = weights[queries] * counts / n_matches[queries]
            asks = sparse.eye_array(len(queries), format="csr")
            group = self._contrast(queries, shares, asks, candidates, weights[candidates], answers)
            yield replace(group, weight=TUPLE_WEIGHT)

    def _slots(self, queries: Array, others: Array) -> tuple[Array, Array, Array, Array]:
        """A group's mapped and plain rows, and where each of the two arrays stands among them."""
        if not self.maps_queries_only:
            rows = np.union1d(queries, others)
            return rows, rows[:0], np.searchsorted(rows, queries), np.searchsorted(rows, others)
        mapped, query_slots = np.unique(queries, return_inverse=True)
        plain = np.unique(others)
        return mapped, plain, query_slots, len(mapped) + np.searchsorted(plain, others)

    def _tuple_slots(self, tuples: Array) -> tuple[Array, Array, Array]:
        mapped, plain, *slots = self._slots(tuples[:, 0], tuples[:, 1:])
        return mapped, plain, np.column_stack(slots)

    def _contrast(
        self,
        anchors: Array,
        anchor_weights: Array,
        asks: Matrix,
        candidates: Array,
        weights: Array,
        answers: Matrix,
    ) -> Group:
        """Another row j is a positive of anchor i if ``(asks @ answers.T)[i, j]`` is 1."""
        mapped, plain, anchor_slots, slots = self._slots(anchors, candidates)
        n_rows = len(mapped) + len(plain)
        answers = sparse.csr_array(answers * weights[:, None])
        _, i, j = np.intersect1d(anchors, candidates, assume_unique=True, return_indices=True)
        of_itself = np.zeros(len(anchors))
        of_itself[i] = (asks[i] * answers[j]).sum(axis=1)
        totals = asks @ answers.sum(axis=0) - of_itself
        anchor_weights = anchor_weights * (totals > LIGHTEST_POSITIVES * of_itself)
        shares = anchor_weights / np.where(anchor_weights > 0, totals, 1)
        # One more factor for each row takes it out of its own positives.
        asks = sparse.hstack([asks, -_placed(i, len(anchors)) * of_itself[i]]) * shares[:, None]
        answers = sparse.hstack([answers, _placed(j, len(candidates))])
        log_weights = np.full(n_rows, LOG_OF_NOTHING)
        log_weights[slots] = np.maximum(np.log(weights), LOG_OF_NOTHING / 2)
        term = Contrast(
            np.bincount(anchor_slots, anchor_weights, n_rows),
            log_weights,
            sparse.csr_array(_placed(anchor_slots, n_rows) @ asks, dtype=np.float32),
            sparse.csr_array(_placed(slots, n_rows) @ answers, dtype=np.float32),
            np.column_stack([anchor_slots[i], slots[j]])[: len(i) * self.maps_queries_only],
        )
        return Group(mapped, plain, term)


def has_both_kinds(supervision: Supervision) -> bool:
    return len(supervision.similar) > 0 and len(supervision.dissimilar) > 0


def _placed(slots: Array, n_rows: int) -> Matrix:
    """The matrix, of shape (n_rows, n_slots), that moves row k to ``slots[k]``."""
    cells = (slots, np.arange(len(slots)))
    return sparse.csr_array((np.ones(len(slots)), cells), (n_rows, len(slots)))


def _class_batches(labels: Array, n_batches: int, rng: np.random.Generator) -> list[Array]:
    """The rows in batches of about one size, which take each class a few rows at a time."""
    order = np.lexsort((rng.random(len(labels)), labels))
    sizes = np.bincount(labels)
    firsts = (np.cumsum(sizes) - sizes)[labels[order]]
    last = np.maximum(sizes // CHUNK_ROWS - 1, 0)[labels[order]]
    chunks = firsts + np.minimum((np.arange(len(labels)) - firsts) // CHUNK_ROWS, last)
    places = rng.permutation(len(labels))[chunks]
    shuffled = np.argsort(places, kind="stable")
    places = places[shuffled]
    cuts = np.searchsorted(places, places[np.arange(1, n_batches) * len(labels) // n_batches])
    return [np.sort(rows) for rows in np.split(order[shuffled], cuts) if len(rows)]
