"""Merging exact copies of a row into its weight."""

import numpy as np

from .._types import Array


def merge_copies(hashes: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """The first of each set of rows with one hash and one y, and each set's summed weight.

    The arguments are (n_samples,), and the results (n_distinct,). Rows that weigh the same keep
    their order. Others take that of their hashes, so that weights and copies give the same bits
    however the rows were shuffled. Two of a million different rows share a hash once in 37 million.
    """
    order = np.lexsort((y, hashes))
    is_new = (np.diff(hashes[order]) != 0) | (y[order[1:]] != y[order[:-1]])
    firsts = np.append(0, 1 + np.flatnonzero(is_new))
    sums = np.add.reduceat(weights[order], firsts)
    rows = order[firsts]
    return (np.sort(rows) if np.ptp(sums) == 0 else rows), sums
