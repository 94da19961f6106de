"""The adapter's losses, as functions of a group's rows U, which have unit length.

Each gives a value, and a gradient like U, of shape (n_rows, n_features).
Only the large products take threads. OpenMP's would spin after each kernel, and starve those.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import optimize, sparse, special

from .._kernels import gram_softmax
from .._kernels.pairs import pair_distances
from .._linalg import blocks
from .._types import Array, Matrix

# What a cosine is divided by. Like the adapter's other constants, they were set by hand, judged
# by `bench.adapter --tune`.
SOFTMAX_TEMPERATURE = 0.15
TUPLE_TEMPERATURE = 0.1
# What a match, pair or triplet counts for beside a labelled row, which meets its whole class.
TUPLE_WEIGHT = 2.0
# The log of a weight that is as good as none, and still leaves float32 its digits.
LOG_OF_NOTHING = -60.0
BIAS_RIDGE = 0.01


class Term(Protocol):
    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]: ...

    def errors(self, U: Array) -> tuple[Array, Array]:
        """How wrongly each of its questions is ranked, from 0 to 1, and the weight of each."""
        ...


@dataclass(frozen=True)
class Contrast:
    """The supervised contrastive loss (Khosla et al. 2020), with s the cosine over the temperature:

        Σ_i a_i [ log Σ_j c_j exp(s_ij)  -  the mean of s_ij over i's positives ]

    Positives can be as many as pairs, so they come factored: a_i times the share of j among those
    of i is ``(asks @ answers.T)[i, j]``.
    """

    anchor_weights: Array  # (n_rows,) a
    log_weights: Array  # (n_rows,) log c
    asks: Matrix  # (n_rows, n_factors)
    answers: Matrix  # (n_rows, n_factors)
    twins: Array  # (n_twins, 2) an anchor and its own unmapped copy, which it must not pick

    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]:
        n_rows = len(U)
        # The kernel's logit is 2 z_i·z_j, less a term for each of the two rows.
        Z = U * (2 * SOFTMAX_TEMPERATURE) ** -0.5
        gram = blocks.gram(Z, n_threads, np.empty((n_rows, n_rows), U.dtype))
        gram[*self.twins.T] = gram[*self.twins.T[::-1]] = 10 * LOG_OF_NOTHING
        terms = np.zeros((5, n_rows), U.dtype)
        terms[0] = -self.log_weights
        gram_softmax.normalise(gram, terms, True, 1)
        value = -self.anchor_weights @ (terms[2] + self.log_weights)
        # With every y at 0 and every mean at 1, a pair's slope is a_i p_ij + a_j p_ji.
        terms[3] = 1
        terms[4] = self.anchor_weights
        gram_softmax.weigh(gram, terms, True, 1)
        gradient = blocks.product(gram, U, n_threads)
        asked = self.asks.T @ U
        answered = self.answers.T @ U
        value -= np.einsum("ij,ij->i", asked, answered).sum(dtype=float) / SOFTMAX_TEMPERATURE
        gradient -= self.asks @ answered
        gradient -= self.answers @ asked
        gradient /= SOFTMAX_TEMPERATURE
        return float(value), gradient

    def errors(self, U: Array) -> tuple[Array, Array]:
        is_other = np.tile(self.log_weights > LOG_OF_NOTHING, (len(U), 1))
        np.fill_diagonal(is_other, False)
        is_other[*self.twins.T] = False
        is_positive = is_other & ((self.asks @ self.answers.T).toarray() > 0)
        cosines = np.where(is_other, U @ U.T, -2)
        return 1 - _average_precisions(cosines, is_positive), self.anchor_weights


class Contrasts:
    """The sum of one `Contrast` for each label of the same rows, at little more than one's cost."""

    def __init__(self, parts: list[Contrast]) -> None:
        self.parts = parts
        self.total = replace(
            parts[0],
            anchor_weights=np.sum([part.anchor_weights for part in parts], axis=0),
            asks=sparse.hstack([part.asks for part in parts], format="csr"),
            answers=sparse.hstack([part.answers for part in parts], format="csr"),
        )

    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]:
        return self.total(U, n_threads)

    def errors(self, U: Array) -> tuple[Array, Array]:
        errors, weights = zip(*(part.errors(U) for part in self.parts), strict=True)
        return np.concatenate(errors), np.concatenate(weights)


@dataclass(frozen=True)
class LabelledPairs:
    """The logistic loss of each pair's cosine, about the threshold that suits these pairs best."""

    pairs: Array  # (n_pairs, 2)
    is_similar: Array  # (n_pairs,)
    weights: Array  # (n_pairs,)

    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]:
        logits = _logits(U, self.pairs)

        def slopes(bias: float) -> Array:
            return self.weights * (special.expit(logits - bias) - self.is_similar)

        # The ridge keeps it finite where all are of one kind. At its best it adds no gradient.
        bias = optimize.brentq(lambda bias: slopes(bias).sum() - BIAS_RIDGE * bias, -1e3, 1e3)
        wrongness = np.where(self.is_similar, bias - logits, logits - bias)
        value = self.weights @ np.logaddexp(0, wrongness) + BIAS_RIDGE * bias**2 / 2
        return float(value), _gradient(U, self.pairs, slopes(bias))

    def errors(self, U: Array) -> tuple[Array, Array]:
        precision = _average_precisions(_logits(U, self.pairs)[None], self.is_similar[None])
        return 1 - precision, np.array([self.weights.sum() * self.is_similar.any()])


@dataclass(frozen=True)
class Triplets:
    """The logistic loss of how much nearer the first row is to the second than to the third."""

    triplets: Array  # (n_triplets, 3)
    weights: Array  # (n_triplets,)

    def __call__(self, U: Array, n_threads: int) -> tuple[float, Array]:
        pairs = np.vstack([self.triplets[:, :2], self.triplets[:, ::2]])
        near, far = np.split(_logits(U, pairs), 2)
        slopes = self.weights * special.expit(far - near)
        value = self.weights @ np.logaddexp(0, far - near)
        return float(value), _gradient(U, pairs, np.append(-slopes, slopes))

    def errors(self, U: Array) -> tuple[Array, Array]:
        near, far = _logits(U, self.triplets[:, :2]), _logits(U, self.triplets[:, ::2])
        return far >= near, self.weights


def _average_precisions(scores: Array, is_positive: Array) -> Array:
    """From two of shape (n_questions, n_candidates) to (n_questions,). High scores come first."""
    ranked = np.take_along_axis(is_positive, np.argsort(-scores, axis=1), axis=1)
    questions, ranks = np.nonzero(ranked)
    counts = np.bincount(questions, minlength=len(scores))
    n_before = np.arange(len(ranks)) - (np.cumsum(counts) - counts)[questions]
    sums = np.bincount(questions, (n_before + 1) / (ranks + 1), len(scores))
    return sums / np.maximum(counts, 1)


def _logits(U: Array, pairs: Array) -> Array:
    cosines = 1 - pair_distances(U, np.ascontiguousarray(pairs), 1) / 2
    return cosines / TUPLE_TEMPERATURE


def _gradient(U: Array, pairs: Array, slopes: Array) -> Array:
    """From ``slopes``, of shape (n_pairs,), in the pairs' logits."""
    values = (slopes / TUPLE_TEMPERATURE).astype(U.dtype)
    links = sparse.csr_array((values, tuple(pairs.T)), shape=(len(U), len(U)))
    return (links + links.T) @ U
