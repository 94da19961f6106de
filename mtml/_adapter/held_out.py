"""Judges a map on groups that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from .._linalg.lengths import unit_rows
from .._threads import in_threads
from .._types import Array
from .objective import Piece

# Below this error, too few neighbours are wrong to tell two maps apart.
LEAST_ERROR = 0.02


@dataclass(frozen=True)
class Score:
    error: float  # from 0 to 1: how far the neighbours are from the right order
    loss: float

    def beats(self, other: "Score", tol: float = 0.0) -> bool:
        """Whether its error is lower by ``tol``; or, if both are tiny, its loss by that share."""
        if max(self.error, other.error) < LEAST_ERROR:
            return self.loss < other.loss - tol * abs(other.loss)
        return self.error < other.error - tol


def score(pieces: list[Piece], W: Array, n_threads: int) -> Score:
    """Of the map W, of shape (n_outputs, n_inputs). The pieces may be of any rows or classes."""
    transposed = np.ascontiguousarray(W.T, np.float32)

    def judge(piece: Piece) -> Array:
        group = piece.group
        X = piece.mapped.take(group.mapped)
        U = X @ transposed
        piece.add_own(X, U)
        U = np.vstack([unit_rows(U), piece.plain.take(group.plain)])
        errors, weights = group.term.errors(U)
        return piece.weight * np.array([weights @ errors, weights.sum(), group.term(U, 1)[0]])

    error, weight, loss = np.sum(in_threads(judge, pieces, n_threads), axis=0)
    return Score(float(error / (weight or 1)), float(loss))
