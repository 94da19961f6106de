"""The predictors' kernel regressions, straight from their formulas."""

import numpy as np
from scipy.spatial.distance import cdist


def kernel(A, B, unit, width):
    if width is None:
        return 2 * A @ B.T / unit**2

    def matern(distance):
        s = np.sqrt(3) * distance / (width * unit)
        return (1 + s) * np.exp(-s)

    return matern(cdist(A, B)) / (1 - matern(unit))


def ridge(K, K_test, Y, weights, penalty):
    mean = np.average(Y, axis=0, weights=weights)
    return mean + K_test @ np.linalg.solve(K + np.diag(penalty / weights), Y - mean)


def pooled_kernel(A, a_tasks, B, b_tasks, unit, tuning):
    same = a_tasks[:, None] == b_tasks
    mixed = tuning.sharing + (1 - tuning.sharing) * same
    return kernel(A, B, unit, tuning.width) * mixed + tuning.offset * tuning.ridge * same
