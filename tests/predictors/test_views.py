"""MultiViewClassifier and MultiViewRegressor, as users call them."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss

import mtml
from mtml._members.views import metrics
from mtml._members.views.ridge import LEVEL_VARIANCE, Lesson, Sample, ViewRidge
from mtml._members.views.spreading import spread
from mtml._members.views.view import Space
from mtml._predict.views import keeping

CLASSIFIER, REGRESSOR = mtml.MultiViewClassifier(n_jobs=1), mtml.MultiViewRegressor(n_jobs=1)


def subjects(n, seed=0, signals=(2.0, 1.0, 0.0), width=6):
    """Views that see three classes well, poorly and not at all."""
    rng = np.random.default_rng(seed)
    ids, y = pd.Index([f"s{seed}-{i}" for i in range(n)]), rng.integers(3, size=n)
    X = {
        name: pd.DataFrame(rng.normal(size=(n, width)) + 1.5 * signal * np.eye(width)[y], ids)
        for name, signal in zip(["good", "poor", "noise"], signals, strict=False)
    }
    return {name: frame.add_prefix(name) for name, frame in X.items()}, pd.Series(y, ids)


X, Y = subjects(90)
NEW, TRUTH = subjects(600, 1)
PAIR = {name: X[name] for name in ("good", "poor")}


def only(views, *names):
    return {name: views[name] for name in names}


@pytest.fixture(scope="module")
def model():
    """Some subjects lack a view, and some a label."""
    return clone(CLASSIFIER).fit(X | {"poor": X["poor"][20:]}, Y[:70])


def test_held_out_predictions_are_those_of_a_fit_without_the_group(rng):
    n, groups = 24, np.arange(24) // 2
    rows = [np.arange(n), np.arange(6, n)]
    spaces = {(v, "raw"): Space(at, rng.normal(size=(len(at), 3))) for v, at in enumerate(rows)}
    targets, weights = rng.normal(size=(n, 2)), rng.uniform(0.5, 2, n)
    lesson, train = Lesson(targets[None], 0 * groups, weights, groups), Sample(spaces, 0 * groups)

    member = ViewRidge.blank(list(spaces), None, 1.0).fit(train, lesson, groups % 3)

    has = np.column_stack([np.isin(np.arange(n), at) for at in rows])
    K = np.zeros((n, n))
    for space, share in zip(spaces.values(), (has / has.sum(1, keepdims=True)).T, strict=True):
        Z = np.zeros((n, 3))
        Z[space.rows] = space.Z
        K += 2 * np.outer(share, share) * (2 * Z @ Z.T / space.unit**2 + LEVEL_VARIANCE)

    def without(is_out):
        noise = np.diag(member.ridge / weights[~is_out])
        return K[:, ~is_out] @ np.linalg.solve(K[~is_out][:, ~is_out] + noise, targets[~is_out])

    expected = np.array([without(groups == groups[i])[i] for i in range(n)])
    assert_allclose(member.tested(np.ones(2, bool)), expected, atol=1e-9)
    by_fold = np.hstack([without(groups % 3 == fold) for fold in range(4)])
    assert_allclose(K @ member.coefficients, by_fold, atol=1e-9)


def test_any_views_predict_with_calibrated_probabilities(model):
    for names, least in [(X, 0.93), (["good"], 0.92), (["poor", "noise"], 0.6)]:
        views = only(NEW, *names)
        P = model.predict_proba(views)
        accuracy = model.score(views, TRUTH)
        assert accuracy > least
        assert P.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)
        assert model.predict_set(views)[np.arange(600), TRUTH].mean() > 0.86
    assert log_loss(TRUTH, model.predict_proba(only(NEW, "noise"))) < np.log(3) + 0.08


def test_frames_are_joined_by_index_and_an_absent_row_is_a_row_of_nan(model):
    good, poor = NEW["good"][:6], NEW["poor"][3:9]
    views = {"good": good, "poor": poor.iloc[::-1, ::-1]}
    ids = model.subjects(views)
    assert ids.tolist() == [*good.index, *poor.index[:2:-1]]

    found = model.predict_proba(views)

    arrays = {"poor": poor.reindex(ids).to_numpy(), "good": good.reindex(ids).to_numpy()}
    assert_allclose(found, model.predict_proba(arrays), atol=1e-12)
    assert_allclose(found[:3], model.predict_proba({"good": good[:3]}), atol=1e-12)


def test_order_threads_and_files_change_no_bit(model, tmp_path):
    shuffled = {name: frame.sample(frac=1, random_state=len(name)) for name, frame in X.items()}
    shuffled["poor"] = X["poor"][:19:-1]
    again = clone(model).set_params(n_jobs=3).fit(shuffled, Y[69::-1])
    mtml.save(model, tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_mode & 0o077 == 0  # it holds training rows
    for other in again, mtml.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.predict_proba(NEW), model.predict_proba(NEW))
        assert other.summary() == model.summary()


def test_the_summary_scores_each_view_all_and_all_but_one(model):
    scores = pd.DataFrame(model.view_scores()).set_index("views")
    assert scores.index.tolist() == [*X, "all", *(f"all but {name}" for name in X)]
    assert scores["subjects"]["poor"] == 50
    for title, names in ("noise", ["noise"]), ("all but good", ["poor", "noise"]), ("all", X):
        error = 3 * scores["standard error"][title] + 0.03
        expected = model.score(only(NEW, *names), TRUTH)
        assert scores["accuracy"][title] == pytest.approx(expected, abs=error)
    assert "90 subjects, 70 of them labelled" in model.summary()
    assert "Matérn, metric" in model.summary()


def test_unlabelled_subjects_teach_though_the_labels_are_out_of_proportion():
    (views, y), (new, truth) = (subjects(n, n, (1.7, 1.7), 60) for n in (300, 500))
    few = pd.concat([y[y == label][:count] for label, count in enumerate([2, 3, 14])])
    alone = clone(CLASSIFIER).fit(
        {name: frame.loc[few.index] for name, frame in views.items()}, few
    )
    taught = clone(CLASSIFIER).fit(views, few)
    assert taught.score(new, truth) > max(0.9, alone.score(new, truth) + 0.1)


def test_clusters_that_are_not_the_classes_do_not_overrule_the_teacher(rng):
    y, clusters = rng.integers(2, size=(2, 200))
    space = Space(np.arange(200), rng.normal(size=(200, 20)) + 3 * clusters[:, None])
    P = np.tile(0.1 + 0.8 * np.eye(2)[y], (6, 1, 1))
    folds = np.where(np.arange(200) < 40, np.arange(200) % 5, -1)
    assert np.mean(spread([space], P, y, folds, 1.0 * (folds >= 0))[-1].argmax(axis=1) == y) > 0.95


def test_no_held_out_score_flatters_noise_or_a_useless_view(rng):
    """Wide views are easily overfitted, by the metrics and by the inferred labels."""
    views, y = subjects(160, 2, (4.0, 0.0), 80)
    scores = clone(CLASSIFIER).fit(views, y[:120]).view_scores()
    assert scores["accuracy"][0] > 0.95
    assert scores["accuracy"][1] < 0.45
    scores = clone(CLASSIFIER).fit(views, rng.permutation(y) + np.repeat([0, np.nan], 80))
    assert scores.view_scores()["log loss"].min() > 1


@pytest.mark.parametrize("how", ["groups", "column", "duplicates"])
def test_a_subject_is_never_on_both_sides_of_a_split(how, rng):
    patient = np.repeat(np.arange(40), 3)
    noise = 0 if how == "duplicates" else 0.01
    views = {v: rng.normal(size=(40, 8))[patient] + noise * rng.normal(size=(120, 8)) for v in "ab"}
    y, groups = rng.integers(2, size=40)[patient], None if how == "duplicates" else patient
    if how == "column":
        views["b"], groups = pd.DataFrame(views["b"]).add_prefix("x").assign(who=patient), "who"
    assert clone(CLASSIFIER).fit(views, y, groups=groups).view_scores()["accuracy"].max() < 0.75
    result = mtml.compare(views, y, estimator=CLASSIFIER, groups=groups, cv=2)
    assert result.scores["model"].max() < 0.75


def test_a_view_needs_no_labels_at_fit_or_later(model, rng, tmp_path):
    mixing = rng.normal(size=(6, 9))

    def instrument(frame):
        return frame @ pd.DataFrame(mixing, frame.columns) + rng.normal(size=(len(frame), 9)) / 9

    asked = {"new": instrument(NEW["good"])}
    fitted = clone(CLASSIFIER).fit({"good": X["good"], "new": instrument(X["good"][40:])}, Y[:40])
    added = copy.deepcopy(model).add_view("new", instrument(X["good"][:49:-1]))
    mtml.save(added, tmp_path / "added.npz")
    for found in fitted, mtml.load(tmp_path / "added.npz"):
        assert found.score(asked, TRUTH) > 0.88
    assert_array_equal(added.predict_proba(NEW), model.predict_proba(NEW))
    assert added.score(NEW | asked, TRUTH) > 0.93


def test_numbers_get_intervals_that_widen_when_views_are_missing(rng):
    def target(views):
        return 50 + 4 * views["good"]["good4"] + 2 * views["poor"]["poor4"]

    y, truth = (target(views) + rng.normal(size=len(views["good"])) for views in (X, NEW))
    model = clone(REGRESSOR).fit(PAIR, y[:75])
    for names, error in (PAIR, 1), (["good"], 5**0.5), (["poor"], 17**0.5):
        mean, std = model.predict(only(NEW, *names), return_std=True)
        low, high = model.predict_quantiles(only(NEW, *names), [0.05, 0.95]).T
        assert np.std(mean - truth) < 1.25 * error
        assert 0.8 * error < std.mean() < 1.6 * error
        assert 0.84 < np.mean((low < truth) & (truth < high)) < 0.99


def test_tasks_may_disagree():
    task = pd.Series(np.arange(90) % 2, Y.index).map({0: "oslo", 1: "rome"})
    y = Y.where(task == "oslo", (Y + 1) % 3)
    model = clone(CLASSIFIER).fit(PAIR | {"poor": X["poor"].assign(site=task)}, y, task="site")
    assert model.column_kinds_["poor"]["site"] == "id"
    assert model.score(only(NEW, "good"), TRUTH, task="oslo") > 0.85
    assert model.score(only(NEW, "good"), (TRUTH + 1) % 3, task="rome") > 0.85


def test_a_view_may_be_a_table_with_text_and_gaps_or_sparse_words(rng):
    y = rng.integers(2, size=160)
    table = pl.DataFrame(
        {
            "ward": np.where((y == 1) ^ (rng.random(160) < 0.05), "east", "west"),
            "note": [f"{['is well', 'has a cough'][c]} on day {i}" for i, c in enumerate(y)],
            "dose": np.where(rng.random(160) < 0.3, np.nan, rng.normal(size=160)),
        }
    )
    counts = rng.poisson(0.03 + 0.4 * (np.arange(500) // 20 == y[:, None]))
    counts[:10] = 0  # these lack the view
    words = sparse.coo_matrix(counts).tocsr()
    model = clone(CLASSIFIER).fit({"table": table[:80], "words": words[:80]}, y[:80])
    assert model.view_sizes_ == {"table": 80, "words": 70}
    assert model.score({"table": table[80:]}, y[80:]) > 0.9
    assert model.score({"words": words[80:]}, y[80:]) > 0.9
    found = model.predict_proba({"words": counts[80:]})
    assert_allclose(found, model.predict_proba({"words": words[80:]}))


def test_many_subjects_are_sampled_with_every_class_and_a_warning(monkeypatch):
    monkeypatch.setattr(keeping, "MOST_LABELLED", 40)
    monkeypatch.setattr(keeping, "MOST_UNLABELLED", 30)
    y = TRUTH[:300].copy()
    y.iloc[7] = 3
    with pytest.warns(UserWarning, match="sample of 4. of the 300 labelled"):
        model = clone(CLASSIFIER).fit(only(NEW, "good"), y)
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert len(model._kept) < 75
    assert model.score(only(X, "good"), Y) > 0.85
    with pytest.warns(UserWarning, match="learns from only .. of its 600 subjects"):
        model.add_view("poor", NEW["poor"])


@pytest.mark.parametrize("estimator", [CLASSIFIER, REGRESSOR])
@pytest.mark.parametrize(
    ("views", "y"),
    [
        (PAIR | {"poor": 0 * X["poor"]}, Y),
        (PAIR | {"poor": X["poor"][:1]}, Y),
        ({"good": X["good"][:50], "poor": X["poor"].iloc[40:, 0]}, Y[::2]),
        (PAIR, Y[:3]),
        (PAIR, 0 * Y[:30]),
        ({name: frame.iloc[:, :1] > 0 for name, frame in PAIR.items()}, Y[:60]),
        (PAIR | {"poor": 1e200 * X["poor"]}, Y),
    ],
    ids=["constant", "one row", "little overlap", "three labels", "one y", "flags", "huge"],
)
def test_awkward_views_give_finite_answers(estimator, views, y):
    model = clone(estimator).fit(views, y)
    for asked in views, only(views, "poor"):
        assert np.isfinite(getattr(model, "predict_proba", model.predict)(asked)).all()
    assert "all" in model.summary()


def renamed(frame):
    return frame.set_axis(frame.index.str.upper())


@pytest.mark.filterwarnings("ignore:No subject of view")
@pytest.mark.parametrize(
    ("views", "y", "message"),
    [
        (PAIR | {"poor": pd.concat([X["poor"], X["poor"][:1]])}, Y, "repeats 's0-0'.*groups="),
        (PAIR, pd.concat([Y, Y[:1]]), "index of y repeats 's0-0'"),
        (PAIR, renamed(Y), "'S0-0'.*no subject matches"),
        (PAIR | {"poor": renamed(X["poor"])}, Y, "Nothing can be learned of view 'poor'"),
        (PAIR | {"poor": X["poor"] * np.nan}, Y, "'poor'. is missing for every subject"),
        (PAIR | {"poor": X["poor"][:0]}, Y, "'poor'"),
        (PAIR | {"poor": None}, Y, "'poor'"),
        (PAIR | {"poor": X["poor"].to_numpy()[1:]}, Y, "cannot be matched by position"),
        ({"a": X["good"].reset_index(), "b": X["poor"][::-1].reset_index()}, Y, "set_index"),
        (PAIR, {"good": Y, "poor": Y}, "one value for each subject"),
        (PAIR, Y * np.nan, "Label some rows"),
        (list(PAIR.values()), Y, "dict"),
        (NEW, pd.Series(np.arange(600), TRUTH.index).map("c{}".format), "limit is 500"),
        ({}, Y, "dict of views"),
    ],
)
def test_bad_training_data_is_refused(views, y, message):
    with pytest.raises(ValueError, match=message):
        clone(CLASSIFIER).fit(views, y)


def test_frames_that_are_joined_by_row_numbers_alone_are_warned_of():
    views = {name: frame.reset_index(drop=True) for name, frame in PAIR.items()}
    assert len(CLASSIFIER.subjects(views | {"poor": views["poor"][5:]})) == 90
    with pytest.warns(UserWarning, match="row numbers"):
        CLASSIFIER.subjects(views | {"poor": views["poor"][5:].reset_index(drop=True)})


def test_labels_of_unknown_subjects_are_named():
    with pytest.warns(UserWarning, match="2 subjects of y are in no view, such as 'S0-0'"):
        clone(CLASSIFIER).fit(only(X, "good"), pd.concat([renamed(Y[:2]), Y[2:]]))


def test_bad_questions_and_new_views_are_refused(model):
    good = NEW["good"]
    for call, message in [
        (lambda: model.predict({"god": good}), "views 'good', 'poor', 'noise', but it has 'god'"),
        (lambda: model.predict(good), "must be a dict"),
        (lambda: model.predict({"good": good.iloc[:, 1:]}), "lacks the columns 'good0'"),
        (lambda: model.predict({"poor": good}), "poor0"),
        (lambda: model.predict({"good": good.shift()}), "missing for subject 's1-0'"),
        (lambda: model.add_view("good", X["good"]), "already fitted"),
        (lambda: model.add_view("new", good), "Only 0 subjects"),
        (lambda: model.add_view("new", good.to_numpy()), "fitted on 90 subjects"),
        (lambda: model.add_view("new", pd.concat([X["good"]] * 2)), "repeats"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert model.views_ == list(X)


def test_a_model_whose_parts_do_not_fit_is_not_saved(model, tmp_path):
    broken = copy.copy(model)
    broken._views = [replace(view, metric=None) for view in model._views]
    with pytest.raises(ValueError, match="odd scaling"):
        mtml.save(broken, tmp_path / "model.npz")


def test_compare_and_its_plot_say_which_view_is_worth_measuring(monkeypatch):
    monkeypatch.setattr(metrics, "FEWEST_ROWS", 1000)  # for speed
    views = X | {"noise": X["noise"][10:], "poor": X["poor"][::-1]}

    result = mtml.compare(views, Y.map(dict(enumerate("xyz")))[:80], cv=3)

    table = result.to_frame()
    assert table["verdict"][:3].tolist() == ["helps", "unclear", "unclear"]
    assert table["subjects"].tolist() == [80, 80, 70, 80, 80, 80, 80]
    assert table["gain"]["good"] == pytest.approx(table["model"].diff(-1)["all"])
    assert table["linear"]["all"] > 0.85 > table["model"]["all but good"]
    assert "Worth measuring beside the others: good." in repr(result)
    top, bottom = mtml.plot.comparison(result).axes
    assert_array_equal(top.lines[0].get_xdata(), table["model"])
    assert [label.get_text() for label in bottom.get_yticklabels()] == list(X)
    numbers = mtml.compare(PAIR, X["poor"]["poor4"] + 0.5, cv=2)
    assert (numbers.estimator, numbers.verdicts[1]) == ("MultiViewRegressor", "helps")
