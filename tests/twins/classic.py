"""The classic methods, one pair or triplet at a time, from their papers."""

import numpy as np
from scipy.spatial.distance import cdist


def bregman_pass(M, deltas, signs, duals, bounds, gamma):
    M, duals, bounds = M.copy(), duals.copy(), bounds.copy()
    for i, (v, sign) in enumerate(zip(deltas, signs, strict=True)):
        if (p := v @ M @ v) > 0:
            alpha = min(duals[i], sign * (1 / p - 1 / bounds[i]) / (1 + 1 / gamma))
            duals[i] -= alpha
            bounds[i] /= 1 + sign * alpha * bounds[i] / gamma
            M = np.linalg.inv(np.linalg.inv(M) - sign * alpha * np.outer(v, v))
    return M, duals, bounds


def dual_averaging(P, batches, beta, gamma, floor):
    weights, gradients = np.zeros(P.shape[1]), []
    for t, (a, b, c) in enumerate(batches.mT, 1):
        gaps = (P[a] - P[b]) ** 2 - (P[a] - P[c]) ** 2
        gradients.append(np.mean(gaps * (1 + gaps @ weights > 0)[:, None], axis=0))
        rate = t / (gamma * (floor + np.linalg.norm(gradients, axis=0)))
        weights = rate * np.maximum(-np.mean(gradients, axis=0) - beta, 0)
    return weights


def local_scatters(X, y, k):
    """Sugiyama's within and between, as sums over all pairs."""
    n, same = len(X), y[:, None] == y
    distances = cdist(X, X)
    scales = np.sort(np.where(same, distances, np.inf))[:, k]
    affinity = np.exp(-(distances**2) / np.outer(scales, scales))
    sizes = same.sum(axis=1)
    within = np.where(same, affinity / sizes, 0)
    between = np.where(same, affinity * (1 / n - 1 / sizes), 1 / n)
    deltas = X[:, None] - X
    return [np.einsum("ij,ija,ijb->ab", W, deltas, deltas) / 2 for W in (within, between)]
