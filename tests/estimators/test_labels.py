"""Several labels for each row: each column of y is a task over the same X."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import mtml
from mtml._fit import samples
from mtml._linalg.rows import RepeatedRows

NAMES = ["wet", "cold", "dark"]
SHORT = {"callback": lambda step: step.n_iter == 6}


def labelled(n_rows=60, n_features=8, gaps=0.2):
    """Each label is the sign of one narrow column."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    X[:, 3:] *= 2
    Y = np.where(rng.random((n_rows, 3)) < gaps, np.nan, X[:, :3] > 0)
    return X, Y


X, Y = labelled()
FRAME = pd.DataFrame(Y, columns=NAMES)


def assert_same_as_stacked(model, X, Y, weights=None):
    task, row = np.nonzero(~np.isnan(Y.T))
    stacked = clone(model).fit(
        X[row], Y[row, task], task=task, sample_weight=None if weights is None else weights[row]
    )
    model = clone(model).fit(X, Y, sample_weight=weights)
    assert model.n_iter_ > 2
    assert_allclose(model.history_["objective"], stacked.history_["objective"], rtol=1e-5)
    for t in range(Y.shape[1]):
        assert_allclose(model.transform(X, task=t), stacked.transform(X, task=t), atol=1e-3)
    return model


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("rank", [2, 5])  # each takes its own route through the maps
@pytest.mark.parametrize("learner", [mtml.MultiTaskLMCA, mtml.MultiTaskNCA])
def test_the_fit_is_that_of_a_stacked_copy(learner, rank, form):
    assert_same_as_stacked(learner(rank, **SHORT), form(X), Y)


def test_so_it_is_with_weights_copies_numbers_a_kernel_and_large_classes():
    twice = np.arange(80) % len(X)
    model = mtml.MultiTaskLMCA(3, **SHORT)
    assert_same_as_stacked(model, X[twice], Y[twice], np.arange(80) % 4)
    assert_same_as_stacked(mtml.SharedSubspace(3, loss="mlkr", **SHORT), X, X[:, :3] + 0 * Y)
    assert_same_as_stacked(clone(model).set_params(kernel="rbf", n_landmarks=20), X, Y)
    assert_same_as_stacked(model, *labelled(1500))


def test_so_it_is_on_samples(monkeypatch):
    monkeypatch.setattr(samples, "LEAST_TASK_ROWS", 30)
    monkeypatch.setattr(mtml.losses.Loss, "sample_rows", 60)
    model = assert_same_as_stacked(mtml.MultiTaskLMCA(2, tol=0.01), *labelled(400))
    assert model.history_["n_samples"][-1] > model.history_["n_samples"][0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_repeated_rows_multiply_as_their_copies_do(form, rng, n_threads):
    index = rng.integers(5, len(X), size=200)
    rows = RepeatedRows(form(X), index, X[0], n_threads)
    L, W = rng.standard_normal((3, 8)), rng.standard_normal((200, 3))
    assert_allclose(rows.take(np.arange(200)), X[index] - X[0])
    assert_allclose(rows.project(L), (X[index] - X[0]) @ L.T, atol=1e-12)
    assert_allclose(rows.back_project(W), W.T @ (X[index] - X[0]), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_more_labels_make_no_more_copies_of_the_rows(form, rng):
    wide = rng.standard_normal((300, 1100))
    matrix, peaks = form(wide), []
    for n_labels in (8, 14):
        tracemalloc.start()
        mtml.MultiTaskNCA(2, callback=lambda step: True).fit(matrix, wide[:, :n_labels] > 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 2 * wide.nbytes


@pytest.mark.parametrize(
    "y",
    [
        FRAME,
        FRAME[::-1],
        FRAME.astype("boolean"),
        FRAME.map({0: "no", 1: "yes"}.get),
        FRAME.assign(wet=2 * FRAME.wet - 1),
        pl.from_pandas(FRAME),
        pa.table(FRAME),
    ],
    ids=["pandas", "by index", "nullable", "words", "signs", "polars", "arrow"],
)
def test_a_frame_names_the_tasks(y):
    table = pd.DataFrame(X).add_prefix("x")
    model = mtml.MultiTaskLMCA(3, **SHORT).fit(table, y)
    plain = mtml.MultiTaskLMCA(3, **SHORT).fit(X, Y)
    assert model.tasks_.tolist() == sorted(NAMES)
    for t, name in enumerate(NAMES):
        assert_allclose(model.transform(table, task=name), plain.transform(X, task=t), atol=1e-7)


def test_sparse_labels_and_lists_are_read_as_an_array():
    full = np.nan_to_num(Y)
    fits = [mtml.MultiTaskNCA(2).fit(X, y) for y in (full, sparse.csr_array(full), full.tolist())]
    for other in fits[1:]:
        assert_array_equal(other.shared_components_, fits[0].shared_components_)


def test_without_a_task_a_saved_model_gives_the_shared_space_until_it_is_refitted(tmp_path):
    fitted = mtml.MultiTaskNCA(3).fit(X, FRAME)
    mtml.save(fitted, tmp_path / "model.npz")
    model = mtml.load(tmp_path / "model.npz")
    assert_array_equal(model.transform(X, task="wet"), fitted.transform(X, task="wet"))
    Z = model.transform(X)
    assert_allclose(Z - Z[0], (X - X[0]) @ fitted.shared_components_.T, atol=1e-12)
    with pytest.raises(ValueError, match="Unknown task 'dry'"):
        model.transform(X, task="dry")
    assert "dry" in model.add_task(X, X[:, 0] < 0, task="dry").tasks_
    with pytest.raises(ValueError, match="needs task="):
        model.fit(X, X[:, 0] > 0, task=np.arange(len(X)) % 2).transform(X)


def test_the_shared_space_helps_a_vote_on_all_labels_in_a_pipeline():
    X, Y = labelled(300, gaps=0)
    pipeline = make_pipeline(mtml.MultiTaskNCA(), KNeighborsClassifier())
    learned, plain = (cross_val_score(m, X, Y, cv=2).mean() for m in (pipeline, pipeline[-1]))
    assert learned > plain + 0.2


def test_an_outlier_is_named_once_and_an_empty_label_gets_the_shared_metric():
    wild = X.copy()
    wild[7] = -999
    with pytest.warns(UserWarning, match=r"are in row 7 of X\. "):
        mtml.MultiTaskLMCA().fit(wild, np.nan_to_num(Y))
    with pytest.warns(UserWarning, match="Task 'dark' .* gets the shared metric"):
        model = mtml.MultiTaskLMCA().fit(X, FRAME.assign(dark=None))
    assert_allclose(model.transform(X, task="dark"), model.transform(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": np.arange(60) % 2}, "rows cannot have tasks too"),
        ({"X": {"a": X}, "y": {"a": Y}}, "rows cannot have tasks too"),
        ({"triplets": [[0, 1, 2]]}, "which of them it is for"),
        ({"y": Y[1:]}, "59 rows, but there are 60"),
        ({"y": Y * np.nan}, "missing .* in every row"),
        ({"y": FRAME.assign(wet=X[:, 0])}, r"y\['wet'\] looks continuous"),
        ({"y": FRAME.set_axis(["a", "a", "b"], axis=1)}, "'a' twice"),
        ({"y": FRAME.set_axis(["a", 1, "b"], axis=1)}, "header of y mixes"),
    ],
)
def test_what_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        mtml.MultiTaskLMCA().fit(**{"X": X, "y": Y, **arguments})
