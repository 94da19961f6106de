"""A head: one kernel regression for all tasks, on one embedding.

A task-specific head fits each task apart. With the kernel k and ``sharing`` ρ, a pooled one has

    k(z, z') (ρ + (1 - ρ) [same task])  +  offset · ridge · [same task]

so each task's function is a shared one, plus its own, plus its own constant.
"""

from dataclasses import dataclass

import numpy as np

from ..._base.estimator import UNSEEN
from ..._io import checks
from ..._io.state import Field, saved
from ..._linalg.matrices import dense
from ..._splits.narrowing import runs_of
from ..._threads import in_threads
from ..._types import Array, Matrix
from .kernels import EXACT_ROWS, Expansion, Kernel, regress, ridge_coefficients


@saved(
    "mtml.predictor.Tuning",
    width=Field("width", checks.optional(checks.positive)),
    ridge=Field("ridge", checks.positive),
    sharing=Field("sharing", checks.number),
    offset=Field("offset", checks.number),
)
@dataclass(frozen=True)
class Tuning:
    width: float | None  # of the kernel; None is linear
    ridge: float
    sharing: float = 0.0  # 0 for a task-specific head
    offset: float = 0.0

    @property
    def is_agnostic(self) -> bool:
        """Whether the head ignores which task a row is from."""
        return self.sharing == 1 and self.offset == 0


@dataclass(frozen=True)
class Sample:
    """Embedded rows, task by task."""

    Z: Array  # (n_samples, rank)
    Y: Matrix  # (n_samples, n_outputs)
    weights: Array  # (n_samples,)
    tasks: Array  # (n_samples,) ascending

    def take(self, rows: Array | slice) -> "Sample":
        return Sample(self.Z[rows], self.Y[rows], self.weights[rows], self.tasks[rows])


@saved(
    "mtml.predictor.Head",
    kernel=Field("kernel", checks.instance(Kernel)),
    tuning=Field("tuning", checks.instance(Tuning)),
    shared=Field("shared", checks.optional(checks.instance(Expansion))),
    own=Field("specific", checks.instance(dict)),
)
@dataclass(frozen=True)
class Head:
    kernel: Kernel
    tuning: Tuning
    shared: Expansion | None
    specific: dict[int, Expansion]

    def scores(self, Z: Array, task: int, n_outputs: int) -> Array:
        """From one task's rows, of shape (n_samples, rank), to (n_samples, n_outputs)."""
        total = np.zeros((len(Z), n_outputs))
        for part in self.shared, self.specific.get(task):
            if part is not None:
                part.add_to(total, self.kernel, Z)
        return total

    def all_scores(self, Z: Array, tasks: Array, n_outputs: int) -> Array:
        """As `scores`, for the rows of several tasks, which are (n_samples,) and ascending."""
        total = self.scores(Z, UNSEEN, n_outputs)
        for task, rows in runs_of(tasks):
            self.specific[task].add_to(total[rows], self.kernel, Z[rows])
        return total

    def check_shapes(self, rank: int, n_tasks: int, n_outputs: int) -> None:
        checks.require(set(self.specific) == set(range(n_tasks)), "has a head of other tasks")
        for part in filter(None, [self.shared, *self.specific.values()]):
            is_sound = getattr(part, "rank", None) == rank
            checks.require(
                is_sound and set(part.outputs) <= set(range(n_outputs)), "has an odd head"
            )


def usual_distance(sample: Sample, is_pooled: bool) -> float:
    """The root-mean-square distance between the rows that a head compares."""
    runs = [slice(None)] if is_pooled else [rows for _, rows in runs_of(sample.tasks)]
    scatter = sum(sample.Z[rows].var(axis=0).sum() * len(sample.Z[rows]) for rows in runs)
    distance = float(np.sqrt(2 * scatter / len(sample.Z)))
    return distance if distance > 1e-12 * np.abs(sample.Z).max() else 1.0


def fit_head(tuning: Tuning, unit: float, sample: Sample, n_threads: int = 1) -> Head:
    kernel = Kernel(unit, tuning.width)
    if tuning.sharing == 0:
        return Head(kernel, tuning, None, fit_specific(kernel, tuning.ridge, sample, n_threads))
    if len(sample.Z) <= EXACT_ROWS:
        return _fit_pooled(kernel, tuning, sample)
    return _fit_in_turn(kernel, tuning, sample, n_threads)


def fit_specific(
    kernel: Kernel, ridge: float, sample: Sample, n_threads: int
) -> dict[int, Expansion]:
    runs = runs_of(sample.tasks)

    def fit(run: tuple[int, slice]) -> Expansion:
        part = sample.take(run[1])
        return regress(
            kernel, ridge, part.Z, part.Y, part.weights, n_threads if len(runs) == 1 else 1
        )

    return dict(zip(dict(runs), in_threads(fit, runs, n_threads), strict=True))


def coupled(K: Array, blocks: list[tuple[slice, slice]], tuning: Tuning) -> Array:
    """A pooled head's matrix, in place, from the plain one and its blocks within one task."""
    K *= tuning.sharing
    for block in blocks:
        K[block] /= tuning.sharing
        K[block] += tuning.offset * tuning.ridge
    return K


def _fit_pooled(kernel: Kernel, tuning: Tuning, sample: Sample) -> Head:
    Z = sample.Z
    Y = dense(sample.Y)
    mean = sample.weights @ Y / sample.weights.sum()
    constant = tuning.offset * tuning.ridge
    runs = runs_of(sample.tasks)
    K = coupled(kernel(Z, Z), [(rows, rows) for _, rows in runs], tuning)
    duals = ridge_coefficients(K, tuning.ridge, sample.weights, Y - mean)
    outputs = np.arange(Y.shape[1])
    parts = {
        task: _specific_part(
            kernel, Z[rows], (1 - tuning.sharing) * duals[rows], constant * duals[rows].sum(axis=0)
        )
        for task, rows in runs
    }
    return Head(
        kernel, tuning, Expansion.of(kernel, Z, tuning.sharing * duals, mean, outputs), parts
    )


def _specific_part(kernel: Kernel, Z: Array, coefficients: Array, intercept: Array) -> Expansion:
    outputs = np.arange(len(intercept))
    if not coefficients.any():
        return Expansion(None, np.zeros((Z.shape[1], len(outputs))), intercept, outputs)
    return Expansion.of(kernel, Z, coefficients, intercept, outputs)


def _fit_in_turn(kernel: Kernel, tuning: Tuning, sample: Sample, n_threads: int) -> Head:
    """Too many rows for one system: the constants, then the shared part, then each task's own."""
    Y = dense(sample.Y)
    weights = sample.weights
    runs = runs_of(sample.tasks)

    def constants(errors: Array) -> Array:
        sums = np.add.reduceat(weights[:, None] * errors, [rows.start for _, rows in runs])
        totals = np.array([weights[rows].sum() for _, rows in runs])
        return sums * (tuning.offset / (1 + tuning.offset * totals))[:, None]

    sizes = [rows.stop - rows.start for _, rows in runs]
    levelled = Y - np.repeat(constants(Y - weights @ Y / weights.sum()), sizes, axis=0)
    shared = regress(kernel, tuning.ridge / tuning.sharing, sample.Z, levelled, weights, n_threads)
    head = Head(kernel, tuning, shared, {})
    parts = np.array_split(sample.Z, 1 + len(Y) // EXACT_ROWS)
    errors = Y - np.vstack(
        in_threads(lambda Z: head.scores(Z, UNSEEN, Y.shape[1]), parts, n_threads)
    )
    if tuning.sharing < 1 and len(runs) > 1:
        left = Sample(sample.Z, errors, weights, sample.tasks)
        head.specific.update(
            fit_specific(kernel, tuning.ridge / (1 - tuning.sharing), left, n_threads)
        )
    else:
        for (task, rows), constant in zip(runs, constants(errors), strict=True):
            head.specific[task] = _specific_part(kernel, sample.Z[rows], np.zeros(1), constant)
    return head
