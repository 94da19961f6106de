import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mtml._linalg.segments import task_of_rows
from mtml._search.impostors import ImpostorSearch
from tests.twins import lmca as twin


def candidates(Z, labels, starts, reach, n_threads, prune=True):
    batches = list(
        ImpostorSearch(labels, task_of_rows(starts), n_threads, prune=prune).sweep(Z, reach)
    )
    return np.concatenate([np.empty((0, 2), int), *batches])


def rechecked(pairs, Z, reach):
    within = ((Z[pairs[:, 0]] - Z[pairs[:, 1]]) ** 2).sum(axis=1) < reach[pairs].max(axis=1)
    found = np.sort(pairs[within], axis=1).tolist()
    assert len(found) == len(set(map(tuple, found)))
    return set(map(tuple, found))


@given(
    sizes=st.lists(st.sampled_from([2, 63, 64, 65, 129, 700, 1100]), min_size=1, max_size=2),
    width=st.sampled_from([1, 2, 5, 33, 40]),
    n_classes=st.sampled_from([2, 3, 50]),
    far=st.sampled_from([0, 3, 1e4, 1e7]),
    seed=st.integers(0, 99),
)
def test_pruned_and_unpruned_sweeps_find_exactly_the_pairs_within_reach(
    simd_level, n_threads, sizes, width, n_classes, far, seed
):
    rng = np.random.default_rng(seed)
    tasks = np.repeat(np.arange(len(sizes)), sizes)
    labels = tasks * n_classes + rng.integers(n_classes, size=len(tasks))
    # Integer coordinates make distances exact, so ties with the reach really occur.
    Z = rng.integers(-1, 2, size=(len(tasks), width)).astype(float)
    Z[:, 0] += rng.integers(-20, 20, size=len(Z))
    Z += far * rng.integers(-1, 2, size=(4, width))[rng.integers(4, size=len(Z))]
    reach = rng.integers(0, width + 3, size=len(Z)).astype(float)
    labels[1], Z[1], reach[1] = (labels[0] + 1) % n_classes, Z[0], 1
    expected = twin.impostors(Z, labels, tasks, reach)
    assert expected

    for prune in (True, False):
        pairs = candidates(Z, labels, np.append(0, np.cumsum(sizes)), reach, n_threads, prune)
        assert rechecked(pairs, Z, reach) == expected


@given(width=st.sampled_from([16, 17, 32, 129]), seed=st.integers(0, 99))
def test_rounding_to_int16_loses_no_pair_at_the_edge_of_reach(simd_level, width, seed):
    rng = np.random.default_rng(seed)
    # Equal columns round the same way, so their errors add up. A lone one fills an int16.
    shapes = np.vstack([np.ones(width), rng.choice([-1, 1], size=(2, width)), np.eye(width)[-1]])
    Z = shapes[rng.integers(4, size=150)] * rng.uniform(-50, 50, size=(150, 1))
    Z = np.vstack([Z, Z * 1.001, np.zeros((1, width))])
    labels = np.append(np.arange(300) // 150, 2)
    reach = np.append(((Z[:150] - Z[150:300]) ** 2).sum(axis=1) * (1 + 1e-9), np.zeros(151))

    found = rechecked(candidates(Z, labels, [0, 301], reach, 1), Z, reach)

    assert found >= {(row, row + 150) for row in range(150)}


@pytest.mark.parametrize(("width", "radius"), [(3, 0.3), (19, 15.0)])
@pytest.mark.parametrize("scale", [1e-25, 1e-16, 1, 1e14, 1e25])
def test_rows_beyond_the_range_of_float32_lose_no_pair(scale, width, radius, simd_level, rng):
    Z, labels = scale * rng.standard_normal((300, width)), rng.integers(2, size=300)
    reach = np.full(300, radius * scale**2)
    found = rechecked(candidates(Z, labels, [0, 300], reach, 1), Z, reach)
    assert found == twin.impostors(Z, labels, labels * 0, reach) != set()


@pytest.mark.parametrize(("width", "radius"), [(4, 1.0), (32, 40.0)])
def test_the_screen_lets_few_pairs_through_that_are_out_of_reach(width, radius, simd_level, rng):
    Z, labels = rng.standard_normal((900, width)), rng.integers(3, size=900)
    reach = np.full(900, radius)
    pairs = candidates(Z, labels, [0, 900], reach, 1)
    assert len(pairs) <= 1.01 * len(rechecked(pairs, Z, reach))


def test_dense_hits_come_in_bounded_batches_in_one_order_at_any_thread_count(rng):
    Z, labels, reach = rng.random((2500, 2)), rng.integers(2, size=2500), np.full(2500, 9.0)
    batches = list(ImpostorSearch(labels, labels * 0, 1).sweep(Z, reach))
    assert sum(map(len, batches)) == np.prod(np.bincount(labels))
    assert max(map(len, batches)) < 400_000
    assert_array_equal(np.concatenate(batches), candidates(Z, labels, [0, 2500], reach, 3))
