"""The posterior from the whole covariance matrix, for up to a few thousand rows."""

import numpy as np

from ..._base.estimator import UNSEEN
from ..._linalg.roots import inverse_root
from ..._types import Array
from .covariance import Covariance, matern
from .inputs import Inputs


class Exact:
    """A `System` whose weights are the α of f = K α."""

    def __init__(self, covariance: Covariance, inputs: Inputs, K: Array | None = None) -> None:
        self.covariance = covariance
        self.inputs = inputs
        self.n_weights = len(inputs.task)
        self._K = K

    @property
    def K(self) -> Array:
        if self._K is None:
            self._K = self.covariance(self.inputs, self.inputs)
        return self._K

    def take(self, rows: Array) -> "Exact":
        return Exact(self.covariance, self.inputs.take(rows), self.K[rows][:, rows])

    def values(self, weights: Array) -> Array:
        return self.K @ weights

    def factor(self, noise: Array) -> None:
        self.root = inverse_root(self.K, noise)
        self.noise = noise

    def step(self, weights: Array, score: Array) -> Array:
        return self.root.T @ (self.root @ (self.noise[:, None] * (score - weights)))

    def prior_product(self, weights: Array, step: Array, change: Array) -> float:
        return float(np.vdot(weights, change))

    def release(self) -> None:
        """Free what only a fit needs."""
        self._K = None

    def predict(
        self, weights: Array, queries: Inputs, with_variance: bool
    ) -> tuple[Array, Array | None]:
        """f's mean, (n_queries, n_outputs), and variance. The queries run task by task."""
        c = self.covariance
        K = c(queries, self.inputs)
        mean = K @ weights
        if (is_new := queries.task == UNSEEN).any():
            # A new task is expected to be like the mean of those that were fitted.
            new = queries.take(is_new)
            parts = c.task_part(new, self.inputs, matern(c.embed(new), c.embed(self.inputs))[0])
            tasks = self.inputs.task
            mean[is_new] += parts @ (c.deviation[tasks, None] * weights) / len(np.unique(tasks))
        if not with_variance:
            return mean, None
        whitened = K @ self.root.T
        explained = np.einsum("ij,ij->i", whitened, whitened)
        return mean, np.maximum(c.diagonal(queries) - explained, 0)
