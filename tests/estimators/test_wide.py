"""Single-task fits with many columns: in the rows' span, and ended when neighbours settle."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtml
from mtml._fit.fit import evaluate
from mtml._linalg import blocks
from mtml._subspace import single
from mtml._subspace.one_map import Ridge, WholeMap
from mtml._subspace.span import Span
from mtml.losses._nca import NeighbourhoodComponents
from mtml.metrics import recall_at_k
from tests.samples import related_tasks
from tests.shards import as_function, shards_of
from tests.twins.calculus import assert_gradient_matches_differences

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("rank", [3, None])
@pytest.mark.parametrize("stiffness", [1.0, np.geomspace(0.1, 10, 20)], ids=["even", "uneven"])
def test_the_span_has_the_objective_of_the_whole_map_and_its_own_gradient(rank, stiffness, rng):
    shards = shards_of(*related_tasks(1, 9, 20), 1, loss=NeighbourhoodComponents())
    ridge = Ridge(0.7, stiffness, 1.0)
    prior = 0.2 * (np.eye(20) if rank is None else rng.standard_normal((rank, 20)))
    span = Span(shards, ridge, 0.2 if rank is None else prior, 1)
    in_span, whole = (
        as_function(partial(evaluate, shards, own))
        for own in (span, WholeMap(shards, ridge, prior, prior, 1))
    )
    x = 0.1 * rng.standard_normal(span.start().shape)
    assert_allclose(in_span(x)[0], whole(span.matrix(x).ravel())[0])
    assert_gradient_matches_differences(in_span, x)
    assert_gradient_matches_differences(whole, span.matrix(x).ravel())


@pytest.mark.parametrize("rank", [4, None])
def test_a_fit_in_the_span_reaches_the_same_minimum(rank, monkeypatch):
    X, y, _ = related_tasks(1, 30, 80)
    X *= np.geomspace(1, 0.05, 80)
    fit = partial(mtml.NCA(rank, tol=1e-10, max_iter=500).fit, X, y)
    in_span = fit().history_["objective"][-1]
    monkeypatch.setattr(single, "is_smaller", lambda *sizes: False)
    assert_allclose(in_span, fit().history_["objective"][-1], rtol=1e-5)


@pytest.mark.parametrize("make", [mtml.NCA, mtml.LMNN])
def test_a_full_rank_fit_of_few_rows_holds_little_besides_its_result(make):
    X, y, _ = related_tasks(1, 30, 2000)
    tracemalloc.start()
    try:
        model = make().fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * model.components_.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(1, 3), (401, 7), (1601, 130)])
def test_blocked_products_equal_numpys_with_the_same_bits_at_any_thread_count(shape, rng):
    A, B = rng.standard_normal(shape), rng.standard_normal((shape[1], 9))
    grams = [blocks.gram(A, n, np.empty((len(A), len(A)))) for n in (1, 3)]
    assert_array_equal(*grams)
    assert_allclose(grams[0], A @ A.T, atol=1e-11)
    assert_array_equal(blocks.product(A, B, 1), blocks.product(A, B, 3))
    assert_allclose(blocks.product(A, B, 3), A @ B, atol=1e-11)


@pytest.mark.parametrize("make", [mtml.NCA, mtml.LMNN])
def test_dear_default_fits_end_early_at_no_cost_and_a_tighter_tol_goes_on(make, monkeypatch):
    X, y, _ = related_tasks(1, 1500, 40)
    X[:, :2] += 0.3 * X[:, 2:4]
    full, tight = make().fit(X[:600], y[:600]), make(tol=9e-6).fit(X[:600], y[:600])
    monkeypatch.setattr(single, "DEAR_VALUES", 0)
    early = make().fit(X[:600], y[:600])
    assert early.status_ == "converged"
    assert early.n_iter_ < full.n_iter_
    assert make(tol=9e-6).fit(X[:600], y[:600]).n_iter_ == tight.n_iter_
    scores = [recall_at_k(own.transform(X[600:]), y[600:]) for own in (early, full)]
    assert scores[0] > scores[1] - 0.01
