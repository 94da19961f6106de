"""Features whose dot products approximate an RBF kernel (Nyström; Williams and Seeger 2001).

With k(x) a row's kernel values against the landmarks and K the landmarks' own, φ(x) = K^(-½) k(x).
A linear metric on φ is kernel LMCA, with its expansion confined to the landmarks.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics import euclidean_distances

from .._fit.backend import Backend
from .._fit.training import TrainingTask
from .._io import checks
from .._io.state import Field, saved
from .._kernels.batches import batches
from .._linalg.matrices import dense
from .._threads import in_threads, serial_blas
from .._types import Array, Matrix

BLOCK_ROWS = 512
# Directions of the kernel matrix with less than this share of its largest eigenvalue are rounding.
LEAST_EIGENVALUE = 1e-10


@saved(
    "mtml.Landmarks",
    rows=Field("rows", checks.matrix("n_landmarks", "n_features")),
    width=Field("width", checks.positive),
    whitening=Field("whitening", checks.floats("n_landmarks", "n_outputs")),
)
@dataclass(frozen=True)
class Landmarks:
    """The kernel is exp(-|x - x'|² / width²)."""

    rows: Matrix  # (n_landmarks, n_features)
    width: float
    whitening: Array  # (n_landmarks, n_outputs)

    @classmethod
    def of(cls, rows: Matrix, bandwidth: float) -> Self:
        """``bandwidth`` is the width, as a multiple of the landmarks' median distance."""
        rows = rows.astype(float)
        with serial_blas():
            squares = _squared_distances(rows, rows)
            np.fill_diagonal(squares, 0)
            median = np.median(squares[squares > 0]) if squares.any() else 1
            width = float(bandwidth * np.sqrt(median))
            values, vectors = linalg.eigh(np.exp(-squares / width**2), driver="evd")
        kept = np.flatnonzero(values > LEAST_EIGENVALUE * values[-1])[::-1]
        return cls(rows, width, vectors[:, kept] / np.sqrt(values[kept]))

    @property
    def n_outputs(self) -> int:
        return self.whitening.shape[1]

    def __call__(self, X: Matrix, n_threads: int) -> Array:
        """φ of each row, of shape (n_samples, n_outputs), in the precision of X."""
        return self._times(self.whitening, X, n_threads)

    def embed(self, X: Matrix, L: Array, centre: Array, n_threads: int) -> Array:
        """L (φ - centre) for each row, without holding φ. L is (n_components, n_outputs)."""
        if X.shape[0] <= len(L):  # for so few rows, φ is cheaper than the product of the matrices
            return ((self(X.astype(float), n_threads) - centre) @ L.T).astype(X.dtype)
        with serial_blas():
            weights = self.whitening @ L.T
        Z = self._times(weights, X, n_threads)
        Z -= L @ centre
        return Z

    def _times(self, weights: Array, X: Matrix, n_threads: int) -> Array:
        result = np.empty((X.shape[0], weights.shape[1]), X.dtype)

        def fill(bounds: tuple[int, int]) -> None:
            block = slice(*bounds)
            squares = _squared_distances(X[block].astype(float), self.rows)
            with np.errstate(over="ignore"):
                result[block] = np.exp(squares / -(self.width**2)) @ weights

        with serial_blas():
            in_threads(fill, list(batches(X.shape[0], BLOCK_ROWS)), n_threads)
        return result


def _squared_distances(X: Matrix, landmarks: Matrix) -> Array:
    if sparse.issparse(landmarks):
        return euclidean_distances(X, landmarks, squared=True)
    # Dot products are most exact near the origin.
    return euclidean_distances(dense(X) - landmarks[0], landmarks - landmarks[0], squared=True)


def choose_landmarks(backend: Backend, tasks: list[TrainingTask], count: int) -> Matrix:
    """Up to ``count`` distinct training rows, of shape (n_landmarks, n_features).

    Those of the least hashes are a fair sample that no order, copy or back end changes.
    """
    hashes = np.concatenate([backend.row_hashes[task.index][task.rows] for task in tasks])
    chosen = np.sort(np.unique(hashes, return_index=True)[1][:count])
    owners = np.repeat([task.index for task in tasks], [len(task.rows) for task in tasks])[chosen]
    rows = np.concatenate([task.rows for task in tasks])[chosen]
    present = np.unique(owners).tolist()
    found = backend.take(present, [rows[owners == task] for task in present])
    return found[np.argsort(hashes[chosen])]


LANDMARKS = Field("_landmarks", checks.optional(checks.instance(Landmarks)), None)


def verify_landmarks(landmarks: Landmarks | None, n_features: int, n_inputs: int) -> None:
    """Check that saved rows of ``n_features`` become the ``n_inputs`` that the maps take."""
    widths = (n_inputs, n_inputs)
    if landmarks is not None:
        widths = (landmarks.rows.shape[1], landmarks.n_outputs)
    checks.require(
        widths == (n_features, n_inputs), f"has maps that do not fit n_features = {n_features}"
    )
