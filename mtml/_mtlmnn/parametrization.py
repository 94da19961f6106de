"""The objective of multi-task LMNN (Parameswaran and Weinberger 2010), in factored form.

    γ_0 |M_0 - I|² + Σ_t [ γ_t |M_t|² + ε_t(M_0 + M_t) ]

Strict: every M_s is A_s'A_s. Relaxed: N_t = M_0 + M_t is B_t'B_t, and the best M_0 is then the
weighted mean of I and the N_t.
"""

from dataclasses import dataclass

import numpy as np

from .._kernels import products
from .._linalg.principal import square_root
from .._linalg.segments import multiply_segments
from .._types import Array
from ..losses._lmca import LargeMarginLoss


@dataclass(frozen=True)
class FullRankObjective:
    X: Array  # stacked rows
    starts: Array
    loss: LargeMarginLoss
    gamma_shared: float
    gamma_task: float
    strict: bool

    def start(self) -> Array:
        identity, n_tasks = np.eye(self.X.shape[1]), len(self.starts) - 1
        # A factor of zero would never move.
        return np.ravel(
            [identity] + [0.1 * identity] * n_tasks if self.strict else [identity] * n_tasks
        )

    def _factors(self, x: Array) -> Array:
        return x.reshape(-1, self.X.shape[1], self.X.shape[1])

    def metrics(self, x: Array) -> tuple[Array, Array]:
        """M_0, and M_0 + M_t for each task."""
        squares = self._factors(x).mT @ self._factors(x)
        if self.strict:
            return squares[0], squares[0] + squares[1:]
        total = self.gamma_shared * np.eye(self.X.shape[1]) + self.gamma_task * squares.sum(axis=0)
        return total / (self.gamma_shared + self.gamma_task * len(squares)), squares

    def __call__(self, x: Array) -> tuple[float, Array]:
        factors, (M0, N), n_threads = self._factors(x), self.metrics(x), self.loss.n_threads
        if not np.isfinite(N).all():
            return np.inf, x
        Z = multiply_segments(
            self.X, self.starts, square_root(N) if self.strict else factors, n_threads
        )
        values, doubled = self.loss(Z, self.X)
        deltas = products.back_project(self.X, None, None, self.starts, doubled, n_threads) / 2
        own, departure = N - M0, M0 - np.eye(len(M0))
        value = (
            values.sum()
            + self.gamma_shared * np.sum(departure**2)
            + self.gamma_task * np.sum(own**2)
        )
        G = deltas + 2 * self.gamma_task * own
        if self.strict:
            G = np.concatenate([[deltas.sum(axis=0) + 2 * self.gamma_shared * departure], G])
        return float(value), 2 * (factors @ G).ravel()
