"""The marginal likelihood of one block of rows, and its gradient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._linalg.roots import inverse_root
from ..._types import Array
from .covariance import Covariance, matern, same_level, shared_past
from .inputs import NO_LEVEL, Inputs
from .likelihoods import Working


@dataclass(frozen=True)
class Evidence:
    """Rows that run task by task, as Gaussian observations of the process."""

    inputs: Inputs
    working: Working
    allows_single: bool = False  # float32, wherever the noise is large enough for it

    @cached_property
    def _single(self) -> Inputs:
        return self.inputs.single()

    @cached_property
    def _is_same_task(self) -> Array:
        return (self.inputs.task[:, None] == self.inputs.task).astype(np.float32)

    def __call__(self, c: Covariance) -> tuple[float, Array]:
        """The negative log likelihood, and its gradient in the logarithms of ``c.flat()``.

        With α = K⁻¹z and m free outputs, a term T of K has the derivative Σ W ∘ T, where
        W = (m K⁻¹ - α αᵀ) / 2.
        """
        noise = self.working.noise(c.noise[self.inputs.task])
        is_single = self.allows_single and c.suits_single(self.inputs, noise)
        x = self._single if is_single else self.inputs
        c = c.astype(x.linear.dtype)
        z = self.working.z.astype(x.linear.dtype)
        n_features = len(c.task_slopes)
        Z = c.embed(x)
        smooth, decay = matern(Z, Z)
        specific = self._is_same_task * c.deviation[x.task]
        task_part = c.task_part(x, x, smooth)
        task_part *= specific
        scaled = x.linear * np.sqrt(c.slopes)
        K = scaled @ scaled.T
        K += c.constant
        K += c.function * smooth
        K += task_part
        past = shared_past(x.time, x.time) if x.time.any() else None
        if past is not None:
            K += c.drift * past
        levels = {at: same_level(v, v) for at, v in enumerate(x.levels.T) if (v != NO_LEVEL).any()}
        for at, is_same in levels.items():
            K += c.effects[at] * is_same
        root = inverse_root(K, noise)
        whitened = root @ z
        alpha = root.T @ whitened
        n_free = float(self.working.n_free)
        value = (
            np.sum(whitened**2, dtype=float) / 2
            - n_free * np.log(root.diagonal(), dtype=float).sum()
        )

        W = root.T @ root
        W *= n_free / 2
        W -= np.dot(alpha / 2, alpha.T)
        W_task = specific
        W_task *= W
        # dk / d log metric_j = -(3 / 2) exp(-r) (z_j - z′_j)²
        pull = c.function * W
        pull += c.task_function * W_task
        pull *= decay
        effects = np.zeros(len(c.effects))
        for at, is_same in levels.items():
            effects[at] = np.sum(W * is_same)
        linear = x.linear[:, :n_features]

        def by_task(values: Array) -> Array:
            return np.bincount(x.task, values, len(c.noise))

        gradient = Covariance(
            constant=c.constant * W.sum(),
            level=c.level * W_task.sum(),
            function=c.function * np.vdot(W, smooth),
            task_function=c.task_function * np.vdot(W_task, smooth),
            drift=c.drift * (0 if past is None else np.vdot(W, past)),
            task_drift=c.task_drift * (0 if past is None else np.vdot(W_task, past)),
            slopes=c.slopes * np.einsum("ij,ij->j", x.linear, W @ x.linear),
            task_slopes=c.task_slopes * np.einsum("ij,ij->j", linear, W_task @ linear),
            metric=3 * np.einsum("ij,ij->j", Z, pull @ Z - pull.sum(axis=1)[:, None] * Z),
            effects=c.effects * effects,
            deviation=by_task(np.einsum("ij,ij->i", W, task_part)),
            noise=c.noise * by_task(W.diagonal() * self.working.dispersed),
        )
        return float(value), gradient.flat().astype(float)
