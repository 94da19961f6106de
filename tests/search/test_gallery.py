import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mtml
from mtml._search import gallery
from mtml._search.layout import Frame
from tests.twins import lmca as twin

PRECISIONS = st.sampled_from([np.float32, np.float64])


@pytest.mark.parametrize("direct_work", [0, 1 << 12, 1 << 40], ids=["packed", "mixed", "direct"])
@given(
    n_rows=st.sampled_from([7, 64, 65, 700]),
    n_queries=st.sampled_from([1, 4, 5, 130]),
    width=st.sampled_from([1, 3, 40]),
    k=st.integers(1, 7),
    far=st.sampled_from([0, 1e5]),
    dtypes=st.tuples(PRECISIONS, PRECISIONS),
)
def test_a_gallery_answers_as_a_full_sort_with_ties_by_index(
    direct_work, simd_level, n_threads, monkeypatch, n_rows, n_queries, width, k, far, dtypes
):
    monkeypatch.setattr(gallery, "DIRECT_WORK", direct_work)
    rng = np.random.default_rng(n_rows)
    centres = far * rng.integers(-1, 2, (3, width))
    X, Q = (
        (centres[np.arange(n) % 3] + rng.integers(-3, 4, (n, width))).astype(dtype)
        for n, dtype in zip((n_rows, n_queries), dtypes, strict=True)
    )
    found = gallery.Gallery(X, n_threads).nearest(Q, k, n_threads)
    distances, indices = twin.nearest(Q, X, k)
    assert_array_equal(found[1], indices)
    assert_allclose(found[0], distances)


@pytest.fixture
def model(rng):
    X = rng.standard_normal((24_000, 40))
    return mtml.MultiTaskKNN().fit(X, X[:, 0] > 0, task=np.arange(len(X)) % 2)


def test_a_query_packs_only_itself_after_fit_load_or_unpickling(model, tmp_path, monkeypatch, rng):
    mtml.save(model, tmp_path / "model.npz")
    models = [model, mtml.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))]
    packed, pack = [], Frame.pack
    monkeypatch.setattr(Frame, "pack", lambda *a: packed.append(len(a[1])) or pack(*a))
    query = rng.standard_normal((1, 40))
    answers = [own.kneighbors(query, task=1)[1] for own in models]
    assert packed == [1, 1, 1]
    assert_array_equal(answers[1:], answers[:2])


def test_added_rows_are_found_at_once(model, rng):
    row = rng.standard_normal((1, 40))
    model.add_rows(row, [True], task=1)
    assert model.kneighbors(row, 1, task=1)[1] == 24_000


def test_concurrent_queries_get_their_own_answers(model, rng):
    queries = [rng.standard_normal((n, 40)) for n in [1, 3, 70] * 12]

    def ask(Q):
        return model.kneighbors(Q, task=0)[1]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.vstack(list(pool.map(ask, queries))), ask(np.vstack(queries)))
