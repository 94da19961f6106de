"""The loss of neighbourhood components analysis (Goldberger et al. 2004): -Σ p_i."""

import numpy as np

from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import BoundLoss, Loss, LossData
from ._softmax import SoftNeighbours


class NeighbourhoodComponents(Loss):
    takes_batches = True

    def bind(self, data: LossData) -> BoundLoss:
        neighbours = SoftNeighbours(data)

        def evaluate(Z: Array, request: Request) -> Evaluation[Array, Array]:
            shares, gradient = neighbours(Z)
            return Evaluation(-np.add.reduceat(shares, data.starts[:-1]), gradient)

        return evaluate
