"""Input that must be refused, with its cause named."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from mtml import EmbeddingAdapter
from mtml.baselines import PerTask, Pooled
from tests.samples import by_task

from .roster import (
    OF_VIEWS,
    PREDICTORS,
    TASK,
    X,
    Y,
    configured,
    each,
    each_metric,
    fit,
    has,
    routed,
    takes_tasks,
)


def planted(values, value, at=(7, 2)):
    values = np.array(values, dtype=object if np.ndim(values) == 1 else None)
    values[at] = value
    return values


@each(but=PREDICTORS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": planted(X, np.nan)}, "NaN at row 7, column 2"),
        ({"X": sparse.csc_array(planted(X, np.nan))}, "NaN at row 7, column 2"),
        ({"X": pd.DataFrame(planted(X, np.nan), columns=list("abcde")).astype("Float64")}, "'c'"),
        ({"X": planted(X, -np.inf)}, "infinity at row 7, column 2"),
        ({"X": planted(X, 1e200)}, "row 7, column 2, whose square overflows"),
        ({"X": planted(X, 1e25).astype(np.float32)}, "overflows float32"),
        ({"X": X * 1e-200}, "underflows"),
        ({"X": np.ma.masked_greater(X, 2)}, "masked"),
        ({"X": X[:0], "y": Y[:0], "task": TASK[:0]}, "0 sample"),
        ({"X": [X[:24], X[24:]]}, "list of matrices"),
        ({"y": Y[1:]}, "there are 48 rows"),
        ({"y": [None] * 48}, "y is missing"),
        ({"y": planted(Y, "one", 4)}, "mixes strings and numbers"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.eye(3)[Y]}, "one_task_per_label|rows cannot have tasks too"),
        ({"y": None}, "requires y"),
    ],
)
def test_bad_training_data(estimator, arguments, message):
    if np.ndim(arguments.get("y")) == 2 and isinstance(estimator, EmbeddingAdapter):
        pytest.skip("It takes several labels a row, with tasks too.")
    with pytest.raises(ValueError, match=message):
        fit(estimator, **arguments)


@each_metric(but=("NCA",))  # it warns and keeps its start, as the tools that it replaces do
def test_one_class(estimator):
    with pytest.raises(ValueError, match="one class"):
        fit(estimator, y=Y * 0)


@each(takes_tasks)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": TASK[1:]}, "task has shape"),
        ({"task": planted(TASK, None, 9)}, "task is missing at row 9"),
        ({"task": planted(TASK, np.nan, 9).astype(float)}, "task is missing at row 9"),
        ({"X": by_task(X, TASK), "y": by_task(Y, TASK + 1), "task": None}, "keys of y"),
        ({"X": by_task(X, TASK), "task": None}, "both be dicts"),
        ({"X": by_task(X, TASK), "y": by_task(Y, TASK)}, "Leave task= out"),
    ],
)
def test_bad_task_ids(estimator, arguments, message):
    if "X" in arguments and type(estimator).__name__ in OF_VIEWS:
        message = "dict of views"
    with pytest.raises(ValueError, match=message):
        fit(estimator, **arguments)


@each(takes_tasks)
def test_a_missing_or_unknown_task_after_a_fit_with_several(estimator):
    model = fit(estimator)
    ask = getattr(model, "transform", None) or model.predict
    with pytest.raises(ValueError, match="needs task="):
        ask(X)
    with pytest.raises(ValueError, match="Unknown task '7'"):
        ask(X, task="7")


@each(but=PREDICTORS)
def test_columns_that_differ_from_those_at_fit(estimator):
    table = pd.DataFrame(X, columns=list("abcde"))
    model = fit(estimator, table)
    for other, message in [
        (X[:, :4], "has 4 features"),
        (table.rename(columns={"b": "B"}), r"\['b'\] are missing and \['B'\] are new"),
        (planted(X, np.nan), "NaN at row 7"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.transform(other, **routed(model, TASK))


@each()
def test_use_before_fit(estimator):
    with pytest.raises(NotFittedError):
        getattr(clone(estimator), "transform" if hasattr(estimator, "transform") else "predict")(X)


BAD_PARAMETERS = {
    "n_components": [0, 2.5, "all"],
    "n_neighbors": [0, None],
    "max_iter": [-1],
    "tol": [-1, np.nan],
    "alpha": [-1, np.inf],
    "gamma": [-1],
    "sigma": [0],
    "margin": [2],
    "max_features": [0],
    "whiten": ["yes"],
    "coupling": [-1],
    "push_weight": [0, 1.5],
    "regularization": [1, -0.1],
    "task_weights": ["equal", {5: 1}],
    "init": ["PCA?", np.ones((2, 9)), np.zeros((5, 5))],
    "solver": ["adam"],
    "n_jobs": [0, 10**6],
    "callback": [3],
}


@each(lambda estimator: any(has(name)(estimator) for name in BAD_PARAMETERS))
def test_parameters_out_of_range(estimator):
    for name in filter(lambda name: has(name)(estimator), BAD_PARAMETERS):
        for value in BAD_PARAMETERS[name]:
            if isinstance(value, dict) and isinstance(estimator, PerTask | Pooled):
                continue  # their clones see one task, so weights by name do not apply
            with pytest.raises(ValueError, match=name):
                fit(configured(estimator, **{name: value}))


@each_metric(but=("MultiTaskDiagonal", "rbf"))  # they need more rows to run out
def test_a_job_that_cannot_fit_in_memory_says_how_much_it_needs(estimator):
    wide = sparse.csr_array((X[:, 0], (np.arange(48), np.arange(48))), shape=(48, 2_000_000))
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB"):
        fit(configured(estimator, n_components=None, max_features=None), wide)
