from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from mtml._fit.fit import evaluate
from mtml._mtlmnn.parametrization import SumOfMetrics
from mtml.losses import Contrastive, Triplet, _classic
from mtml.losses._lmca import LargeMargin
from mtml.losses._nca import NeighbourhoodComponents
from mtml.losses._pairs import FromPairs
from tests.samples import related_tasks
from tests.shards import TASK_WEIGHTS, DataTerm, as_function, shards_of
from tests.twins import lmca as twin
from tests.twins.calculus import assert_gradient_matches_differences


def test_nca_equals_scikit_learns_loss_and_gradient(rng):
    X, y, task = related_tasks(1, 150)
    L, peer = 0.5 * rng.standard_normal((3, 8)), NeighborhoodComponentsAnalysis()
    peer.n_iter_ = 1
    expected = peer._loss_grad_lbfgs(L.ravel(), X, y[:, None] == y, -1.0)
    value, gradient, _ = DataTerm(X, y, task, 2, loss=NeighbourhoodComponents())(L, np.eye(3)[None])
    assert_allclose(value, expected[0], rtol=1e-13)
    assert_allclose(gradient.ravel(), expected[1], atol=1e-11)


@pytest.mark.parametrize(
    "loss", [NeighbourhoodComponents(), FromPairs(Contrastive()), FromPairs(Triplet())]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_gradients_equal_finite_differences(loss, weighted, simd_level, rng):
    X, y, task = related_tasks(2, 20, 4)
    tuples = {"pairs": rng.integers(20, size=(30, 2)), "pair_labels": np.arange(30) % 2}
    tuples["triplets"] = rng.integers(20, 40, (30, 3))
    side = (tuples if loss.takes_tuples else {}) | {"sample_weight": rng.random(40) ** weighted}
    term = DataTerm(X, y, task, 1, loss=loss, **side)
    R = rng.standard_normal((2, 3, 3))
    assert_gradient_matches_differences(
        lambda L0: term(L0, R)[:2], 0.4 * rng.standard_normal((3, 4))
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_the_triplet_loss_from_labels_is_the_push_term_in_any_blocks(weighted, rng, monkeypatch):
    weights = rng.random(80) ** weighted
    monkeypatch.setattr(_classic, "BLOCK_PAIRS", 100)
    factors = 0.3 * rng.standard_normal((3, 8)), rng.standard_normal((2, 3, 3))
    ours, theirs = (
        DataTerm(*related_tasks(2), 1, loss=r, sample_weight=weights)(*factors)
        for r in (FromPairs(Triplet()), LargeMargin(1))
    )
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, expected, atol=1e-9)


def test_listed_pairs_cost_what_their_definitions_say():
    X, identity = np.array([[0.0], [0.5], [0.8], [5]]), (np.eye(1), np.eye(1)[None])
    supervision = {"pairs": [[0, 1], [2, 1], [3, 0]], "pair_labels": [1, -1, -1]}
    contrastive, triplet = (
        DataTerm(X, None, None, 1, loss=FromPairs(loss), **supervision)(*identity)[0]
        for loss in (Contrastive(), Triplet())
    )
    assert_allclose([contrastive, triplet], [0.5**2 + 1.7**2, 1 + 0.5**2 - 0.3**2])


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_multi_task_lmnn_equals_its_formula_and_finite_differences(
    strict, form, simd_level, n_threads, rng
):
    X, y, task = related_tasks(2, 15, 4)
    shards = shards_of(form(X), y, task, n_threads)
    metrics = SumOfMetrics(shards, unit=1.5, gamma_shared=2, gamma_task=3, strict=strict)
    objective = as_function(partial(evaluate, shards, metrics))
    x = 0.4 * rng.standard_normal(metrics.start().shape)
    M0, N = metrics.metrics(x)
    value = 2 * np.sum((M0 - np.eye(4)) ** 2) + 3 * np.sum((N - M0) ** 2)
    for t, M in enumerate(N):
        L = np.linalg.cholesky(M).T / 1.5
        value += TASK_WEIGHTS[t] * twin.loss_and_delta(L, X[task == t], y[task == t], 2, 0.3)[0]
    assert_allclose(objective(x)[0], value)
    assert_gradient_matches_differences(objective, x)
