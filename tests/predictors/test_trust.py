"""Answers that stay right at a new site, later on, and for rare, skewed or damaged outcomes."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from mtml import MultiTaskClassifier, MultiTaskRegressor

N = 150  # rows that train; the others test
TASK = np.arange(900) % 3


@pytest.fixture
def line(rng):
    """Rows, and a y that is linear in them with a noise of 0.3."""
    X = rng.normal(size=(900, 4))
    return X, X @ [1, -1, 0.5, 0] + 0.3 * rng.normal(size=900)


def fit(X, y, kind=MultiTaskRegressor, **settings):
    return kind(**settings).fit(X[:N], y[:N], task=TASK[:N])


def rmse(model, X, y, task):
    return np.sqrt(np.mean((model.predict(X[N:], task) - y[N:]) ** 2))


def covered(model, X, y, task):
    low, high = model.predict_quantiles(X, [0.05, 0.95], task).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("n_rows", [120, 40_000])
def test_a_table_of_flags_gets_its_rates(n_rows, rng):
    flags = rng.integers(2, size=(n_rows, 2))
    y = rng.random(n_rows) < np.array([0.1, 0.5, 0.9])[flags.sum(axis=1)]
    found = MultiTaskClassifier().fit(flags, y).predict_proba([[0, 0], [0, 1], [1, 1]])[:, 1]
    assert_allclose(found, [0.1, 0.5, 0.9], atol=0.15 if n_rows == 120 else 0.02)


def test_intervals_widen_with_the_time_ahead(rng):
    shop, week = np.repeat(np.arange(12), 40), np.tile(np.arange(40), 12)
    y = rng.normal(0, 0.2, (12, 40)).cumsum(axis=1).ravel() + rng.normal(0, 0.1, 480)
    table = pd.DataFrame({"day": pd.Timestamp("2021-01-04") + pd.to_timedelta(7 * week, "D")})
    model = MultiTaskRegressor().fit(table[week < 24], y[week < 24], task=shop[week < 24])
    std = model.predict(table, shop, return_std=True)[1]
    assert std[week == 39].min() > 2 * std[week == 24].max()
    assert covered(model, table[week >= 24], y[week >= 24], shop[week >= 24]) > 0.8


def test_a_line_is_followed_past_its_range(line):
    mean, std = fit(*line).predict([[12, 0, 0, 0]], 0, return_std=True)
    assert abs(mean[0] - 12) < 2 * std[0] < 3


def test_every_level_of_two_crossed_columns_counts(rng):
    levels = rng.integers(80, size=(900, 2))
    y = rng.normal(size=(2, 80))[[0, 1], levels].sum(axis=1) + 0.3 * rng.normal(size=900)
    model = MultiTaskRegressor(columns={0: "category", 1: "category"}).fit(levels[:600], y[:600])
    assert model.score(levels[600:], y[600:]) > 0.88
    known, new = model.predict([[1, 2], [998, 999]], return_std=True)[1]
    assert new > 2.5 * known


@pytest.mark.parametrize("offset", [0, 20], ids=["signed", "positive"])
def test_a_code_in_y_is_left_out_at_fit_and_later(offset, line):
    X, y = line[0], line[1] + offset
    coded = np.where(np.arange(900) % 75 == 6, 9999, y)
    with pytest.warns(UserWarning, match=r"y is 9999.0.* 2 rows, such as row 6 of X"):
        model = fit(X, coded)
    with pytest.warns(UserWarning, match="y is 9999.0"):
        model.add_rows(X[150:170], coded[150:170], task=0)
    assert rmse(model, X, y, 0) < 0.35


def test_heavy_tails_pull_little(line, rng):
    X, y = line
    assert rmse(fit(X, y + (np.arange(900) % 15 == 0) * rng.normal(0, 10, 900)), X, y, 1) < 0.38


def test_a_task_in_another_unit_spoils_nothing(line):
    X, y = line
    model = fit(X, y * np.where(TASK == 0, 1000, 1))
    assert rmse(model, X, y, 1) < 0.35
    assert rmse(model, X, 1000 * y, 0) < 450


def test_a_precise_task_is_spared_the_others_noise(line, rng):
    X, y = line
    assert rmse(fit(X, y + (TASK > 0) * rng.normal(0, 3, 900)), X, y, 0) < 0.38


@pytest.mark.parametrize("kind", ["counts", "costs", "costs with zeros"])
def test_amounts_are_never_negative_and_large_ones_are_covered(kind, line, rng):
    X, _ = line
    mean = np.exp(X[:, 0] - X[:, 1] / 2)
    y = rng.poisson(mean) if kind == "counts" else mean * rng.gamma(2, 0.5, 900)
    y = y * (rng.random(900) < 0.7) if "zeros" in kind else y
    model = fit(X, y)
    quantiles = model.predict_quantiles(X[N:], [0.01, 0.5, 0.99], 0)
    assert model.predict(X[N:], 0).min() >= 0 and quantiles.min() >= 0
    assert (quantiles.min() > 0) == (kind == "costs")
    assert np.any(quantiles % 1) != (kind == "counts")
    is_large = (np.arange(900) >= N) & (mean > 2)
    assert covered(model, X[is_large], y[is_large], 0) > 0.8
    assert np.corrcoef(np.log(model.predict(X, 0)), np.log(mean))[0, 1] > 0.95


def test_quantiles_follow_skewed_errors(line, rng):
    X, y = line
    y = y + 2 * rng.exponential(size=900)
    model = MultiTaskRegressor().fit(X[:400], y[:400])
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    below = y[400:, None] < model.predict_quantiles(X[400:], levels)
    assert_allclose(below.mean(axis=0), levels, atol=0.06)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(X, [5, 95])


@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_sets_hold_the_true_class_as_often_as_asked(coverage, line, rng):
    X, value = line
    y = np.digitize(value + rng.normal(size=900), [-1, 0, 1])
    model = MultiTaskClassifier().fit(X[:300], y[:300])
    sets = model.predict_set(X[300:], coverage=coverage)
    assert sets[np.arange(600), y[300:]].mean() == pytest.approx(coverage, abs=0.05)
    assert sets[np.arange(600), model.predict(X[300:])].all()


def test_a_rare_outcome_is_predicted_as_well_as_by_the_true_model(rng):
    X, site = rng.normal(size=(6000, 4)), np.arange(6000) % 10
    y = rng.random(6000) < special.expit(X @ [1.5, 1, 0.5, 0] - 3.8)
    rows = np.flatnonzero(~(y & (site == 0)))[:600]
    model = MultiTaskClassifier().fit(X[rows], y[rows], task=site[rows])
    plain = LogisticRegression().fit(X[rows], y[rows])
    found = model.predict_proba(X[700:], site[700:]), plain.predict_proba(X[700:])
    assert log_loss(y[700:], found[0]) < 1.05 * log_loss(y[700:], found[1])
    assert model.predict_proba([[2.5, 1, 0, 0]], 0)[0, 1] > 0.1
    assert "log loss" in model.summary()


def test_tasks_that_are_shifted_copies_learn_from_each_other(rng):
    task = np.arange(1500) % 10
    X = rng.normal(size=(1500, 4))
    y = X[:, 0] * X[:, 1] > 0
    X += 3 * rng.normal(size=(10, 4))[task]
    model = MultiTaskClassifier().fit(X[:400], y[:400], task=task[:400])
    assert model.score(X[400:], y[400:], task=task[400:]) > 0.85


@pytest.mark.parametrize(
    ("change", "noise"),
    [
        pytest.param(lambda y, rng: y + 50, 0.3, id="level"),
        pytest.param(lambda y, rng: 1000 * y, 300, id="unit"),
        pytest.param(lambda y, rng: -y, 0.3, id="opposite"),
        pytest.param(lambda y, rng: y + rng.normal(0, 2, len(y)), 2, id="noisy"),
    ],
)
def test_an_unlike_task_is_learned_and_leaves_the_others_no_worse(change, noise, line, rng):
    X, y = line
    model = fit(X, y)
    before, other = rmse(model, X, y, 0), change(y, rng)
    model.add_task(X[-60:], other[-60:], task=3)
    assert rmse(model, X, y, 0) < 1.03 * before
    assert rmse(model, X, other, 3) < 1.5 * noise
    assert covered(model, X[N:-60], other[N:-60], 3) > 0.8


def test_added_rows_bring_categories(line):
    X, y = line
    drug = np.where(np.arange(900) < N, "old", np.resize(["strong", "weak"], 900))
    table = pd.DataFrame(X, columns=list("abcd")).assign(drug=drug)
    y = y + 5 * (drug == "strong") - 5 * (drug == "weak")
    model = fit(table, y).add_rows(table[-40:], y[-40:], task=0)
    assert rmse(model, table, y, 1) < 0.6


def test_rows_added_from_threads_are_all_kept(line):
    X, y = line
    model = fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: model.add_rows(X[[at]], y[[at]], task=0), range(N, N + 8)))
    assert f"{N + 8} distinct rows" in model.summary()


def test_a_far_value_never_gives_a_sure_answer(line):
    X, y = line
    far, missing = [[-999, -2, 0, 0]], [[np.nan, -2, 0, 0]]
    classifier, regressor = fit(X, y > 0, MultiTaskClassifier), fit(X, y)
    with pytest.warns(UserWarning, match="such as -999, are in column '0', in 1 of 1 rows"):
        assert 0.5 < classifier.predict_proba(far, 0)[0, 1] < 0.8
        mean, std = regressor.predict(far, 0, return_std=True)
    assert_array_equal(mean, regressor.predict(missing, 0))
    assert std[0] > 500


def test_a_column_in_another_unit_is_reported(line):
    X, y = line
    X = X + np.array([10, 0, 0, 0])
    model = fit(X, y)
    with pytest.warns(UserWarning, match="'0' lies outside its range.*same unit"):
        model.predict(X / [2.54, 1, 1, 1], 0)


def test_faint_differences_between_spectra_are_found(rng):
    amounts, wavelengths = rng.normal(size=(130, 3)), np.linspace(-1, 1, 80)
    peaks = np.exp(-100 * (wavelengths - np.array([[-0.5], [0], [0.5]])) ** 2)
    X = rng.normal(size=(130, 1)) + 0.005 * amounts @ peaks + 5e-5 * rng.normal(size=(130, 80))
    assert MultiTaskRegressor().fit(X[:30], amounts[:30, 0]).score(X[30:], amounts[30:, 0]) > 0.95


def test_a_column_that_describes_the_task_shows_as_important(rng):
    site = np.arange(150) // 5
    X = np.column_stack([rng.normal(size=150), rng.normal(size=30)[site]])
    model = MultiTaskRegressor().fit(X, X @ [0.3, 2] + 0.3 * rng.normal(size=150), task=site)
    assert model.feature_importances_.mean(axis=0)[1] > 0.8


def test_new_tasks_are_served_without_another_fit(line):
    model = fit(*line)
    with pytest.raises(ValueError, match="unseen_tasks='shared'"):
        model.predict(line[0], 7)
    served = copy.deepcopy(model).set_params(unseen_tasks="shared").predict(line[0], 7)
    assert_array_equal(served, fit(*line, unseen_tasks="shared").predict(line[0], 7))


def test_heads_with_full_metrics_join_in_on_wide_tables_only():
    X, y = load_digits(return_X_y=True)
    model = MultiTaskClassifier().fit(X[:120], y[:120] % 2)
    assert "kernel ridge" in model.summary()
    assert model.score(X[120:], y[120:] % 2) > 0.88
    assert "kernel ridge" not in MultiTaskClassifier().fit(X[:120, 20:30], y[:120] % 2).summary()


def test_thresholds_that_act_together_are_found(rng):
    X = rng.normal(size=(2600, 14))
    X[:, 3:5] = X[:, 3:5] > [1.2, 0.5]
    a, b, c, d, e = X.T[:5]
    y = ((a > 1.3) & (e == 0)) | ((b > 1.3) & (a < 0.2)) | ((d == 1) & (c > 0.4))
    assert MultiTaskClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.95


def test_a_rare_class_of_far_rows_is_found_in_a_column_where_it_was_never_seen(rng):
    X = rng.normal(size=(400, 8))
    y = np.arange(400) < 12
    X[np.arange(12), np.arange(12) % 6] = np.resize([20, -25, 30, -15, 18], 12)
    new = rng.normal(size=(20, 8))
    new[:10, 7] = np.resize([14, -14], 10)
    chances = MultiTaskClassifier().fit(X, y).predict_proba(new)[:, 1]
    assert chances[:10].min() > 0.3 and chances[10:].max() < 0.05


def test_bends_in_time_are_left_to_the_drift_which_carries_a_trend_on(rng):
    month = np.tile(np.arange(48.0), 3)
    X = np.column_stack([month, rng.normal(size=144)])
    y = month / 12 + (month > 24) + np.abs(X[:, 1]) + 0.2 * rng.normal(size=144)
    model = MultiTaskRegressor().fit(X, y, task=np.arange(144) // 48, time=0)
    columns = model._features.ramps.columns
    for member in model._mixture.members:
        bends = member.covariance.slopes[2 : 2 + len(columns)]
        assert not bends[columns == 0].any() and bends[columns == 1].all()
    early, late = model.predict([[48, 0], [72, 0]], task=0)
    assert late - early > 1
