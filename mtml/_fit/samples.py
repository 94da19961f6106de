"""Samples of each large task, each twice the last, which depend on the rows but not on their order.

A row is drawn at a time of its own, earlier if it is heavy or its class is rare, and is then
weighted to stand for those left out (priority sampling; Duffield, Lund and Thorup 2007).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._linalg.segments import order_of_codes
from .._types import Array
from ..losses._protocol import Loss
from .training import TrainingTask

# A fit takes all its rows if they have no more pairs than this many first samples in one task.
EXACT_MULTIPLE = 4
# However many tasks share the first sample, each has this many rows in it.
LEAST_TASK_ROWS = 1024
# The rows of a class are drawn this many at a time, so that those of a small one have neighbours.
MATES = 16
# A class is drawn as fast as if it had this share of the mean class's rows, at least.
LEAST_CLASS_SHARE = 0.25
MOST_HELD_OUT_ROWS = 16_384
# A sample with this many rows for a task and for each parameter is the last. Under NCA, a further
# doubling would still gain a little. Chosen, like the rest, with `python -m bench.million --tune`.
AMPLE_ROWS = 65_536
AMPLE_ROWS_PER_PARAMETER = 16


def first_size(tasks: list[TrainingTask], loss: Loss) -> int | None:
    """The most rows of a task in the first sample, or None if samples would save too little."""
    sizes = np.array([len(task.rows) for task in tasks if _may_be_sampled(task)], dtype=float)
    n_large = int(np.count_nonzero(sizes > EXACT_MULTIPLE * LEAST_TASK_ROWS))
    size = max(LEAST_TASK_ROWS, loss.sample_rows // max(n_large, 1))
    has_many_pairs = sizes @ sizes > (EXACT_MULTIPLE * loss.sample_rows) ** 2
    return size if has_many_pairs and sizes.max() > EXACT_MULTIPLE * size else None


def is_ample(size: int, n_samples: int, n_parameters: int) -> bool:
    """For a sample of ``size`` rows from each large task, and ``n_samples`` in all."""
    return size >= AMPLE_ROWS and n_samples >= AMPLE_ROWS_PER_PARAMETER * n_parameters


def _may_be_sampled(task: TrainingTask) -> bool:
    """A sample of the rows would break up nearly every pair and triplet."""
    return not task.supervision.has_tuples


@dataclass(frozen=True)
class Draw:
    """The order in which the rows of one task are drawn. Each array is (n_samples,)."""

    task: TrainingTask
    order: Array  # positions in the task
    times: Array  # ascending
    rates: Array  # a row is drawn by time t with a chance of min(1, t × rate)

    @classmethod
    def of(cls, task: TrainingTask, hashes: Array, seed: int) -> Self:
        """``hashes`` has one for each of the task's rows."""
        known = task.supervision
        n_samples = len(hashes)
        labels = np.zeros(n_samples, np.int64) if known.labels is None else known.labels
        luck = _uniform(hashes, seed)
        by_luck = np.argsort(luck)
        order = by_luck[order_of_codes(labels[by_luck])]
        sizes = np.bincount(labels)
        firsts = np.cumsum(sizes) - sizes
        labels = labels[order]
        turns = (np.arange(n_samples) - firsts[labels]) // MATES
        phases = _uniform(hashes[order[firsts]], seed + 1)
        rates = np.maximum(1, LEAST_CLASS_SHARE * sizes.mean() / np.maximum(sizes, MATES))[labels]
        if known.weights is not None:
            rates *= known.weights[order]
        times = (turns + phases[labels]) * MATES / np.maximum(sizes, MATES)[labels] / rates
        by_time = np.argsort(times, kind="stable")
        return cls(task, order[by_time], times[by_time], rates[by_time])

    def between(self, first: int, stop: int, loss: Loss) -> TrainingTask:
        """The rows drawn in those places, as a task that weighs as much as the whole."""
        task = self.task
        chosen = self.order[first:stop]
        known = task.supervision.take(chosen)
        if loss.takes_weights:
            chances = np.minimum(1, self.times[first:stop][-1] * self.rates[first:stop])
            weights = (1 if known.weights is None else known.weights) / chances
            is_even = np.ptp(weights) <= 1e-9 * weights.max()
            known = replace(known, weights=None if is_even else weights / weights.mean())
        weight = task.weight * len(task.rows) / len(chosen)
        rows, numbers = task.rows[chosen], task.row_numbers[chosen]
        return replace(task, rows=rows, row_numbers=numbers, supervision=known, weight=weight)


def _uniform(hashes: Array, seed: int) -> Array:
    """A number from 0 to 1 for each of the uint64 ``hashes``, by SplitMix64's mixing."""
    bits = hashes + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return (bits + 1.0) / 2.0**64


class Samples:
    """``hashes`` holds those of the rows of every task that was passed."""

    def __init__(
        self, tasks: list[TrainingTask], hashes: list[Array], loss: Loss, seed: int
    ) -> None:
        self.tasks = [replace(task, is_sampled=True) for task in tasks]
        self.loss = loss
        self.draws = {
            t: Draw.of(task, hashes[task.index][task.rows], seed)
            for t, task in enumerate(self.tasks)
            if _may_be_sampled(task) and len(task.rows) > LEAST_TASK_ROWS
        }

    def of_size(self, size: int) -> list[TrainingTask]:
        """Every task: ``size`` of its rows or, if few more are left or those teach nothing, all."""
        tasks = list(self.tasks)
        for t, draw in self.draws.items():
            if len(draw.order) > 1.5 * size:
                sample = draw.between(0, size, self.loss)
                tasks[t] = sample if sample.teaches(self.loss) else tasks[t]
        return tasks

    def held_out(self, sample: list[TrainingTask]) -> dict[int, TrainingTask]:
        """The rows that would be drawn next, keyed by their task's place in ``sample``."""
        return {
            t: draw.between(size, size + min(size, MOST_HELD_OUT_ROWS), self.loss)
            for t, draw in self.draws.items()
            if (size := len(sample[t].rows)) < len(draw.order)
        }
