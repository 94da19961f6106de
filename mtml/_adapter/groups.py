"""Assigns a task's supervision to groups of bounded size, so that a fit's cost is linear.

They are drawn once, so the objective is a fixed function.
"""

from collections.abc import Callable, Iterator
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


class Deferred:
    """A term that is built on first use, as a fit on samples may never come to it."""

    def __init__(self, build: Callable[[], Term]) -> None:
        self._build = build

    def _built(self) -> Term:
        term = self._build()
        self._build = lambda: term  # which lets go of what it was built from
        return term

    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]:
        return self._built()(U, n_threads)

    def errors(self, U: Array) -> tuple[Array, Array]:
        return self._built().errors(U)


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
            if codes.max() + 1 < len(rows):
                own = weights[rows]
                yield self._contrast(rows, own, codes, rows, own, (np.arange(len(rows)), codes))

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
            answers = (np.searchsorted(candidates, matched[is_here]), asked[is_here])
            # A query whose matches lie in several groups is shared among them.
            shares = weights[queries] * counts / n_matches[queries]
            asks = np.arange(len(queries))
            group = self._contrast(queries, shares, asks, candidates, weights[candidates], answers)
            yield replace(group, weight=TUPLE_WEIGHT)

    def _slots(self, queries: Array, others: Array) -> tuple[Array, Array, Array, Array]:
        """A group's mapped and plain rows, and where each of the two arrays stands among them."""
        if queries is others:  # a batch of labelled rows, which are sorted and distinct
            slots = np.arange(len(queries))
            plain = others if self.maps_queries_only else others[:0]
            return queries, plain, slots, len(plain) + slots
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
        asks: Array,
        candidates: Array,
        weights: Array,
        answers: tuple[Array, Array],
    ) -> Group:
        """Anchor i asks question ``asks[i]``, and its positives are the others that answer it.

        ``answers`` lists candidates, by their positions, and the question that each answers.
        """
        mapped, plain, anchor_slots, slots = self._slots(anchors, candidates)

        def build() -> Contrast:
            n_rows = len(mapped) + len(plain)
            n_questions = asks.max() + 1
            answering, answered = answers
            _, i, j = np.intersect1d(anchors, candidates, assume_unique=True, return_indices=True)
            own_question = np.full(len(candidates), -1)
            own_question[j] = asks[i]
            answers_itself = np.bincount(
                answering, own_question[answering] == answered, len(weights)
            )
            of_itself = np.zeros(len(anchors))
            of_itself[i] = (weights * answers_itself)[j]
            totals = np.bincount(answered, weights[answering], n_questions)[asks] - of_itself
            counted = anchor_weights * (totals > LIGHTEST_POSITIVES * of_itself)
            shares = counted / np.where(counted > 0, totals, 1)
            # One more factor for each row takes it out of its own positives.
            own = n_questions + np.arange(len(i))
            shape = (n_rows, n_questions + len(i))
            log_weights = np.full(n_rows, LOG_OF_NOTHING)
            log_weights[slots] = np.maximum(np.log(weights), LOG_OF_NOTHING / 2)
            return Contrast(
                np.bincount(anchor_slots, counted, n_rows),
                log_weights,
                _matrix(
                    shape,
                    (anchor_slots, asks, shares),
                    (anchor_slots[i], own, -(of_itself * shares)[i]),
                ),
                _matrix(
                    shape,
                    (slots[answering], answered, weights[answering]),
                    (slots[j], own, np.ones(len(j))),
                ),
                np.column_stack([anchor_slots[i], slots[j]])[: len(i) * self.maps_queries_only],
            )

        return Group(mapped, plain, Deferred(build))


def has_both_kinds(supervision: Supervision) -> bool:
    return len(supervision.similar) > 0 and len(supervision.dissimilar) > 0


def _matrix(shape: tuple[int, int], *cells: tuple[Array, Array, Array]) -> Matrix:
    """From lists of distinct cells, each of which is their rows, columns and values."""
    rows, columns, values = map(np.concatenate, zip(*cells, strict=True))
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(shape[0] + 1))
    parts = (
        values[order].astype(np.float32),
        columns[order].astype(np.int32),
        starts.astype(np.int32),
    )
    return sparse.csr_array(parts, shape)


def _stable_order(codes: Array) -> Array:
    """A stable ``argsort`` of codes, of shape (n,), several times as quick as NumPy's."""
    return np.sort(codes.astype(np.int64) * len(codes) + np.arange(len(codes))) % len(codes)


def _class_batches(labels: Array, n_batches: int, rng: np.random.Generator) -> list[Array]:
    """The rows in batches of about one size, which take each class a few rows at a time."""
    sizes = np.bincount(labels)
    order = np.argsort(rng.random(len(labels)))
    order = order[_stable_order(labels[order])]
    firsts = (np.cumsum(sizes) - sizes)[labels[order]]
    last = np.maximum(sizes // CHUNK_ROWS - 1, 0)[labels[order]]
    chunks = firsts + np.minimum((np.arange(len(labels)) - firsts) // CHUNK_ROWS, last)
    places = rng.permutation(len(labels))[chunks]
    shuffled = _stable_order(places)
    places = places[shuffled]
    cuts = np.searchsorted(places, places[np.arange(1, n_batches) * len(labels) // n_batches])
    return [np.sort(rows) for rows in np.split(order[shuffled], cuts) if len(rows)]
