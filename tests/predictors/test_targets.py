"""A y with a column for each target."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import mtml
from mtml import MultiTaskClassifier, MultiTaskRegressor, plot
from mtml._members.process import posterior, together
from mtml._predict.several import trials
from mtml._predict.several.known import _conditional

from .tables import clinic


def assays(n_rows, seed=0, gaps=0.0):
    """Two readings that err together, in different units; a count; and noise."""
    table, value, site = clinic(n_rows, seed)
    rng = np.random.default_rng(seed + 100)
    error = rng.standard_normal(n_rows)
    Y = pd.DataFrame(
        {
            "a": value + error,
            "b": 5000 - 1000 * (value + error + 0.2 * rng.standard_normal(n_rows)),
            "count": rng.poisson(np.exp(0.5 * value)).astype(float),
            "noise": rng.standard_normal(n_rows),
        }
    )
    return table, Y.mask(rng.random(Y.shape) < gaps), site


def as_classes(Y):
    grade = pd.cut(Y["b"], [-np.inf, 4000, 6000, np.inf], labels=["low", "mid", "high"])
    flag = (Y["a"] > 0).astype(object).where(Y["a"].notna())
    return pd.DataFrame({"flag": flag, "grade": grade, "none": np.sign(Y["count"])})


def rmse(found, truth):
    return np.sqrt(np.mean((found - np.asarray(truth)) ** 2, axis=0))


X, Y, SITE = assays(240, gaps=0.3)
X, Y, SITE = (part[Y.a.notna() | Y.b.notna()] for part in (X, Y, SITE))
NEW, TRUTH, NEW_SITE = assays(600, seed=1)


@pytest.fixture(scope="module")
def regressor():
    return MultiTaskRegressor().fit(X, Y, task=SITE)


@pytest.fixture(scope="module")
def classifier():
    return MultiTaskClassifier().fit(X, as_classes(Y), task=SITE)


def test_each_target_has_its_unit_its_likelihood_and_an_interval_that_covers(regressor):
    assert regressor.targets_.tolist() == list(Y)
    errors = rmse(regressor.predict(NEW, NEW_SITE), TRUTH) / TRUTH.std().to_numpy()
    assert np.all(errors < [0.65, 0.65, 0.85, 1.05])
    low, high = regressor.predict_quantiles(NEW, [0.05, 0.95], NEW_SITE).transpose(2, 0, 1)
    assert_allclose(((low <= TRUTH) & (high >= TRUTH)).mean(), 0.91, atol=0.07)
    assert low[:, 2].min() >= 0 and not np.any(high[:, 2] % 1)


def test_a_known_number_sharpens_its_relative_and_no_other(regressor):
    before, wide = regressor.predict(NEW, NEW_SITE, return_std=True)
    after, narrow = regressor.predict(NEW, NEW_SITE, return_std=True, known=TRUTH[["b"]])
    gains = rmse(after, TRUTH) / rmse(before, TRUTH)
    assert gains[0] < 0.4 and gains[1] == 0 and gains[2:].max() < 1.03
    assert np.all(narrow[:, 0] < 0.6 * wide[:, 0]) and not narrow[:, 1].any()
    bounds = regressor.predict_quantiles(NEW, [0.05, 0.95], NEW_SITE, known=TRUTH.b)
    assert 0.82 < np.mean((bounds[:, 0, 0] < TRUTH.a) & (bounds[:, 0, 1] > TRUTH.a)) < 0.99
    assert_array_equal(bounds[:, 1], TRUTH[["b", "b"]])


def test_a_wild_known_number_makes_no_interval_narrower(regressor):
    known = pd.DataFrame({"b": [-9e9]})
    _, wide = regressor.predict(NEW[:1], "oslo", return_std=True)
    mean, std = regressor.predict(NEW[:1], "oslo", return_std=True, known=known)
    assert abs(mean[0, 0]) < 15 and std[0, 0] == wide[0, 0]


def test_known_targets_go_by_name_and_index_and_a_row_by_itself(regressor):
    known = TRUTH.mask(np.random.default_rng(0).random(TRUTH.shape) < 0.5)
    expected = regressor.predict(NEW, NEW_SITE, known=known)
    for form in known.iloc[::-1, ::-1], known.to_numpy(), pl.from_pandas(known):
        assert_array_equal(regressor.predict(NEW, NEW_SITE, known=form), expected)
    assert_allclose(regressor.predict(NEW[:1], NEW_SITE[0], known=known[:1]), expected[:1])
    assert_array_equal(
        regressor.predict(NEW, NEW_SITE, known=known * np.nan), regressor.predict(NEW, NEW_SITE)
    )


def test_classes_differ_between_targets_and_a_known_one_sharpens_the_others(classifier):
    truth = as_classes(TRUTH)
    assert [c.tolist() for c in classifier.classes_] == [[0, 1], ["high", "low", "mid"], [0, 1]]
    assert classifier.score(NEW, truth, task=NEW_SITE) > 0.68
    assert set(classifier.predict(NEW, NEW_SITE)[:, 1]) == {"high", "low", "mid"}
    before = classifier.predict_proba(NEW, NEW_SITE)
    after = classifier.predict_proba(NEW, NEW_SITE, known=truth[["grade"]])
    flag = truth.flag.astype(bool)
    assert log_loss(flag, after[0]) < 0.8 * log_loss(flag, before[0])
    assert_array_equal(classifier.classes_[1][after[1].argmax(axis=1)], truth.grade)
    sets = classifier.predict_set(NEW, NEW_SITE)[1]
    assert 0.85 < sets[truth.grade.to_numpy()[:, None] == classifier.classes_[1]].mean() < 0.98


def test_a_scarce_target_borrows_from_a_plentiful_one():
    table, value, _ = clinic(400)
    new, truth, _ = clinic(400, seed=1)
    scarce = np.where(np.arange(400) < 20, 3 * value, np.nan)
    together = MultiTaskRegressor().fit(table, np.column_stack([value, scarce]))
    alone = MultiTaskRegressor().fit(table[:20], scarce[:20])
    errors = [rmse(p, 3 * truth) for p in (together.predict(new)[:, 1], alone.predict(new))]
    assert errors[0] < 0.7 * errors[1]


def test_a_task_that_lacks_a_target_gets_what_the_others_share_until_rows_bring_it():
    rows = {site: site == SITE for site in np.unique(SITE)}
    tables = {site: Y[at] if site != "bergen" else Y[at][["a", "b"]] for site, at in rows.items()}
    model = MultiTaskRegressor().fit({site: X[at] for site, at in rows.items()}, tables)
    assert model.for_target("count").tasks_.tolist() == ["oslo", "tromsø"]
    new, truth = NEW[NEW_SITE == "bergen"], TRUTH[NEW_SITE == "bergen"]
    before = model.predict({"bergen": new})["bergen"]
    assert np.corrcoef(before[:, 2], truth["count"])[0, 1] > 0.5
    model.add_rows(new[:60], truth[["noise"]][:60] + 4, task="bergen")
    model.add_task(new[:60], truth[:60].eval("a = a + 3"), task="bodø")
    assert_allclose(model.predict(new, "bergen")[:, 3].mean(), 4, atol=0.7)
    assert_allclose(model.predict(new, "bodø")[:, 0].mean() - truth.a.mean(), 3, atol=0.8)
    assert_allclose(model.predict(new, "bergen")[:, 0], before[:, 0], atol=1)


def test_a_new_task_may_lack_a_target_and_take_the_rows_past_the_exact_limit(
    regressor, monkeypatch, tmp_path
):
    for module in posterior, together:
        monkeypatch.setattr(module, "EXACT_ROWS", 200)
    model = pickle.loads(pickle.dumps(regressor))
    model.add_task(NEW[:100], TRUTH[["a", "b"]][:100], task="bodø")
    mtml.save(model, tmp_path / "model.npz")
    found = mtml.load(tmp_path / "model.npz").predict(NEW, "bodø")
    assert np.all(rmse(found, TRUTH) / TRUTH.std() < [0.7, 0.7, 0.95, 1.05])


def test_rows_may_bring_a_new_class(classifier):
    model = pickle.loads(pickle.dumps(classifier))
    far = NEW[:30].assign(age=110)
    model.add_rows(far, pd.DataFrame({"grade": ["extreme"] * 30}), task="oslo")
    assert model.classes_[1].tolist() == ["extreme", "high", "low", "mid"]
    assert np.mean(model.predict(far, "oslo")[:, 1] == "extreme") > 0.8
    assert model.score(NEW, as_classes(TRUTH), task=NEW_SITE) > 0.68


def test_subjects_are_held_out_whole_and_time_may_run_on():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 6)
    table = pd.DataFrame(rng.normal(size=(40, 2))[subject], columns=["u", "v"])
    table["month"] = np.tile(np.arange(6.0), 40)
    values = rng.normal(size=(40, 2))[subject] + 0.05 * rng.normal(size=(240, 2))
    model = MultiTaskRegressor().fit(table, values, groups=subject, time="month")
    _, std = model.predict(table.assign(u=rng.normal(size=240), month=8), return_std=True)
    assert std.min() > 0.6


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_model_and_each_of_its_targets_survive_a_file(name, request, tmp_path):
    model = request.getfixturevalue(name)
    for saved in model, model.for_target(model.targets_[1]):
        mtml.save(saved, tmp_path / "model.npz")
        loaded = mtml.load(tmp_path / "model.npz")
        assert_array_equal(loaded.predict(NEW, NEW_SITE), saved.predict(NEW, NEW_SITE))
        assert loaded.summary() == saved.summary()
    assert loaded.targets_ is None and len(loaded.task_effects()) >= 3


@pytest.mark.parametrize("exact_rows", [3000, 100])
def test_the_rows_are_held_once_and_threads_change_no_bit(exact_rows, monkeypatch, tmp_path):
    for module in posterior, together, trials:
        monkeypatch.setattr(module, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(together, "PLAIN_ROWS", 0)
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(300, 100)) * 2.0 - 1
    values = rows[:, :1] + 0.5 * rng.normal(size=(300, 4))
    values[:, 1:][rng.random((300, 3)) < 0.1] = np.nan
    few = MultiTaskRegressor().fit(rows, values[:, :2])
    one, two = (MultiTaskRegressor(n_jobs=n).fit(rows, values) for n in (1, 2))
    assert_array_equal(one.predict(rows), two.predict(rows))
    assert rmse(one.predict(rows), rows[:, :1]).max() < 0.45
    sizes = [len(pickle.dumps(model)) for model in (few, one)]
    assert sizes[1] - sizes[0] < rows.nbytes / 2
    mtml.save(one, tmp_path / "model.npz")
    assert_allclose(mtml.load(tmp_path / "model.npz").predict(rows), one.predict(rows))


def test_the_summary_and_the_plot_show_which_targets_are_related(regressor):
    [line] = [line for line in regressor.summary().splitlines() if line.startswith("a ")]
    assert "b (-0.9" in line and f" {Y.a.count()} " in line
    assert_allclose(regressor.target_correlations(), Y.corr(), atol=0.05)
    names = [t.get_text() for t in plot.related_targets(regressor).axes[0].get_yticklabels()]
    assert abs(names.index("a") - names.index("b")) == 1
    assert regressor.transform(NEW[:2], "oslo").shape == (2, regressor.n_components_)
    assert regressor.feature_importances_[:, 0].min() > regressor.feature_importances_[:, 2].max()


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_compare_has_a_line_for_each_target(kind):
    y = Y[["a", "b", "noise"]] if kind == "numbers" else as_classes(Y)
    task = SITE if kind == "classes" else None
    result = mtml.compare(X, y, task=task, cv=2, n_jobs=1)
    frame = result.to_frame()
    assert frame.index.name == "target" and frame.rows.tolist()[:-1] == y.count().tolist()
    assert np.all((frame["shared"] > frame["trivial"] + 0.15)[:2])
    assert np.all((frame["per target"] > frame["trivial"] + 0.1)[:2])
    assert "shared - per target" in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict(NEW, "oslo", known=TRUTH.add_prefix("x")), "the targets are 'a'"),
        (lambda m: m.predict(NEW, "oslo", known=TRUTH.to_numpy()[:, :2]), "an array with all"),
        (lambda m: m.predict(NEW, "oslo", known=TRUTH[:5]), "known has 5 rows"),
        (lambda m: m.predict(NEW, "oslo", known=TRUTH.assign(b=np.inf)), r"known\['b'\] is inf"),
        (lambda m: m.for_target("a").predict(NEW, "oslo", known=TRUTH), "several targets"),
        (lambda m: m.for_target("z"), "no target 'z'"),
        (lambda m: m.task_effects(), r"for_target\('a'\)"),
        (lambda m: type(m)().fit(X, Y.assign(c=np.nan)), "Target 'c' has no value"),
        (lambda m: type(m)().fit(X.join(Y.b), Y), "Target 'b' is also a column of X"),
        (lambda m: MultiTaskClassifier().fit(X, X[["ward", "smoker"]]), "Target 'ward' is also"),
        (lambda m: type(m)().fit(X, Y[["a", "a"]]), "'a' twice"),
        (lambda m: type(m)().fit(X, np.ones((len(X), 501))), "limit is 500"),
        (lambda m: MultiTaskClassifier().fit(X, Y), r"y\['a'\] looks continuous"),
    ],
)
def test_bad_targets_are_named(regressor, call, message):
    with pytest.raises(ValueError, match=message):
        call(regressor)


def test_an_unknown_class_among_the_known_is_named(classifier):
    with pytest.raises(ValueError, match=r"known\['grade'\] holds 'top'"):
        classifier.predict(NEW[:1], "oslo", known=pd.DataFrame({"grade": ["top"]}))


@pytest.mark.parametrize("kind", [MultiTaskRegressor, MultiTaskClassifier])
@pytest.mark.parametrize(
    "y",
    [
        [[1, 1]] * 12,
        [[i % 2, 1 if i == 0 else None] for i in range(12)],
        [[i % 2, None] if i < 6 else [None, i % 3] for i in range(12)],
        [[0, 1]],
    ],
)
def test_next_to_no_values_give_finite_answers(kind, y):
    rows = np.random.default_rng(0).normal(size=(len(y), 2))
    model = kind().fit(rows, y)
    known = np.array([[y[0][0], np.nan]] * len(y))
    if kind is MultiTaskRegressor:
        assert np.isfinite(model.predict_quantiles(rows, known=known)).all()
    else:
        assert_allclose([p.sum(axis=1) for p in model.predict_proba(rows, known=known)], 1)
    assert "most related" in model.summary()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_conditioning_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    R = np.corrcoef(rng.normal(size=(5, 9)))
    z = np.where(rng.random((8, 5)) < 0.5, np.nan, rng.normal(size=(8, 5)))
    for row, mean, explained in zip(z, *_conditional(R, z), strict=True):
        has = ~np.isnan(row)
        slopes = R[~has][:, has] @ np.linalg.inv(R[has][:, has])
        assert_allclose(mean[~has], slopes @ row[has], atol=1e-9)
        assert_allclose(explained[~has], np.diag(slopes @ R[has][:, ~has]), atol=1e-9)
