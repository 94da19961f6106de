"""`compare` on tables as real sites have them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import mtml
from mtml._compare.estimators import default_estimator
from mtml._compare.inputs import read_inputs

RNG = np.random.default_rng(0)
X = RNG.standard_normal((120, 2))
Y = X[:, 0] + 0.3 * RNG.standard_normal(120)
SITE = np.arange(120) % 3
COLUMNS = {"a": X[:, 0], "b": X[:, 1], "site": SITE, "subject": np.arange(120) // 6}
TABLE = pd.DataFrame(COLUMNS)


def default(rows, y, task=None, scoring=None):
    return type(default_estimator(read_inputs(rows, task, None)[0], y, scoring, False, False))


@pytest.mark.filterwarnings("ignore:y takes")
@pytest.mark.parametrize(
    ("y", "scoring", "is_number"),
    [
        ([None, *Y[1:]], None, True),
        (np.round(np.exp(2 + Y)), None, True),
        (18 + np.arange(120) % 40, None, True),
        (np.round(np.exp(2 + Y)), "accuracy", False),
        (SITE, "neg_mean_absolute_error", True),
        (np.arange(120) % 40, None, False),
        (1000 + 37 * (np.arange(120) % 15), None, False),
        (pd.Series(18 + np.arange(120) % 40, dtype="category"), None, False),
    ],
)
def test_the_default_tells_counts_from_classes(y, scoring, is_number):
    assert (default(X, y, SITE, scoring) is mtml.MultiTaskRegressor) == is_number


def test_only_tables_with_no_name_in_common_are_different_feature_spaces():
    y = {0: SITE, 1: SITE}
    assert default({0: TABLE[["a"]], 1: TABLE[["b"]]}, y) is mtml.HMTML
    assert default({0: TABLE[["a"]], 1: TABLE[["a", "b"]]}, y) is mtml.MultiTaskClassifier


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_name_the_task_and_groups_and_ids_are_left_out_with_one_warning(frame):
    expected = mtml.compare(X, Y, task=SITE, groups=COLUMNS["subject"], estimator=Ridge())
    table = frame(COLUMNS | {"Unnamed: 0": np.argsort(np.argsort(Y))})
    with pytest.warns(UserWarning, match="Unnamed: 0") as caught:
        found = mtml.compare(table, Y, task="site", groups="subject", estimator=Ridge())
    assert len(caught) == 1
    assert_allclose(found.to_frame().select_dtypes(float), expected.to_frame().select_dtypes(float))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_every_fit_gets_the_kinds_of_the_whole_table_and_never_the_future(frame):
    seen = []

    class Spy(mtml.MultiTaskRegressor):
        def fit(self, X, y=None, *, task=None, groups=None, time=None):
            seen.append((self.columns, time, groups is not None, np.asarray(X["day"]).max()))
            return self

        def predict(self, X, task=None):
            assert np.asarray(X["day"]).min() > seen[-1][-1]
            return np.zeros(X.shape[0])

    shared = {"day": np.arange(120) // 4, "zip": SITE, "subject": COLUMNS["subject"]}
    tables = {0: frame(shared | {"a": X[:, 0]}), 1: frame(shared | {"b": X[:, 1]})}
    options = {"time": "day", "groups": "subject", "columns": {"zip": "category"}, "n_jobs": 1}
    result = mtml.compare(tables, {0: Y, 1: Y}, estimator=Spy(), cv=2, **options)
    kinds = {"day": "number", "zip": "category", "a": "number", "b": "number"}
    assert [call[:3] for call in seen] == 6 * [(kinds, "day", True)]
    assert result.n_rows[-1] == 120


def test_a_site_whose_own_dates_are_ambiguous_is_read_as_the_whole_table_is():
    days = np.where(SITE % 2, 1 + np.arange(120) % 12, 13 + np.arange(120) % 15)
    visit = [f"{day:02}/{1 + row // 10:02}/2021" for row, day in enumerate(days)]
    result = mtml.compare(TABLE[["a"]].assign(visit=visit), Y, task=SITE % 2, cv=2)
    assert result.scores["per task"].min() > 0.5


@pytest.mark.parametrize("form", [list, lambda splits: KFold(3)], ids=["splits", "splitter"])
def test_given_splits_count_the_rows_with_no_label(form):
    y = np.where(np.arange(120) < 30, np.nan, Y)
    with pytest.warns(UserWarning, match="30 of 120 rows have no label"):
        found = mtml.compare(X, y, task=SITE, estimator=Ridge(), cv=form(KFold(3).split(X)))
    cv = [(train[train >= 30] - 30, test[test >= 30] - 30) for train, test in KFold(3).split(X)]
    expected = mtml.compare(X[30:], Y[30:], task=SITE[30:], estimator=Ridge(), cv=cv)
    np.testing.assert_equal(found.scores, expected.scores)


@pytest.mark.parametrize("hold_out", ["rows", "tasks"])
def test_copies_do_not_leak_even_under_other_ids(hold_out, rng):
    source = np.arange(240) // 2
    table = pd.DataFrame(X[source], columns=["a", "b"]).assign(ref=np.arange(240))
    site = (np.arange(240) + 1) // 4 % 20 if hold_out == "tasks" else source % 2
    options = {"estimator": KNeighborsClassifier(1), "columns": {"ref": "id"}, "hold_out": hold_out}
    result = mtml.compare(table, rng.integers(4, size=120)[source], task=site, **options)
    assert result.scores["shared"][-1] < 0.45


def test_a_rare_outcome_is_judged_by_log_loss_too(rng):
    rows, site = rng.standard_normal((900, 2)), np.arange(900) % 3
    y = (rows[:, 0] + rng.standard_normal(900) > 2.3) & (site > 0)
    model, cv = LogisticRegression(), KFold(3)
    result = mtml.compare(rows, y, task=site, estimator=model, cv=cv, shared_labels=True)
    pooled = cross_val_predict(model, rows, y, cv=cv, method="predict_proba")
    expected = [log_loss(y[site == t], pooled[site == t], labels=[0, 1]) for t in range(3)]
    assert_allclose(result.to_frame()["pooled log loss"], [*expected, np.mean(expected)])
    assert result.scoring == "accuracy"
    assert "best log loss" in result.advice
    assert f"{np.mean(expected):.3f}" in str(result).splitlines()[-2]
    for scoring in "roc_auc", "f1":
        result = mtml.compare(rows, y, task=site, estimator=model, scoring=scoring, cv=2)
        assert_array_equal(np.isfinite(result.low), [False, True, True, True])


@pytest.mark.parametrize("sizes", [[1, 2, 3, 5, 9, 40, 60], [2, 3, 3] * 15])
def test_tiny_sites_leave_the_mean_finite(sizes):
    site = np.repeat(np.arange(len(sizes)), sizes)
    with pytest.warns(UserWarning, match="too few rows to be fitted alone"):
        result = mtml.compare(X, Y, task=site, estimator=KNeighborsRegressor(), cv=2)
    assert result.scores["shared"][-1] == pytest.approx(np.nanmean(result.scores["shared"][:-1]))
    assert np.isfinite([result.low[-1], result.high[-1], *result.over_simple]).all()
    assert "nan" not in str(result)
    assert "inf" not in str(result)


@pytest.mark.parametrize("cv", [{"hold_out": "tasks", "cv": 2}, {"cv": GroupKFold(2)}])
def test_whole_sites_can_be_held_out(cv):
    site = np.arange(120) // 15
    result = mtml.compare(X, Y, task=site, groups=site, **cv)
    assert "per task" not in result.scores
    assert result.reference == "linear"
    assert result.scores["shared"][-1] > 0.7


def test_a_metric_can_be_scored_on_unseen_sites():
    result = mtml.compare(X, Y > 0, task=SITE, estimator=mtml.MultiTaskLMCA(), hold_out="tasks")
    assert result.scores["shared"][-1] > 0.75


def test_the_advice_names_the_best_model():
    result = mtml.compare(X, np.sin(3 * X[:, 0]), task=SITE % 2, estimator=DummyRegressor())
    assert "The best r2 is that of Euclidean distance" in result.advice
    result = mtml.compare(X, X[:, 0] ** 2 * (SITE - 0.5), task=SITE, estimator=Ridge())
    assert result.best == max(result.scores, key=lambda name: result.scores[name][-1])


def test_many_small_sites_are_not_each_given_a_predictor():
    sizes = []

    class Spy(mtml.MultiTaskRegressor):
        def fit(self, X, y=None, *, task=None):
            sizes.append(len(y))
            return self

        def predict(self, X, task=None):
            return X[:, 0]

    result = mtml.compare(X, Y, task=np.arange(120) // 6, estimator=Spy(), cv=2, n_jobs=1)
    assert sizes == 2 * [*12 * [3], 60]
    assert "a linear model in 8 small tasks" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold_out": "sites"}, "hold_out"),
        ({"hold_out": "groups"}, "needs groups="),
        ({"hold_out": "future"}, "needs time="),
        ({"hold_out": "rows", "cv": KFold()}, "cv already says"),
        ({"groups": "patient"}, "groups='patient' is none of"),
        ({"scoring": "f1", "estimator": Ridge()}, "does not suit y"),
    ],
)
def test_what_cannot_be_held_out_or_scored_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mtml.compare(TABLE, Y, task="site", **options)


def test_an_id_is_left_out_under_a_header_that_is_a_number():
    table = pd.DataFrame({450: X[:, 0], 500: X[:, 1], 550: Y})
    found = mtml.compare(table, Y, task=SITE, estimator=Ridge(), columns={550: "id"}, cv=2)
    expected = mtml.compare(X, Y, task=SITE, estimator=Ridge(), cv=2)
    assert_allclose(found.scores["shared"], expected.scores["shared"])


@pytest.mark.parametrize(
    ("library", "headers"),
    [
        (pd.DataFrame, [["a", "b"], ["A", " b"], ["A", "B"]]),
        (pl.DataFrame, [["a", "b"], ["A", " b"], ["A", "B"]]),
        (pd.DataFrame, [[450, 500], ["450", "500"], [450.0, 500.0]]),
    ],
)
def test_tasks_may_spell_a_column_differently(library, headers):
    tables = {t: library(dict(zip(headers[t], X[t == SITE].T, strict=True))) for t in range(3)}
    y = {t: Y[t == SITE] for t in tables}
    found = mtml.compare(tables, y, estimator=Ridge(), cv=2)
    expected = mtml.compare({t: X[t == SITE] for t in tables}, y, estimator=Ridge(), cv=2)
    assert_allclose(found.scores["shared"], expected.scores["shared"])
    two = {t: tables[t] for t in (0, 2)}
    assert default(two, {t: y[t] > 0 for t in two}) is mtml.MultiTaskClassifier
