"""Outliers and near duplicates."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import mtml
from tests.samples import by_task, related_tasks

from .roster import (
    TASK,
    X,
    Y,
    assert_same_geometry,
    each_metric,
    fit,
    routed,
    takes_tasks,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
PUBLISHED = ("MTFL", "RDML", "DAMA", "MTDA")


def with_outliers(*rows, columns=slice(None)):
    outliers = X.copy()
    outliers[list(rows), columns] = -999
    return outliers


def outputs(estimator, *data):
    return fit(estimator, *data).transform(X, **routed(estimator, TASK))


@each_metric(but=PUBLISHED)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("columns", [slice(None), 3])
def test_an_outlier_is_named_and_the_fit_is_the_one_without_it(estimator, columns, form):
    with pytest.warns(UserWarning, match="Outliers.* row 7 of X.*left out"):
        found = outputs(estimator, form(with_outliers(7, columns=columns)))
    rest = np.arange(len(X)) != 7
    assert_same_geometry(found, outputs(estimator, X[rest], Y[rest], TASK[rest]), tolerance=0.01)


@each_metric(lambda estimator: type(estimator).__name__ in PUBLISHED)
def test_a_published_baseline_names_an_outlier_and_keeps_it(estimator):
    with pytest.warns(UserWarning, match="row 30 of X.*may ruin"):
        fit(estimator, with_outliers(30))


@each_metric(takes_tasks)
def test_outliers_are_numbered_as_the_user_counts_them(estimator):
    with pytest.warns(UserWarning, match="rows 30, 31 of X"):
        fit(estimator, with_outliers(30, 31) * np.linspace(1, 1.1, 48)[:, None])
    with pytest.warns(UserWarning, match=r"row 6 of X\[1\]"):
        clone(estimator).fit(by_task(with_outliers(30), TASK), by_task(Y, TASK))


def test_compare_and_a_task_column_number_outliers_as_the_user_does():
    with pytest.warns(UserWarning, match="Outliers") as caught:
        mtml.compare(
            with_outliers(30),
            Y,
            task=TASK,
            estimator=mtml.MultiTaskLMCA(),
            cv=3,
            shared_labels=True,
        )
        model = mtml.TaskColumn(mtml.MultiTaskLMCA(), 0).fit(np.column_stack([TASK, X]), Y)
        model.add_task(np.column_stack([TASK + 2, with_outliers(30)]), Y)
    assert [re.findall(r"rows? (\d+) of X", str(w.message)) for w in caught] == [["30"], ["30"]]


def test_duplicates_of_an_outlier_do_not_vouch_for_it():
    rows = np.append(np.arange(48), [7, 7])
    with pytest.warns(UserWarning, match="rows 7, 48, 49 of X"):
        mtml.LMNN().fit(with_outliers(7)[rows], Y[rows])


@each_metric()
def test_a_small_class_that_lies_far_off_is_no_outlier(estimator):
    X, y, task = related_tasks(1, 60, 5)
    X[:4] += 100
    y[:4] = 9
    fit(estimator, X, y, task)  # any warning is an error


@each_metric(but=PUBLISHED)
@pytest.mark.parametrize("jitter", [0, 1e-9, 0.01])
@pytest.mark.parametrize("n_copies", [2, 12])
def test_duplicates_change_nothing(estimator, jitter, n_copies, rng):
    rows = np.tile(np.arange(len(X)), n_copies)
    duplicates = X[rows] + jitter * rng.standard_normal((len(rows), 5))
    assert_same_geometry(outputs(estimator, duplicates, Y[rows], TASK[rows]), outputs(estimator))


@pytest.mark.parametrize("n_features", [1, 2])
def test_rows_that_are_merely_dense_are_not_merged(n_features, rng):
    rows = rng.random((2000, n_features))
    model = mtml.LMNN(max_iter=0).fit(rows, np.arange(2000) % 2)
    assert model.alpha_ == pytest.approx(20 * n_features / 2000)


def test_replicate_measurements_count_as_their_mean(rng):
    rows, y = np.tile(np.arange(48), 3), X[:, 0] ** 2 + rng.standard_normal((3, 48))
    model = mtml.SharedSubspace(loss="mlkr")
    replicated = clone(model).fit(X[rows], y.ravel()).transform(X)
    assert_same_geometry(replicated, model.fit_transform(X, y.mean(axis=0)), tolerance=0.01)


@pytest.mark.parametrize("make", [mtml.MultiTaskLMCA, mtml.MultiTaskLMNN, mtml.HMTML])
def test_the_papers_settings_take_an_outlier_as_it_is(make):
    settings = {"max_iter": 0} | ({"random_state": 0} if make is mtml.HMTML else {})
    kept, dropped = (
        make.paper(**settings).fit(rows, y).history_["objective"][0]
        for rows, y in ((with_outliers(7), Y), (np.delete(X, 7, axis=0), np.delete(Y, 7)))
    )
    assert kept > 100 * dropped


def test_a_new_task_is_cleaned_too():
    with pytest.warns(UserWarning, match="row 7 of X"):
        found = fit(mtml.MultiTaskLMCA()).add_task(with_outliers(7), Y, task=5)
    expected = fit(mtml.MultiTaskLMCA()).add_task(np.delete(X, 7, 0), np.delete(Y, 7), task=5)
    assert_array_equal(found.components_[2], expected.components_[2])
