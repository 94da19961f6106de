"""Regularized distance metric learning."""

from typing import Self

import numpy as np
from scipy import linalg
from sklearn.utils import check_random_state

from .._base.stored import StoredMaps
from .._io.state import saved
from .._linalg.principal import square_root
from .._text import listed
from .._threads import serial_blas
from .._types import Array, Seed, TaskIds, TaskMatrices, TaskValues
from .._validation.parameters import check_choice, check_integer, check_number, read_rank
from .._warnings import warn
from ._dense import DenseTask, read_dense

# Most pairs are no mistake, so this many are checked at once.
LOOKAHEAD = 32


def learn_online(A: Array, deltas: Array, signs: Array, rate: float, project: bool) -> Array:
    """Update A on each pair in turn that lies on the wrong side of distance 1.

    A is (n_features, n_features), ``deltas`` (n_pairs, n_features) and ``signs`` (n_pairs,).
    """
    at = 0
    while at < len(deltas):
        ahead = deltas[at : at + LOOKAHEAD]
        wrong = signs[at : at + LOOKAHEAD] * (1 - np.sum(ahead @ A * ahead, axis=1)) <= 0
        if not wrong.any():
            at += LOOKAHEAD
            continue
        at += int(wrong.argmax())
        A = _update(A, deltas[at], signs[at], rate, project)
        at = at + 1
    return A


def _update(A: Array, delta: Array, sign: float, rate: float, project: bool) -> Array:
    if sign < 0:
        return A + rate * np.outer(delta, delta)
    if project:
        root = square_root(A - rate * np.outer(delta, delta))
        return root.T @ root
    solution = linalg.pinvh(A, rtol=1e-10) @ delta
    if np.linalg.norm(A @ solution - delta) > 1e-6 * np.linalg.norm(delta):
        return A
    return A - min(rate, 1 / (delta @ solution)) * np.outer(delta, delta)


@saved("mtml.baselines.RDML")
class RDML(StoredMaps):
    """Regularized distance metric learning (Jin, Wang and Zhou 2009), on each task alone.

    This is the online algorithm: the step and the number of passes are its only regularisers.
    The paper's batch objective and its bound on the trace, which we could not check, are not used.

    Parameters
    ----------
    n_components : int or None, default=None
        Cut each metric to its leading axes. None keeps them all.
    step : float, default=0.1
        The paper's λ, times the square of the mean squared distance, so free of the data's unit.
    n_passes : int, default=10
    update : {"project", "shorten"}, default="project"
        Keep the metric positive semi-definite by projecting it, or by shortening the step.
    max_pairs : int, default=20_000
        A pass takes all pairs, shuffled, or this many at random if there are more.
    random_state : int, RandomState or None, default=0
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        step: float = 0.1,
        n_passes: int = 10,
        update: str = "project",
        max_pairs: int = 20_000,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.step = step
        self.n_passes = n_passes
        self.update = update
        self.max_pairs = max_pairs
        self.random_state = random_state

    def fit(
        self, X: TaskMatrices, y: TaskValues | None = None, *, task: TaskIds | None = None
    ) -> Self:
        """Fit to labelled rows, given as for `~mtml.HMTML`."""
        check_number("step", self.step, positive=True)
        check_integer("n_passes", self.n_passes, 1)
        check_integer("max_pairs", self.max_pairs, 1)
        check_choice("update", self.update, ("project", "shorten"))
        data, tasks = read_dense(X, y, task, "the Euclidean metric")
        widest = max(t.X.shape[1] for t in tasks)
        rank = read_rank(self.n_components, widest, widest)
        random_state = check_random_state(self.random_state)
        with serial_blas():
            maps = [self._learn(t, random_state)[:rank] for t in tasks]
        if empty := [id_ for id_, L in zip(data.ids, maps, strict=True) if not L.any()]:
            warn(f"The metric of task {listed(empty)} is zero: no dissimilar pair moved it.")
        maps = [np.pad(L, ((0, rank - len(L)), (0, 0))) for L in maps]
        return self._store(data, maps, [t.mean for t in tasks])

    def _learn(self, task: DenseTask, random_state: np.random.RandomState) -> Array:
        if not task.teaches:
            return np.eye(task.X.shape[1])
        # The metric never leaves the span of the rows.
        span = linalg.orth(task.X.T, rcond=1e-10)
        n = len(task.X)
        if span.size == 0:
            return np.eye(len(span))
        unit = np.sqrt(2 * np.sum(task.X**2) / (n - 1))
        Z = task.X @ span / unit
        A = np.zeros((span.shape[1],) * 2)
        for _ in range(self.n_passes):
            if n * (n - 1) // 2 <= self.max_pairs:
                i, j = random_state.permutation(np.transpose(np.triu_indices(n, 1))).T
            else:
                i, j = random_state.randint(n, size=(2, self.max_pairs))
            signs = np.where(task.labels[i] == task.labels[j], 1, -1)
            A = learn_online(A, Z[i] - Z[j], signs, self.step, self.update == "project")
        return square_root(A) @ span.T / unit
