"""Soft neighbours: row i picks another row j of its batch with chance ∝ w_j exp(-|z_i - z_j|²)."""

from collections.abc import Callable

import numpy as np

from .._kernels.softmax import NeighbourMeans
from .._linalg.segments import centre_segments
from .._types import Array
from ._protocol import LossData


class SoftNeighbours:
    """Lays the rows out batch by batch for the kernel, and its results back."""

    def __init__(self, data: LossData, y: Array, are_numbers: bool = False) -> None:
        """``y`` is (n_samples,): class codes, unless they ``are_numbers``."""
        batches, _ = data.batches()
        self.order = np.argsort(batches, kind="stable")
        self.position = np.argsort(self.order)
        self.batches = batches[self.order]
        self.batch_starts = np.append(0, np.cumsum(np.bincount(batches)))
        self.are_numbers = are_numbers
        self.y = y[self.order]
        self.weights = np.ones(len(y)) if data.weights is None else data.weights
        self.n_threads = data.n_threads

    def __call__(self, Z: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Each row's chance of picking its own class, or its picks' mean y; and the way back.

        The first is (n_samples,). The second turns a gradient in that into one in Z, of shape
        (n_samples, n_components).
        """
        # Distances come from dot products, which are most exact about each batch's mean.
        centred = centre_segments(Z[self.order], self.batches)
        found = NeighbourMeans(
            centred,
            self.y,
            self.are_numbers,
            self.weights[self.order],
            self.batch_starts,
            self.n_threads,
        )

        def backward(slopes: Array) -> Array:
            return found.gradient(slopes[self.order])[self.position]

        return found.means[self.position], backward
