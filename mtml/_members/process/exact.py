"""The posterior from the whole covariance matrix, for up to a few thousand rows."""

import numpy as np

from ..._base.estimator import UNSEEN
from ..._kernels.batches import batches
from ..._linalg.roots import inverse_root
from ..._threads import in_threads
from ..._types import Array
from .covariance import Covariance, matern
from .inputs import Inputs

FILLED_ROWS = 192  # of the matrix at once, so that the passes over them stay in cache


class Exact:
    """A `System` whose weights are the α of f = K α."""

    def __init__(
        self, covariance: Covariance, inputs: Inputs, n_threads: int = 1, K: Array | None = None
    ) -> None:
        self.covariance = covariance
        self.inputs = inputs
        self.n_threads = n_threads
        self.n_weights = len(inputs.task)
        self._K = K

    @property
    def K(self) -> Array:
        if self._K is None:
            K = np.empty((self.n_weights,) * 2, self.inputs.linear.dtype)

            def fill(bounds: tuple[int, int]) -> None:
                rows, earlier = slice(*bounds), slice(bounds[1])
                K[rows, earlier] = self.covariance(*map(self.inputs.take, (rows, earlier)))
                K[: bounds[0], rows] = K[rows, : bounds[0]].T

            in_threads(fill, list(batches(self.n_weights, FILLED_ROWS))[::-1], self.n_threads)
            self._K = K
        return self._K

    def take(self, rows: Array, n_threads: int) -> "Exact":
        K = self.K.take(rows, axis=0).take(rows, axis=1)
        return Exact(self.covariance, self.inputs.take(rows), n_threads, K)

    def values(self, weights: Array) -> Array:
        return (self.K @ weights.astype(self.K.dtype)).astype(float)

    def factor(self, noise: Array) -> None:
        self.root = inverse_root(self.K, noise, self.n_threads)
        self.noise = noise

    def step(self, weights: Array, score: Array) -> Array:
        residual = (self.noise[:, None] * (score - weights)).astype(self.root.dtype)
        return (self.root.T @ (self.root @ residual)).astype(float)

    def left_out(self, weights: Array, f: Array) -> tuple[Array, Array]:
        """At the mode, about what each row's f and its variance would be without that row."""
        variances = np.maximum(1 / np.einsum("ij,ij->j", self.root, self.root) - self.noise, 0)
        return f - variances[:, None] * weights, variances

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
        # In float32, a row's answer would depend on the rest of its batch.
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
