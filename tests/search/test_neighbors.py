import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mtml._search import neighbors
from tests.twins import lmca as twin

FORMS = {"float64": np.float64, "float32": np.float32, "sparse": sparse.csr_array}


@pytest.mark.parametrize("form", FORMS)
@given(
    n_rows=st.sampled_from([7, 63, 65, 600, 1300]),
    width=st.sampled_from([1, 3, 40]),
    k=st.integers(1, 7),
    offset=st.sampled_from([0, 1e5]),
)
def test_nearest_rows_equal_a_full_sort_with_ties_by_index(
    form, simd_level, n_threads, n_rows, width, k, offset
):
    rng = np.random.default_rng(n_rows)
    X, Q = (offset + rng.integers(-3, 4, size=(n, width)) for n in (n_rows, n_rows // 2))
    found = neighbors.nearest_rows(FORMS[form](Q * 1.0), FORMS[form](X * 1.0), k, n_threads)
    distances, indices = twin.nearest(Q, X, k)
    assert_array_equal(found[1], indices)
    assert_allclose(found[0], distances)


@pytest.mark.parametrize("form", FORMS)
def test_targets_equal_the_twin_for_classes_of_every_size(
    form, simd_level, n_threads, rng, monkeypatch
):
    monkeypatch.setattr(neighbors, "PACKED_VALUES", 500)
    sizes = [1, 2, 3, 50, 97, 400]
    y = rng.permutation(np.repeat(np.arange(6), sizes))
    X = rng.integers(-3, 4, size=(len(y), 4)).astype(float)
    rows, starts = np.argsort(y, kind="stable"), np.append(0, np.cumsum(sizes))
    positions = neighbors.nearest_in_groups(FORMS[form](X), rows, starts, 3, n_threads)[1]
    assert_array_equal(np.where(positions < 0, -1, rows[positions]), twin.targets(X, y, 3)[rows])


def test_a_query_far_beyond_the_gallery_gets_its_true_neighbour(rng):
    X = 1e-12 * rng.standard_normal((200, 1))
    assert neighbors.nearest_rows(np.array([[1e-2]]), X, 1, 1)[1][0, 0] == X.argmax()
    assert neighbors.nearest_rows(np.array([[1e30]]), X, 1, 1)[1][0, 0] >= 0


@pytest.mark.parametrize("share_present", [1, 0.4])
def test_sparse_rows_beside_a_column_of_unix_times_find_their_true_neighbours(
    share_present, n_threads, rng
):
    times = (1.7e9 + 600 * rng.random(400)) * (rng.random(400) < share_present)
    X = np.column_stack([np.eye(20)[rng.integers(20, size=400)], rng.normal(size=400), times])
    Q, gallery = sparse.csr_array(X[300:]), sparse.csr_array(X[:300])
    distances, indices = neighbors.nearest_rows(Q, gallery, 3, n_threads)
    assert_array_equal(indices, twin.nearest(X[300:], X[:300], 3)[1])
    assert_allclose(distances, twin.nearest(X[300:], X[:300], 3)[0])
