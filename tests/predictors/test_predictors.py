"""What the classifier and the regressor learn, and what they do alike."""

import copy
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

import mtml
from mtml import MultiTaskClassifier, MultiTaskRegressor
from mtml._io.archive import read_archive
from mtml._members import registry
from mtml._members.kernel import heads, kernels, tuning
from mtml._members.kernel.member import KernelRidge
from mtml._members.process import lowrank, posterior
from mtml._members.process.member import GaussianProcess
from mtml._predict import holding
from tests.samples import by_task, related_tasks

from .tables import as_labels, clinic

X, VALUE, SITE = clinic(120, seed=4)
NEW, NEW_VALUE, NEW_SITE = clinic(900, seed=1)
both = pytest.mark.parametrize("kind", [MultiTaskClassifier, MultiTaskRegressor])


def target(kind, value=VALUE):
    return as_labels(value) if is_classifier(kind()) else value


@cache
def _fitted(kind):
    return kind(unseen_tasks="shared").fit(X, target(kind), task=SITE)


def fitted(kind):
    return copy.deepcopy(_fitted(kind))


def answers(model, table=NEW, task=NEW_SITE):
    if is_classifier(model):
        return model.predict_proba(table, task)
    return np.column_stack(model.predict(table, task, return_std=True))


@both
def test_sharing_beats_each_task_alone(kind):
    truth = target(kind, NEW_VALUE)
    table, y, site = X[:60], target(kind)[:60], SITE[:60]
    alone = [
        kind().fit(table[s == site], y[s == site]).score(NEW[s == NEW_SITE], truth[s == NEW_SITE])
        for s in np.unique(site)
    ]
    assert kind().fit(table, y, task=site).score(NEW, truth, task=NEW_SITE) > np.mean(alone) + 0.02
    assert fitted(kind).shared_labels_
    assert fitted(kind).score(NEW, truth, task=NEW_SITE) > 0.83


def test_probabilities_are_calibrated():
    found = fitted(MultiTaskClassifier).predict_proba(NEW, NEW_SITE)
    is_right = np.array(["ill", "well"])[found.argmax(axis=1)] == as_labels(NEW_VALUE)
    assert found.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.05)
    assert log_loss(as_labels(NEW_VALUE), found) < 0.35


def test_noise_earns_no_confidence(rng):
    model = MultiTaskClassifier().fit(X, rng.integers(2, size=120), task=SITE)
    assert log_loss(rng.integers(2, size=900), model.predict_proba(NEW, NEW_SITE)) < 0.74


def test_intervals_cover_and_follow_each_tasks_noise(rng):
    def noisier(value, site):
        return value + 3 * (site == "oslo") * rng.standard_normal(len(site))

    table, value, site = clinic(300, seed=2)
    model = MultiTaskRegressor().fit(table, noisier(value, site), task=site)
    mean, std = model.predict(NEW, NEW_SITE, return_std=True)
    assert 0.85 < np.mean(np.abs(mean - noisier(NEW_VALUE, NEW_SITE)) < 1.645 * std) < 0.95
    assert std[NEW_SITE == "oslo"].mean() > 2 * std[NEW_SITE == "bergen"].mean()
    with pytest.warns(UserWarning, match="far outside.*'dose', in 900 of 900 rows"):
        far = model.predict(NEW.assign(dose=1e-4), NEW_SITE, return_std=True)[1]
    assert np.all(far > std)


def test_labels_that_mean_other_things_in_each_task_are_not_pooled():
    table, y, task = related_tasks(3, 60, 5)
    y = (y + task) % 3 + 3 * (task == 2)
    model = MultiTaskClassifier().fit(table[::2], y[::2], task=task[::2])
    assert not model.shared_labels_
    assert model.score(table[1::2], y[1::2], task=task[1::2]) > 0.9
    assert not model.predict_proba(table, task=2)[:, :3].any()


def test_shared_labels_let_a_task_predict_a_class_that_it_lacks():
    table, y = load_iris(return_X_y=True)
    task = np.arange(150) % 3
    is_kept = (task > 0) | (y > 0)
    for shared in True, False:
        model = MultiTaskClassifier(shared_labels=shared)
        model.fit(table[is_kept], y[is_kept], task=task[is_kept])
        assert np.mean(model.predict(table[~is_kept], task=0) == 0) == shared


def test_two_labels_a_class_are_enough():
    table, y, task = related_tasks(4, 60, 4)
    is_train = np.arange(240) % 60 < 6
    model = MultiTaskClassifier().fit(table[is_train], y[is_train], task=task[is_train])
    nearest = mtml.MultiTaskKNN(n_neighbors=1).fit(
        table[is_train], y[is_train], task=task[is_train]
    )
    assert model.score(table, y, task=task) > nearest.score(table, y, task=task)


@both
@pytest.mark.parametrize(
    ("table", "y", "task"),
    [
        ([[1.0]], [3], [0]),
        ([[1.0], [2.0]], [3, 4], [0, 1]),
        ([[1.0, 2]] * 6, [3, 4] * 3, [0] * 6),
        ([[np.nan, 1]] * 4, [3, 4] * 2, [0, 0, 1, 1]),
        (np.eye(9), [3] * 9, [0, 1, 2] * 3),
        (np.eye(9), [3, 4, 3, 4, 3, 3, 3, 3, 4], [0, 0, 0, 0, 1, 1, 1, 1, 2]),
    ],
    ids=["one row", "a row each", "copies", "only gaps", "one value", "one class or row"],
)
def test_next_to_no_data_gives_finite_answers(kind, table, y, task, tmp_path):
    model = kind(unseen_tasks="shared").fit(table, y, task=task)
    mtml.save(model, tmp_path / "model.npz")
    for asked in task, 99:
        assert np.isfinite(answers(model, table, asked)).all()
        assert np.all(np.abs(model.predict(table, asked) - 3.5) < 0.6)
        assert np.isfinite(model.score_samples(table, asked)).all()
    assert np.isfinite(model.feature_importances_).all()
    assert "nan" not in model.summary()


@both
def test_a_weight_is_that_many_copies_in_any_order_on_any_threads(kind, rng):
    weights = rng.integers(4, size=120)
    rows = rng.permutation(np.repeat(np.arange(120), weights))
    weighted = kind(n_jobs=1).fit(X, target(kind), task=SITE, sample_weight=weights)
    copied = kind(n_jobs=3).fit(X.iloc[rows], target(kind)[rows], task=SITE[rows])
    assert_array_equal(answers(weighted), answers(copied))


@pytest.mark.parametrize("class_weight", ["balanced", {True: 8}])
def test_class_weights_raise_a_rare_classs_recall(class_weight):
    recalls = [
        MultiTaskClassifier(class_weight=own)
        .fit(X, VALUE > 2.5, task=SITE)
        .predict(NEW, NEW_SITE)[NEW_VALUE > 2.5]
        .mean()
        for own in (None, class_weight)
    ]
    assert recalls[1] > recalls[0] + 0.05


@pytest.mark.parametrize(("jitter", "has_groups"), [(0.01, False), (0.01, True), (0.5, True)])
def test_a_subjects_rows_do_not_flatter_the_fit(jitter, has_groups, rng):
    subject = np.arange(200) // 4
    table = rng.standard_normal((50, 5))[subject] + jitter * rng.standard_normal((200, 5))
    y = rng.standard_normal(50)[subject]
    summary = MultiTaskRegressor().fit(table, y, groups=subject if has_groups else None).summary()
    [line] = [line for line in summary.splitlines() if "their mixture" in line]
    assert float(line.split()[-1]) > 0.9 * y.std()


def test_one_group_for_each_task_is_reported():
    with pytest.warns(UserWarning, match="No row can be held out"):
        MultiTaskRegressor().fit(X, VALUE, task=SITE, groups=SITE)


@both
def test_an_unseen_task_gets_what_is_shared_and_then_its_own(kind):
    truth = target(kind, NEW_VALUE + 1.5)
    model = fitted(kind)
    assert model.score(NEW, target(kind, NEW_VALUE), task="molde") > 0.78
    before = model.score(NEW[60:], truth[60:], task="molde")
    model.add_task(NEW[:60].drop(columns="noise"), truth[:60], task="molde")
    assert model.score(NEW[60:], truth[60:], task="molde") > before + 0.03
    with pytest.raises(ValueError, match=r"Unknown task 'alta'.*add_task"):
        model.set_params(unseen_tasks="raise").predict(NEW, "alta")


def test_an_unseen_task_is_not_left_with_a_shared_part_that_is_too_flat():
    rng = np.random.default_rng(0)
    task = np.arange(240) % 3
    x = rng.normal(size=(240, 1))
    y = np.array([1.0, 2.0, 6.0])[task] * x[:, 0] + 0.05 * rng.normal(size=240)
    model = MultiTaskRegressor(unseen_tasks="shared").fit(x, y, task=task)
    assert np.diff(model.predict([[-0.5], [0.5]], task=7)) == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize("shared", [True, False])
def test_added_rows_bring_a_class_and_leave_the_metrics(shared):
    model = MultiTaskClassifier(shared_labels=shared).fit(X, as_labels(VALUE), task=SITE)
    Z, others = model.transform(NEW, NEW_SITE), model.predict_proba(NEW, "bergen")
    odd = NEW[:30].assign(dose=NEW["dose"][:30] + 8e-6)
    model.add_rows(odd[:20], ["overdosed"] * 20, task="oslo")
    assert list(model.classes_) == ["ill", "overdosed", "well"]
    assert set(model.predict(odd[20:], "oslo")) == {"overdosed"}
    assert_array_equal(model.transform(NEW, NEW_SITE), Z)
    assert_array_equal(model.kneighbors(odd[:2], 1, False, task="oslo"), [[120], [121]])
    assert np.allclose(model.predict_proba(NEW, "bergen")[:, ::2], others) != shared


@both
def test_added_rows_help(kind):
    model = fitted(kind)
    tested = NEW[NEW_SITE == "oslo"]
    truth = target(kind, NEW_VALUE)[NEW_SITE == "oslo"]

    def loss():
        if is_classifier(model):
            return log_loss(truth, model.predict_proba(tested, "oslo"))
        return 1 - model.score(tested, truth, task="oslo")

    before = loss()
    table, value, site = clinic(900, seed=3)
    model.add_rows(table[site == "oslo"], target(kind, value)[site == "oslo"], task="oslo")
    assert loss() < 0.95 * before


@both
def test_a_failed_call_leaves_the_model_as_it_was(kind, monkeypatch):
    model = fitted(kind)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(GaussianProcess, "update", interrupt)
    monkeypatch.setattr(GaussianProcess, "fit", interrupt)
    for method, task in (model.fit, "alta"), (model.add_task, "alta"), (model.add_rows, "oslo"):
        with pytest.raises(KeyboardInterrupt):
            method(NEW[:20], target(kind, NEW_VALUE)[:20], task=task)
        assert_array_equal(answers(model), answers(fitted(kind)))
    with pytest.raises(ValueError, match=r"'alta' is not fitted. Add it with add_task"):
        model.add_rows(X, target(kind), task="alta")


@pytest.mark.parametrize("shared", [True, False])
def test_neighbours_are_the_nearest_rows_under_transform(shared):
    model = MultiTaskRegressor(shared_labels=shared).fit(X, VALUE, task=SITE)
    expected = cdist(model.transform(NEW[:9], "oslo"), model.transform(X, "oslo"))
    expected[:, SITE != "oslo"] += 0 if shared else np.inf
    distances, indices = model.kneighbors(NEW[:9], 4, task="oslo")
    assert_array_equal(indices, np.argsort(expected)[:, :4])
    assert_allclose(distances, np.sort(expected)[:, :4])


def test_after_a_dict_own_neighbours_count_the_tasks_rows():
    tables = by_task(X, SITE)
    model = MultiTaskRegressor(shared_labels=False).fit(tables, by_task(VALUE, SITE))
    assert_array_equal(model.kneighbors(tables, 1, False)["oslo"].ravel(), range(40))


@both
def test_a_strange_row_scores_low_even_in_a_column_that_does_not_matter(kind):
    usual = fitted(kind).score_samples(NEW, "oslo")
    assert fitted(kind).score_samples(NEW.assign(noise=2e5), "oslo").max() < np.quantile(
        usual, 0.01
    )


def test_importances_differ_between_tasks(rng):
    table, task = rng.standard_normal((160, 4)), np.arange(160) % 2
    model = MultiTaskRegressor().fit(table, np.abs(table[np.arange(160), task]), task=task)
    assert np.all(model.feature_importances_.diagonal() > 0.8)
    assert_allclose(model.feature_importances_.sum(axis=1), 1)


@both
def test_the_summary_names_the_columns_and_the_bar_shows(kind, capsys):
    model = kind(verbose=True).fit(X.rename(columns={"dose": "do\nse"}), target(kind), task=SITE)
    assert "steps" in capsys.readouterr().err
    assert model.summary().splitlines()[-1].split()[:3] == ["tromsø", "40", r"'do\nse'"]


@both
def test_a_saved_model_is_whole(kind, tmp_path):
    model = fitted(kind)
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz")
    header = json.dumps(read_archive(tmp_path / "model.npz", "model")[1])
    assert header.count('"extras": {}') == header.count('"extras"') > 5
    assert loaded.summary() == model.summary()
    for own in model, loaded:
        own.add_task(NEW[:30], target(kind, NEW_VALUE)[:30], task="molde")
    for task in NEW_SITE, "molde", "alta":
        assert_array_equal(answers(loaded, task=task), answers(model, task=task))


@both
def test_it_works_in_a_task_column(kind, tmp_path):
    table, new = X.assign(site=SITE), NEW.assign(site=NEW_SITE)
    model = mtml.TaskColumn(kind(unseen_tasks="shared"), "site").fit(table, target(kind))
    mtml.save(model, tmp_path / "model.npz")
    model, bare = mtml.load(tmp_path / "model.npz"), fitted(kind)
    assert model.summary() == bare.summary()
    assert_array_equal(model.feature_importances_, bare.feature_importances_)
    model.add_rows(new[1:30:3], target(kind, NEW_VALUE)[1:30:3])
    bare.add_rows(NEW[1:30:3], target(kind, NEW_VALUE)[1:30:3], task="oslo")
    for method in "predict", "score_samples", "transform":
        assert_array_equal(getattr(model, method)(new), getattr(bare, method)(NEW, NEW_SITE))
    if kind is MultiTaskRegressor:
        assert_array_equal(model.predict(new, return_std=True), answers(bare).T)
    splitter = mtml.TaskStratifiedKFold(2, column="site", random_state=0)
    scores = cross_val_score(model, table, target(kind), cv=splitter, error_score="raise")
    assert scores.min() > 0.6


@both
@pytest.mark.parametrize("shared", [True, False])
def test_past_the_exact_size_no_system_of_the_heads_is_larger(kind, shared, monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", [KernelRidge])
    limits = [(kernels, "EXACT_ROWS"), (heads, "EXACT_ROWS"), (holding, "THREE_FOLD_ROWS")]
    for module, name in [*limits, (kernels, "N_LANDMARKS"), (tuning, "SEARCHED_ROWS")]:
        monkeypatch.setattr(module, name, 150)
    sizes, cholesky = [], np.linalg.cholesky
    monkeypatch.setattr(np.linalg, "cholesky", lambda K: sizes.append(len(K)) or cholesky(K))
    model = kind(shared_labels=shared).fit(NEW, target(kind, NEW_VALUE), task=NEW_SITE)
    assert max(sizes) == 150
    assert model.score(X, target(kind), task=SITE) > 0.87


@both
@pytest.mark.parametrize("shared", [True, False])
def test_past_the_exact_size_the_process_keeps_to_a_basis(kind, shared, monkeypatch, tmp_path):
    monkeypatch.setattr(posterior, "EXACT_ROWS", 150)
    monkeypatch.setattr(posterior, "LANDMARKS", {np.inf: 100})
    monkeypatch.setattr(lowrank, "CHUNK_ROWS", 200)
    one, three = (
        kind(shared_labels=shared, n_jobs=n_jobs).fit(NEW, target(kind, NEW_VALUE), task=NEW_SITE)
        for n_jobs in (1, 3)
    )
    assert len(one._mixture.members[0].basis.landmarks) == 100
    assert one.score(X, target(kind), task=SITE) > 0.87
    mtml.save(three, tmp_path / "model.npz")
    assert_array_equal(answers(one), answers(mtml.load(tmp_path / "model.npz")))
    one.add_task(X, target(kind), task="molde")
    assert one.score(NEW, target(kind, NEW_VALUE), task="molde") > 0.75


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (MultiTaskClassifier(), VALUE, "use MultiTaskRegressor"),
        (MultiTaskRegressor(), as_labels(VALUE), "y must hold a number"),
        (MultiTaskRegressor(), np.append(VALUE[1:], np.inf), "row 119"),
        (MultiTaskRegressor(), pd.to_timedelta(VALUE, "h"), "would have no unit"),
        (MultiTaskClassifier(shared_labels="yes"), VALUE > 0, "shared_labels must"),
        (MultiTaskClassifier(class_weight={"sick": 2}), as_labels(VALUE), "names 'sick'"),
        (MultiTaskRegressor(shared_labels=False, unseen_tasks="shared"), VALUE, "mean the same"),
    ],
)
def test_bad_arguments_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, task=SITE)


@both
def test_rows_with_no_label_are_left_out_and_counted(kind):
    y = np.append(target(kind), [None] * 7)
    longer, site = pd.concat([X, NEW[:7]]), np.append(SITE, NEW_SITE[:7])
    with pytest.warns(UserWarning, match="7 of 127 rows have no label"):
        model = kind(unseen_tasks="shared").fit(longer, y, task=site)
    assert_array_equal(answers(model), answers(fitted(kind)))


def test_minus_one_is_no_label_only_among_classes_from_zero():
    table, y = load_iris(return_X_y=True)
    with pytest.warns(UserWarning, match="-1 among classes|no label"):
        model = MultiTaskClassifier().fit(table[::3], np.where(np.arange(50) % 4, y[::3], -1))
    assert list(model.classes_) == [0, 1, 2]
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        assert list(MultiTaskClassifier().fit(table[::5], y[::5] - 1).classes_) == [-1, 0, 1]


@both
def test_pandas_arguments_are_matched_by_index_and_columns_may_be_named(kind, rng):
    y, site = (pd.Series(values).sample(frac=1, random_state=0) for values in (target(kind), SITE))
    model = kind(unseen_tasks="shared").fit(X, y, task=site[::-1])
    assert_array_equal(answers(model), answers(fitted(kind)))
    assert model.score(X, y, task=site) == model.score(X, target(kind), task=SITE)
    subject = np.arange(120) // 3
    named = kind().fit(X.assign(site=SITE, who=subject), y, task="site", groups="who")
    assert_array_equal(answers(named), answers(kind().fit(X, y, task=SITE, groups=subject)))


def test_a_lone_column_near_one_is_no_embedding(rng):
    table = pd.DataFrame({"density": rng.uniform(0.995, 1.005, 80)})
    y = 500 * table.density + 0.1 * rng.normal(size=80)
    assert MultiTaskRegressor().fit(table[:50], y[:50]).score(table[50:], y[50:]) > 0.95


def test_pandas_output_changes_no_prediction():
    with sklearn.config_context(transform_output="pandas"):
        model = MultiTaskRegressor(unseen_tasks="shared").fit(X, VALUE, task=SITE)
        assert_array_equal(answers(model), answers(fitted(MultiTaskRegressor)))


def test_intervals_for_new_tasks_hold_though_columns_give_the_task_away(rng):
    def sites(first, n_sites, n_rows):
        site = np.repeat(np.arange(n_sites), n_rows)
        table = np.column_stack([rng.normal(size=len(site)), rng.normal(size=(n_sites, 3))[site]])
        y = table[:, 0] + 2 * rng.normal(size=n_sites)[site] + 0.3 * rng.normal(size=len(site))
        return table, y, first + site

    table, y, site = sites(0, 16, 12)
    model = MultiTaskRegressor(unseen_tasks="shared").fit(table, y, task=site)
    table, y, site = sites(100, 150, 2)
    mean, std = model.predict(table, site, return_std=True)
    assert 0.75 < np.mean(np.abs(mean - y) < 1.645 * std) < 0.99
