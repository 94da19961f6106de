"""Keeps the pairs within a widened reach, so that most evaluations need no sweep.

No cheap bound says when a pair outside the set has come within reach: a map of low rank can turn
to directions that the last sweep never saw. So the set is trusted while the target distances have
drifted little, and a fit checks its result with a full sweep.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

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
WIDENING = 0.16
# As shares of the widening: the drift at which the solver is asked to refresh the set between
# steps, and that past which it is not even used for a trial step.
STALE_DRIFT = 1.0
USELESS_DRIFT = 2.0
PAIRS_PER_ROW = 160
MOST_PAIRS = 96_000_000
DRIFT_SAMPLE = 4096
# Pairs linked at once. Long lists are quickest to read again; short ones stay in cache.
KEPT_BATCH = 1 << 21
PASSING_BATCH = 1 << 18


# "sampled": the pairs are a small sample, so few that a map could be fitted to escape those kept.
# "calm": samples have taken the long steps, so the first sweep is worth keeping. "first": neither.
Phase: TypeAlias = Literal["first", "sampled", "calm"]


def is_worth_keeping(largest_task: int) -> bool:
    return largest_task >= LEAST_ROWS


@dataclass(frozen=True)
class Candidates:
    """Batches of pairs to recheck."""

    batches: Iterator[Links]
    are_complete: bool  # no pair within reach is missing
    are_stale: bool = False  # the set has served in this step, and should not serve in the next


class WorkingSet:
    def __init__(self, search: ImpostorSearch, largest_task: int, phase: Phase = "first") -> None:
        self.search = search
        self.widening = WIDENING if phase != "sampled" and is_worth_keeping(largest_task) else 0.0
        self._first_step = 0.0 if phase == "calm" else np.inf
        self._kept: list[Links] | None = None
        self._keeps_all = largest_task <= ALL_PAIRS_ROWS
        # The logs of the watched target distances, at the last sweep and at the last call.
        self._at_sweep = self._at_last_call = np.empty(0)
        self._drift = 0.0
        self._has_served = False

    def candidates(
        self, Z: Array, reach: Array, watched: Array, exact: bool, renew: bool, trust: float
    ) -> Candidates:
        """For rows Z, of shape (n_samples, rank), whose squared reach is (n_samples,).

        ``watched`` holds the same sample of squared target distances at every call. ``exact``
        forces a sweep, and ``renew`` drops a set that is stale. Drift counts ``1 / trust`` times.
        """
        if self._keeps_all:
            self._kept = self._kept or list(self._sweep(Z, np.full_like(reach, np.inf), keep=False))
            return Candidates(iter(self._kept), are_complete=True)
        if exact or (renew and self._has_drifted(STALE_DRIFT)):
            self._kept = None
        self._has_served &= not (exact or renew)
        floor = 0.05 * watched.sum() / max(len(watched), 1) + 1e-30
        logs = np.log(watched + floor)
        step = _drift(logs, self._at_last_call) if len(self._at_last_call) else self._first_step
        self._at_last_call = logs
        if self._kept is None:
            self._at_sweep = logs
            self._drift = 0.0
            # A set is worth building only if it will outlast a step like the last one.
            keep = not exact and step / trust < STALE_DRIFT * self.widening
            return Candidates(self._sweep(Z, reach, keep), are_complete=True)
        self._drift = _drift(logs, self._at_sweep) / trust
        # A long trial step leaves the set in place: if the step is refused, shorter ones must be
        # measured as their start was, or none may seem to be lower.
        serves = not self._has_drifted(USELESS_DRIFT)
        self._has_served |= serves
        return Candidates(
            iter(self._kept) if serves else self._sweep(Z, reach, keep=False),
            are_complete=not serves,
            are_stale=self._has_served and self._has_drifted(STALE_DRIFT),
        )

    def swept(self, Z: Array, reach: Array) -> Iterator[Links]:
        """The pairs within reach, found afresh. The set stays as it is."""
        return self._sweep(Z, reach, keep=False)

    def _has_drifted(self, share: float) -> bool:
        """A drift that is not a number counts as too far."""
        return not self._drift <= share * self.widening

    def _sweep(self, Z: Array, reach: Array, keep: bool) -> Iterator[Links]:
        kept: list[Links] = []
        room = min(PAIRS_PER_ROW * len(Z), MOST_PAIRS) if keep else -1
        sweep = self.search.sweep(Z, reach * math.exp(self.widening) if keep else reach)
        for batch in _recut(sweep, min(max(room // 4, PASSING_BATCH), KEPT_BATCH)):
            links = Links(batch, len(Z), self.search.n_threads)
            batch.clear()  # or its pairs would be held while the next are found
            room -= links.n_pairs
            kept = [*kept, links] if room >= 0 else []
            yield links
        if room >= 0:
            self._kept = kept
        elif keep:
            self.widening /= 2


def _recut(sweep: Iterator[Array], size: int) -> Iterator[list[Array]]:
    """The pairs in runs of exactly ``size``, and the rest. A sweep's own cuts depend on timing."""
    run: list[Array] = []
    room = size
    for pairs in sweep:
        while len(pairs) >= room:
            run.append(pairs[:room])
            yield run
            pairs = pairs[room:]
            run = []
            room = size
        run.append(pairs)
        room -= len(pairs)
    if room < size:
        yield run


def _drift(logs: Array, earlier: Array) -> float:
    return float(np.sqrt(np.mean((logs - earlier) ** 2))) if len(logs) else np.inf
