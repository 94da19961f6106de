"""Metric learning for kernel regression (Weinberger and Tesauro 2007).

Each row's y is predicted from the other rows of its task, ŷ_i = Σ_j p_ij y_j, under the soft
neighbours of NCA. The loss is Σ w_i (ŷ_i - y_i)², in units of the task's own variance of y.
"""

import numpy as np

from .._linalg.segments import centre_segments, task_of_rows
from .._solvers.evaluation import Evaluation, Request
from .._types import Array
from ._protocol import BoundLoss, Loss, LossData
from ._softmax import BATCH_ROWS, SAMPLE_ROWS, SoftNeighbours, allows_float32

# Sets the loss beside the default penalties. Chosen with `python -m bench.regression --tune`.
SCALE = 2.0


class KernelRegression(Loss):
    target = "numbers"
    takes_weights = True
    takes_batches = True
    sample_rows = SAMPLE_ROWS
    batch_rows = BATCH_ROWS
    needs = "three rows, and a y that varies"

    def allows_float32(self, data: LossData) -> bool:
        return allows_float32(data)

    def bind(self, data: LossData) -> BoundLoss:
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        y = standardised(data.y, weights, data.starts)
        neighbours = SoftNeighbours(data, y, are_numbers=True)

        def evaluate(Z: Array, request: Request) -> Evaluation[Array, Array]:
            predicted = neighbours(Z, request)
            errors = predicted.value - y
            values = SCALE * np.add.reduceat(weights * errors**2, data.starts[:-1])
            gradient = predicted.gradient(2 * SCALE * weights * errors)
            return Evaluation(values, gradient, predicted.is_exact, predicted.is_stale)

        return evaluate


def standardised(y: Array, weights: Array, starts: Array) -> Array:
    """y, of shape (n_samples,), with a weighted mean of 0 and variance of 1 in each task."""
    tasks = task_of_rows(starts)
    # Dividing by the peak first keeps the squares in range.
    y = y / np.maximum.reduceat(np.abs(y), starts[:-1])[tasks]
    y = centre_segments(y[:, None], tasks, weights).ravel()
    variances = np.bincount(tasks, weights * y**2) / np.bincount(tasks, weights)
    return y / np.sqrt(variances)[tasks]
