"""The covariance of the process, as a sum of terms. With t the task and s the time:

    constant + Σ effects [same level] + φ · slopes · φ′ + function k + drift d(s, s′)
    + [t = t′] deviation_t (level + φ · task_slopes · φ′ + task_function k + task_drift d(s, s′))

k is Matérn 3/2 under the diagonal ``metric``, and d a random walk with a turning trend.
Each field is a variance, or a factor of some.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from ..._base.estimator import UNSEEN
from ..._io import checks
from ..._io.state import Field, saved
from ..._types import Array
from .inputs import NO_LEVEL, Inputs

# The variances of the drift's slope and of its turning, where its random walk has 1.
TREND = 5.0
TURNING = 4.0
SINGLE_RATIO = 5000.0  # of the covariance over the noise, up to which float32 will do
_SIZES = {
    "slopes": "n_linear",
    "task_slopes": "n_features",
    "metric": "n_linear",
    "effects": "n_effects",
    "deviation": "n_tasks",
    "noise": "n_tasks",
}
SCALARS = ("constant", "level", "function", "task_function", "drift", "task_drift")


@saved(
    "mtml.predictor.Covariance",
    **{name: Field(name, checks.vector("f", size)) for name, size in _SIZES.items()},
    **{name: Field(name, checks.vector("f", "one")) for name in SCALARS},
)
@dataclass(frozen=True)
class Covariance:
    constant: Array  # (1,) like the next five
    level: Array
    function: Array
    task_function: Array
    drift: Array
    task_drift: Array
    slopes: Array  # (n_features + n_ramps,)
    task_slopes: Array  # (n_features,)
    metric: Array  # (n_features + n_ramps,)
    effects: Array  # (n_effects,)
    deviation: Array  # (n_tasks + 1,) the last is that of a task never seen, so UNSEEN finds it
    noise: Array  # (n_tasks + 1,) the likelihood's variance, or its dispersion

    @property
    def is_plain(self) -> bool:
        """Whether it is of `Prior.plain`, whose metric is its own."""
        return not self.task_slopes.any()

    def flat(self) -> Array:
        return np.concatenate([getattr(self, field.name) for field in fields(self)])

    def like(self, flat: Array) -> Self:
        """The inverse of `flat`."""
        ends = np.cumsum([len(getattr(self, field.name)) for field in fields(self)])
        return type(self)(*np.split(flat, ends[:-1]))

    def astype(self, dtype: DTypeLike) -> Self:
        return type(self)(**{name: values.astype(dtype) for name, values in vars(self).items()})

    def embed(self, inputs: Inputs) -> Array:
        """Euclidean distance there is the metric's: (n_samples, n_features + n_ramps)."""
        return inputs.smooth * np.sqrt(self.metric)

    def suits_single(self, inputs: Inputs, noise: Array) -> bool:
        """Whether float32's rounding of the covariance stays far below every row's noise."""
        sample = inputs.take(slice(None, None, 1 + len(noise) // 40))
        functions = self.function + self.deviation[sample.task] * self.task_function
        sizes = self.diagonal(sample) + functions * (sample.smooth**2 @ self.metric)
        return bool(sizes.max() < SINGLE_RATIO * noise.min())

    def __call__(self, a: Inputs, b: Inputs) -> Array:
        """Of shape (n_a, n_b). Both run task by task."""
        if (dtype := np.result_type(a.linear, b.linear)) != self.slopes.dtype:
            return self.astype(dtype)(a, b)
        smooth, _ = matern(self.embed(a), self.embed(b))
        K = (a.linear * self.slopes) @ b.linear.T
        K += self.constant
        K += self.function * smooth
        if b.time.any():
            K += self.drift * shared_past(a.time, b.time)
        for variance, left, right in zip(self.effects, a.levels.T, b.levels.T, strict=True):
            if (left != NO_LEVEL).any():
                K += variance * same_level(left, right)
        for task, rows, columns in task_blocks(a.task, b.task):
            part = self.task_part(a.take(rows), b.take(columns), smooth[rows, columns])
            K[rows, columns] += self.deviation[task] * part
        return K

    def task_part(self, a: Inputs, b: Inputs, smooth: Array) -> Array:
        """The terms that two sets of one task's rows have for it, before its ``deviation``."""
        n_features = len(self.task_slopes)
        K = (a.linear[:, :n_features] * self.task_slopes) @ b.linear[:, :n_features].T
        K += self.level
        K += self.task_function * smooth
        if b.time.any():
            K += self.task_drift * shared_past(a.time, b.time)
        return K

    def diagonal(self, a: Inputs) -> Array:
        """Each row's prior variance, of shape (n_samples,)."""
        shared = a.linear**2 @ self.slopes + self.constant + self.function
        effects = (a.levels != NO_LEVEL) @ self.effects
        return (
            shared + self.drift * _drift(*[np.abs(a.time)] * 2) + effects + self._task_diagonal(a)
        )

    def unlearned(self, a: Inputs, is_new_level: Array) -> Array:
        """The variance of the terms that no training row bears on: (n_samples,).

        ``is_new_level`` is (n_samples, n_effects).
        """
        return is_new_level @ self.effects + (a.task == UNSEEN) * self._task_diagonal(a)

    def break_variance(self, a: Inputs, last: float) -> Array:
        """Of a fresh drift that sets in after the ``last`` training time: (n_samples,).

        Trends break, and a short past seldom shows how much.
        """
        ahead = np.maximum(a.time - last, 0)
        return (self.drift + self.deviation[a.task] * self.task_drift) * _drift(ahead, ahead)

    def _task_diagonal(self, a: Inputs) -> Array:
        slopes = a.linear[:, : len(self.task_slopes)] ** 2 @ self.task_slopes
        others = self.level + self.task_function + self.task_drift * _drift(*[np.abs(a.time)] * 2)
        return self.deviation[a.task] * (slopes + others)

    def _verify_saved(self) -> None:
        checks.require(self.flat().min() >= 0 and len(self.level) == 1, "has an odd variance")


def matern(A: Array, B: Array) -> tuple[Array, Array]:
    """(1 + r) exp(-r) and exp(-r), with r² three times the squared distance: each (n_a, n_b)."""
    # Two more columns bring the squared lengths into the product.
    lengths = [3 * np.einsum("ij,ij->i", Z, Z)[:, None] for Z in (A, B)]
    ones = [np.ones_like(column) for column in lengths]
    r = np.hstack([-6 * A, lengths[0], ones[0]]) @ np.hstack([B, ones[1], lengths[1]]).T
    np.sqrt(np.maximum(r, 0, out=r), out=r)
    decay = np.negative(r)
    np.exp(decay, out=decay)
    r += 1
    r *= decay
    return r, decay


def shared_past(a: Array, b: Array) -> Array:
    """The covariance of the drift at two sets of times: (n_a, n_b)."""
    return _drift(np.maximum(a, 0)[:, None], np.maximum(b, 0))


def _drift(a: Array, b: Array) -> Array:
    """A random walk from time 0, plus a trend whose slope is a random walk too."""
    early = np.minimum(a, b)
    product = a * b
    return early + TREND * product + TURNING * early * (product / 2 - early**2 / 6)


def same_level(a: Array, b: Array) -> Array:
    return np.where(a == NO_LEVEL, NO_LEVEL - 1, a)[:, None] == b


def task_blocks(a: Array, b: Array) -> list[tuple[int, slice, slice]]:
    """Each task that both of the ascending arrays hold, and its rows in each."""
    tasks = np.intersect1d(a, b)
    bounds = (
        np.searchsorted(rows, tasks, side).tolist() for rows in (a, b) for side in ("left", "right")
    )
    return [
        (t, slice(i, j), slice(k, m)) for t, i, j, k, m in zip(tasks.tolist(), *bounds, strict=True)
    ]
