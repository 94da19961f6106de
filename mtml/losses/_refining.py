"""A sum over pairs, estimated from a sample of them for as long as the solver's steps are long.

The rows of a task are assigned to m batches, and meet only inside them. If a model of p parameters
is fitted to the n active pairs that this leaves, its true loss is above the least by a share of
about p / n × (1 - 1 / m). Whenever that outgrows the solver's slack, m is lowered, down to 1.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from .._search.working_set import Phase
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import LossData
from ._sampling import Sampling

# Smaller batches save little, as the work on each row then outweighs that on its pairs.
LEAST_BATCH_ROWS = 3000
REFINEMENT = 4
# A sample with less excess than this has pairs enough for a working set to be trusted.
AMPLE_EXCESS = 0.002
# It is given up if its active pairs fall below this share of their first number, as the map has
# then most likely traded them for unseen ones.
LEAST_REMAINING = 0.95


class PairSum(Protocol):
    """A bound loss that honours `LossData.batches`."""

    @property
    def n_active(self) -> int:
        """The pairs that counted in the last evaluation."""
        ...

    def __call__(self, Z: Array, request: Request) -> Evaluation[Array, Array]: ...


class Refining:
    def __init__(self, data: LossData, bind: Callable[[LossData, Phase], PairSum]) -> None:
        self.data = data
        self.bind = bind
        self.largest_task = int(np.diff(data.starts).max())
        self.n_batches = 1
        if data._sampling is None:
            while self.largest_task >= REFINEMENT * self.n_batches * LEAST_BATCH_ROWS:
                self.n_batches *= REFINEMENT
        # Uneven weights make a sample count for less, at both ends of a pair.
        self.unevenness = 1.0 if data.weights is None else float(np.mean(data.weights**2)) ** 2
        self.loss: PairSum | None = None
        self.n_first: int | None = 0  # active pairs when a sample's working set was made
        self.excess = 0.0
        self.is_stale = False

    def __call__(self, Z: Array, request: Request) -> Evaluation[Array, Array]:
        """Z is (n_samples, n_components), as is the gradient. The value is (n_tasks,)."""
        is_first = self.loss is None
        if request.exact or (is_first and not request.slack):
            self._refine(0.0)
        elif request.renew and self.is_stale:
            self._refine(request.slack)
        while True:
            self.loss = self.loss or self._bound("first" if is_first else "calm")
            found = self.loss(Z, request)
            if self.n_batches == 1:
                return found
            if self.n_first is None:
                self.n_first = self.loss.n_active
            if self.loss.n_active < LEAST_REMAINING * self.n_first:
                self.loss = self._bound("sampled")
                found = replace(self.loss(Z, request), is_stale=True)
            self.excess = self._excess(self.loss.n_active, Z.shape[1])
            self.is_stale = self.excess > request.slack
            if not (is_first and self.is_stale):
                return replace(found, is_exact=False, is_stale=found.is_stale or self.is_stale)
            self._refine(request.slack)

    def _bound(self, phase: Phase) -> PairSum:
        if self.n_batches == 1:
            return self.bind(self.data, phase)
        has_set = phase == "calm" and self.excess < AMPLE_EXCESS
        self.n_first = None if has_set else 0
        sampling = Sampling(-(-self.largest_task // self.n_batches), 0)
        return self.bind(replace(self.data, _sampling=sampling), "calm" if has_set else "sampled")

    def _excess(self, n_active: int, rank: int) -> float:
        n_tasks = len(self.data.starts) - 1
        n_parameters = rank * (self.data.n_features + (n_tasks > 1) * n_tasks * rank)
        return self.unevenness * n_parameters / (n_active or 1e-9) * (1 - 1 / self.n_batches)

    def _refine(self, slack: float) -> None:
        self.is_stale = False
        while self.n_batches > 1 and self.excess >= slack:
            fewer = self.n_batches // REFINEMENT
            self.excess *= (fewer - 1) / (self.n_batches - 1)
            self.n_batches = fewer
            self.loss = None
