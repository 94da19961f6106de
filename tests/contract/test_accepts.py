"""Awkward input that must work."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist

import mtml

from .roster import (
    TASK,
    X,
    Y,
    assert_same_geometry,
    each,
    each_metric,
    embed,
    fit,
    takes_tasks,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
# These ignore the task of a row while they learn.
TASK_AGNOSTIC = ("Pooled",)


def user_warnings(job):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = job()
    return result, [str(w.message) for w in caught if w.category is UserWarning]


@each()
def test_classes_of_three_rows_need_no_fewer_neighbours(estimator):
    rows = np.flatnonzero((np.arange(48) % 24 < 9) & (Y < 2))
    assert pdist(embed(estimator, X[rows], Y[rows], TASK[rows])).max() > 0


@each_metric()
def test_classes_with_one_row_give_one_warning_that_counts_them(estimator):
    y = Y.copy()
    y[[0, 1, 2]] = 7, 8, 9
    _, messages = user_warnings(lambda: embed(estimator, y=y))
    # HMTML's loss has no targets, so such a row is no exception there.
    assert len(messages) == (0 if isinstance(estimator, mtml.HMTML | mtml.HMTMLCV) else 1)
    assert all("3 classes have a single row" in message for message in messages)


@each_metric(takes_tasks, but=TASK_AGNOSTIC)
def test_a_task_with_one_class_or_one_row_is_fitted_with_one_warning(estimator):
    task = TASK.copy()
    task[[0, 3, 6]], task[1] = 5, 6
    model, messages = user_warnings(lambda: fit(estimator, task=task))
    assert len(messages) == 1
    assert "Task 5, 6 has only one class" in messages[0]
    assert pdist(model.transform(X, task=6)).min() > 0
    if hasattr(model, "shared_components_"):
        assert_array_equal(model.components_[2], model.shared_components_)


@each_metric()
def test_distant_blobs_do_not_collapse_the_metric(estimator):
    Z = embed(estimator, X + 1e3 * (Y == 0)[:, None], Y == 0)
    assert np.linalg.norm(Z[0] - Z[1]) > 0.1


@each(but=("EmbeddingAdapter",))
@pytest.mark.parametrize(
    "awkward",
    [
        pytest.param(X[np.arange(48) // 4], id="duplicates with different labels"),
        pytest.param(X[Y], id="every class one repeated row"),
        pytest.param(X[:, :1], id="one feature"),
        pytest.param(np.column_stack([np.full(48, 7.0), X]), id="constant column"),
        pytest.param(np.column_stack([X, X[:, 0] - 2 * X[:, 1]]), id="collinear columns"),
        pytest.param(np.ones_like(X), id="all rows equal"),
        pytest.param(np.zeros_like(X), id="all zeros"),
    ],
)
def test_degenerate_features_give_a_finite_metric(estimator, awkward):
    assert len(embed(estimator, awkward)) == len(X)


@each_metric()
@pytest.mark.parametrize("moved", [X * 1e-6, X * 1e6, X + 1e6], ids=["tiny", "huge", "shifted"])
def test_the_unit_and_origin_do_not_change_the_neighbours(estimator, moved):
    Z, expected = embed(estimator, moved), embed(estimator)
    assert_same_geometry(Z * pdist(expected[:24]).mean() / pdist(Z[:24]).mean(), expected)


@each_metric()
def test_a_column_in_other_units_is_handled_or_warned_about(estimator):
    Z, messages = user_warnings(lambda: embed(estimator, X * [1, 1, 1, 1e6, 1]))
    if not any("Column 3" in m and "StandardScaler" in m for m in messages):
        assert_same_geometry(Z, embed(estimator))


@each(but=("MultiTaskRegressor", "MultiViewRegressor"))
@pytest.mark.parametrize(
    "rename",
    [
        pytest.param(lambda ids: np.array(["a", "b", "c"])[ids], id="strings"),
        pytest.param(lambda ids: [f"site {i}" for i in ids], id="list"),
        pytest.param(lambda ids: ids.astype(bool), id="booleans"),
        pytest.param(lambda ids: pd.Categorical.from_codes(ids, ["x", "y", "z"]), id="categorical"),
        pytest.param(lambda ids: pd.Series(ids - 9, dtype="Int64"), id="negative, nullable"),
        pytest.param(lambda ids: [2**70 + int(i) for i in ids], id="huge"),
        pytest.param(lambda ids: ids * 1.0, id="whole floats"),
    ],
)
def test_ids_of_any_kind_act_as_small_integers(estimator, rename):
    y = np.minimum(Y, 1)
    assert_array_equal(embed(estimator, X, rename(y), rename(TASK)), embed(estimator, X, y))


def read_only(values, folder):
    np.save(folder / "X.npy", values)
    return np.load(folder / "X.npy", mmap_mode="r")


@each()
@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(lambda X, _: np.asfortranarray(X), id="Fortran"),
        pytest.param(lambda X, _: np.repeat(X, 2, axis=1)[:, ::2], id="strided"),
        pytest.param(read_only, id="memory-mapped"),
        pytest.param(lambda X, _: X.astype(np.uint8), id="uint8"),
        pytest.param(lambda X, _: X.astype(">f8"), id="big-endian"),
        pytest.param(lambda X, _: X.tolist(), id="lists"),
        pytest.param(lambda X, _: pd.DataFrame(X, np.arange(48)[::-1]), id="shuffled index"),
        pytest.param(lambda X, _: pd.DataFrame(X).astype("Int64"), id="nullable"),
    ],
)
def test_storage_does_not_matter(estimator, stored, tmp_path):
    values = np.round(128 + 20 * X)
    assert_array_equal(embed(estimator, stored(values, tmp_path)), embed(estimator, values))


@each(but=("EmbeddingAdapter",))
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.dok_array])
def test_sparse_rows_act_as_dense_ones(estimator, form):
    values = np.where(np.abs(X) > 0.4, X, 0)
    values[5] = 0
    assert_same_geometry(embed(estimator, form(values)), embed(estimator, values))


@each_metric()
def test_float32_stays_float32_and_inputs_are_not_modified(estimator):
    values, y, task = X.astype(np.float32), Y.copy(), TASK.copy()
    assert embed(estimator, values, y, task).dtype == np.float32
    assert_array_equal(
        np.column_stack([values, y, task]), np.column_stack([X.astype("f"), Y, TASK])
    )
