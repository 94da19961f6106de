"""The posterior from a basis of functions, in time and memory linear in the rows.

f = B β + B[:, :q] u_task + Σ effects. The basis B holds the slopes' features, steps in time, and
the Matérn kernel at landmarks. Each task has its own weights for the q that matter most to it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..._base.estimator import UNSEEN
from ..._io import checks
from ..._io.state import Field, saved
from ..._kernels.batches import batches
from ..._linalg.roots import inverse_root
from ..._splits.narrowing import runs_of
from ..._threads import in_threads
from ..._types import Array
from .covariance import TREND, TURNING, Covariance, matern
from .inputs import NO_LEVEL, Inputs

TIME_STEPS = 48
N_TURNS = 8
N_DRIFTS = TIME_STEPS + 1 + N_TURNS
CHUNK_ROWS = 1024
WHITENED = 256  # functions at once
BASIS_VALUES = 4e8  # held for all rows, in float32
TASK_VALUES = 3e7  # held for all tasks
MOST_SPECIFIC = 128
# A function that could explain under this much of one row's noise, over all rows, is dropped.
NEGLIGIBLE = 0.2
LEAST_UNEXPLAINED = 0.05  # 1 less a row's leverage, which is only approximate among effects
SINGLE_PRECISION = 1e7  # the largest signal over noise, summed over rows, that float32 resolves


@saved(
    "mtml.predictor.Basis",
    landmarks=Field("landmarks", checks.floats("n_landmarks", "n_features")),
    kept=Field("kept", checks.array("i", "n_functions")),
    n_specific=Field("n_specific", checks.instance(int)),
)
@dataclass(frozen=True)
class Basis:
    landmarks: Array  # (n_landmarks, n_features) under the metric
    kept: Array  # (n_functions,) among the constant, the time steps, the features and the landmarks
    n_specific: int  # the first so many have weights for each task too
    _derived = ("_whitener",)

    @classmethod
    def of(cls, covariance: Covariance, sample: Inputs, noise: float, n_samples: int) -> Self:
        """``sample`` holds evenly spaced rows, and ``noise`` is a usual variance."""
        landmarks = covariance.embed(sample.take(slice(0, None, 2)))
        n_all = 1 + N_DRIFTS + len(covariance.slopes) + len(landmarks)
        whole = cls(landmarks, np.arange(n_all), n_all)
        squares = np.mean(whole(covariance, sample) ** 2, axis=0, dtype=float)
        shared, specific = (squares * v for v in whole.variances(covariance))
        shared[0] = specific[0] = np.inf
        n_tasks = len(covariance.noise) - 1
        least = NEGLIGIBLE * noise / n_samples
        n_kept = min(int(np.sum(shared + specific > least)), int(BASIS_VALUES / n_samples))
        most = min(MOST_SPECIFIC * (1 if covariance.constant else 8), n_kept)
        most = min(most, int(TASK_VALUES / n_tasks / n_kept))
        n_specific = max(1, min(int(np.sum(specific > least * n_tasks)), most))
        first = np.argsort(-specific, kind="stable")[:n_specific]
        shared[first] = -1
        others = np.argsort(-shared, kind="stable")[: n_kept - n_specific]
        return cls(
            landmarks, np.append(np.sort(first), np.sort(others[shared[others] > 0])), n_specific
        )

    @cached_property
    def _whitener(self) -> Array:
        return inverse_root(matern(self.landmarks, self.landmarks)[0], 1e-4).astype(np.float32)

    def __call__(self, covariance: Covariance, inputs: Inputs) -> Array:
        """The functions at some rows, of shape (n_samples, n_functions), in float32."""
        drifts = _drifts(np.maximum(inputs.time, 0)[:, None])
        plain = np.hstack([np.ones((len(drifts), 1)), drifts, inputs.linear], dtype=np.float32)
        # The whitener is triangular, so later landmarks play no part in earlier functions.
        n_used = max(self.kept.max() + 1 - plain.shape[1], 0)
        functions = np.empty((len(plain), plain.shape[1] + n_used), np.float32)
        functions[:, : plain.shape[1]] = plain
        curved = functions[:, plain.shape[1] :]
        Z = covariance.embed(inputs).astype(np.float32)
        smooth, _ = matern(Z, self.landmarks[:n_used].astype(np.float32))
        for first, stop in batches(n_used, WHITENED):
            np.matmul(
                smooth[:, :stop], self._whitener[first:stop, :stop].T, out=curved[:, first:stop]
            )
        return functions.take(self.kept, axis=1)

    def variances(self, c: Covariance) -> tuple[Array, Array]:
        """Of the shared weights, (n_functions,), and of a task's, (n_specific,)."""
        sizes = [1, N_DRIFTS, *[1] * len(c.slopes), len(self.landmarks)]
        task_slopes = np.pad(c.task_slopes, (0, len(c.slopes) - len(c.task_slopes)))
        shared = np.concatenate([c.constant, c.drift, c.slopes, c.function])
        specific = np.concatenate([c.level, c.task_drift, task_slopes, c.task_function])
        return np.repeat(shared, sizes)[self.kept], np.repeat(specific, sizes)[
            self.kept[: self.n_specific]
        ]


def _drifts(time: Array) -> Array:
    """Steps, a trend and turns, whose products are about the drift: (n_samples, N_DRIFTS)."""
    steps = np.clip(time * TIME_STEPS - np.arange(TIME_STEPS), 0, 1) / np.sqrt(TIME_STEPS)
    turns = np.maximum(time - (np.arange(N_TURNS) + 0.5) / N_TURNS, 0) * np.sqrt(TURNING / N_TURNS)
    return np.hstack([steps, np.sqrt(TREND) * time, turns])


class LowRank:
    """A `System` whose weights are β, each task's u, and each level's effect, all of variance 1.

    ``source`` gives the inputs of some training rows. ``tasks`` and ``levels`` are those of all.
    """

    def __init__(
        self,
        covariance: Covariance,
        basis: Basis,
        source: Callable[[slice], Inputs],
        tasks: Array,
        levels: Array,
        n_threads: int,
        B: Array | None = None,
    ) -> None:
        self.covariance = covariance
        self.basis = basis
        self.source = source
        self.tasks = tasks
        self.n_threads = n_threads
        self.chunks = [slice(*bounds) for bounds in batches(len(tasks), CHUNK_ROWS)]
        shared, specific = basis.variances(covariance)
        self.shared = np.sqrt(shared)  # (n_functions,)
        self.specific = np.sqrt(covariance.deviation[:, None] * specific)  # (n_tasks + 1, q)
        self.known = [np.unique(codes[codes != NO_LEVEL]) for codes in levels.T]
        self.effects = np.repeat(np.sqrt(covariance.effects), list(map(len, self.known)))
        self.members = self._membership(levels)
        self.n_weights = len(self.shared) + self.specific.size + len(self.effects)
        self._B = B

    def _membership(self, levels: Array) -> sparse.csr_array:
        """Each row's deviation for each known level that it has: (n_samples, n_levels)."""
        firsts = np.cumsum([0, *map(len, self.known)])
        rows = [
            np.flatnonzero(np.isin(codes, known))
            for codes, known in zip(levels.T, self.known, strict=True)
        ]
        columns = np.concatenate(
            [
                firsts[at] + np.searchsorted(known, levels[rows[at], at])
                for at, known in enumerate(self.known)
            ]
        )
        at = np.concatenate(rows), columns
        return sparse.csr_array((self.effects[columns], at), (len(levels), len(self.effects)))

    @property
    def B(self) -> Array:
        if self._B is None:
            B = np.empty((len(self.tasks), len(self.shared)), np.float32)

            def fill(rows: slice) -> None:
                B[rows] = self.basis(self.covariance, self.source(rows))

            in_threads(fill, self.chunks, self.n_threads)
            self._B = B
        return self._B

    def release(self) -> None:
        """Free what only a fit needs."""
        self._B = None

    def _parts(self, weights: Array) -> tuple[Array, Array, Array]:
        shared, specific, effects = np.split(
            weights, np.cumsum([len(self.shared), self.specific.size])
        )
        return shared, specific.reshape(*self.specific.shape, -1), effects

    def _values(self, B: Array, tasks: Array, shared: Array, specific: Array) -> Array:
        f = (B @ (self.shared[:, None] * shared).astype(B.dtype)).astype(float)
        for task, rows in runs_of(tasks):
            weights = self.specific[task, :, None] * specific[task]
            f[rows] += B[rows, : len(weights)] @ weights.astype(B.dtype)
        return f

    def values(self, weights: Array) -> Array:
        shared, specific, effects = self._parts(weights)
        B = self.B
        parts = in_threads(
            lambda rows: self._values(B[rows], self.tasks[rows], shared, specific),
            self.chunks,
            self.n_threads,
        )
        return np.vstack(parts) + self.members @ effects

    def _sums(
        self,
        of_chunk: Callable[[slice], tuple[Array, list[tuple[int, Array]]]],
        shared: Array,
        specific: Array,
    ) -> None:
        """Add up what each chunk gives for all tasks and for each, always in one order."""
        for first, stop in batches(len(self.chunks), 4 * self.n_threads):
            for total, parts in in_threads(of_chunk, self.chunks[first:stop], self.n_threads):
                shared += total
                for task, part in parts:
                    specific[task] += part

    def factor(self, noise: Array) -> None:
        """The tasks' weights are eliminated exactly. The effects keep only their diagonal."""
        B = self.B
        q = self.basis.n_specific
        signal = self.covariance.diagonal(self.source(self.chunks[0])).mean() * np.sum(1 / noise)
        dtype = np.float32 if signal < SINGLE_PRECISION else np.float64

        def of_chunk(rows: slice) -> tuple[Array, list[tuple[int, Array]]]:
            A = B[rows] * (noise[rows, None] ** -0.5).astype(dtype)
            return A[:, q:].T @ A[:, q:], [
                (t, A[at, :q].T @ A[at]) for t, at in runs_of(self.tasks[rows])
            ]

        gram = np.zeros((B.shape[1],) * 2)
        cross = np.zeros((len(self.specific), q, B.shape[1]))
        self._sums(of_chunk, gram[q:, q:], cross)
        gram[:q] = cross.sum(axis=0)
        gram[q:, :q] = gram[:q, q:].T
        cross *= self.specific[:, :, None]
        self.task_roots = np.empty((len(cross), q, q))

        def eliminate(task: int) -> None:
            self.task_roots[task] = inverse_root(cross[task, :, :q] * self.specific[task], 1)
            cross[task] = self.task_roots[task] @ cross[task] * self.shared

        in_threads(eliminate, range(len(cross)), self.n_threads if q > 64 else 1)
        self.cross = cross  # (n_tasks + 1, q, n_functions)
        flat: Array = cross.reshape(-1, B.shape[1]).astype(dtype, copy=False)
        self.root = inverse_root(
            self.shared[:, None] * gram * self.shared - flat.T @ flat, 1, self.n_threads
        )
        self.precisions = 1 + self.members.power(2).T @ (1 / noise)
        self.noise = noise

    def step(self, weights: Array, score: Array) -> Array:
        B = self.B
        single = score.astype(np.float32)
        q = self.basis.n_specific

        def of_chunk(rows: slice) -> tuple[Array, list[tuple[int, Array]]]:
            A, values = B[rows], single[rows]
            return A.T @ values, [
                (t, A[at, :q].T @ values[at]) for t, at in runs_of(self.tasks[rows])
            ]

        gradient = np.zeros_like(weights)
        shared, specific, effects = self._parts(gradient)
        self._sums(of_chunk, shared, specific)
        shared *= self.shared[:, None]
        specific *= self.specific[:, :, None]
        effects += self.members.T @ score
        gradient -= weights
        flat = self.cross.reshape(-1, len(shared))
        inner = (self.task_roots @ specific).reshape(len(flat), -1)
        shared[:] = self.root.T @ (self.root @ (shared - flat.T @ inner))
        specific[:] = self.task_roots.mT @ (inner - flat @ shared).reshape(specific.shape)
        effects /= self.precisions[:, None]
        return gradient

    def prior_product(self, weights: Array, step: Array, change: Array) -> float:
        return float(np.vdot(weights, step))

    def predict(
        self, weights: Array, queries: Inputs, with_variance: bool
    ) -> tuple[Array, Array | None]:
        """As `Exact.predict`."""
        shared, specific, effects = self._parts(weights)
        # A new task is expected to be like the mean of those that were fitted.
        specific = specific.copy()
        fitted = (self.specific[:, :, None] * specific)[np.unique(self.tasks)].mean(axis=0)
        specific[UNSEEN] = fitted / np.maximum(self.specific[UNSEEN, :, None], 1e-300)
        B = self.basis(self.covariance, queries).astype(float)
        members = self._membership(queries.levels)
        mean = self._values(B, queries.task, shared, specific) + members @ effects
        if not with_variance:
            return mean, None
        return mean, np.add(*self._variances(B, queries, members))

    def _variances(
        self, B: Array, queries: Inputs, members: sparse.csr_array
    ) -> tuple[Array, Array]:
        """The posterior's; and the prior's of what the basis cannot express. B is overwritten."""
        own = B[:, : self.basis.n_specific] * self.specific[queries.task]
        B *= self.shared
        squares = members.power(2)
        spanned = np.sum(B**2, axis=1) + np.sum(own**2, axis=1) + squares.sum(axis=1)
        for task, rows in runs_of(queries.task):
            own[rows] = own[rows] @ self.task_roots[task].T
            B[rows] -= own[rows] @ self.cross[task]
        variance = np.sum(own**2, axis=1) + np.sum((B @ self.root.T) ** 2, axis=1)
        rest = np.maximum(self.covariance.diagonal(queries) - spanned, 0)
        return variance + squares @ (1 / self.precisions), rest

    def left_out(self, rows: Array, inputs: Inputs, f: Array, score: Array) -> tuple[Array, Array]:
        """As `Exact.left_out`, for some ascending rows. The other arguments are of just those."""
        variance, rest = self._variances(self.B[rows].astype(float), inputs, self.members[rows])
        variance /= np.maximum(1 - variance / self.noise[rows], LEAST_UNEXPLAINED)
        return f - variance[:, None] * score, variance + rest
