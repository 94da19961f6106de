"""scikit-learn's conventions. Its own checks never pass a task, so several tasks are tried too."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

import mtml
from tests.samples import by_task

from .roster import (
    OF_VIEWS,
    ROSTER,
    TASK,
    X,
    Y,
    configured,
    each,
    each_metric,
    fit,
    routed,
    takes_tasks,
)

pytestmark = pytest.mark.filterwarnings("ignore")
KNN = mtml.MultiTaskKNN(mtml.MultiTaskLMCA())
TABLE = pd.DataFrame(X, np.arange(48)[::-1], list("abcde")).assign(site=np.array(["p", "q"])[TASK])


def expected_failures(estimator):
    if isinstance(estimator, mtml.EmbeddingAdapter):
        return {"check_estimators_dtypes": "Its integer rows include one of zeros."}
    if isinstance(estimator, mtml.HMTML):
        names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
        return dict.fromkeys(names, "It counts duplicates once, so they do not act as a weight.")
    reason = "Its classes are so far apart that NCA's start is optimal, and n_iter_ is 0."
    is_nca = isinstance(estimator, mtml.NCA | mtml.MultiTaskNCA | mtml.MultiTaskDiagonal)
    return {"check_transformer_n_iter": reason} if is_nca else {}


@estimator_checks.parametrize_with_checks(
    [configured(e, max_iter=10) for e in (*ROSTER.values(), KNN, mtml.MultiTaskKNN())],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check", ["no_attributes_set_in_init", "get_params_invariance", "set_params"]
)
@pytest.mark.parametrize("model", [mtml.TaskColumn(KNN), mtml.PairClassifier(KNN.metric)])
def test_those_that_take_no_plain_matrix_pass_the_checks_that_need_no_data(check, model):
    getattr(estimator_checks, f"check_{check}")(type(model).__name__, model)


@each(but=OF_VIEWS)  # they have no transform
def test_pickling_and_named_outputs(estimator):
    table = TABLE.drop(columns="site")
    model, task = fit(estimator, table), routed(estimator, TASK)
    Z = model.transform(table, **task)
    frame = (
        pickle.loads(pickle.dumps(model)).set_output(transform="pandas").transform(table, **task)
    )
    assert_array_equal(frame, Z)
    assert_array_equal(frame.index, table.index)
    assert_array_equal(frame.columns, model.get_feature_names_out(model.feature_names_in_))


@each(takes_tasks, but=OF_VIEWS)
def test_table_output_for_a_dict_is_refused_before_the_fit(estimator):
    model, views = clone(estimator), by_task(X, TASK)
    with sklearn.config_context(transform_output="pandas"), pytest.raises(ValueError, match="dict"):
        model.fit_transform(views, by_task(Y, TASK))
    assert not hasattr(model, "tasks_")
    with pytest.raises(ValueError, match="one matrix with task="):
        fit(model).set_output(transform="pandas").transform(views)


@each_metric(takes_tasks)
def test_a_task_column_gives_what_fitting_each_fold_by_hand_does(estimator):
    knn, folds = (
        mtml.MultiTaskKNN(estimator),
        mtml.TaskStratifiedKFold(2, column="site", random_state=0),
    )
    predicted = cross_val_predict(
        mtml.TaskColumn(make_pipeline(StandardScaler(), knn), "site"), TABLE, Y, cv=folds
    )
    for train, test in folds.split(TABLE, Y):
        scaled = StandardScaler().fit(TABLE.iloc[train, :5]).transform(TABLE.iloc[:, :5])
        model = clone(knn).fit(scaled[train], Y[train], task=TASK[train])
        assert_array_equal(predicted[test], model.predict(scaled[test], task=TASK[test]))


def test_a_search_with_a_named_scorer_runs_in_two_processes():
    grid = {"estimator__metric__n_components": [1, 2]}
    search = GridSearchCV(
        mtml.TaskColumn(KNN, -1), grid, scoring="f1_macro", n_jobs=2, cv=3, error_score="raise"
    )
    assert search.fit(np.column_stack([X, TASK]), Y).best_score_ > 0.8
    assert search.best_params_["estimator__metric__n_components"] == 2


def test_metadata_routing_carries_the_task_and_a_dropped_one_raises():
    with sklearn.config_context(enable_metadata_routing=True):
        knn = clone(KNN).set_fit_request(task=True).set_score_request(task=True, sample_weight=True)
        model, params = make_pipeline(StandardScaler(), knn), {"task": TASK}
        assert model.fit(X, Y, **params).score(X, Y, **params) > 0.7
        assert cross_val_score(knn, X, Y, params=params, cv=3, error_score="raise").min() > 0.7
        with pytest.raises(ValueError, match="needs task="):
            cross_val_score(model, X, Y, params=params, scoring="accuracy", error_score="raise")


def test_a_vote_takes_a_pipeline_around_its_metric_and_adds_a_task(tmp_path):
    metric = mtml.MultiTaskLMCA(2, random_state=0)
    knn = mtml.MultiTaskKNN(make_pipeline(metric, Normalizer())).fit(X, Y, task=TASK)
    Z = Normalizer().transform(fit(metric).transform(X, task=TASK))
    expected = mtml.MultiTaskKNN().fit(Z, Y, task=TASK).kneighbors(Z, task=TASK)
    assert_allclose(knn.kneighbors(X, task=TASK), expected, atol=1e-9)
    mtml.save(knn, tmp_path / "model.npz")
    added = mtml.load(tmp_path / "model.npz").add_task(X[:24], Y[:24], task=5)
    assert added.score(X[:24], Y[:24], task=5) > 0.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("neighbors", ["own", "pooled"])
def test_a_vote_gives_its_metric_names_whenever_its_fit_had_them(neighbors):
    table = TABLE.drop(columns="site")
    chooser = make_column_transformer((StandardScaler(), ["a", "b"]))
    knn = mtml.MultiTaskKNN(chooser, neighbors=neighbors).fit(table, Y)
    assert_array_equal(knn.predict(table), knn.predict(table.to_numpy()))


def test_a_step_that_would_hide_the_task_from_a_metric_is_refused():
    hidden = make_pipeline(make_union(mtml.MultiTaskLMCA(), StandardScaler()), mtml.MultiTaskKNN())
    with pytest.raises(ValueError, match="FeatureUnion cannot hand the task"):
        mtml.TaskColumn(hidden, "site").fit(TABLE, Y)
    with pytest.raises(ValueError, match="FeatureUnion cannot hand the task"):
        mtml.compare(X, Y, task=TASK, estimator=hidden)


def test_a_task_column_takes_frozen_steps_and_gives_decisions():
    metric = fit(mtml.MultiTaskLMCA(2))
    model = mtml.TaskColumn(make_pipeline(FrozenEstimator(metric), SVC()), -1)
    table, Z = np.column_stack([X, TASK]), metric.transform(X, task=TASK)
    expected = SVC().fit(Z, Y).decision_function(Z)
    assert_allclose(model.fit(table, Y).decision_function(table), expected)


def test_numpys_strings_and_booleans_serve_as_pythons():
    words = Y.astype(str).astype(np.dtypes.StringDType())
    model = mtml.MultiTaskKNN(mtml.MultiTaskLMCA(warm_start=np.True_)).fit(X, words, task=TASK)
    assert model.classes_.tolist() == ["0", "1", "2"]
    assert mtml.MultiTaskClassifier(shared_labels=np.True_).fit(X, Y, task=TASK).shared_labels_
