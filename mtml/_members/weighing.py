"""How much each of several predictions counts in their mixture."""

import numpy as np
from scipy import optimize

from .._types import Array

LEAST_WEIGHT = 0.04  # a model that would count for less is not worth its time
# Draws the weights towards each other, by as much as this many held-out rows of usual error would.
EVENNESS = 30.0


def mixing_weights(
    errors: list[Array], row_weights: Array, evenness: Array | float = EVENNESS
) -> Array:
    """The weights, (n_models,), from 0 and summing to 1, whose mixture has the least squared error.

    Each of ``errors`` is (n_tested, n_outputs), and ``row_weights`` is (n_tested,). An ``evenness``
    for each model draws the weights towards its inverse.
    """
    flat = np.array([(error * np.sqrt(row_weights)[:, None]).ravel() for error in errors])
    gram = flat @ flat.T
    gram /= gram.diagonal().min() or gram.max(initial=0) or 1
    gram += (evenness / max(len(row_weights), 1) + 1e-9) * np.eye(len(gram))
    weights = np.ones(len(gram))
    while True:
        kept = np.flatnonzero(weights)
        # Least squares on the simplex is non-negative least squares with one more row, rescaled.
        root = np.linalg.cholesky(gram[np.ix_(kept, kept)]).T
        found = optimize.nnls(np.vstack([root, np.ones(len(kept))]), np.eye(len(kept) + 1)[-1])[0]
        weights[kept] = found / found.sum()
        least = min(np.flatnonzero(weights), key=weights.__getitem__)
        if weights[least] >= LEAST_WEIGHT:
            return weights
        weights[least] = 0
