"""The classifier on a few embeddings of each class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize

import mtml
from mtml._members.prototypes import member, scores
from tests.samples import embeddings

X, Y, _ = embeddings(n_classes=20, n_rows=30, n_features=64)
PLACE = np.arange(len(Y)) % 30
TEST = PLACE >= 10


def fit(n_shots, **settings):
    return mtml.MultiTaskClassifier(**settings).fit(X[n_shots > PLACE], Y[n_shots > PLACE])


@pytest.mark.parametrize("n_features", [5, 40])
def test_the_scores_are_their_definitions(n_features, rng):
    y = rng.permutation([2, 2, 2, 2, 5, 5, 5, 7])
    rows, queries = rng.standard_normal((8, n_features)), rng.standard_normal((3, n_features))
    labels = np.unique(y)
    onehot = y[:, None] == labels
    means = np.array([rows[y == c].mean(axis=0) for c in labels])
    scatter = (rows - onehot @ means).T @ (rows - onehot @ means)
    identity = np.eye(n_features)
    root = linalg.sqrtm(scatter + scores.SHRINKAGE * np.trace(scatter) / n_features * identity)
    U, Z = (normalize((own - means.mean(axis=0)) @ linalg.inv(root)) for own in (rows, queries))
    M = np.array([U[y == c].mean(axis=0) for c in labels])

    def density(z, c):
        residuals = U[y == labels[c]] - M[c]
        covariance = identity + residuals.T @ residuals / scores.SPREAD_RIDGE
        return (1 - (z - M[c]) @ linalg.solve(covariance, z - M[c])) / 2

    def regression(A, targets, sharpness, ridge):
        K, asked = (np.exp(sharpness * (B @ A.T - 1)) for B in (A, Z))
        return asked @ linalg.solve(K + ridge * np.eye(len(A)), targets)

    expected = [
        Z @ normalize(M).T,
        [[density(z, c) for c in range(3)] for z in Z],
        regression(U, 1.0 * onehot, *scores.ROW_KERNEL),
        regression(normalize(M), np.eye(3), *scores.PROTOTYPE_KERNEL),
    ]
    doubt = (1 - scores.FEW_CLASSES / 3) * (1 - scores.FEW_ROWS * 3 / 8)
    found = scores.Scorer.of(rows, y, np.ones(8))(queries)
    assert_allclose(found, doubt * np.stack(expected, axis=-1), atol=1e-8)


@pytest.mark.parametrize("n_shots", [1, 2, 5])
def test_it_is_calibrated_and_ahead_of_logistic_regression(n_shots):
    P = fit(n_shots).predict_proba(X[TEST])
    peer = LogisticRegression(C=100).fit(X[n_shots > PLACE], Y[n_shots > PLACE])
    assert log_loss(Y[TEST], P) < log_loss(Y[TEST], peer.predict_proba(X[TEST]))
    assert P.max(axis=1).mean() == pytest.approx(np.mean(P.argmax(axis=1) == Y[TEST]), abs=0.15)


def test_held_out_rows_overrule_the_usual_weights(rng):
    noise = normalize(rng.standard_normal((400, 8)))
    model = mtml.MultiTaskClassifier().fit(noise[:200], np.arange(200) // 2)
    assert model.predict_proba(noise[200:]).max(axis=1).mean() < 0.05


def test_a_loaded_model_answers_alike_and_takes_a_new_class(tmp_path, monkeypatch):
    is_first = (PLACE == 0) & (Y > 0)
    model = mtml.MultiTaskClassifier().fit(X[is_first], Y[is_first])
    expected = model.predict_proba(X)
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict_proba(X), expected)
    monkeypatch.setattr(member, "MOST_ROWS", 100)
    assert loaded.add_rows(X[~TEST], Y[~TEST]).score(X[TEST & (Y == 0)], Y[TEST & (Y == 0)]) > 0.8


def test_tasks_with_their_own_labels_keep_to_them_and_leave_each_other_alone():
    task = Y // 10
    model = mtml.MultiTaskClassifier().fit(X[PLACE < 2], Y[PLACE < 2], task=task[PLACE < 2])
    P = model.predict_proba(X, task=0)
    assert not P[:, 10:].any()
    model.add_task(X[TEST], Y[TEST], task=2)
    assert_array_equal(model.predict_proba(X, task=0), P)


def test_a_class_weight_multiplies_that_class_s_odds():
    plain, tilted = (fit(1, class_weight=w).predict_proba(X[:5]) for w in (None, {3: 4}))
    assert_allclose(tilted[:, 3] / tilted[:, 0], 4 * plain[:, 3] / plain[:, 0], rtol=1e-3)


def test_one_row_a_class_of_an_ordinary_table_is_said_not_to_be_calibrated():
    with pytest.warns(UserWarning, match="Each class has one row"):
        mtml.MultiTaskClassifier().fit(5 * X[PLACE == 0, :3], Y[PLACE == 0])
