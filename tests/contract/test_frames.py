"""Frames are matched by name and by index, and ids by what they stand for."""

from datetime import date
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import mtml
from tests.samples import by_task, labelled_pairs

from .roster import TASK, X, Y

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FRAME = pd.DataFrame(X, columns=list("abcde"))
PAIRS, SIGNS = labelled_pairs(Y, TASK, 40)
METRIC = mtml.MultiTaskLMCA(max_iter=5, random_state=0)
MODELS = {
    "metric": METRIC,
    "adapter": mtml.EmbeddingAdapter(max_iter=5),
    "HMTML": mtml.HMTML(max_iter=5, random_state=0),
    "PerTask": mtml.baselines.PerTask(METRIC),
    "vote": mtml.MultiTaskKNN(METRIC, 5),
    "scaled vote": mtml.MultiTaskKNN(make_pipeline(StandardScaler(), METRIC), 5),
    "pairs": mtml.PairClassifier(METRIC, cv=2),
}


def each(*but):
    names = [name for name in MODELS if name not in but]
    return pytest.mark.parametrize("model", [MODELS[name] for name in names], ids=names)


def fit(model, X=FRAME, y=Y, task=TASK, **more):
    if isinstance(model, mtml.PairClassifier):
        more |= {"pairs": PAIRS, "pair_labels": SIGNS}
    return clone(model).fit(X, y, task=task, **more)


def answer(model, X=FRAME, task=TASK):
    if isinstance(model, mtml.PairClassifier):
        return model.decision_function(X, task, pairs=PAIRS)
    if isinstance(model, mtml.MultiTaskKNN):
        return model.kneighbors(X, task=task)[0]
    return model.transform(X, task=task)


@pytest.mark.parametrize(
    "ids",
    [
        [date(2020, 1, day) for day in (1, 2, 3)],
        pd.date_range("2020-01-01", periods=3, unit="ns"),
        pd.date_range("2020-01-01 12:00", periods=3, tz="Europe/Oslo"),
        pd.period_range("2020-01", periods=3, freq="M"),
        [UUID(int=number) for number in (5, 6, 7)],
        pd.interval_range(0.0, 1.5, 3),
        pd.interval_range(pd.Timestamp("2020-01-01"), periods=3),
    ],
    ids=["dates", "times", "zoned times", "months", "UUIDs", "intervals", "intervals of time"],
)
def test_dates_uuids_and_intervals_are_ids_and_survive_a_file(ids, tmp_path):
    task, y = (pd.Series(ids).iloc[codes].reset_index(drop=True) for codes in (TASK, Y))
    mtml.save(mtml.MultiTaskKNN(n_neighbors=1).fit(X, y, task=task), tmp_path / "model.npz")
    model = mtml.load(tmp_path / "model.npz")
    assert (model.predict(X, task=task) == y).all()
    for one in (task[0], task.to_numpy()[0], str(task[0])):
        assert model.score(X[:24], y[:24], task=one) == 1
    with pytest.raises(ValueError, match="task is missing at row 3"):
        clone(model).fit(X, y, task=task.mask(task.index == 3))


@each()
@pytest.mark.parametrize(("fitted", "asked"), [(str, int), (str, float), (int, str), (float, str)])
def test_a_task_is_known_whatever_its_type(model, fitted, asked):
    model = fit(model, task=TASK.astype(fitted))
    assert_array_equal(
        answer(model, task=TASK.astype(asked)), answer(model, task=TASK.astype(fitted))
    )
    if hasattr(model, "add_task"):
        with pytest.raises(ValueError, match="already fitted"):
            model.add_task(X, Y, task=asked(1))


def test_two_strings_are_two_tasks_and_a_number_may_not_stand_for_both():
    model = fit(mtml.MultiTaskKNN(), task=np.array(["01", "1"])[TASK])
    assert len(model.tasks_) == 2
    with pytest.raises(ValueError, match="1 could stand for any of '01', '1'"):
        model.predict(X, task=1)


@each("HMTML", "PerTask")
def test_an_unknown_task_is_told_of_unseen_tasks(model):
    with pytest.raises(ValueError, match="unseen_tasks='shared'"):
        answer(fit(model), task=7)


@each()
def test_task_may_name_a_column(model):
    table = FRAME.assign(site=np.array(["north", "south"])[TASK])
    fitted = fit(model, table, task="site")
    assert fitted.tasks_.tolist() == ["north", "south"]
    # A scaler's last digits depend on the frame's order in memory, which dropping a column changes.
    rest = table.drop(columns="site")
    assert_array_equal(answer(fitted, table, "site"), answer(fit(model, rest), rest))
    if hasattr(model, "add_task"):
        with pytest.raises(ValueError, match="the column 'site' holds 'north', 'south'"):
            fitted.add_task(table, Y, task="site")
        assert fitted.add_task(table.assign(site="west"), Y, task="site").tasks_[2] == "west"


@each("PerTask", "pairs")
def test_a_task_may_have_the_name_of_a_feature(model):
    model = fit(model, task=np.array(["a", "b"])[TASK]).add_task(FRAME, Y, task="c")
    assert_array_equal(answer(model, task="c"), answer(model, task=["c"] * 48))


@each()
@pytest.mark.parametrize("names", [list("abcde"), [450, 500, 550, 600, 650], range(5)])
def test_columns_are_matched_by_name(model, names):
    frame = pd.DataFrame(X, columns=names)
    model = fit(model, frame)
    expected = answer(model, frame)
    turned = frame.iloc[:, ::-1]
    text = {str(name): turned[name].to_numpy() for name in turned}
    for other in (turned, pl.DataFrame(text), pa.table(text)):
        assert_array_equal(answer(model, other), expected)
    if 0 not in names:
        assert_array_equal(answer(model, turned.assign(note="text")), expected)
        with pytest.raises(ValueError, match="are missing"):
            answer(model, frame.rename(columns={names[0]: 1}))


@each()
@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_polars_and_arrow_fit_as_pandas_does(model, library):
    fitted = fit(model, library({name: FRAME[name].to_numpy() for name in FRAME}))
    assert list(fitted.feature_names_in_) == list(FRAME)
    assert_allclose(answer(fitted), answer(fit(model)), atol=1e-9)


@each("scaled vote", "pairs")
def test_the_frames_of_a_dict_and_of_a_new_task_may_differ_in_order(model):
    frames = by_task(FRAME, TASK)
    fitted = fit(model, frames | {1: frames[1].iloc[:, ::-1]}, by_task(Y, TASK), None)
    expected = fit(model, frames, by_task(Y, TASK), None)
    assert_array_equal(answer(fitted), answer(expected))
    if hasattr(model, "add_task") and not isinstance(model, mtml.HMTML):
        fitted.add_task(FRAME.iloc[:, ::-1], Y, task=2)
        assert_array_equal(answer(fitted, task=2), answer(expected.add_task(X, Y, task=2), task=2))


def test_unlabelled_frames_are_matched_by_name_and_by_index():
    views = {"left": FRAME[["a", "b"]], "right": FRAME[["c", "d", "e"]]}
    turned = {"left": views["left"], "right": views["right"].iloc[::-1, ::-1]}
    first, second = (
        fit(MODELS["HMTML"], views, dict.fromkeys(views, Y), None, unlabeled=aligned)
        for aligned in (views, turned)
    )
    assert_array_equal(answer(first, FRAME, "right"), answer(second, FRAME, "right"))


def shuffled(values):
    return pd.Series(values).sample(frac=1, random_state=0)


@each()
def test_series_are_matched_by_index(model):
    weights = 1 + np.arange(48) % 4
    more = {"sample_weight": weights} if has_fit_parameter(model, "sample_weight") else {}
    found = fit(
        model, FRAME, shuffled(Y), shuffled(TASK), **{k: shuffled(v) for k, v in more.items()}
    )
    assert_array_equal(answer(found, task=shuffled(TASK)), answer(fit(model, **more)))


def test_scores_match_series_by_index():
    weights = np.arange(48.0)
    vote = fit(mtml.MultiTaskKNN(), FRAME[["d"]])
    assert vote.score(FRAME, shuffled(Y), shuffled(weights), task=TASK) == vote.score(
        FRAME, Y, weights, task=TASK
    )
    pairs = fit(mtml.PairClassifier())
    signs, weights = shuffled(SIGNS), weights[:40]
    assert pairs.score(
        FRAME, signs, shuffled(weights), task=TASK, pairs=pd.DataFrame(PAIRS)
    ) == pairs.score(FRAME, SIGNS, weights, task=TASK, pairs=PAIRS)
    turned = FRAME.iloc[:, ::-1]
    assert (
        mtml.metrics.recall_at_k(FRAME, shuffled(Y), gallery=turned, gallery_labels=shuffled(Y))
        == 1
    )


@each()
def test_a_saved_row_index_is_named_at_fit_only(model):
    table = FRAME.assign(**{"Unnamed: 0": np.arange(48)})
    with pytest.warns(UserWarning, match="'Unnamed: 0' looks like a row index"):
        model = fit(model, table)
    answer(model, table)  # any warning is an error


@each()
def test_pandas_output_for_every_transformer_changes_no_answer(model):
    expected = answer(fit(model))
    with sklearn.config_context(transform_output="pandas"):
        assert_allclose(answer(fit(model)), expected, atol=1e-9)
        assert_allclose(answer(fit(model, X), X), expected, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [*map(MODELS.get, ["metric", "adapter", "HMTML", "PerTask", "vote"]), mtml.baselines.DAMA()],
)
@pytest.mark.parametrize(
    "spell",
    [
        lambda y: y,
        lambda y: y.astype(str),
        lambda y: np.where(y < 0, np.nan, y),
        lambda y: [np.nan if label < 0 else "abc"[label] for label in y],
        lambda y: pd.Series(y, dtype="Int64").replace(-1, pd.NA)[::-1],
    ],
    ids=["-1", "-1 as text", "NaN", "NaN among words", "NA by index"],
)
def test_rows_with_no_label_are_left_out_and_counted(model, spell):
    has_label = np.arange(48) % 4 > 0
    with pytest.warns(UserWarning, match="no label") as caught:
        found = fit(model, y=spell(np.where(has_label, Y, -1)))
    assert any("12 of 48 rows" in str(warning.message) for warning in caught)
    expected = fit(model, FRAME[has_label], Y[has_label], TASK[has_label])
    assert_allclose(answer(found), answer(expected), atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*no label")
def test_minus_one_is_no_label_in_later_rows_and_may_not_be_paired():
    vote = fit(mtml.MultiTaskKNN()).add_rows(FRAME[:2] + 9, [-1, 2], task=0)
    assert vote.classes_.tolist() == [0, 1, 2]
    assert vote.kneighbors(FRAME[1:2] + 9, 1, False, task=0) == 49
    with pytest.raises(ValueError, match="name rows whose y is -1"):
        fit(MODELS["adapter"], y=np.where(np.arange(48) % 4, Y, -1), pairs=PAIRS, pair_labels=SIGNS)


@pytest.mark.parametrize("model", [mtml.SharedSubspace(loss="mlkr", max_iter=5), MODELS["vote"]])
def test_a_task_of_a_dict_may_have_no_label_at_all(model):
    tables = by_task(X, TASK)
    labels = {0: Y[TASK == 0], 1: [None] * 24}
    with pytest.warns(UserWarning, match="no label|shared metric") as caught:
        found = clone(model).fit(tables, labels)
    assert any("24 of 48 rows" in str(warning.message) for warning in caught)
    expected = clone(model).fit({0: tables[0]}, {0: labels[0]})
    assert_allclose(answer(found, X, 0), answer(expected, X, 0), atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*no label")
def test_no_step_learns_a_label_that_was_not_given():
    y = np.where(np.arange(48) % 4, Y, np.nan)
    vote = mtml.MultiTaskKNN(LinearDiscriminantAnalysis()).fit(X, y)
    expected = LinearDiscriminantAnalysis().fit(X[y == y], Y[y == y])
    assert_allclose(vote.metric_.means_, expected.means_)
    assert vote.score(X, y) == vote.score(X[y == y], Y[y == y])
    with pytest.raises(ValueError, match="y contains NaN"):
        fit(mtml.MultiTaskKNN(make_pipeline(LinearDiscriminantAnalysis(), METRIC)), y=y)
    column = mtml.TaskColumn(mtml.MultiTaskKNN(), 0).fit([[0, 1], [0, 2]], ["a", "b"])
    assert column.add_rows([[0, 3], [0, 4]], ["c", np.nan]).classes_.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("form", [pd.Series, np.asarray, list])
def test_durations_are_not_taken_for_numbers(form):
    with pytest.raises(ValueError, match=r"y holds dates or durations|y must hold a number"):
        fit(mtml.SharedSubspace(loss="mlkr"), y=form(pd.to_timedelta(X[:, 0], "h")))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_task_column_takes_any_frame_and_keeps_its_names(library, tmp_path):
    def table(task, step=1):
        columns = {"task": task} | {name: FRAME[name].to_numpy() for name in FRAME}
        return library(dict(list(columns.items())[::step]))

    steps = make_pipeline(StandardScaler(), mtml.MultiTaskKNN(n_neighbors=1))
    mtml.save(mtml.TaskColumn(steps, 0).fit(table(TASK), Y), tmp_path / "model.npz")
    model = mtml.load(tmp_path / "model.npz").add_task(table(TASK + 2, -1), Y)
    assert list(model.feature_names_in_) == ["task", *FRAME]
    assert model.score(table(TASK, -1), Y) == model.score(table(TASK + 2), Y) == 1
    assert not hasattr(clone(model), "feature_names_in_")


def test_a_task_column_matches_series_before_a_step_drops_the_index():
    steps = make_pipeline(StandardScaler(), mtml.MultiTaskKNN(n_neighbors=1))
    weights = shuffled(1.0 * (Y > 0))
    model = mtml.TaskColumn(steps).fit(FRAME.assign(task=TASK), shuffled(Y), sample_weight=weights)
    model.add_task(FRAME.assign(task=2), shuffled(Y), sample_weight=weights)
    model.add_rows(FRAME.assign(task=2), shuffled(Y), sample_weight=weights)
    for task in (TASK, 2):
        assert model.score(FRAME.assign(task=task), shuffled(Y), weights) == 1


@pytest.mark.parametrize("alias", [True, "patient"])
def test_a_task_column_forwards_routed_metadata(alias):
    class Grouped(mtml.MultiTaskKNN):
        def fit(self, X, y=None, *, task=None, groups=None):
            self.groups_ = groups
            return super().fit(X, y, task=task)

    params = dict.fromkeys({"groups", "groups" if alias is True else alias}, np.arange(48) // 6)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = make_pipeline(StandardScaler(), Grouped().set_fit_request(groups=alias))
        found = cross_validate(
            mtml.TaskColumn(steps), FRAME.assign(task=TASK), Y, cv=GroupKFold(2), params=params,
            return_estimator=True, error_score="raise",
        )  # fmt: skip
    assert [len(model.estimator_[-1].groups_) for model in found["estimator"]] == [24, 24]
