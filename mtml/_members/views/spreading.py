"""Unlabelled subjects correct a teacher's classes, from how they lie in all the views together.

Each subject is relabelled, again and again, by a kernel regression on the labels of all the others.
That helps only where classes form clusters, so held-out labels decide how much it counts.
Nothing holds the classes to the shares that they have among the labels.
"""

import numpy as np
from scipy import optimize, sparse, special
from sklearn.preprocessing import normalize

from ..._linalg.roots import inverse_root
from ..._types import Array, Matrix
from .view import Space

# The constants in this file were judged by the errors of the inferred labels, on the training
# subjects of `bench.multiview`.
ROUNDS = 6
RIDGE = 0.1
SHARPNESS = 4.0  # of scores with a deviation of 1
EVENNESS = 0.6  # at 0 the largest class swallows the others, and at 1 all get equally large
GRAPH_ROUNDS = 2
GRAPH_NEIGHBORS = 10
GRAPH_STEPS = 10
GRAPH_SHARE = 0.7  # of a label that comes from the neighbours
POWER = 3  # sharpens what a teacher or the graph has blurred
# Priors on the slopes of the teacher's log odds and of the relabelled scores, and on the offsets.
SLOPES, SLOPE_WIDTHS = np.array([0.4, 1.5]), np.array([0.5, 1.0])
OFFSET_WIDTH = 0.6
TRUST_IN_SHARES = 0.5


def spread(spaces: list[Space], P: Array, y: Array, folds: Array, weights: Array) -> Array:
    """Better probabilities than the teacher's P. Both are (n_versions, n_subjects, n_classes).

    Version f knows no label of fold f, and the last knows all. The other arrays are (n_subjects,).
    A subject with a weight of 0 has no label.
    """
    truth = np.eye(P.shape[2])[y]
    shares = np.average(truth, 0, weights) + 1e-12
    is_known = (weights > 0) & (folds != np.arange(len(P))[:, None])
    odds = P / shares + 1e-9
    scores = _relabelled(_cosines(spaces, len(y)), _sharpened(odds), truth, is_known)
    terms = np.stack([np.log(odds), scores], axis=-1)
    # A class of one label is unknown to the version that is asked about it.
    is_fair = np.bincount(y, weights > 0)[y] > 1
    at = np.flatnonzero((weights > 0) & (folds >= 0) & is_fair)
    slopes, offsets = _weighed(terms[folds[at], at], truth[at], weights[at], shares)
    return special.softmax(terms @ slopes + offsets, axis=2)


def _cosines(spaces: list[Space], n_subjects: int) -> Array:
    """Between subjects, with each view that they have centred and of one length."""
    total, counts = np.zeros((n_subjects, n_subjects)), np.zeros(n_subjects)
    for space in spaces:
        K = space.kernel(None, space, space.rows, space.rows)
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.maximum(K.diagonal(), 1e-12))
        total[np.ix_(space.rows, space.rows)] += K / lengths / lengths[:, None]
        counts[space.rows] += 1
    roots = np.sqrt(np.maximum(counts, 1))
    total /= np.outer(roots, roots)
    np.fill_diagonal(total, 1)
    return total


def _graph(cosines: Array) -> Matrix:
    """The matrix that averages over each subject's neighbours."""
    n_subjects = len(cosines)
    k = min(GRAPH_NEIGHBORS, n_subjects - 1)
    nearest = np.argpartition(3 * np.eye(n_subjects) - cosines, k - 1, axis=1)[:, :k]
    pairs = np.repeat(np.arange(n_subjects), k), nearest.ravel()
    links = sparse.csr_array((np.ones(nearest.size), pairs), cosines.shape)
    return normalize(links + links.T, "l1")


def _sharpened(P: Array) -> Array:
    return P**POWER / np.sum(P**POWER, axis=-1, keepdims=True)


def _relabelled(cosines: Array, P: Array, truth: Array, is_known: Array) -> Array:
    """Scores shaped like P. ``is_known``, (n_versions, n_subjects), marks the labels to keep."""
    graph = _graph(cosines)
    K = np.exp(-np.sqrt(np.maximum(2 - 2 * cosines, 0)))
    root = inverse_root(K, np.full(len(K), RIDGE))
    G = np.matmul(root.T, root, out=K)
    G /= G.diagonal()[:, None].copy()  # Y - G Y now predicts each subject from the others

    def times(M: Matrix, P: Array) -> Array:
        return np.stack(np.split(M @ np.hstack(list(P)), len(P), axis=1))

    for turn in range(ROUNDS):
        P = np.where(is_known[:, :, None], truth, P)
        if turn < GRAPH_ROUNDS:
            smooth = P
            for _ in range(GRAPH_STEPS):
                smooth = GRAPH_SHARE * times(graph, smooth) + (1 - GRAPH_SHARE) * P
            P = np.where(is_known[:, :, None], truth, _sharpened(smooth))
        sizes = P.mean(axis=1, keepdims=True)
        scores = (P - sizes - times(G, P - sizes)) / np.maximum(sizes, 1e-3) ** EVENNESS
        scores /= np.sqrt(scores.var(axis=2).mean(axis=1) + 1e-24)[:, None, None]
        P = special.softmax(SHARPNESS * scores, axis=2)
    return scores


def _weighed(terms: Array, truth: Array, weights: Array, shares: Array) -> tuple[Array, Array]:
    """The likeliest slopes and offsets, given held-out ``terms``: (n_tested, n_classes, 2)."""
    centres = np.append(SLOPES, TRUST_IN_SHARES * np.log(shares))
    widths = np.append(SLOPE_WIDTHS, np.full(len(shares), OFFSET_WIDTH))

    def loss(x: Array) -> tuple[float, Array]:
        slopes, offsets = np.split(centres + widths * x, [2])
        logs = special.log_softmax(terms @ slopes + offsets, axis=1)
        errors = weights[:, None] * (np.exp(logs) - truth)
        gradient = np.append(np.einsum("ic,ics->s", errors, terms), errors.sum(axis=0))
        return x @ x / 2 - weights @ np.sum(truth * logs, axis=1), x + widths * gradient

    least = np.append(-SLOPES / SLOPE_WIDTHS, np.full(len(shares), -np.inf))
    x = optimize.minimize(loss, 0 * centres, jac=True, bounds=optimize.Bounds(least)).x
    slopes, offsets = np.split(centres + widths * x, [2])
    return slopes, offsets
