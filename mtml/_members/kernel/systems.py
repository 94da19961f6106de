"""A head's held-out error under many settings, from kernel matrices that are computed once."""

import numpy as np

from ..._linalg.matrices import dense
from ..._splits.narrowing import runs_of
from ..._types import Array
from .heads import Sample, Tuning, coupled
from .kernels import Kernel, ridge_coefficients


class System:
    """The rows that one kernel matrix joins, and the test rows that it predicts."""

    def __init__(self, train: Sample, test: Sample, unit: float, is_pooled: bool) -> None:
        self.unit = unit
        self.weights = train.weights
        self.test_weights = test.weights
        outputs = np.flatnonzero(abs(train.Y).sum(axis=0) + abs(test.Y).sum(axis=0))
        Y, Y_test = (dense(part.Y[:, outputs]) for part in (train, test))
        shares = train.weights / train.weights.sum()
        self.Y = Y - shares @ Y
        self.Y_test = Y_test - shares @ Y
        # The training rows, and then the test rows. A task-specific head is centred.
        self.Z = np.vstack([train.Z, test.Z]) - (0 if is_pooled else shares @ train.Z)
        self.products = self.Z @ self.Z[: len(Y)].T
        runs = dict(runs_of(train.tasks))
        self.blocks = [(rows, rows) for rows in runs.values()] + [
            (slice(len(Y) + rows.start, len(Y) + rows.stop), runs[task])
            for task, rows in runs_of(test.tasks)
        ]
        self.matrices: dict[float | None, Array] = {}

    def loss(self, tuning: Tuning) -> float:
        """The test rows' weighted squared error."""
        n_train = len(self.Y)
        K = self._matrix(tuning.width).copy()
        if tuning.sharing > 0:
            coupled(K, self.blocks, tuning)
        coefficients = ridge_coefficients(K[:n_train], tuning.ridge, self.weights, self.Y)
        errors = K[n_train:] @ coefficients - self.Y_test
        return float(self.test_weights @ np.sum(errors**2, axis=1))

    def _matrix(self, width: float | None) -> Array:
        if width not in self.matrices:
            # A search ends on the last value but one.
            self.matrices = dict(list(self.matrices.items())[-1:])
            kernel = Kernel(self.unit, width)
            train = self.Z[: len(self.Y)]
            self.matrices[width] = kernel.of_products(self.products.copy(), self.Z, train)
        return self.matrices[width]


def systems_of(train: Sample, test: Sample, unit: float, is_pooled: bool) -> list[System]:
    """One for a pooled head, or one for each task that has test rows."""
    if len(test.tasks) == 0:
        return []
    if is_pooled:
        return [System(train, test, unit, is_pooled)]
    runs = dict(runs_of(train.tasks))
    return [
        System(train.take(runs[task]), test.take(rows), unit, is_pooled)
        for task, rows in runs_of(test.tasks)
    ]
