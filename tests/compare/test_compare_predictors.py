"""`compare` on predictors, plain estimators and numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import mtml
from tests.predictors.tables import as_labels, clinic
from tests.samples import by_task, related_tasks

X, Y, TASK = related_tasks(3, 30, 4)
TABLE, VALUE, SITE = clinic(90)
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
KEYS = ["Euclidean", "per task", "pooled", "shared", "trivial", "linear"]


def test_a_plain_regressor_scores_what_scikit_learn_finds():
    y = X[:, 0] + TASK
    result = mtml.compare(X, y, task=TASK, estimator=Ridge(), cv=FOLDS, shared_labels=True)
    assert (list(result.scores), result.scoring) == (KEYS, "r2")
    alone, guessed = np.empty((2, 90))
    for train, test in FOLDS:
        for task in range(3):
            own, asked = train[TASK[train] == task], test[TASK[test] == task]
            alone[asked] = Ridge().fit(X[own], y[own]).predict(X[asked])
            guessed[asked] = y[own].mean()
    expected = {
        "per task": alone,
        "trivial": guessed,
        "pooled": cross_val_predict(Ridge(), X, y, cv=FOLDS),
        "shared": cross_val_predict(Ridge(), np.hstack([X, np.eye(3)[TASK]]), y, cv=FOLDS),
    }
    for name, found in expected.items():
        scores = [r2_score(y[t == TASK], found[t == TASK]) for t in range(3)]
        assert_allclose(result.scores[name], [*scores, np.mean(scores)])


@pytest.mark.parametrize("y", [VALUE, as_labels(VALUE)], ids=["numbers", "classes"])
def test_a_table_as_it_comes_gets_a_predictor(y):
    result = mtml.compare(TABLE, y, task=SITE, cv=FOLDS)
    model = mtml.TaskColumn(getattr(mtml, result.estimator)(), "site")
    found = cross_val_predict(model, TABLE.assign(site=SITE), y, cv=FOLDS)[SITE == "bergen"]
    truth = y[SITE == "bergen"]
    expected = r2_score(truth, found) if y is VALUE else np.mean(truth == found)
    assert result.scores["shared"][0] == pytest.approx(expected)


def test_tables_in_a_dict_may_lack_columns():
    tables = by_task(TABLE, SITE)
    tables["oslo"] = tables["oslo"].drop(columns="ward")
    result = mtml.compare(
        tables, by_task(VALUE, SITE), cv=2, groups=by_task(np.arange(90) // 6, SITE)
    )
    assert result.scores["shared"][-1] > 0.4


def test_it_says_whether_the_estimator_is_needed(rng):
    table, task = rng.standard_normal((600, 6)), np.arange(600) % 3
    metric = mtml.MultiTaskLMCA()
    flat = mtml.compare(table, table.sum(axis=1) > 0, task=task, estimator=metric, cv=3)
    assert "MultiTaskLMCA is not needed here. It loses to a pooled linear model" in str(flat)
    curved = mtml.compare(table, np.abs(table[:, 0]) > 0.7, task=task, estimator=metric, cv=3)
    assert curved.advice.startswith("MultiTaskLMCA beats")
    frame = curved.to_frame()
    gain = (
        frame.loc["(mean)", "shared"]
        - frame.loc["(mean)", ["trivial", "linear", "Euclidean"]].max()
    )
    assert curved.over_simple[0] == pytest.approx(gain)


def test_the_interval_does_not_depend_on_the_unit_of_y():
    small, large = (
        mtml.compare(
            X, unit * X[:, 0], task=TASK, estimator=Ridge(), scoring="neg_mean_absolute_error"
        )
        for unit in (1e-6, 1.0)
    )
    assert_allclose(1e6 * small.low, large.low)


@pytest.mark.parametrize("estimator", [SVC(), PCA(3), mtml.LMNN()], ids=repr)
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.coo_array])
def test_plain_estimators_need_no_probabilities(estimator, form):
    if form is sparse.coo_array and isinstance(estimator, SVC):
        form = sparse.csr_matrix
    result = mtml.compare(form(X), Y, task=TASK, estimator=estimator, cv=FOLDS)
    assert result.scores["per task"][-1] > result.scores["trivial"][-1] + 0.3


def test_a_pipeline_may_take_free_text():
    notes = TABLE.assign(note=[f"visit {i}: {word}" for i, word in enumerate(as_labels(VALUE))])
    model = make_pipeline(
        make_column_transformer((CountVectorizer(), "note")), LogisticRegression()
    )
    result = mtml.compare(notes, VALUE > 0, task=SITE, estimator=model, scoring="roc_auc", cv=3)
    assert result.scores["shared"][-1] == 1


def test_a_metric_of_numbers_is_scored_by_its_neighbours():
    metric = mtml.MultiTaskDiagonal(loss="mlkr")
    result = mtml.compare(X, np.sin(X[:, 0]), task=TASK, estimator=metric, cv=FOLDS)
    assert result.scores["shared"][-1] > result.scores["Euclidean"][-1] + 0.1


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (SVC(), {"scoring": "neg_log_loss"}, "needs probabilities, which SVC"),
        (SVC(), {"unlabeled": by_task(X, TASK)}, "unlabeled is for HMTML"),
        (mtml.TaskColumn(SVC()), {}, "inside the TaskColumn"),
        (KFold(), {}, "got KFold"),
    ],
)
def test_what_cannot_be_compared_is_refused(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        mtml.compare(X, Y, task=TASK, estimator=estimator, **options)
