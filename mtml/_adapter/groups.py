"""Assigns a task's supervision to groups of bounded size, so that a fit's cost is linear.

They are drawn once, so the objective is a fixed function.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.supervision import Supervision
from .._splits.identities import linked
from .._types import Array, Matrix
from .terms import LOG_OF_NOTHING, TUPLE_WEIGHT, Contrast, Contrasts, LabelledPairs, Term, Triplets

# Rows of a class that stay together, so that each has positives in its group.
CHUNK_ROWS = 4
# Positives that are this much lighter than their anchor would be lost in its rounding.
LIGHTEST_POSITIVES = 1e-3
TUPLES_PER_BATCH_ROW = 2
NO_LABEL = -1
# If chains of similar pairs join more of the dissimilar ones, "similar" does not mean "the same".
MOST_CONTRADICTED = 0.05
IDENTITY_BATCH = 512  # as good there as 2,048, and quicker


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

    def built(self) -> Term:
        term = self._build()
        self._build = lambda: term  # which lets go of what it was built from
        return term

    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]:
        return self.built()(U, n_threads)

    def errors(self, U: Array) -> tuple[Array, Array]:
        return self.built().errors(U)


@dataclass(frozen=True)
class BatchSampler:
    batch_size: int
    maps_queries_only: bool
    rng: np.random.Generator
    is_judging: bool = False  # then labelled pairs stand only for themselves

    def groups(
        self, classes: Array | None, supervision: Supervision, weights: Array
    ) -> Iterator[Group]:
        """``classes`` is (n_samples, n_labels), and ``weights`` (n_samples,).

        Pairs that are all similar count as matches.
        """
        if classes is not None and tell_apart(classes):
            yield from self._of_labels(np.arange(len(classes)), classes, weights)
        elif has_both_kinds(supervision) and not (self.is_judging or self.maps_queries_only):
            yield from self._of_identities(supervision, weights)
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

    def _of_identities(self, supervision: Supervision, weights: Array) -> Iterator[Group]:
        """Rows that similar pairs link are a class, and so meet far more negatives than given."""
        similar, dissimilar = supervision.similar, supervision.dissimilar
        codes = linked(similar, len(weights))
        if np.mean(np.equal(*codes[dissimilar.T])) <= MOST_CONTRADICTED:
            rows = np.union1d(similar, dissimilar)
            sampler = replace(self, batch_size=min(self.batch_size, IDENTITY_BATCH))
            yield from sampler._of_labels(rows, codes[rows, None], weights)

    def _of_labels(self, rows: Array, classes: Array, weights: Array) -> Iterator[Group]:
        """``rows`` is (n,) and sorted, and ``classes`` (n, n_labels) holds theirs."""
        n_groups = -(-len(rows) * (1 + self.maps_queries_only) // self.batch_size)
        for at in _class_batches(rarest_classes(classes), n_groups, self.rng):
            own = rows[at]
            places = np.arange(len(at))
            # A row's labels share its weight, so that alpha means the same for any number of them.
            shares = weights[own] / np.maximum(np.sum(classes[at] != NO_LABEL, axis=1), 1)
            terms = []
            for labels in classes[at].T:
                # A row with no label is a class of its own.
                codes = np.where(labels == NO_LABEL, -1 - places, labels)
                codes = np.unique(codes, return_inverse=True)[1]
                if codes.max() + 1 < len(at):
                    group = self._contrast(own, shares, codes, own, weights[own], (places, codes))
                    terms.append(group.term)
            if terms:
                yield group if len(terms) == 1 else replace(group, term=_joined(terms))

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


def _joined(terms: list[Any]) -> Term:
    return Deferred(lambda: Contrasts([term.built() for term in terms]))


def tell_apart(classes: Array) -> bool:
    """Whether some column of (n_samples, n_labels) has a class of two rows, and another row."""
    return any(1 < np.bincount(own + 1)[1:].max(initial=0) < len(own) for own in classes.T)


def rarest_classes(classes: Array) -> Array:
    """From (n_samples, n_labels) to a code from 0 for each row's rarest class that has another."""
    codes = classes + 1
    if classes.shape[1] == 1:
        return codes[:, 0]
    codes = np.where(codes, codes + np.append(0, np.cumsum(codes.max(axis=0))[:-1]), 0)
    sizes = np.bincount(codes.ravel())[codes]
    rarest = np.where((codes > 0) & (sizes > 1), sizes, np.inf).argmin(axis=1)
    return codes[np.arange(len(codes)), rarest]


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


def shuffled_by_class(labels: Array, rng: np.random.Generator) -> Array:
    """The rows class after class, in a random order inside each. Both are (n_samples,)."""
    order = np.argsort(rng.random(len(labels)))
    return order[_stable_order(labels[order])]


def _class_batches(labels: Array, n_batches: int, rng: np.random.Generator) -> list[Array]:
    """The rows in batches of about one size, which take each class a few rows at a time."""
    sizes = np.bincount(labels)
    order = shuffled_by_class(labels, rng)
    firsts = (np.cumsum(sizes) - sizes)[labels[order]]
    last = np.maximum(sizes // CHUNK_ROWS - 1, 0)[labels[order]]
    chunks = firsts + np.minimum((np.arange(len(labels)) - firsts) // CHUNK_ROWS, last)
    places = rng.permutation(len(labels))[chunks]
    shuffled = _stable_order(places)
    places = places[shuffled]
    cuts = np.searchsorted(places, places[np.arange(1, n_batches) * len(labels) // n_batches])
    return [np.sort(rows) for rows in np.split(order[shuffled], cuts) if len(rows)]
