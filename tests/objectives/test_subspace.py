import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mtml._fit.layout import stack_tasks_by_class
from mtml._fit.shard import Shard
from mtml._linalg.matrices import column_means
from mtml._subspace.maps import SubspaceObjective
from mtml._validation.supervision import read_supervision
from mtml._validation.tasks import read_rows
from mtml.losses._lmca import LargeMargin
from tests.samples import related_tasks
from tests.twins import lmca as twin
from tests.twins.calculus import assert_gradient_matches_differences

MU, WEIGHTS = 0.3, np.array([1.0, 2.5])


def data_term(X, y, task, n_threads, k=2, mu=MU, recipe=None, sampling=None, **tuples):
    data = read_rows(X, task)
    stack = stack_tasks_by_class(data.positions, read_supervision(data, y, **tuples))
    weights, recipe = WEIGHTS[: len(data.ids)], recipe or LargeMargin(mu)
    return Shard.build(X, column_means(X), stack, weights, recipe, sampling, k, n_threads)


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
    for t, weight in enumerate(WEIGHTS):
        loss, delta = twin.loss_and_delta(R[t] @ L0, X[task == t], y[task == t], 2, MU)
        value += weight * loss
        dL0 += weight * 2 * R[t].T @ R[t] @ L0 @ delta
        dR.append(weight * 2 * R[t] @ L0 @ delta @ L0.T)

    found = data_term(form(X), y, task, n_threads)(L0, R)

    for ours, theirs in zip(found, (value, dL0, dR), strict=True):
        assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


@pytest.mark.parametrize("free", [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("n_rows", [6, 150])
def test_gradient_with_penalties_equals_finite_differences(
    n_rows, free, simd_level, n_threads, rng
):
    term = data_term(*related_tasks(2, n_rows, 8), n_threads)
    L0, R = 0.3 * rng.standard_normal((3, 8)), rng.standard_normal((2, 3, 3))
    objective = SubspaceObjective(
        term, np.array([3.0, 20]), np.array([9.0, 2]), L0[::-1], L0, R, *free
    )
    assert_gradient_matches_differences(objective, objective.pack(L0, R), step=1e-7)


def test_the_worked_case():
    X, y = np.array([[0, 0], [0, 1], [0.5, 0], [0.5, 1]]), np.array([0, 0, 1, 1])
    term, R = data_term(X, y, y * 0, 1, k=1, mu=0.5), np.eye(2)[None]
    value, gradient, _ = term(np.eye(2), R)
    assert value == 7
    assert_allclose(gradient, 2 * np.diag([-1, 4]))
    assert term(np.diag([2.0, 0]), R)[0] == 0
    assert term(np.zeros((2, 2)), R)[0] == 0.5 * 8
