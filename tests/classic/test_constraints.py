import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mtml.classic.constraints import Constraints, wrap_pairs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LABELS = st.lists(st.integers(-1, 3), max_size=30).map(lambda y: np.array([0, 0, 1, *y]))


@given(LABELS, st.integers(1, 50))
def test_pairs_are_distinct_and_of_their_kind_and_a_shortfall_is_told(y, count):
    with warnings.catch_warnings(record=True, action="always") as caught:
        a, b, c, d = Constraints(y).positive_negative_pairs(count, random_state=0)
    assert (y[a] == y[b]).all() and (a != b).all() and (y[c] != y[d]).all()
    assert y[np.r_[a, b, c, d]].min() >= 0
    for first, second in (a, b), (c, d):
        assert 0 < len(set(zip(first, second, strict=True))) == len(first) <= count
    assert len(caught) == (len(a) < count) + (len(c) < count)


@given(LABELS, st.integers(1, 4), st.integers(1, 4))
def test_triplets_join_each_labelled_row_to_its_nearest_of_both_kinds(y, k_genuine, k_impostor):
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    expected = set()
    for i in np.flatnonzero(y >= 0):
        order = np.argsort(cdist(X[[i]], X)[0])[1:]
        genuine = order[y[order] == y[i]][:k_genuine]
        impostors = order[(y[order] != y[i]) & (y[order] >= 0)][:k_impostor]
        expected |= {(i, j, other) for j in genuine for other in impostors}
    found = Constraints(y).generate_knntriplets(X, k_genuine, k_impostor)
    assert sorted(map(tuple, found)) == sorted(expected)


@given(LABELS, st.integers(1, 8))
def test_chunks_have_their_size_and_one_known_class(y, count):
    chunks = Constraints(y).chunks(count, 2, random_state=0)
    assert chunks.max() + 1 == min(count, np.sum(np.bincount(y[y >= 0]) // 2))
    for chunk in range(chunks.max() + 1):
        first, second = y[chunks == chunk]
        assert first == second >= 0


def test_wrapped_pairs_are_the_points_with_their_labels():
    X, y = np.arange(12.0).reshape(6, 2), np.repeat([0, 1], 3)
    pairs, labels = wrap_pairs(X, Constraints(y).positive_negative_pairs(4, random_state=0))
    assert pairs.shape == (8, 2, 2)
    assert list(labels) == list(np.where((pairs[:, 0, 0] < 6) == (pairs[:, 1, 0] < 6), 1, -1))


@pytest.mark.parametrize(("k", "name"), [((3, 1), "k_genuine=3"), ((1, 4), "k_impostor=4")])
def test_lowering_k_warns(k, name):
    with pytest.warns(UserWarning, match=name):
        Constraints([0, 0, 0, 1, 1, 1]).generate_knntriplets(np.arange(6.0)[:, None], *k)
