import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtml import MultiTaskLMNN
from tests.samples import related_tasks
from tests.twins import lmca as twin

X, Y, TASK = related_tasks(2, 20, 4)
PULLS = [twin.loss_and_delta(np.eye(4), X[t == TASK], Y[t == TASK], 3, 0)[1] for t in range(2)]


def metrics(rows=slice(None), **settings):
    model = MultiTaskLMNN.paper(**{"tol": 1e-13, "max_iter": 5000, **settings})
    model.fit(X[rows], Y[rows], task=TASK[rows])
    shared = model.shared_components_.T @ model.shared_components_
    return shared, [model.get_mahalanobis_matrix(t) - shared for t in model.tasks_]


def test_strict_without_pushes_projects_the_identity_less_the_pull():
    shared, own = metrics(push_weight=1e-12, gamma_shared=100)
    scales, axes = np.linalg.eigh(np.eye(4) - sum(PULLS) / 200)
    assert scales.min() < 0 < scales.max()
    assert_allclose(shared, (axes * np.maximum(scales, 0)) @ axes.T, atol=1e-4)
    assert_allclose(own, 0, atol=1e-4)


def test_relaxed_without_pushes_has_its_closed_form():
    shared, own = metrics(push_weight=1e-12, gamma_shared=900, gamma_task=700, constraint="relaxed")
    assert_allclose(shared, np.eye(4) - sum(PULLS) / 1800, atol=1e-5)
    assert_allclose(own, -np.array(PULLS) / 1400, atol=1e-5)


@pytest.mark.parametrize("constraint", ["strict", "relaxed"])
def test_large_gammas_give_one_metric_or_independent_tasks(constraint):
    assert_allclose(metrics(gamma_task=1e7, constraint=constraint, tol=1e-7)[1], 0, atol=1e-3)
    together, alone = (
        metrics(rows, gamma_shared=1e5, constraint=constraint)[1][0]
        for rows in (slice(None), TASK == 0)
    )
    # The fits end on kinks that rounding chooses, up to 0.003 apart. The entries reach 1 or 2.
    assert_allclose(together, alone, atol=0.01)
    assert np.abs(metrics(constraint=constraint)[1][0] - alone).max() > 0.5
    assert (np.linalg.eigvalsh(together).min() > -1e-9) == (constraint == "strict")


def test_a_cut_keeps_the_leading_axes_with_their_scale():
    full, cut = (
        MultiTaskLMNN(rank).fit(X, Y, task=TASK).get_mahalanobis_matrix(1) for rank in (None, 2)
    )
    assert_allclose(np.linalg.eigvalsh(cut)[2:], np.linalg.eigvalsh(full)[2:])
