"""Soft neighbours of a few thousand rows at a high rank, whose dot products are worth keeping."""

import numpy as np

from .._kernels import gram_softmax
from .._linalg import blocks
from .._types import Array

MOST_ROWS = 4096


def suits(n_samples: int, rank: int) -> bool:
    return rank >= blocks.LEAST_SIDE and blocks.LEAST_SIDE <= n_samples <= MOST_ROWS


class GramMeans:
    """As `NeighbourMeans`, for one batch, with one gradient. ``room`` is float64: (n * n,)."""

    def __init__(
        self, Z: Array, y: Array, are_numbers: bool, weights: Array, room: Array, n_threads: int
    ) -> None:
        n = len(Z)
        self.Z = Z
        self.are_numbers = are_numbers
        self.n_threads = n_threads
        self.gram = blocks.gram(Z, n_threads, room.view(Z.dtype)[: n * n].reshape(n, n))
        self.terms = np.empty((5, n), Z.dtype)
        self.terms[0] = self.gram.diagonal() - np.log(weights)
        self.terms[1] = y
        gram_softmax.normalise(self.gram, self.terms, are_numbers, n_threads)
        self.means = self.terms[3].astype(float)

    def gradient(self, slopes: Array) -> Array:
        self.terms[4] = slopes
        sums = gram_softmax.weigh(self.gram, self.terms, self.are_numbers, self.n_threads)
        # The gradient 2 Σ_j w_ij (z_i - z_j) is -2 (W - diag(sums)) Z.
        self.gram.flat[:: len(sums) + 1] -= sums
        gradient = blocks.product(self.gram, self.Z, self.n_threads)
        gradient *= -2
        return gradient
