import warnings

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtml
from mtml._compare import running
from mtml._compare.intervals import half_widths
from tests.samples import aligned_views, by_task, related_tasks

X, Y, TASK = related_tasks(8, 15, 20)
pytestmark = pytest.mark.filterwarnings("ignore:.*(single row|one class):UserWarning")


def test_it_finds_that_sharing_helps_and_its_scores_are_those_of_cross_validation():
    folds = mtml.TaskStratifiedKFold(3, task=TASK, random_state=0)
    result = mtml.compare(
        X, Y, task=TASK, estimator=mtml.MultiTaskLMCA(), cv=folds, shared_labels=True
    )
    model = mtml.TaskColumn(mtml.MultiTaskKNN(mtml.MultiTaskLMCA(), 1), 0)
    right = cross_val_predict(model, np.column_stack([TASK, X]), Y, cv=folds) == Y
    frame = result.to_frame()
    assert_allclose(frame["shared"], [*right.reshape(8, -1).mean(axis=1), right.mean()])
    assert frame.loc["(mean)", "verdict"] == "better"
    assert list(frame)[1:5] == ["Euclidean", "per task", "pooled", "shared"]
    assert str(result).splitlines()[-1].endswith("better")


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc_ovr"])
def test_it_takes_dicts_scorers_groups_and_pipelines(scoring):
    model = make_pipeline(StandardScaler(), mtml.MultiTaskKNN(mtml.MultiTaskNCA(), 3))
    groups = by_task(np.arange(120) % 15, TASK)
    result = mtml.compare(
        by_task(X, TASK), by_task(Y, TASK), estimator=model, scoring=scoring, groups=groups, cv=3
    )
    assert result.scores["shared"][-1] > result.scores["Euclidean"][-1]
    assert np.isfinite(result.low).all()


def test_tasks_with_different_columns_are_compared_and_tuned_through_hmtml():
    (X, y), U = aligned_views(32), aligned_views(500, seed=1)[0]
    assert mtml.compare(X, y, unlabeled=U, cv=3).difference[-1] > 0.03
    folds = mtml.TaskStratifiedKFold(3, random_state=0)
    search = GridSearchCV(
        mtml.MultiTaskKNN(mtml.HMTML(), 1),
        {"metric__inferred_weight": [0, 1]},
        cv=folds,
        scoring="f1_macro",
    )
    assert search.fit(*mtml.stack_tasks(X, y), unlabeled=U).best_params_ == {
        "metric__inferred_weight": 1
    }


def test_false_alarms_are_rare_when_labels_are_noise(rng):
    verdicts = []
    for _ in range(10):
        task = np.repeat(np.arange(12), rng.integers(6, 31, 12))
        X, y = rng.standard_normal((len(task), 5)), rng.integers(2, size=len(task))
        verdicts += list(
            mtml.compare(X, y, task=task, cv=3, estimator=mtml.MultiTaskLMCA(tol=1e-2)).verdicts
        )
    assert np.mean(np.array(verdicts) != "unclear") <= 0.05


@pytest.mark.parametrize("n_rows", [8, 30, 300])
def test_the_interval_holds_its_level_and_still_finds_real_gains(n_rows, rng):
    def alarms(gain):
        changes = rng.choice([1, -1, 0], 400 * n_rows, p=[0.2 + gain, 0.2, 0.6 - gain])
        tasks = np.split(np.arange(len(changes)), 400)
        widths = half_widths(lambda rows: changes[rows].mean(), tasks, np.arange(len(changes)) % 20)
        return np.mean(np.abs(changes[tasks].mean(axis=1)) > widths[:-1])

    assert alarms(0) <= 0.07
    assert alarms(0.55) > (0.05 if n_rows == 8 else 0.8)


def test_folds_spread_tiny_classes_and_keep_groups_whole(rng):
    y, groups = np.where(np.arange(120) % 15 < 2, 9, Y), rng.integers(25, size=120)
    splitter = mtml.TaskStratifiedKFold(5, task=TASK, random_state=0)
    counts = [
        np.bincount(10 * TASK[test] + y[test], minlength=80) for _, test in splitter.split(X, y)
    ]
    assert np.ptp(counts, axis=0).max() == 1
    splits = list(splitter.split(X, y, groups))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), range(120))


def test_a_task_is_never_dropped_silently():
    with pytest.raises(ValueError, match="No step of the estimator takes a task"):
        mtml.TaskColumn(make_pipeline(StandardScaler(), mtml.LMNN()), 0).fit(
            np.column_stack([TASK, X]), Y
        )
    result = mtml.compare(X, Y, task=np.append(TASK[1:], 9), estimator=mtml.MultiTaskLMCA(), cv=2)
    assert (result.tasks[-1], result.n_rows[-2]) == (9, 0)
    assert "leaves out 1 of 9 tasks" in str(result)
    with pytest.raises(ValueError, match="needs the tasks"):
        next(mtml.TaskStratifiedKFold().split(X, Y))


class Counted(StandardScaler):
    n_fits = 0

    def fit(self, X, y=None):
        Counted.n_fits += 1
        warnings.warn(f"fitted from {X[0, 0]:.3f} to {X.sum():.3f}", RuntimeWarning, stacklevel=1)
        return super().fit(X)


def test_earlier_steps_are_fitted_once_a_fold_and_workers_change_no_score(monkeypatch):
    model, scores = make_pipeline(Counted(), mtml.MultiTaskLMCA()), []
    monkeypatch.setattr(running, "STARTING_SECONDS", 0)
    for n_jobs, n_fits_here in (1, 3), (2, 1):
        monkeypatch.setattr(Counted, "n_fits", 0)
        with pytest.warns(RuntimeWarning) as caught:
            scores.append(
                mtml.compare(X, Y, task=TASK, estimator=model, cv=3, n_jobs=n_jobs).scores
            )
        assert Counted.n_fits == n_fits_here
        assert "".join(str(own.message) for own in caught).count("fitted from") == 3
    get_reusable_executor().shutdown()
    np.testing.assert_equal(*scores)
