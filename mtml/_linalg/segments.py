"""Runs of rows: segment s of ``starts`` is ``starts[s]:starts[s + 1]``."""

import numpy as np

from .._kernels import products
from .._types import Array


def task_of_rows(starts: Array) -> Array:
    """The index of each row's segment.

    ``starts`` is (n_segments + 1,), and the result (n_samples,).
    """
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def centre_segments(Z: Array, segments: Array, weights: Array | None = None) -> Array:
    """Z, of shape (n_samples, rank), less the mean of each run of equal ``segments``."""
    _, firsts, counts = np.unique(segments, return_index=True, return_counts=True)
    sums = np.add.reduceat(Z if weights is None else Z * weights[:, None], firsts)
    totals = counts if weights is None else np.add.reduceat(weights, firsts)
    return Z - np.repeat(sums / totals[:, None], counts, axis=0)


def multiply_segments(
    Y: Array, starts: Array, maps: Array, n_threads: int, out: Array | None = None
) -> Array:
    """``Y[s] @ maps[t].T`` for each segment ``s`` of the rows.

    Y is (n_samples, n_inputs), and ``maps`` (n_segments, rank, n_inputs).
    """
    return products.project(Y, None, None, starts, maps, n_threads, out)


def order_of_codes(codes: Array) -> Array:
    """A stable argsort of codes from 0, of shape (n_samples,). Narrow ones get a radix sort."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
