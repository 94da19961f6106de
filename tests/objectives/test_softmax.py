"""Each way to the soft neighbours of NCA and MLKR, against one twin."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import mtml
from mtml._linalg import blocks
from mtml._search import working_set
from mtml.losses import LossData, _near, _softmax
from mtml.losses._nca import NeighbourhoodComponents
from tests.samples import related_tasks
from tests.shards import ESTIMATE, EXACT, DataTerm
from tests.twins import softmax as twin
from tests.twins.calculus import assert_gradient_matches_differences

KERNELS = {"tiles": "NeighbourMeans", "gram": "GramMeans", "near": "NearPasses"}


@pytest.fixture(params=KERNELS)
def path(request, monkeypatch):
    if request.param == "near":
        always_search(monkeypatch)
    if request.param == "gram":
        monkeypatch.setattr(blocks, "LEAST_SIDE", 1)
    return request.param


def always_search(monkeypatch):
    monkeypatch.setattr(_softmax, "LEAST_SEARCHED_ROWS", 0)
    monkeypatch.setattr(_softmax, "MOST_NEAR", {4: 2, 8: 2})


def soft_neighbours(starts, y, w, n_threads, are_numbers=False):
    data = LossData(starts, y, None, w, None, n_threads, None, None)
    return _softmax.SoftNeighbours(data, y, are_numbers)


def expected(Z, y, w, slopes, starts, are_numbers):
    parts = []
    for own in (slice(*bounds) for bounds in pairwise(starts)):
        worth = y[own][None] if are_numbers else y[own][:, None] == y[own]
        parts.append(twin.means_and_gradient(Z[own].astype(float), worth, w[own], slopes[own]))
    return map(np.concatenate, zip(*parts, strict=True))


@given(
    sizes=st.lists(st.sampled_from([2, 47, 49, 65, 203]), min_size=1, max_size=3),
    rank=st.sampled_from([1, 5, 33]),
    scale=st.sampled_from([1 / 64, 0.25, 1, 256]),
    far=st.sampled_from([0, 1e3]),
    are_numbers=st.booleans(),
    weighted=st.booleans(),
)
def test_every_path_equals_the_twin_from_flat_to_peaked(
    path, simd_level, n_threads, sizes, rank, scale, far, are_numbers, weighted
):
    rng = np.random.default_rng(sum(sizes))
    starts = np.cumsum([0, *sizes[: 1 if path == "gram" else None]])
    n = starts[-1]
    # Whole numbers, so that rows coincide and distances tie.
    Z = far + scale * rng.integers(-3, 4, (n, rank))
    y = rng.standard_normal(n) if are_numbers else rng.integers(3, size=n)
    w, slopes = rng.exponential(size=n) ** weighted, rng.standard_normal(n)
    found = soft_neighbours(starts, y, w, n_threads, are_numbers)._first_pass(Z * 1.0, EXACT)
    assert type(found).__name__ == KERNELS[path]
    means, gradient = expected(Z, y, w, slopes, starts, are_numbers)
    # A dot product's rounding is an error in a logit.
    error = _near.LEFT_OUT * np.ptp(y) if path == "near" else 0
    error += 1e-12 * (1 + rank * scale**2)
    assert_allclose(found.means, means, atol=error)
    assert_allclose(found.gradient(slopes), gradient, atol=30 * error * (1 + scale))


@pytest.mark.parametrize("scale", [0.02, 1, 3, 300])
def test_float32_estimates_keep_three_decimals(path, scale, simd_level, rng):
    Z = (scale * rng.standard_normal((300, 5))).astype(np.float32)
    y, w, slopes = rng.integers(3, size=300), np.ones(300), rng.standard_normal(300)
    found = soft_neighbours(np.array([0, 300]), y, w, 2)(Z, ESTIMATE)
    means, gradient = expected(Z, y, w, slopes, [0, 300], False)
    assert_allclose(found.value, means, atol=1e-3)
    assert_allclose(found.gradient(slopes), gradient, atol=1e-3 * max(np.abs(gradient).max(), 1))


@given(
    scale=st.sampled_from([0.3, 2, 50]), moved=st.sampled_from([0, 0.1, 1]), seed=st.integers(0, 9)
)
def test_the_reach_leaves_out_no_more_than_is_stated_even_after_rows_move(scale, moved, seed):
    rng = np.random.default_rng(seed)
    Z, w = scale * rng.standard_normal((400, 3)), rng.lognormal(sigma=3, size=400)
    near = _near.NearNeighbours(np.zeros(400, int), False, w, np.array([0, 400]), 1)
    near.reach(Z, EXACT)
    Z += moved * scale * rng.standard_normal(Z.shape)
    is_beyond = cdist(Z, Z, "sqeuclidean") >= near.reach(Z, EXACT)[:, None]
    assert is_beyond.any() or scale < 1
    assert (twin.chances(Z, w) * is_beyond).sum(axis=1).max() <= _near.LEFT_OUT


def test_a_flat_softmax_takes_all_pairs_and_a_peaked_one_only_the_near(rng):
    Z, y = rng.standard_normal((1100, 6)), rng.integers(3, size=1100)
    neighbours = soft_neighbours(np.array([0, 1100]), y, None, 1)
    kinds = [type(neighbours._first_pass(scale * Z, EXACT)).__name__ for scale in (0.5, 20)]
    assert kinds == [KERNELS["tiles"], KERNELS["near"]]


def test_pairs_too_many_to_keep_are_found_again_for_the_gradient(monkeypatch, rng):
    always_search(monkeypatch)
    Z, y = 3 * rng.standard_normal((300, 4)), rng.integers(3, size=300)
    data = LossData(np.array([0, 300]), y, None, None, None, 2, None, None)
    kept = NeighbourhoodComponents().bind(data)(Z, EXACT)
    monkeypatch.setattr(_near, "KEPT_PAIRS_PER_ROW", 0)
    assert_allclose(NeighbourhoodComponents().bind(data)(Z, EXACT).gradient, kept.gradient)


def test_every_path_has_the_gradient_of_its_value(path, rng):
    term = DataTerm(*related_tasks(1, 40, 4), 1, loss=NeighbourhoodComponents())
    assert_gradient_matches_differences(
        lambda L0: term(L0, np.eye(3)[None])[:2], rng.standard_normal((3, 4))
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_ends_on_the_true_objective_with_the_same_bits_at_any_thread_count(path, monkeypatch):
    monkeypatch.setattr(working_set, "LEAST_ROWS", 0)
    X, y, _ = related_tasks(1, 900, 12)
    X[:, :2] += 0.5 * X[:, 2:4]
    one, three = (mtml.NCA(4, alpha=0, max_iter=15, n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.components_, three.components_)
    shares = twin.chances(one.transform(X), np.ones(900)) * (y[:, None] == y)
    assert_allclose(one.history_["objective"][-1], -shares.sum(), atol=900 * _near.LEFT_OUT)
