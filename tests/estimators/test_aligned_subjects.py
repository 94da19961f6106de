"""Subjects that several of HMTML's tasks have seen: splits, tasks with no labels, and pipelines."""

from functools import wraps

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mtml
from mtml._data.subjects import Subjects
from mtml.baselines import PerTask

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PIXELS, DIGIT = load_digits(return_X_y=True)
LEFT, RIGHT = PIXELS[:, :24], PIXELS[:, 24:]
QUICK = mtml.HMTML(4, max_iter=10, n_jobs=1)


def test_subjects_labelled_in_every_view_do_not_make_noise_predictable():
    rng = np.random.default_rng(1)
    labels = rng.permutation(np.arange(90) % 3)
    U = {name: rng.normal(size=(90, 150)) for name in "abc"}
    orders = {t: rng.permutation(90) for t in U}
    X, y = {t: U[t][orders[t]] for t in U}, {t: labels[orders[t]] for t in U}
    metric = mtml.HMTML(max_iter=10, n_jobs=1)
    result = mtml.compare(X, y, unlabeled=U, estimator=metric, cv=3, n_jobs=1)
    search = mtml.HMTMLCV(metric, gammas=[0.1], gamma_ms=[1e-4], cv=3).fit(X, y, unlabeled=U)
    assert max(result.scores["shared"][-1], search.scores_.max()) < 0.43


@pytest.mark.parametrize("form", [pd.DataFrame, np.float32, sparse.csr_array])
def test_a_subject_is_followed_through_several_sets_of_aligned_rows(form, rng):
    A, B, C = rng.normal(size=(3, 20, 4))
    order = rng.permutation(20)
    aligned = [{"a": form(A), "b": form(B)}, {"b": form(B[::-1]), "c": form(C[::-1])}]
    y = np.arange(20) % 2
    codes = Subjects.find({"a": A, "c": C[order]}, {"a": y, "c": y[order]}, aligned).labelled
    assert len(set(codes["a"])) == 20 and list(codes["a"][order]) == list(codes["c"])


def test_rounded_rows_are_matched_by_their_labels_in_one_order(rng):
    X = dict(zip("ab", rng.normal(size=(2, 20, 4)), strict=True))
    y = dict.fromkeys(X, rng.integers(3, size=20))
    codes = Subjects.find(X, y, [{t: X[t].round(2) for t in X}]).labelled
    assert len(set(codes["a"])) == 20 and list(codes["a"]) == list(codes["b"])


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
def test_a_held_out_row_is_not_among_the_aligned_rows(cv, monkeypatch):
    fits = []
    fit = mtml.HMTML.fit

    @wraps(fit)
    def noting(self, X, y, *, unlabeled=None, **params):
        fits.append(unlabeled[0]["left"].shape[0])
        return fit(self, X, y, unlabeled=unlabeled, **params)

    monkeypatch.setattr(mtml.HMTML, "fit", noting)
    X, y = {"left": LEFT[:30], "right": RIGHT[30:60]}, {"left": DIGIT[:30], "right": DIGIT[30:60]}
    aligned = {"left": LEFT[:100], "right": RIGHT[:100]}
    mtml.compare(X, y, unlabeled=aligned, estimator=QUICK, cv=cv, n_jobs=1)
    assert np.mean(fits) == 100 - 60 / 3


def test_rows_that_are_equal_by_chance_or_blank_are_not_one_subject(rng):
    flags, exact = rng.integers(2, size=(200, 5)).astype(float), rng.normal(size=(200, 5))
    exact[:50] = 0
    y = {"flags": np.arange(100) % 2, "exact": np.arange(100) % 3}
    aligned = [{"flags": flags, "exact": exact}]
    subjects = Subjects.find({"flags": flags[:100], "exact": exact[:100]}, y, aligned)
    [left] = subjects.aligned_without(np.concatenate(list(subjects.labelled.values())))
    assert len(left["flags"]) == 150


def test_a_task_with_no_labels_is_told_how_to_predict():
    aligned = {"left": LEFT[50:200], "right": RIGHT[50:200]}
    model = mtml.MultiTaskKNN(QUICK).fit(
        {"left": LEFT[:50]}, {"left": DIGIT[:50]}, unlabeled=aligned
    )
    for call in (
        lambda: model.predict(RIGHT, task="right"),
        lambda: model.predict_proba({"right": RIGHT}),
        lambda: model.add_rows(RIGHT[:5], DIGIT[:5], task="right"),
    ):
        with pytest.raises(ValueError, match=r"no labelled rows to vote.*MultiViewClassifier"):
            call()
    with pytest.raises(ValueError, match="Unknown task 'other'"):
        model.predict(RIGHT, task="other")


@pytest.mark.parametrize("step", [StandardScaler(), PCA(5)])
def test_a_plain_step_before_hmtml_is_refused_with_a_remedy_that_works(step):
    X, y = {"left": LEFT[:50], "right": RIGHT[50:100]}, {"left": DIGIT[:50], "right": DIGIT[50:100]}
    aligned = {"left": LEFT[100:300], "right": RIGHT[100:300]}
    remedy = rf"PerTask\({type(step).__name__}\(\)\)"
    with pytest.raises(ValueError, match=remedy):
        mtml.MultiTaskKNN(make_pipeline(step, QUICK)).fit(X, y, unlabeled=aligned)
    with pytest.raises(ValueError, match=remedy):
        mtml.compare(X, y, unlabeled=aligned, estimator=make_pipeline(step, QUICK))

    metric = make_pipeline(PerTask(step), QUICK)
    model = mtml.MultiTaskKNN(metric).fit(X, y, unlabeled=aligned)
    assert model.score(RIGHT[300:], DIGIT[300:], task="right") > 0.4
    assert mtml.compare(X, y, unlabeled=aligned, estimator=metric, cv=2).scores["shared"][-1] > 0.3
    with pytest.raises(ValueError, match="'right' has only unlabelled rows"):
        model.fit({"left": X["left"]}, {"left": y["left"]}, unlabeled=aligned)
