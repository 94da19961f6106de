"""The Gaussian process's arithmetic, against its definition."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special

import mtml
from mtml._linalg.roots import inverse_root
from mtml._members.process import learning, lowrank
from mtml._members.process.covariance import Covariance
from mtml._members.process.evidence import Evidence
from mtml._members.process.exact import Exact
from mtml._members.process.inputs import Inputs
from mtml._members.process.likelihoods import Working
from mtml._members.process.lowrank import Basis, LowRank
from mtml._members.process.mode import Observed, find_mode
from mtml._members.process.screening import Screened
from mtml._threads import serial_blas
from tests.twins import process as twins
from tests.twins.calculus import assert_gradient_matches_differences

from .tables import clinic

SEEDS = st.integers(0, 10**6)
few = settings(max_examples=5)


def random_inputs(rng, n_rows):
    smooth = rng.normal(size=(n_rows, 5))
    levels = rng.integers(-1, 4, size=(n_rows, 2))
    task = np.sort(np.arange(n_rows) % 3)
    return Inputs(rng.normal(size=(n_rows, 5)), smooth, levels, rng.random(n_rows), task)


def random_covariance(rng):
    sizes = [1] * 6 + [5, 3, 5, 2, 4, 4]
    return Covariance(*(rng.uniform(0.05, 0.5, size) for size in sizes))


@given(SEEDS, st.integers(1, 130))
def test_the_inverse_root_whitens_its_matrix(seed, size):
    rng = np.random.default_rng(seed)
    A, added = rng.normal(size=(size, 7)), rng.uniform(0.01, 1, size)
    K = A @ A.T
    root = inverse_root(K, added)
    assert_allclose(root, np.linalg.inv(np.linalg.cholesky(K + np.diag(added))), atol=1e-7)
    assert np.array_equal(K, A @ A.T)


def test_a_singular_matrix_still_gets_a_root():
    assert np.isfinite(inverse_root(np.ones((90, 90)), 0.0)).all()


@few
@given(SEEDS)
def test_the_covariance_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    c, a, b = random_covariance(rng), random_inputs(rng, 11), random_inputs(rng, 7)
    assert_allclose(c(a, b), twins.covariance(c, a, b), atol=1e-9)
    assert_allclose(c.diagonal(a), np.diag(twins.covariance(c, a, a)), atol=1e-9)


@few
@given(SEEDS, st.integers(1, 3))
def test_the_evidence_matches_its_twin_and_finite_differences(seed, n_outputs):
    rng = np.random.default_rng(seed)
    c, inputs = random_covariance(rng), random_inputs(rng, 17)
    working = Working(rng.normal(size=(17, n_outputs)), *rng.uniform(0.1, 1, (2, 17)), n_outputs)
    evidence = Evidence(inputs, working)
    value, _ = evidence(c)
    assert value == pytest.approx(twins.negative_log_likelihood(c, inputs, working))
    assert_gradient_matches_differences(lambda x: evidence(c.like(np.exp(x))), np.log(c.flat()))


@pytest.mark.parametrize(("n_targets", "is_plain"), [(1, False), (2, False), (2, True)])
def test_the_gradient_in_the_priors_factors_meets_finite_differences(n_targets, is_plain, rng):
    table, value, site = clinic(45)
    model = mtml.MultiTaskRegressor().fit(table, value, task=site)
    problem, member = model._problem, model._mixture.members[0]
    evidence, priors = [], []
    for at in range(n_targets):
        rows = np.arange(at, 45, n_targets)
        start = member.likelihood.start(problem, rows)
        working = member.likelihood.working(problem, rows, start, np.ones(len(rows)))
        evidence.append((at, Evidence(member.design.training(problem, rows), working)))
        lesson = learning.Lesson.of(problem, member.design, member.likelihood, n_targets, is_plain)
        priors.append(lesson.prior)
    search = learning._Search(priors, 1)
    x = rng.normal(size=len(search.scales))
    assert_gradient_matches_differences(lambda x: search.objective(x, evidence), x)


@few
@given(SEEDS)
def test_both_posteriors_match_the_twin(seed):
    rng = np.random.default_rng(seed)
    c, inputs, queries = random_covariance(rng), random_inputs(rng, 24), random_inputs(rng, 9)
    z, noise = rng.normal(size=(24, 2)), rng.uniform(0.2, 1, 24)
    # With a landmark at each row and no effects, only the drift's steps make the basis inexact.
    c = replace(c, effects=0 * c.effects)
    n_all = 1 + lowrank.N_DRIFTS + 5 + 24
    basis = Basis(c.embed(inputs), np.arange(n_all), n_all)
    expected = twins.posterior(c, inputs, z, noise, queries)
    systems = Exact(c, inputs), LowRank(c, basis, inputs.take, inputs.task, inputs.levels, 1)
    for system, tolerance in zip(systems, (1e-8, 0.02), strict=True):
        system.factor(noise)
        weights = system.step(np.zeros((system.n_weights, 2)), z / noise[:, None])
        for found, wanted in zip(system.predict(weights, queries, True), expected, strict=True):
            assert_allclose(found, wanted, atol=tolerance)
        f, row, others = system.values(weights), np.array([5]), np.arange(24) != 5
        if isinstance(system, Exact):
            left_out = [part[row] for part in system.left_out(weights, f)]
        else:
            left_out = system.left_out(row, inputs.take(row), f[row], (z - f)[row] / noise[5])
        without = twins.posterior(
            c, inputs.take(others), z[others], noise[others], inputs.take(row)
        )
        for found, wanted in zip(left_out, without, strict=True):
            assert_allclose(found, wanted, atol=5 * tolerance)


@pytest.mark.parametrize("kind", ["classes", "counts"])
@pytest.mark.parametrize("is_exact", [True, False])
def test_the_mode_is_that_of_the_true_likelihood_with_crossed_effects(kind, is_exact, rng):
    table, value, site = clinic(60)
    table = table.assign(**{name: rng.integers(200, size=60) % 50 for name in ("nurse", "room")})
    make = mtml.MultiTaskClassifier if kind == "classes" else mtml.MultiTaskRegressor
    y = np.digitize(value, [-1, 1]) if kind == "classes" else rng.poisson(np.exp(value / 2))
    model = make(columns=dict.fromkeys(["nurse", "room"], "category"), shared_labels=True)
    problem = model.fit(table, y, task=site)._problem
    [member] = [m for m in model._mixture.members if m.likelihood.title == kind]
    c, rows = replace(member.covariance, effects=np.full(4, 0.3)), np.arange(60)
    inputs = member.design.training(problem, rows)
    assert (inputs.levels[:, :2] >= 0).all()
    root = np.linalg.cholesky(c(inputs, inputs) + 1e-9 * np.eye(60))

    def objective(flat):
        f = root @ flat.reshape(60, -1)
        if kind == "classes":
            logs = special.log_softmax(f + np.log(problem.base_rates), axis=1)[rows, problem.y]
        else:  # the negative binomial's
            mean, size = member.likelihood.means[-1] * np.exp(f[:, 0]), 1 / c.noise[inputs.task]
            logs = problem.y * np.log(mean) - (problem.y + size) * np.log(mean + size)
        return flat @ flat / 2 - logs.sum()

    best = optimize.minimize(objective, np.zeros(60 * problem.n_outputs), method="L-BFGS-B").x
    n_all = 1 + lowrank.N_DRIFTS + len(c.slopes) + 60
    basis = Basis(c.embed(inputs), np.arange(n_all), n_all)
    system = (
        Exact(c, inputs)
        if is_exact
        else LowRank(c, basis, inputs.take, inputs.task, inputs.levels, 1)
    )
    start = member.likelihood.start(problem, rows)
    mode = find_mode(
        system, Observed(problem, member.likelihood, rows, c), start, 3, is_strict=True
    )
    assert_allclose(mode.f, root @ best.reshape(60, -1), atol=5e-3)


def test_screening_finds_a_product_a_step_and_a_tasks_slope_and_nothing_in_noise(rng):
    X, task = rng.normal(size=(4000, 12)), np.arange(4000) // 400
    noise = rng.normal(size=4000) * (1 + np.abs(X[:, 0]))
    y = X[:, 3] * X[:, 7] + 2 * (X[:, 5] > 0.4) + rng.normal(size=10)[task] * X[:, 9]
    found = Screened.of(X, X, (y + noise)[:, None], task)
    assert (found.first.tolist(), found.second.tolist()) == ([3], [7])
    assert set(found.stepped) == {5} and found.lows[0] < 0.4 < found.highs[0]
    assert found.sloped.tolist() == [9]
    nothing = Screened.of(X, X, noise[:, None], task)
    assert len(nothing.units) == len(nothing.sloped) == 0


@few
@given(SEEDS)
def test_single_precision_changes_the_evidence_only_by_rounding(seed):
    rng = np.random.default_rng(seed)
    c, inputs = random_covariance(rng), random_inputs(rng, 90)
    working = Working(rng.normal(size=(90, 1)), *rng.uniform(0.1, 1, (2, 90)))
    double, single = (Evidence(inputs, working, allows)(c) for allows in (False, True))
    assert double[0] != single[0] == pytest.approx(double[0], abs=1e-2)
    assert_allclose(single[1], double[1], atol=1e-2)
    assert not c.suits_single(inputs, np.full(90, 1e-4))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_root_has_the_same_bits_on_any_threads(dtype, rng):
    A = rng.normal(size=(1100, 9)).astype(dtype)
    with serial_blas():
        one, three = (inverse_root(A @ A.T, 1.0, n_threads) for n_threads in (1, 3))
    assert np.array_equal(one, three)
    assert_allclose(
        one @ (A @ A.T + np.eye(1100)) @ one.T, np.eye(1100), atol=1e5 * np.finfo(dtype).eps
    )
