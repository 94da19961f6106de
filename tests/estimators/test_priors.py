"""The defaults with few labels, and the published objectives beside them."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier

import mtml
from bench import harm
from mtml._fit.fit import evaluate
from mtml._subspace.one_map import Ridge, WholeMap
from tests.samples import related_tasks
from tests.shards import as_function, shards_of
from tests.twins import lmca as twin
from tests.twins.calculus import assert_gradient_matches_differences

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y, TASK = related_tasks(1, 60, 5)


@pytest.mark.parametrize("flaw", harm.FLAWS)
@pytest.mark.parametrize(("name", "n_labels"), [("digits", 3), ("wine", 6)])
def test_no_default_does_much_worse_than_euclidean_distance(name, n_labels, flaw):
    names = [name for name in harm.ESTIMATORS if name != "HMTMLCV"]
    gains = harm.gains(
        list(map(harm.default, names)), harm.load(name, None), n_labels, flaw, 5, "all"
    )
    assert gains.min() > -3, dict(zip(names, gains, strict=True))


def test_that_grid_shows_the_harm_of_the_published_objectives():
    metrics = [harm.default(name, alpha=0) for name in ("LMNN", "NCA")]
    assert harm.gains(metrics, harm.load("digits", None), 3, "clean", 2, "all").max() < -10


@pytest.mark.parametrize("make", [mtml.LMNN, mtml.NCA])
def test_the_prior_fades_with_the_distinct_rows(make):
    few, many, repeated = (
        make().fit(X[rows], Y[rows]).alpha_
        for rows in (np.arange(20), np.arange(60), np.arange(60) % 20)
    )
    assert_allclose([many, repeated], [few / 3, few])


@pytest.mark.parametrize("make", [mtml.LMNN, mtml.NCA])
def test_a_strong_prior_keeps_the_start(make, rng):
    start = rng.standard_normal((2, 5))
    assert_allclose(make(init=start, alpha=1e7).fit(X, Y).components_, start, atol=1e-3)


@pytest.mark.parametrize("make", [mtml.LMNN, mtml.NCA])
def test_a_warm_start_keeps_its_prior(make):
    model = make(warm_start=True).fit(X, Y)
    last = model.history_["objective"][-1]
    assert_allclose(model.fit(X, Y).history_["objective"][0], last)


def test_columns_held_unevenly_have_the_right_penalty_and_gradient(rng):
    shards, stiffness = shards_of(X, Y, TASK, 1), rng.random(5)
    prior, L0 = rng.standard_normal((2, 3, 5))
    whole = WholeMap(shards, Ridge(2.5, stiffness, 1), prior, L0, 1)
    objective = as_function(partial(evaluate, shards, whole))
    penalty = 2.5 * np.sum(stiffness * (L0 - prior) ** 2)
    assert_allclose(objective(L0.ravel())[0], twin.loss_and_delta(L0, X, Y, 2, 0.3)[0] + penalty)
    assert_gradient_matches_differences(objective, L0.ravel())


@pytest.mark.parametrize("make", [mtml.LMNN, mtml.NCA])
@pytest.mark.parametrize(("rank", "least"), [(1, 0.85), (2, 0.92), (None, 0.9)])
def test_columns_in_their_raw_units_are_all_used(make, rank, least):
    rows, y = load_wine(return_X_y=True)  # Euclidean distance scores 0.72
    scores = []
    for fold in range(3):
        test = np.arange(len(y)) % 3 == fold
        Z = make(n_components=rank).fit(rows[~test], y[~test]).transform(rows)
        scores.append(KNeighborsClassifier(1).fit(Z[~test], y[~test]).score(Z[test], y[test]))
    assert np.mean(scores) > least


@pytest.mark.parametrize("distance", [30, 500])
def test_the_published_lmnn_reaches_its_minimum_on_distant_classes(distance, rng):
    y = np.arange(60) % 2
    rows = rng.standard_normal((60, 6)) + distance * np.outer(y, np.eye(6)[0])
    by_hand = np.diag([1.1 / (rows[y == 1, 0].min() - rows[y == 0, 0].max()), 0, 0, 0, 0, 0])
    reached = mtml.LMNN(alpha=0).fit(rows, y).history_["objective"][-1]
    assert reached < twin.loss_and_delta(by_hand, rows, y, 3, 0.5)[0]


def test_a_loss_that_reaches_zero_ends_the_fit(rng):
    model = mtml.LMNN(alpha=0).fit(rng.standard_normal((40, 90)), np.arange(40) % 5)
    values = model.history_["objective"]
    assert model.status_ == "converged"
    assert np.sum(values < 1e-14 * values[0]) == 1
