"""Keeps the pairs within a widened reach, so that most evaluations need no sweep.

No cheap bound says when a pair outside the set has come within reach: a map of low rank can turn
to directions that the last sweep never saw. So the set is trusted while the target distances have
drifted little, and a fit checks its result with a full sweep.
"""

import math
from collections.abc import Iterator

import numpy as np

from .._kernels.links import Links
from .._types import Array
from .impostors import ImpostorSearch

# The constants in this file were chosen on `python -m bench.reference --rows 60000`.
# In smaller tasks a sweep costs no more than rechecking the set.
LEAST_ROWS = 8000
# In tasks this small, rechecking every pair costs less than a sweep (`bench.large`, small tasks).
ALL_PAIRS_ROWS = 64
# The log of the factor on each squared reach. It is halved whenever the set outgrows its budget.
WIDENING = 0.15
# As shares of the widening: the drift at which the solver is asked to refresh the set between
# steps, and that past which it is not even used for a trial step.
STALE_DRIFT, USELESS_DRIFT = 1.0, 2.0
PAIRS_PER_ROW, MOST_PAIRS = 160, 96_000_000
DRIFT_SAMPLE = 4096
# Pairs linked at once. Long lists are quickest to read again; short ones stay in cache.
KEPT_BATCH, PASSING_BATCH = 1 << 21, 1 << 18


class WorkingSet:
    def __init__(self, search: ImpostorSearch, largest_task: int) -> None:
        self.search, self.widening = search, WIDENING if largest_task >= LEAST_ROWS else 0.0
        self._kept: list[Links] | None = None
        self._keeps_all = largest_task <= ALL_PAIRS_ROWS
        self._at_sweep = self._at_last_call = np.empty(0)
        self._trust, self._drift = 1.0, 0.0
        # Whether the set has served since the solver last asked, and at the point that it holds.
        self._has_served = self._is_estimate = False
        self._is_rounded = self._is_ending = False

    def expire(self, final: bool, trust: float) -> bool:
        """Whether the solver should evaluate its point again. If so, that will be a full sweep.

        Drift counts ``1 / trust`` times from now on.
        """
        self._is_estimate = self._has_served or (final and (self._is_estimate or self._is_rounded))
        is_stale = self._drift > STALE_DRIFT * self.widening
        must_sweep, self._has_served = self._is_estimate and (final or is_stale), False
        self._is_ending, self._trust = final, trust
        # Another shard may ask for the last evaluation, and that must be exact here too.
        if final or is_stale:
            self._kept, self._is_estimate = None, False
        return must_sweep

    def candidates(self, Z: Array, reach: Array, target_distances: Array) -> Iterator[Links]:
        """Batches of pairs to recheck. ``target_distances`` are the same sample at every call."""
        self._is_rounded = Z.dtype == np.float32
        if self._keeps_all:
            self._kept = self._kept or list(self._sweep(Z, np.full_like(reach, np.inf), keep=False))
            return iter(self._kept)
        floor = 0.05 * target_distances.sum() / max(len(target_distances), 1) + 1e-30
        logs = np.log(target_distances + floor)
        step, self._at_last_call = _drift(logs, self._at_last_call) / self._trust, logs
        self._drift = _drift(logs, self._at_sweep) / self._trust
        if self._kept is not None:
            # A long trial step leaves the set in place: if the step is refused, shorter ones
            # must be measured as their start was, or none may seem to be lower.
            if not self._drift < USELESS_DRIFT * self.widening:
                return self._sweep(Z, reach, keep=False)
            self._has_served = True
            return iter(self._kept)
        # A set is worth building only if it will outlast a step like the last one.
        keep = not self._is_ending and step < STALE_DRIFT * self.widening
        self._at_sweep, self._drift, self._is_ending = logs, 0.0, False
        return self._sweep(Z, reach, keep)

    def _sweep(self, Z: Array, reach: Array, keep: bool) -> Iterator[Links]:
        kept: list[Links] = []
        room = min(PAIRS_PER_ROW * len(Z), MOST_PAIRS) if keep else -1
        sweep = self.search.sweep(Z, reach * math.exp(self.widening) if keep else reach)
        while links := self._link(sweep, len(Z), min(max(room, PASSING_BATCH), KEPT_BATCH)):
            room -= links.n_pairs
            kept = [*kept, links] if room >= 0 else []
            yield links
        if room >= 0:
            self._kept = kept
        elif keep:
            self.widening /= 2

    def _link(self, sweep: Iterator[Array], n_rows: int, n_pairs: int) -> Links | None:
        """The sweep's next ``n_pairs`` or a few more; None at its end."""
        batches = []
        while n_pairs > 0 and (pairs := next(sweep, None)) is not None:
            batches.append(pairs)
            n_pairs -= len(pairs)
        return Links(batches, n_rows, self.search.n_threads) if batches else None


def _drift(logs: Array, earlier: Array) -> float:
    return float(np.sqrt(np.mean((logs - earlier) ** 2))) if len(earlier) else np.inf
