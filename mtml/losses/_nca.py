"""The loss of neighbourhood components analysis (Goldberger et al. 2004): -Σ w_i p_i."""

import numpy as np

from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import BoundLoss, Loss, LossData
from ._softmax import SoftNeighbours


class NeighbourhoodComponents(Loss):
    takes_weights = True
    takes_batches = True
    prior_scale = 0.05

    def bind(self, data: LossData) -> BoundLoss:
        neighbours = SoftNeighbours(data, data.y)

        def evaluate(Z: Array, request: Request) -> Evaluation[Array, Array]:
            shares, backward = neighbours(Z)
            values = -np.add.reduceat(neighbours.weights * shares, data.starts[:-1])
            return Evaluation(values, backward(-neighbours.weights))

        return evaluate
