import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

import mtml
from tests.samples import related_tasks

X, Y, TASK = related_tasks(2, 30, 3)
TABLE = pd.DataFrame(X, columns=list("abc")).assign(site=TASK, kind=["p", "q", "r", "p"] * 15)
TABLE.loc[::7, "a"] = np.nan
FILLED = (SimpleImputer(add_indicator=True), ["a"])
FRONTS = {
    "one-hot, and the rest": make_column_transformer(
        FILLED,
        (preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=2), ["kind"]),
        remainder="passthrough",
    ),
    "ordinal, by type": make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include=np.number)),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OrdinalEncoder()),
            make_column_selector(dtype_exclude="number"),
        ),
    ),
    "target": make_column_transformer(FILLED, (preprocessing.TargetEncoder(), ["kind"])),
    "Nystroem, by slice": make_column_transformer((Nystroem(n_components=9), slice(1, 3))),
    "an index of names": make_column_transformer(("passthrough", TABLE.columns[1:3])),
}


@pytest.mark.parametrize("name", FRONTS)
def test_a_pipeline_that_prepares_a_table_is_saved_whole(name, tmp_path):
    model = mtml.TaskColumn(make_pipeline(FRONTS[name], mtml.MultiTaskLMCA()), "site").fit(TABLE, Y)
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz")
    assert_array_equal(loaded.transform(TABLE), model.transform(TABLE))
    assert loaded.fit(TABLE, Y).transform(TABLE).shape == model.transform(TABLE).shape


def test_an_imputer_from_an_earlier_scikit_learn_still_transforms(tmp_path):
    imputer = SimpleImputer().fit(TABLE[["a"]])
    expected = imputer.transform(TABLE[["a"]])
    vars(imputer).pop("_fill_dtype", None)  # which 1.6 does not set
    mtml.save(imputer, tmp_path / "model.npz")
    assert_array_equal(mtml.load(tmp_path / "model.npz").transform(TABLE[["a"]]), expected)


def test_a_step_that_holds_a_function_is_refused(tmp_path):
    with pytest.raises(TypeError, match=r"FunctionTransformer\.func holds a ufunc"):
        mtml.save(preprocessing.FunctionTransformer(np.log1p), tmp_path / "model.npz")


def test_compare_takes_the_weights_of_tasks_by_name():
    metric = mtml.MultiTaskLMCA(task_weights={0: 1, 1: 3})
    result = mtml.compare(X, Y, task=TASK, estimator=metric, cv=2, shared_labels=True)
    assert result.to_frame()["shared"].min() > 0.4
