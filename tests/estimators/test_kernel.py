import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_circles

import mtml
from mtml._io.archive import read_archive, write_archive

X, Y = make_circles(900, noise=0.08, factor=0.5, random_state=0)
X = np.c_[X, X.std() * np.random.default_rng(0).normal(size=(900, 4))]
TASK = np.arange(900) % 3


@pytest.fixture(scope="module")
def model():
    metric = mtml.MultiTaskLMCA(kernel="rbf", n_landmarks=100)
    return metric.fit(X[:300], Y[:300], task=TASK[:300] > 0)


@pytest.mark.parametrize("make", [mtml.MultiTaskLMCA, mtml.MultiTaskNCA])
def test_one_kernel_axis_parts_rings_that_no_linear_axis_can(make):
    linear, kernel = (
        mtml.MultiTaskKNN(make(1, kernel=kernel, init="lda"))
        .fit(X[:600], Y[:600], task=TASK[:600])
        .score(X[600:], Y[600:], task=TASK[600:])
        for kernel in (None, "rbf")
    )
    assert linear < 0.8 and kernel > 0.95


def test_the_features_reproduce_the_kernel_on_the_landmarks():
    rows = X[:40]
    metric = mtml.MultiTaskLMCA(kernel="rbf", bandwidth=0.7).fit(rows, Y[:40])
    features = metric.landmark_features(rows)
    width = 0.7 * np.sqrt(np.median(pdist(rows, "sqeuclidean")))
    assert_allclose(features @ features.T, np.exp(-((cdist(rows, rows) / width) ** 2)), atol=1e-8)


@pytest.mark.parametrize("n_rows", [2, 600])
def test_every_way_to_ask_agrees(model, n_rows, tmp_path):
    rows = X[:n_rows]
    Z = model.landmark_features(rows) @ model.components_[1].T + model.offsets_[1]
    mtml.save(model, tmp_path / "model.npz")
    mtml.save(model.for_task(True), tmp_path / "map.npz")
    for found in (
        model.transform(rows, task=True),
        model.transform(sparse.csr_array(rows), task=True),
        mtml.load(tmp_path / "model.npz").transform(rows, task=True),
        mtml.load(tmp_path / "map.npz").transform(rows),
    ):
        assert_allclose(found, Z, atol=1e-8)
    metric = pickle.loads(pickle.dumps(model.get_metric(True)))
    assert metric(rows[0], rows[1]) == pytest.approx(np.linalg.norm(Z[0] - Z[1]))


def test_a_new_task_uses_the_same_landmarks(model):
    grown = pickle.loads(pickle.dumps(model)).add_task(X[300:340], Y[300:340], task=2)
    assert_array_equal(grown.transform(X, task=True), model.transform(X, task=True))
    voter = mtml.MultiTaskKNN(grown.for_task(2)).fit(X[300:340], Y[300:340])
    assert voter.score(X[600:], Y[600:]) > 0.9


def test_what_a_kernel_metric_cannot_do_is_explained(model):
    with pytest.raises(ValueError, match=r"no Mahalanobis matrix.*pair_distance"):
        model.get_mahalanobis_matrix(True)
    with pytest.raises(ValueError, match="no one weight"):
        mtml.plot.feature_usage(model)
    warm = pickle.loads(pickle.dumps(model)).set_params(warm_start=True, kernel=None)
    with pytest.raises(ValueError, match="another kernel"):
        warm.fit(X, Y)


def test_a_file_that_has_lost_its_landmarks_is_refused(model, tmp_path):
    mtml.save(model, path := tmp_path / "model.npz")
    _, content, arrays = read_archive(path, "model")
    content["object"]["state"]["landmarks"] = None
    write_archive(path, "model", content, arrays)
    with pytest.raises(ValueError, match="do not fit n_features"):
        mtml.load(path)
