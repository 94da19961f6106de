"""The shared-subspace objective (Yang, Huang and Liu 2012), with two penalties of our own.

Task t maps x to L_t x with L_t = R_t L0, and the objective is

    Σ_t w_t [ ε_t(L_t) + ridge_t |L_t - A|² + tie_t |R_t - I|² ]

where the anchor A is a fixed map. With G_t the gradient in L_t, the chain rule gives
Σ_t R_t' G_t for L0 and G_t L0' for R_t.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from .._kernels import products
from .._kernels.buffers import aligned_empty
from .._linalg.rows import Rows
from .._linalg.segments import multiply_segments
from .._types import Array
from ..losses._protocol import Loss


class DataTerm(Protocol):
    """Σ_t w_t ε_t as a function of the factors, wherever the rows are held."""

    def __call__(self, L0: Array, R: Array) -> tuple[float, Array, Array]:
        """The value, and its gradients in L0 and R, as new arrays."""
        ...


@dataclass
class LocalDataTerm:
    """The data term of rows in this process. Task t holds ``starts[t]:starts[t + 1]``.

    Estimates are taken in float32, which halves their arithmetic and memory traffic, if the rows
    survive rounding.
    """

    rows: Rows
    starts: Array
    weights: Array
    loss: Loss
    survives_rounding: bool
    _buffers: dict[str, Array] = field(default_factory=dict)

    def __call__(self, L0: Array, R: Array) -> tuple[float, Array, Array]:
        n_samples, n_features = self.rows.shape
        dtype = np.float32 if self.survives_rounding and self.loss.accepts_single else np.float64
        # Forming every L_t saves three passes over the rows, unless the maps outweigh them.
        if not self.rows.is_sparse and (len(R) == 1 or len(R) * n_features <= n_samples):
            return self._through_task_maps(L0, R, dtype)
        return self._through_subspace(L0.astype(dtype, copy=False), R.astype(dtype, copy=False))

    def _buffer(self, name: str, rank: int, dtype: Any) -> Array:
        """Room for projected rows. It is kept, because touching fresh pages is slow."""
        shape, kept = (self.rows.shape[0], rank), self._buffers.get(name)
        if kept is None or (kept.shape, kept.dtype) != (shape, dtype):
            kept = self._buffers[name] = aligned_empty(shape, dtype)
        return kept

    def _through_task_maps(self, L0: Array, R: Array, dtype: type) -> tuple[float, Array, Array]:
        Z = self._buffer("Z", len(L0), dtype)
        values, dZ = self.loss(self.rows.project_segments((R @ L0).astype(dtype), self.starts, Z))
        G = self.weights[:, None, None] * self.rows.back_project_segments(dZ, self.starts)
        return float(self.weights @ values), _stacked(R).T @ _stacked(G), G @ L0.T

    def _through_subspace(self, L0: Array, R: Array) -> tuple[float, Array, Array]:
        n_threads, weights = self.rows.n_threads, self.weights[:, None, None]
        Y, Z = (self._buffer(name, len(L0), R.dtype) for name in "YZ")
        Y = self.rows.project(L0, Y)
        values, dZ = self.loss(multiply_segments(Y, self.starts, R, n_threads, Z))
        dR = products.back_project(Y, None, None, self.starts, dZ, n_threads)
        dR *= weights
        dY = multiply_segments(dZ, self.starts, (weights.astype(R.dtype) * R).mT, n_threads, Z)
        return float(self.weights @ values), self.rows.back_project(dY), dR


def _stacked(maps: Array) -> Array:
    return maps.reshape(-1, maps.shape[-1])


@dataclass
class SubspaceObjective:
    """The whole objective as a function of one vector, which holds the factors that are free.

    ``ridge`` and ``tie`` already include the task weights. ``L0`` and ``R`` are the start, and
    the value of a factor that is not free.
    """

    data_term: DataTerm
    ridge: Array
    tie: Array
    anchor: Array
    L0: Array
    R: Array
    free_shared: bool
    free_own: bool

    def pack(self, L0: Array, R: Array) -> Array:
        return np.concatenate([L0.ravel()] * self.free_shared + [R.ravel()] * self.free_own)

    def unpack(self, x: Array) -> tuple[Array, Array]:
        L0 = x[: self.L0.size].reshape(self.L0.shape) if self.free_shared else self.L0
        R = x[-self.R.size :].reshape(self.R.shape) if self.free_own else self.R
        return L0, R

    def __call__(self, x: Array) -> tuple[float, Array]:
        L0, R = self.unpack(x)
        value, dL0, dR = self.data_term(L0, R)
        if self.ridge.any():
            # Expanded so that no L_t is formed: together they may be gigabytes.
            A, gram, overlap = self.anchor, L0 @ L0.T, self.anchor @ L0.T
            weighted = self.ridge[:, None, None] * R
            total, squares = weighted.sum(axis=0), _stacked(weighted).T @ _stacked(R)
            value += np.vdot(squares, gram) - 2 * np.vdot(total, overlap)
            value += self.ridge.sum() * np.vdot(A, A)
            dL0 += 2 * (squares @ L0 - total.T @ A)
            dR += (_stacked(weighted) @ (2 * gram)).reshape(R.shape)
            dR -= np.multiply(self.ridge[:, None, None], 2 * overlap, out=weighted)
        if self.tie.any():
            departure = R - np.eye(len(L0))
            pull = 2 * self.tie[:, None, None] * departure
            value += np.vdot(pull, departure) / 2
            dR += pull
        return float(value), self.pack(dL0, dR)
