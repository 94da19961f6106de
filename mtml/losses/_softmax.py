"""Soft neighbours: row i picks another row j of its batch with probability ∝ exp(-|z_i - z_j|²)."""

import numpy as np

from .._kernels.softmax import neighbour_shares
from .._linalg.segments import centre_segments
from .._types import Array
from ._protocol import LossData


class SoftNeighbours:
    """Lays the rows out batch by batch for the kernel, and its results back."""

    def __init__(self, data: LossData) -> None:
        batches = data.batches()[0]
        self.order = np.argsort(batches, kind="stable")
        self.batches = batches[self.order]
        self.batch_starts = np.append(0, np.cumsum(np.bincount(batches)))
        self.labels = data.y[self.order]
        self.n_threads = data.n_threads

    def __call__(self, Z: Array) -> tuple[Array, Array]:
        """Each row's chance p_i of picking its own class, and the gradient of -Σ p_i in Z.

        Z is (n_samples, n_components). A task's chances stay among its own positions.
        """
        # Distances come from dot products, which are most exact about each batch's mean.
        centred = centre_segments(Z[self.order], self.batches)
        shares, slopes = neighbour_shares(centred, self.labels, self.batch_starts, self.n_threads)
        gradient = np.empty_like(Z)
        gradient[self.order] = slopes
        return shares, gradient
