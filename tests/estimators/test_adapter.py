import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import mtml
from mtml import EmbeddingAdapter
from mtml.metrics import map_at_r, recall_at_k
from tests.samples import by_task, embeddings, labelled_pairs

X, Y, TASK = embeddings(n_tasks=2)
NEW, NEW_Y, NEW_TASK = embeddings(n_tasks=3, seed=1)  # of classes that no fit has seen
PAIRS, SIGNS = labelled_pairs(Y, TASK, 600)
MATCHES = PAIRS[SIGNS == 1]
TRIPLETS = np.column_stack(
    [MATCHES, (Y.size // 2) * TASK[MATCHES[:, 0]] + (MATCHES[:, 0] + 30) % 120]
)


@pytest.fixture(scope="module")
def model():
    return EmbeddingAdapter(8).fit(X, Y, task=TASK)


def unseen_score(model, task, as_task=None):
    rows = task == NEW_TASK
    Z = NEW[rows] if model is None else model.transform(NEW[rows], task=as_task or task)
    return map_at_r(Z, NEW_Y[rows])


@pytest.mark.parametrize(
    "given",
    [{"y": Y}, {"pairs": PAIRS, "pair_labels": SIGNS}, {"pairs": MATCHES}, {"triplets": TRIPLETS}],
    ids=["labels", "pairs", "matches", "triplets"],
)
def test_each_kind_of_supervision_helps_on_unseen_classes(given):
    assert (
        unseen_score(EmbeddingAdapter().fit(X, task=TASK, **given), 0) > unseen_score(None, 0) + 0.2
    )


def test_own_corrections_beat_one_map_and_alpha_holds_them_back():
    scores = [
        unseen_score(EmbeddingAdapter(**settings).fit(X, Y, task=TASK), 1)
        for settings in ({}, {"correction_rank": 0}, {"alpha": 1e6})
    ]
    assert 1 - scores[0] < 0.9 * (1 - scores[1])
    assert scores[2] == pytest.approx(unseen_score(None, 1), abs=0.01)


def test_every_way_to_apply_the_map_agrees(model):
    Z = model.transform(NEW, task=1)
    assert_allclose(np.linalg.norm(Z, axis=1), 1)
    assert_allclose(normalize(NEW @ model.components_[1].T), Z, atol=1e-6)
    assert_allclose(model.for_task(1).transform(7 * NEW), Z, atol=1e-6)
    distance = np.linalg.norm(Z[0] - Z[1])
    assert model.pair_distance(NEW[None, :2], task=1) == pytest.approx(distance)
    assert pickle.loads(pickle.dumps(model.get_metric(1)))(*NEW[:2]) == pytest.approx(distance)
    products = NEW[:2] @ model.get_mahalanobis_matrix(1) @ NEW[:2].T
    assert products[0, 1] / np.sqrt(products.diagonal().prod()) == pytest.approx(Z[0] @ Z[1], 1e-5)


def test_a_prefix_is_the_shorter_adapters_output(model):
    short = clone(model).set_params(n_components=3).fit(X, Y, task=TASK).transform(NEW, task=0)
    assert_allclose(normalize(model.transform(NEW, task=0)[:, :3]), short, atol=1e-5)


def test_a_correction_has_the_rank_asked_for():
    model = EmbeddingAdapter(correction_rank=2).fit(X, Y, task=TASK)
    assert np.linalg.matrix_rank(model.components_[0] - model.shared_components_, 1e-6) == 2


def test_fewer_rows_than_features_give_the_map_of_the_full_problem():
    few, y = X[:12], np.arange(12) % 2
    wide = EmbeddingAdapter(tol=1e-7).fit(few, y).transform(few)
    turned = few @ np.linalg.svd(few, full_matrices=False)[2].T
    narrow = EmbeddingAdapter(tol=1e-7).fit(turned, y).transform(turned)
    assert np.abs(wide @ wide.T - few @ few.T).max() > 0.1
    assert_allclose(wide @ wide.T, narrow @ narrow.T, atol=5e-3)


def test_mapped_queries_find_their_documents_in_an_index_that_is_left_alone(rng):
    documents = normalize(rng.standard_normal((400, 12)))
    queries = documents @ np.linalg.qr(rng.standard_normal((12, 12)))[0] + 0.3 * documents
    rows, matches = np.vstack([queries[:300], documents[:300]]), np.arange(600).reshape(2, -1).T
    model = EmbeddingAdapter(adapt="queries").fit(rows, pairs=matches)
    Z, ids = model.transform(queries[300:]), np.arange(100)
    assert recall_at_k(queries[300:], ids, documents[300:], ids) < 0.2
    assert recall_at_k(Z, ids, documents[300:], ids) > 0.95
    distances = model.pair_distance(np.stack([queries[300:], documents[300:]], axis=1))
    assert_allclose(distances, np.linalg.norm(Z - documents[300:], axis=1))
    assert model.get_metric()(queries[300], documents[300]) == pytest.approx(distances[0])


def test_a_loaded_model_adds_a_task_and_leaves_the_others(tmp_path):
    model = EmbeddingAdapter(unseen_tasks="shared").fit(X, Y, task=TASK)
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz")
    more, y, task = embeddings(n_tasks=3, seed=2)
    loaded.add_task(more[task == 2], y[task == 2], task=2)
    assert_array_equal(loaded.transform(X, task=TASK), model.transform(X, task=TASK))
    assert unseen_score(loaded, 2) > unseen_score(model, 2) + 0.05 > unseen_score(None, 2) + 0.1
    mtml.save(loaded.for_task(2), tmp_path / "map.npz")
    plain = mtml.load(tmp_path / "map.npz")
    assert_allclose(plain.transform(NEW), loaded.transform(NEW, task=2), atol=1e-6)


def test_every_form_of_input_and_any_thread_count_give_one_map(model):
    Z = model.transform(X, task=TASK)
    assert_array_equal(clone(model).set_params(n_jobs=1).fit_transform(X, Y, task=TASK), Z)
    keyed = clone(model).fit_transform(by_task(X, TASK), by_task(Y, TASK))
    assert_allclose(keyed[1], Z[TASK == 1], atol=1e-5)
    column = mtml.TaskColumn(make_pipeline(clone(model)), -1)
    assert_array_equal(column.fit_transform(np.column_stack([X, TASK]), Y), Z)
    scaled = clone(model).fit_transform(X * np.logspace(-30, 30, len(X))[:, None], Y, task=TASK)
    assert_allclose(scaled @ scaled.T, Z @ Z.T, atol=0.02)


def test_half_precision_on_disk_is_never_copied_whole(tmp_path):
    rows, y, _ = embeddings(n_classes=600, n_rows=100, n_features=256)
    np.save(tmp_path / "rows.npy", rows.astype(np.float16))
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    tracemalloc.start()
    model = EmbeddingAdapter(batch_size=128, tol=0.3, n_jobs=1).fit(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * mapped.size
    assert model.transform(mapped[:5]).dtype == np.float32


def test_a_row_of_zeros_is_refused_by_its_number(model):
    rows = X * (np.arange(len(X)) != 17)[:, None]
    for call in (clone(model).fit, lambda X, y: model.transform(X, task=0)):
        with pytest.raises(ValueError, match="Row 17 of X is all zeros"):
            call(rows, Y)


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"adapt": "queries", "n_components": 3}, X, "Leave n_components out"),
        ({"adapt": "documents"}, X, "adapt must be one of"),
        ({"n_components": 25}, X, "from 1 to 24"),
        ({"alpha": 0}, X, "above 0"),
        ({"correction_rank": -1}, X, "correction_rank"),
        ({"batch_size": 2}, X, "batch_size"),
    ],
)
def test_bad_settings_and_rows_are_refused(settings, rows, message):
    with pytest.raises(ValueError, match=message):
        EmbeddingAdapter(**settings).fit(rows, Y)


def test_the_classifier_adapts_unit_rows_and_does_not_rescale_their_columns(tmp_path):
    train = np.arange(len(Y)) % 2 == 0
    model = mtml.MultiTaskClassifier().fit(X[train], Y[train], task=TASK[train])
    assert "adapter, unit" in model.summary()
    assert "scaled" not in model.summary()
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz").add_task(X[:120], Y[:120], task=9)
    assert loaded.score(X[~train], Y[~train], task=TASK[~train]) > 0.9
    assert np.isfinite(loaded.predict_proba(np.array([[0.0], [np.nan]]) * X[:2], task=0)).all()


def test_rows_that_flag_one_category_each_are_no_embeddings():
    flags = np.eye(4)[np.arange(40) % 4]
    assert "unit" not in mtml.MultiTaskClassifier().fit(flags, np.arange(40) % 2).summary()


def test_rows_of_a_new_class_are_unfamiliar_to_the_classifier():
    is_known = Y[:120] < 8
    train = is_known & (np.arange(120) % 2 == 0)
    model = mtml.MultiTaskClassifier().fit(X[:120][train], Y[:120][train])
    assert roc_auc_score(is_known[1::2], model.score_samples(X[1:120:2])) > 0.8


def test_sparse_rows_get_the_error_that_scikit_learn_expects():
    with pytest.raises(TypeError, match="is sparse"):
        EmbeddingAdapter().fit(sparse.csr_array(X), Y)
