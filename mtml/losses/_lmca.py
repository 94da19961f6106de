"""The large-margin loss of LMNN and LMCA (Weinberger and Saul 2009; Torresani and Lee 2006).

With f the squared distance, w the rows' weights,
j a target neighbour of i, and l any row of another class:

    (1 - μ) Σ w_i f_ij  +  μ Σ w_i w_l [1 + f_ij - f_il]₊
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._kernels.margins import MarginSums
from .._linalg.matrices import evenly_spaced
from .._search.impostors import ImpostorSearch
from .._search.working_set import DRIFT_SAMPLE, Phase, WorkingSet, is_worth_keeping
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import Loss, LossData
from ._refining import Refining

# Steps are taken on float32 estimates beside a working set, from this many rows in all, and from
# this many values in a task.
LEAST_SINGLE_ROWS = 50_000
LEAST_SINGLE_VALUES = 1 << 20


@dataclass(frozen=True)
class LargeMargin(Loss):
    """``push_weight`` is μ. Only rows with targets act as i. Every l counts, unless sampled."""

    push_weight: float
    takes_weights = True
    takes_batches = True
    sums_over_anchors = True

    def allows_float32(self, data: LossData) -> bool:
        largest_batch = np.bincount(data.batches()[0]).max()
        is_large = (
            len(data.y) >= LEAST_SINGLE_ROWS
            or largest_batch * data.n_features >= LEAST_SINGLE_VALUES
        )
        return is_worth_keeping(largest_batch) or is_large

    def bind(self, data: LossData) -> Refining:
        return Refining(data, partial(BoundLargeMargin, push_weight=self.push_weight))


class BoundLargeMargin:
    def __init__(self, data: LossData, phase: Phase, push_weight: float) -> None:
        batches, multiples = data.batches()
        self.starts = data.starts
        self.sums = MarginSums(
            data.targets, 1 - push_weight, push_weight * multiples, data.weights, data.n_threads
        )
        search = ImpostorSearch(data.y, batches, data.n_threads, anchors=data.targets[:, 0] >= 0)
        self.working_set = WorkingSet(search, np.bincount(batches).max(), phase)
        slots = np.flatnonzero(data.targets >= 0)
        self._watched = slots[evenly_spaced(len(slots), DRIFT_SAMPLE)]

    @property
    def n_active(self) -> int:
        return self.sums.n_impostors

    def __call__(self, Z: Array, request: Request) -> Evaluation[Array, Array]:
        """Z is (n_samples, n_components), as is the gradient. The value is (n_tasks,)."""
        sums = self.sums
        sums.begin(Z)
        watched = sums.distances.take(self._watched)
        candidates = self.working_set.candidates(
            Z, sums.reach, watched, request.exact, request.renew, request.trust
        )
        for links in candidates.batches:
            sums.add(links)
        values, gradient = sums.finish()
        by_task = np.add.reduceat(values, self.starts[:-1])
        return Evaluation(by_task, gradient, candidates.are_complete, candidates.are_stale)
