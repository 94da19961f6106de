import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.neighbors import KNeighborsRegressor

import mtml
from mtml.losses import LossData
from mtml.losses._mlkr import SCALE, KernelRegression
from tests.shards import EXACT, DataTerm
from tests.twins.calculus import assert_gradient_matches_differences


def waves(n_rows, seed=0):
    """Three tasks whose y, in units of their own, depends on two of ten features."""
    rng = np.random.default_rng(seed)
    X, task = rng.standard_normal((n_rows, 10)), np.arange(n_rows) % 3
    return X, 10.0**task * (np.sin(2 * X[:, 0] + task) + X[:, 1]), task


X, Y, TASK = waves(300)


def model(**settings):
    return mtml.SharedSubspace(loss="mlkr", random_state=0, **settings)


def twin(Z, y, w):
    y = y / np.sqrt(np.cov(y, aweights=w, bias=True))
    P = softmax(np.log(w) - cdist(Z, Z, "sqeuclidean") - np.diag(np.full(len(Z), np.inf)), axis=1)
    errors = P @ y - y
    W = (2 * SCALE * w * errors)[:, None] * P * ((P @ y)[:, None] - y)
    W = W + W.T
    return SCALE * w @ errors**2, 2 * (np.diag(W.sum(axis=1)) - W) @ Z


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scale", [0.1, 1, 6, 300])
def test_the_loss_equals_its_twin_from_flat_to_sharp(scale, weighted, simd_level, n_threads, rng):
    starts = np.cumsum([0, 3, 47, 49, 65, 203])
    Z, y = scale * rng.standard_normal((starts[-1], 5)), 50 + rng.standard_normal(starts[-1])
    w = rng.exponential(size=len(y)) ** weighted
    data = LossData(starts, y, None, w if weighted else None, None, n_threads, None, None)
    found = KernelRegression().bind(data)(Z, EXACT)
    expected = [twin(Z[a:b], y[a:b], w[a:b]) for a, b in pairwise(starts)]
    assert_allclose(found.value, [value for value, _ in expected], rtol=1e-9)
    assert_allclose(found.gradient, np.vstack([part for _, part in expected]), atol=1e-6)


def test_the_gradient_equals_finite_differences(rng):
    term = DataTerm(X[:60], Y[:60], TASK[:60] % 2, 1, loss=KernelRegression())
    R = rng.standard_normal((2, 3, 3))
    assert_gradient_matches_differences(lambda L0: term(L0, R)[:2], 0.3 * rng.random((3, 10)))


def held_out_score(embed, X, y, task):
    X_test, y_test, task_test = waves(900, seed=1)
    regressor = KNeighborsRegressor().fit(embed(X[task == 2]), y[task == 2])
    return regressor.score(embed(X_test[task_test == 2]), y_test[task_test == 2])


@pytest.mark.parametrize(
    ("n_rows", "settings"),
    [(300, {}), (1800, {}), (1800, {"solver": "stochastic", "batch_size": 150})],
)
def test_it_finds_the_features_that_decide_y(n_rows, settings):
    data = waves(n_rows)
    metric = model(**settings).fit(*data[:2], task=data[2]).for_task(2)
    assert held_out_score(metric.transform, *data) > held_out_score(np.asarray, *data) + 0.15


def test_a_new_task_takes_numbers_too():
    fitted = model().fit(X[TASK < 2], Y[TASK < 2], task=TASK[TASK < 2])
    metric = fitted.add_task(X[TASK == 2], Y[TASK == 2], task=2).for_task(2)
    assert (
        held_out_score(metric.transform, X, Y, TASK) > held_out_score(np.asarray, X, Y, TASK) + 0.15
    )


@pytest.mark.parametrize("moved", [1e-200 * Y, 1e200 * Y, 1e4 - Y])
def test_the_unit_and_origin_of_y_do_not_matter(moved):
    assert_allclose(*(model().fit_transform(X, y, task=TASK) for y in (moved, Y)), atol=1e-6)


def test_weights_act_as_copies(rng):
    counts = rng.integers(3, size=len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    weighted = model().fit(X, Y, task=TASK, sample_weight=counts)
    copied = model().fit(X[rows], Y[rows], task=TASK[rows])
    assert_array_equal(weighted.components_[1], copied.components_[1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_memory_is_linear_in_the_rows():
    X, y, _ = waves(6000)
    tracemalloc.start()
    model(max_iter=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(X)  # one n x n matrix would take 48,000 bytes a row


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.where(np.arange(300) == 7, np.inf, Y), "y is inf at row 7"),
        (["high"] * 300, "must hold a number"),
        (np.column_stack([Y, Y]), "or one column of y with it"),
        (np.ones(300), "a y that varies"),
        (None, "Pass a number for each row"),
    ],
)
def test_a_bad_y_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        model().fit(X, y, task=TASK)


def test_a_task_with_a_constant_y_gets_the_shared_metric():
    with pytest.warns(UserWarning, match="Task 1 lacks three rows, and a y that varies"):
        fitted = model().fit(X, np.where(TASK == 1, 5, Y), task=TASK)
    assert_array_equal(fitted.components_[1], fitted.shared_components_)


def test_the_two_wrappers_pass_numbers_on():
    alone = mtml.baselines.PerTask(model()).fit(X, Y, task=TASK).transform(X, task=1)
    assert_array_equal(alone, model().fit(X[TASK == 1], Y[TASK == 1]).transform(X))
    pooled = mtml.baselines.Pooled(model()).fit(X, Y, task=TASK).transform(X, task=1)
    assert_array_equal(pooled, model().fit_transform(X, Y))
