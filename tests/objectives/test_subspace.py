from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mtml._fit.fit import evaluate
from mtml._fit.penalties import Penalties
from mtml._subspace.parametrization import Subspace
from tests.samples import related_tasks
from tests.shards import MU, TASK_WEIGHTS, DataTerm, as_function, shards_of
from tests.twins import lmca as twin
from tests.twins.calculus import assert_gradient_matches_differences


# Few features take the path through each task's map; many, the one through the subspace.
@pytest.mark.parametrize(("n_rows", "width"), [(110, 5), (14, 20)])
@pytest.mark.parametrize(
    ("form", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4), (sparse.csr_array, 1e-11)]
)
def test_value_and_gradient_equal_the_triple_loop(
    n_rows, width, form, tolerance, simd_level, n_threads, rng
):
    X, y, task = related_tasks(2, n_rows, width)
    y[0], y[1:3] = 7, 8  # classes with no target, and with fewer than k
    L0, R = 0.3 * rng.standard_normal((3, width)), rng.standard_normal((2, 3, 3))
    value, dL0, dR = 0, 0, []
    for t, weight in enumerate(TASK_WEIGHTS):
        loss, delta = twin.loss_and_delta(R[t] @ L0, X[task == t], y[task == t], 2, MU)
        value += weight * loss
        dL0 += weight * 2 * R[t].T @ R[t] @ L0 @ delta
        dR.append(weight * 2 * R[t] @ L0 @ delta @ L0.T)

    found = DataTerm(form(X), y, task, n_threads)(L0, R)

    for ours, theirs in zip(found, (value, dL0, dR), strict=True):
        assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


@pytest.mark.parametrize(("n_tasks", "free_shared"), [(2, True), (1, True), (2, False)])
@pytest.mark.parametrize("n_rows", [6, 150])
def test_gradient_with_penalties_equals_finite_differences(
    n_rows, n_tasks, free_shared, simd_level, n_threads, rng
):
    shards = shards_of(*related_tasks(n_tasks, n_rows, 8), n_threads)
    L0, R = 0.3 * rng.standard_normal((3, 8)), rng.standard_normal((n_tasks, 3, 3))
    subspace = Subspace(shards, Penalties(0.2, 0.3), L0[::-1], L0, R, free_shared)
    objective = as_function(partial(evaluate, shards, subspace))
    assert_gradient_matches_differences(objective, subspace.start(), step=1e-7)


def test_the_worked_case():
    X, y = np.array([[0, 0], [0, 1], [0.5, 0], [0.5, 1]]), np.array([0, 0, 1, 1])
    term, R = DataTerm(X, y, y * 0, 1, k=1, mu=0.5), np.eye(2)[None]
    value, gradient, _ = term(np.eye(2), R)
    assert value == 7
    assert_allclose(gradient, 2 * np.diag([-1, 4]))
    assert term(np.diag([2.0, 0]), R)[0] == 0
    assert term(np.zeros((2, 2)), R)[0] == 0.5 * 8
