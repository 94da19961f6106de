"""The adapter's losses as loops over their definitions."""

import numpy as np
from scipy import optimize, special

from mtml._adapter import terms


def cosines(X, W, maps_both):
    mapped = X @ W.T
    other = mapped if maps_both else X
    lengths = [np.linalg.norm(Z, axis=1) for Z in (mapped, other)]
    return mapped @ other.T / np.outer(*lengths)


def contrast(C, positives, candidates, weights):
    """``positives`` maps each anchor to a list of rows."""
    total = 0
    for i, own in positives.items():
        s = C[i] / terms.SOFTMAX_TEMPERATURE
        others = [j for j in candidates if j != i]
        partition = special.logsumexp(s[others], b=weights[others])
        total += weights[i] * (partition - np.average(s[own], weights=weights[own]))
    return total


def of_labels(C, y, weights):
    rows = range(len(y))
    positives = {i: [j for j in rows if j != i and y[j] == y[i]] for i in rows}
    return contrast(C, {i: own for i, own in positives.items() if own}, rows, weights)


def of_several_labels(C, classes, weights):
    total = 0
    for i, row in enumerate(classes):
        for y in classes.T[row >= 0]:
            if own := [j for j in range(len(C)) if j != i and y[j] == y[i]]:
                total += contrast(C, {i: own}, range(len(C)), weights) / np.sum(row >= 0)
    return total


def of_identities(C, pairs, signs, weights):
    y = np.arange(len(C))
    for i, j in pairs[signs == 1]:
        y[y == y[i]] = y[j]
    named = np.unique(pairs)
    return of_labels(C[np.ix_(named, named)], y[named], weights[named])


def of_matches(C, matches, weights):
    positives = {i: [j for q, j in matches if q == i] for i in set(matches[:, 0])}
    documents = [j for j in range(len(C)) if j in matches[:, 1] or j not in positives]
    return terms.TUPLE_WEIGHT * contrast(C, positives, documents, weights)


def of_pairs(C, pairs, signs, weights):
    def loss(bias):
        margins = signs * (C[*pairs.T] / terms.TUPLE_TEMPERATURE - bias)
        ridge = terms.BIAS_RIDGE * bias**2 / 2
        return weights[pairs].prod(axis=1) @ np.log1p(np.exp(-margins)) + ridge

    return terms.TUPLE_WEIGHT * optimize.minimize_scalar(loss, tol=1e-12).fun


def of_triplets(C, triplets, weights):
    return terms.TUPLE_WEIGHT * sum(
        weights[[a, p, n]].prod() * np.log1p(np.exp((C[a, n] - C[a, p]) / terms.TUPLE_TEMPERATURE))
        for a, p, n in triplets
    )
