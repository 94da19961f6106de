"""The large-margin loss of LMNN and LMCA (Weinberger and Saul 2009; Torresani and Lee 2006).

With f the squared distance, j a target neighbour of i, and l any row of another class:

    (1 - μ) Σ f_ij  +  μ Σ [1 + f_ij - f_il]₊
"""

from dataclasses import dataclass

import numpy as np

from .._fit.layout import Stack
from .._fit.sampling import Sampling
from .._kernels.margins import MarginSums
from .._linalg.matrices import evenly_spaced
from .._linalg.segments import task_of_rows
from .._search.impostors import ImpostorSearch
from .._search.working_set import DRIFT_SAMPLE, WorkingSet
from .._types import Array
from .._validation.supervision import Supervision

# Steps are taken on float32 estimates beside a working set, and from this many rows in all.
LEAST_SINGLE_ROWS = 50_000


class LargeMarginLoss:
    """``push_weight`` is μ. Only rows with targets act as i. Every l counts, unless sampled."""

    def __init__(
        self,
        stack: Stack,
        targets: Array,
        push_weight: float,
        sampling: Sampling | None,
        n_threads: int,
    ) -> None:
        self.starts, self.n_threads = stack.starts, n_threads
        segments, multiples = task_of_rows(self.starts), np.ones(len(targets))
        if sampling is not None:
            segments, multiples = sampling.batches(self.starts)
        self.sums = MarginSums(targets, 1 - push_weight, push_weight * multiples, n_threads)
        search = ImpostorSearch(stack.labels, segments, n_threads, targets[:, 0] >= 0)
        self.working_set = WorkingSet(search, np.bincount(segments).max())
        slots = np.flatnonzero(targets >= 0)
        self._watched = slots[evenly_spaced(len(slots), DRIFT_SAMPLE)]
        self._is_large = self.working_set.widening > 0 or len(targets) >= LEAST_SINGLE_ROWS
        self.accepts_single = False

    def expire(self, final: bool, trust: float) -> bool:
        self.accepts_single = self._is_large and not final
        return self.working_set.expire(final, trust)

    def __call__(self, Z: Array, V: Array | None = None) -> tuple[Array, Array]:
        """Each task's value, and 2ΛV. With V = Z, the default, that is the gradient."""
        sums = self.sums
        sums.begin(Z, Z if V is None else V)
        for links in self.working_set.candidates(Z, sums.reach, sums.distances.take(self._watched)):
            sums.add(links)
        values, gradient = sums.finish()
        return np.add.reduceat(values, self.starts[:-1]), gradient


@dataclass(frozen=True)
class LargeMargin:
    push_weight: float

    def learns_from(self, supervision: Supervision) -> bool:
        return supervision.has_targets

    def build(
        self, stack: Stack, targets: Array, sampling: Sampling | None, n_threads: int
    ) -> LargeMarginLoss:
        return LargeMarginLoss(stack, targets, self.push_weight, sampling, n_threads)
