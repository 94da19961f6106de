"""The loss of neighbourhood components analysis (Goldberger et al. 2004): -Σ p_i."""

from dataclasses import dataclass

import numpy as np

from .._fit.layout import Stack
from .._fit.sampling import Sampling
from .._kernels.softmax import neighbour_shares
from .._linalg.segments import centre_segments, task_of_rows
from .._types import Array
from .._validation.supervision import Supervision
from ._protocol import Loss


class SoftNeighbourLoss(Loss):
    def __init__(
        self, labels: Array, starts: Array, sampling: Sampling | None, n_threads: int
    ) -> None:
        batch = task_of_rows(starts) if sampling is None else sampling.batches(starts)[0]
        self.order = np.argsort(batch, kind="stable")
        self.labels, self.batch = labels[self.order], batch[self.order]
        self.batch_starts = np.append(0, np.cumsum(np.bincount(batch)))
        self.starts, self.n_threads = starts, n_threads

    def __call__(self, Z: Array) -> tuple[Array, Array]:
        # Distances come from dot products, which are most exact about each batch's mean.
        centred = centre_segments(Z[self.order], self.batch)
        shares, slopes = neighbour_shares(centred, self.labels, self.batch_starts, self.n_threads)
        gradient = np.empty_like(Z)
        gradient[self.order] = slopes
        return -np.add.reduceat(shares, self.starts[:-1]), gradient


@dataclass(frozen=True)
class SoftNeighbours:
    def learns_from(self, supervision: Supervision) -> bool:
        return supervision.has_targets

    def build(
        self, stack: Stack, targets: Array, sampling: Sampling | None, n_threads: int
    ) -> SoftNeighbourLoss:
        return SoftNeighbourLoss(stack.labels, stack.starts, sampling, n_threads)
