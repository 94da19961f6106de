"""The published HMTML in plain NumPy, with the dense mean tensor and explicit pair differences.

It shares only the step search with the library, so both take the same path.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import khatri_rao

from mtml._hmtml.solve import MAX_BLOCK_STEPS
from mtml._solvers.projected import descend

SIGMA, TOL = 0.5, 1e-3


@dataclass
class Block:
    deltas: np.ndarray
    signs: np.ndarray
    widths: np.ndarray
    gamma_m: float
    H: np.ndarray | None = None
    J: np.ndarray | None = None

    def own(self, U: np.ndarray) -> tuple[float, float]:
        """This task's own terms, smoothed and not."""
        self.U, self.projected = U, self.deltas @ U
        h = self.signs * (np.einsum("ij,ij->i", self.projected, self.projected) - 1)
        self.nu = np.clip(h / self.widths, 0, 1)
        huber = np.where(U <= SIGMA, U**2 / (2 * SIGMA), U - SIGMA / 2).sum()
        smoothed = np.mean(self.nu * (h - self.widths * self.nu / 2)) + self.gamma_m * huber
        return smoothed, np.maximum(h, 0).mean() + self.gamma_m * U.sum()

    def coupled(self, U: np.ndarray) -> float:
        self.UH = U @ self.H
        return np.vdot(U, self.UH - 2 * self.J)

    def value(self, U: np.ndarray) -> float:
        return self.own(U)[0] + self.coupled(U)

    def gradient(self) -> np.ndarray:
        pairs = self.deltas.T @ ((self.signs * self.nu)[:, None] * self.projected) / len(self.nu)
        return 2 * (pairs + self.UH - self.J) + self.gamma_m * np.minimum(self.U / SIGMA, 1)


def fit_published(
    X: list, y: list, unlabeled: list, factors: list, gamma: float, gamma_m: float
) -> tuple[list[np.ndarray], list[float]]:
    """The factors of three tasks, and the smoothed objective after each cycle."""
    first, second, third = unlabeled
    C = np.stack([(first.T * column) @ second for column in third.T], axis=2) / len(first)
    unfolded = [np.moveaxis(C, m, 0).reshape(C.shape[m], -1) for m in range(3)]
    blocks = []
    for rows, labels in zip(X, y, strict=True):
        i, j = np.triu_indices(len(rows), 1)
        deltas, signs = rows[i] - rows[j], np.where(labels[i] == labels[j], 1.0, -1.0)
        blocks.append(Block(deltas, signs, SIGMA * np.abs(deltas).max(axis=1), gamma_m))

    def prepare(m: int) -> None:
        B = reduce(khatri_rao, factors[:m] + factors[m + 1 :])
        blocks[m].H, blocks[m].J = gamma * B.T @ B, gamma * unfolded[m] @ B

    values, last = [], np.inf
    prepare(2)
    while True:
        own = np.sum([block.own(U) for block, U in zip(blocks, factors, strict=True)], axis=0)
        smoothed, plain = own + blocks[2].coupled(factors[2])
        values.append(smoothed)
        if abs(last - plain) <= TOL * abs(plain) or len(values) > 500:
            return factors, values
        last = plain
        for m, block in enumerate(blocks):
            prepare(m)
            factors[m] = descend(block, factors[m], 0, MAX_BLOCK_STEPS, TOL)
