import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mtml import MultiTaskDiagonal
from mtml._diagonal import Diagonal
from mtml._fit.fit import evaluate
from mtml._fit.penalties import Penalties
from tests.samples import related_tasks
from tests.shards import MU, TASK_WEIGHTS, as_function, shards_of
from tests.twins import lmca as twin
from tests.twins.calculus import assert_gradient_matches_differences


def planted(n_rows=600):
    """Feature 0 tells the classes apart in every task, and feature 1 + t in task t alone."""
    rng = np.random.default_rng(0)
    X, task = rng.standard_normal((n_rows, 10)), np.arange(n_rows) % 3
    own = X[np.arange(n_rows), 1 + task]
    return X, 2 * (X[:, 0] > 0) + (own > 0), task


X, Y, TASK = planted()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_tasks", "fixed_prior"), [(2, None), (1, None), (1, 0.5)])
def test_the_objective_equals_its_formula_and_finite_differences(n_tasks, fixed_prior, form, rng):
    X, y, task = related_tasks(n_tasks, 20, 4)
    shards = shards_of(form(X), y, task, 1)
    diagonal = Diagonal(shards, None, Penalties(0.7, 0.4), fixed_prior=fixed_prior)
    objective = as_function(partial(evaluate, shards, diagonal))
    x = rng.standard_normal(diagonal.start().shape)
    maps, expected = diagonal.maps(x), 0
    for t, own in enumerate(maps.own):
        rows = X[task == t], y[task == t]
        scales, trace = maps.shared * own, twin.loss_and_delta(np.eye(4), *rows, 2, 0)[0]
        value = twin.loss_and_delta(np.diag(scales), *rows, 2, MU)[0]
        value += 0.7 * trace / 8 * np.sum((scales - diagonal.prior) ** 2)
        expected += TASK_WEIGHTS[t] * (value + 0.4 * 20 / 4 * np.sum((own - 1) ** 2))
    assert_allclose(objective(x)[0], expected)
    assert_gradient_matches_differences(objective, x)


@pytest.mark.parametrize("loss", ["nca", "lmca", "mlkr", "contrastive", "triplet"])
def test_every_loss_finds_the_shared_feature_and_each_tasks_own(loss):
    model = MultiTaskDiagonal(loss=loss, coupling=0.1).fit(X, Y, task=TASK)
    assert [set(np.argsort(s)[-2:]) for s in model.scales_] == [{0, 1}, {0, 2}, {0, 3}]
    assert model.shared_scales_.argmax() == 0


def test_the_attributes_describe_the_transform():
    model = MultiTaskDiagonal(unseen_tasks="shared").fit(X, Y, task=TASK)
    assert_array_equal(model.components_[1], np.diag(model.scales_[1]))
    assert_allclose(
        model.transform(X, task=1), X * model.scales_[1] + model.offsets_[1], atol=1e-12
    )
    assert_array_equal(model.for_task("new").components_, model.shared_components_)


def test_a_new_task_starts_from_the_shared_scales_and_leaves_the_rest_alone():
    model = MultiTaskDiagonal().fit(X[TASK < 2], Y[TASK < 2], task=TASK[TASK < 2])
    before = model.scales_
    model.add_task(X[TASK == 2], Y[TASK == 2], task=2)
    assert_array_equal(model.scales_[:2], before)
    assert (model.scales_[2] / model.shared_scales_).argmax() == 3


@pytest.mark.parametrize("n_tasks", [1, 3])
def test_a_warm_start_begins_where_the_last_fit_ended(n_tasks):
    model = MultiTaskDiagonal(warm_start=True).fit(X, Y, task=TASK % n_tasks)
    last = model.history_["objective"][-1]
    assert_allclose(model.fit(X, Y, task=TASK % n_tasks).history_["objective"][0], last)


def test_without_a_tie_the_shared_scales_are_the_tasks_root_mean_square():
    model = MultiTaskDiagonal(coupling=0).fit(X, Y, task=TASK)
    assert_allclose(model.shared_scales_**2, np.mean(model.scales_**2, axis=0))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_wide_rows_need_no_square_matrix_and_too_many_are_refused():
    X, y, task = related_tasks(2, 15, 20_000)
    tracemalloc.start()
    MultiTaskDiagonal(max_iter=3).fit_transform(X, y, task=task)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
    with pytest.raises(MemoryError, match="makes the rows dense"):
        MultiTaskDiagonal().fit(sparse.eye_array(10**6), np.arange(10**6) % 2)
