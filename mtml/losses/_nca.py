"""The loss of neighbourhood components analysis (Goldberger et al. 2004): -Σ w_i p_i."""

import numpy as np

from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import BoundLoss, Loss, LossData
from ._softmax import BATCH_ROWS, SAMPLE_ROWS, SoftNeighbours, allows_float32


class NeighbourhoodComponents(Loss):
    takes_weights = True
    takes_batches = True
    sample_rows = SAMPLE_ROWS
    batch_rows = BATCH_ROWS
    prior_scale = 0.05

    def allows_float32(self, data: LossData) -> bool:
        return allows_float32(data)

    def bind(self, data: LossData) -> BoundLoss:
        neighbours = SoftNeighbours(data, data.y)

        def evaluate(Z: Array, request: Request) -> Evaluation[Array, Array]:
            shares = neighbours(Z, request)
            values = -np.add.reduceat(neighbours.weights * shares.value, data.starts[:-1])
            gradient = shares.gradient(-neighbours.weights)
            return Evaluation(values, gradient, shares.is_exact, shares.is_stale)

        return evaluate
