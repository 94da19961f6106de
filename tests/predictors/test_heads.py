import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.stats import rankdata
from sklearn.linear_model import Ridge

from mtml._base.estimator import UNSEEN
from mtml._members.kernel import calibration, heads, kernels
from mtml._members.kernel.heads import Sample, Tuning, fit_head
from mtml._members.kernel.systems import systems_of
from mtml._members.ramps import Ramps
from mtml._members.weighing import mixing_weights
from tests.twins import heads as twins

SEEDS = st.integers(0, 10**6)


def sample(rng, n_rows=45, rank=3):
    Z, tasks = rng.standard_normal((n_rows, rank)), np.sort(np.arange(n_rows) % 3)
    Y = np.column_stack([np.sin(Z[:, 0]) + tasks, Z[:, 1] * (1 + tasks / 4)])
    return Sample(Z, Y, rng.uniform(0.5, 2, n_rows), tasks)


@given(SEEDS, st.sampled_from([None, 0.1, 1.0, 12.0]), st.floats(0.01, 100))
def test_the_kernel_matches_its_twin(seed, width, unit):
    rng = np.random.default_rng(seed)
    A, B = (unit * rng.standard_normal((rng.integers(1, 40), 4)) for _ in range(2))
    assert_allclose(kernels.Kernel(unit, width)(A, B), twins.kernel(A, B, unit, width), atol=1e-9)


@given(SEEDS, st.sampled_from([None, 0.5]), st.sampled_from([0.15, 0.9, 1.0]))
def test_a_pooled_head_is_one_kernel_regression(seed, width, sharing):
    rng = np.random.default_rng(seed)
    train, queries, tuning = sample(rng), sample(rng).Z, Tuning(width, 0.2, sharing, 0.3)
    head = fit_head(tuning, 2.0, train)
    K = twins.pooled_kernel(train.Z, train.tasks, train.Z, train.tasks, 2.0, tuning)
    for task in (0, 2, UNSEEN):
        K_test = twins.pooled_kernel(queries, np.full(45, task), train.Z, train.tasks, 2.0, tuning)
        expected = twins.ridge(K, K_test, train.Y, train.weights, 0.2)
        assert_allclose(head.scores(queries, task, 2), expected, atol=1e-6)


@given(SEEDS, st.sampled_from([0, 0.4, 1.0]))
def test_the_search_sees_the_error_of_the_head_itself(seed, sharing):
    rng = np.random.default_rng(seed)
    train, test = sample(rng), sample(rng).take(slice(20, None))
    systems = systems_of(train, test, 2.0, sharing > 0)
    for width in 0.5, None, 2.0, 0.5:
        tuning = Tuning(width, 0.2, sharing, 0.3 * bool(sharing))
        errors = fit_head(tuning, 2.0, train).all_scores(test.Z, test.tasks, 2) - test.Y
        expected = test.weights @ np.sum(errors**2, axis=1)
        assert sum(own.loss(tuning) for own in systems) == pytest.approx(expected)


def test_ramps_follow_ranks_and_give_each_column_the_same_weight(rng):
    skewed = np.exp(3 * rng.standard_normal(600))
    mostly_zero = np.maximum(rng.standard_normal(600) - 1, 0)
    z = np.column_stack([skewed, np.ones(600), mostly_zero])
    steps = Ramps.of(z)
    ramps = steps(z)
    assert_allclose(np.bincount(steps.columns, ramps.var(axis=0)), [1, 0, 1])
    assert np.sum(steps.columns == 2) > 3
    assert np.corrcoef(ramps[:, steps.columns == 0].sum(axis=1), rankdata(skewed))[0, 1] > 0.97
    assert np.linalg.norm(steps(z.max(axis=0)[None] + 50) - ramps, axis=1).min() > 50
    assert Ramps.of(1.0 * (z > 0.5)) is None


def test_a_task_specific_head_sees_only_its_task(rng):
    train, queries = sample(rng), sample(rng).Z
    own = train.take(train.tasks == 1)
    K, K_test = (twins.kernel(Z, own.Z, 2.0, 0.5) for Z in (own.Z, queries))
    expected = twins.ridge(K, K_test, own.Y, own.weights, 0.2)
    assert_allclose(fit_head(Tuning(0.5, 0.2), 2.0, train).scores(queries, 1, 2), expected, 1e-6)


@pytest.mark.parametrize("rank", [3, 60], ids=["tall", "wide"])
def test_a_linear_head_is_ridge_regression(rank, rng):
    train, queries = sample(rng, rank=rank), sample(rng, rank=rank).Z
    own = train.take(train.tasks == 1)
    expected = Ridge(0.2 * 3.0**2 / 2).fit(own.Z, own.Y, own.weights).predict(queries)
    assert_allclose(fit_head(Tuning(None, 0.2), 3.0, train).scores(queries, 1, 2), expected)


@pytest.mark.parametrize("sharing", [0, 0.7, 1])
def test_landmarks_come_close_to_the_exact_head_on_any_threads(sharing, rng, monkeypatch):
    train, test = sample(rng, 600), sample(rng, 300)
    tuning = Tuning(1.0, 0.05, sharing, 3 * bool(sharing))

    def error(n_threads):
        scores = fit_head(tuning, 2.0, train, n_threads).all_scores(test.Z, test.tasks, 2)
        return np.sqrt(np.mean((scores - test.Y) ** 2))

    exact = error(1)
    for module in kernels, heads:
        monkeypatch.setattr(module, "EXACT_ROWS", 100)
    monkeypatch.setattr(kernels, "N_LANDMARKS", 80)
    monkeypatch.setattr(kernels, "SUMMED_ROWS", 70)
    assert exact != error(1) == error(3) < exact + 0.05 * test.Y.std()


@given(SEEDS)
def test_the_weights_are_the_best_on_the_simplex(seed):
    rng = np.random.default_rng(seed)
    Y, weights = rng.standard_normal((4000, 1)), rng.uniform(0.5, 2, 4000)
    scores = [Y + size * rng.standard_normal(Y.shape) for size in rng.uniform(1, 2, 3)]
    scores.append(2 * scores[0] - Y)  # the first one's errors, doubled

    def loss(shares):
        return np.mean(weights * (np.tensordot(shares, scores, 1) - Y).ravel() ** 2)

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    best = optimize.minimize(loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=whole).x
    assert_allclose(mixing_weights([found - Y for found in scores], weights), best, atol=0.01)


def test_the_calibration_finds_planted_slopes_with_a_true_gradient(rng, monkeypatch):
    scores, possible = rng.dirichlet([0.5] * 4, 20_000), rng.random((20_000, 4)) < [1, 1, 1, 0.5]
    truth = calibration.probabilities(scores, np.array([3.0, 0.4]), possible)
    y = (truth.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    minimize = optimize.minimize

    def checked(loss, start, **options):
        numerical = optimize.approx_fprime(start, lambda slopes: loss(slopes)[0], 1e-6)
        assert_allclose(loss(start)[1], numerical, rtol=1e-3)
        return minimize(loss, start, **options)

    monkeypatch.setattr(optimize, "minimize", checked)
    assert_allclose(calibration.fit_slopes(scores, y, np.ones(20_000), possible), [3, 0.4], 0.1)
