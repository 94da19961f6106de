import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mtml._hmtml import hinge, moments
from mtml._hmtml.hinge import HingeSettings, LabelHinge, ListedHinge
from mtml._hmtml.objective import Coupling, HMTMLObjective, OwnTerms
from tests.twins import hmtml as twin
from tests.twins.calculus import assert_gradient_matches_differences

PAPER = HingeSettings(margin=0, balanced=False, per_pair_width=True, max_pairs=None)
SIGMA, GAMMA, GAMMA_M = 0.5, 0.7, 0.03
FORMS = {
    "implicit": moments.ImplicitMoment,
    "explicit": moments.ExplicitMoment,
    "sparse": lambda views, n: moments.ImplicitMoment(list(map(sparse.csr_array, views)), n),
}


def evaluate(loss, U, sigma=SIGMA):
    value, slope = loss(loss.rows.project(U.T), sigma)
    return value, loss.rows.back_project(slope).T


@pytest.mark.parametrize("cache_bytes", [0, 1 << 20])
@pytest.mark.parametrize("n_rows", [3, 47, 49, 131])
def test_the_hinge_equals_a_sum_over_listed_differences(
    n_rows, cache_bytes, simd_level, n_threads, rng, monkeypatch
):
    monkeypatch.setattr(hinge, "WIDTH_CACHE_BYTES", cache_bytes)
    X, y = rng.standard_normal((n_rows, 5)), np.arange(n_rows) % 3
    X[1] = X[0]  # a pair with no width
    U = 0.25 * rng.standard_normal((5, 3))
    deltas, signs = twin.pair_list(X, y)
    expected = twin.smoothed_hinge(
        U, deltas, signs, SIGMA * abs(deltas).max(axis=1), 1 / len(signs)
    )
    pairs = np.transpose(np.triu_indices(n_rows, 1))
    listed = ListedHinge(X, pairs[signs > 0], pairs[signs < 0], PAPER, n_threads)

    for loss in LabelHinge(X, y, PAPER, None, n_threads), listed:
        value, gradient = evaluate(loss, U)
        assert_allclose(value, expected[0])
        assert_allclose(gradient, expected[1], atol=1e-12)
        assert 0 <= evaluate(loss, U, 0)[0] - value <= SIGMA * abs(deltas).max() / 2


def test_the_balanced_hinge_with_a_margin_equals_its_twin(simd_level, n_threads, rng):
    X, y, U = rng.standard_normal((70, 5)), np.arange(70) % 4, 0.25 * rng.standard_normal((5, 3))
    deltas, signs = twin.pair_list(X, y)
    weights = 0.5 / np.where(signs > 0, np.sum(signs > 0), np.sum(signs < 0))
    expected = twin.smoothed_hinge(U, deltas, signs, np.full(len(signs), SIGMA), weights, 0.4)
    found = evaluate(LabelHinge(X, y, HingeSettings(0.4, True, False, None), None, n_threads), U)
    assert_allclose(found[0], expected[0])
    assert_allclose(found[1], expected[1], atol=1e-12)


def test_a_sample_of_pairs_estimates_the_whole_loss(rng):
    X, y, U = rng.standard_normal((600, 5)), np.arange(600) % 9, 0.25 * rng.standard_normal((5, 3))
    whole, sampled = (
        evaluate(
            LabelHinge(X, y, HingeSettings(0.4, True, False, most), np.random.RandomState(0), 1), U
        )[0]
        for most in (None, 20_000)
    )
    assert whole != sampled == pytest.approx(whole, rel=0.05)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("widths", [(5, 19), (4, 3, 6), (3, 2, 4, 3)])
def test_the_objective_equals_the_dense_tensor_twin_and_finite_differences(
    widths, form, simd_level, n_threads, rng
):
    views = [rng.standard_normal((500, w)) + 0.5 for w in widths]
    factors = [0.5 * rng.standard_normal((w, 3)) for w in widths]
    y, tasks = np.arange(12) % 3, tuple(range(len(widths)))
    value, gradients = twin.tensor_term(views, factors)
    value, gradients = GAMMA * value, [GAMMA * g for g in gradients]
    own = {}
    for t, U in enumerate(factors):
        deltas, signs = twin.pair_list(views[t][:12], y)
        pairs = twin.smoothed_hinge(U, deltas, signs, SIGMA * abs(deltas).max(axis=1), 1 / 66)
        value += pairs[0] + GAMMA_M * twin.huber(U, SIGMA)[0]
        gradients[t] += pairs[1] + GAMMA_M * twin.huber(U, SIGMA)[1]
        own[t] = OwnTerms([(1, LabelHinge(views[t][:12], y, PAPER, None, 1))], GAMMA_M, SIGMA, 0, U)
    coupling = Coupling(tasks, (1,) * len(tasks), GAMMA, FORMS[form](views, n_threads))
    objective = HMTMLObjective(own, [coupling], factors)

    found = objective(objective.pack(factors))

    assert_allclose(found[0], value)
    assert_allclose(found[1], objective.pack(gradients), atol=1e-11)
    for t in tasks:
        block = objective.block(t, factors)
        assert_allclose(block.value(factors[t]) + objective.value_without(t, factors), value)
        assert_allclose(block.gradient(), gradients[t], atol=1e-11)
    own[0].ridge, own[0].anchor = 0.3, factors[0] + 1
    objective.couplings = [Coupling(tasks, (0.7, 1.3, 2, 1)[: len(tasks)], GAMMA, coupling.moment)]
    assert_gradient_matches_differences(objective, objective.pack(factors))


@pytest.mark.parametrize("form", ["implicit", "explicit"])
def test_float32_moments_are_accurate_and_the_same_at_any_thread_count(form, simd_level, rng):
    views = [rng.random((9001, w), np.float32) for w in (20, 33, 7)]
    factors = [rng.random((w, 21)) for w in (20, 33, 7)]
    one, three = (FORMS[form](views, n).products(factors, [2, 0]) for n in (1, 3))
    assert_array_equal(np.vstack(one), np.vstack(three))
    assert_allclose(
        one[1], views[0].T @ (views[1] @ factors[1] * (views[2] @ factors[2])) / 9001, rtol=1e-5
    )


def test_the_explicit_moment_is_chosen_only_when_small_and_cheaper():
    def chosen(n_rows, widths):
        return type(moments.cheaper_moment([np.ones((n_rows, w)) for w in widths], 10, 50, 1))

    assert chosen(5000, (8, 8, 8)) is moments.ExplicitMoment
    assert chosen(20, (60, 60, 60)) is chosen(5000, (300, 300, 300)) is moments.ImplicitMoment
