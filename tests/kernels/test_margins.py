import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from mtml._kernels.links import Links
from mtml._kernels.margins import MarginSums
from tests.twins import lmca as twin

MU = 0.25


def evaluate(Z, y, targets, n_batches, n_threads, weights=None):
    pairs = np.argwhere(np.triu(y[:, None] != y)).astype(np.int32, order="C")
    sums = MarginSums(targets, 1 - MU, np.full(len(Z), MU), weights, n_threads)
    sums.begin(Z)
    for batch in np.array_split(pairs, n_batches):
        sums.add(Links(np.array_split(batch, 2), len(Z), n_threads))
    return sums.finish()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(n_rows=st.sampled_from([4, 66, 150]), rank=st.integers(1, 70), k=st.integers(1, 9))
def test_sums_equal_the_triplets_one_by_one(
    weighted, dtype, simd_level, n_threads, n_rows, rank, k
):
    rng = np.random.default_rng(rank)
    # Whole numbers make float32 exact, and ties with the margin really occur.
    Z = rng.integers(-2, 3, size=(n_rows, rank))
    y = np.append([3, 0], np.arange(n_rows - 2) % 3)
    targets, f = twin.targets(Z, y, k), cdist(Z, Z, "sqeuclidean")
    w = 1.0 + weighted * rng.integers(3, size=n_rows)
    values, weights = np.zeros(n_rows), np.zeros_like(f)
    for i, slot in np.argwhere(targets >= 0):
        j = targets[i, slot]
        hinges = np.maximum(1 + f[i, j] - f[i], 0) * (y != y[i]) * w
        values[i] += w[i] * ((1 - MU) * f[i, j] + MU * hinges.sum())
        weights[i, j] += w[i] * (1 - MU + MU * w @ (hinges > 0))
        weights[i] -= w[i] * MU * w * (hinges > 0)
    weights += weights.T

    found = evaluate(Z.astype(dtype), y, targets, 2, n_threads, w if weighted else None)

    assert_allclose(found[0], values)
    assert_allclose(found[1], 2 * (np.diag(weights.sum(axis=1)) - weights) @ Z)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rank", [1, 2, 7, 21, 63])
def test_batches_and_threads_change_no_bit(dtype, rank, simd_level, rng):
    Z, y = rng.standard_normal((500, rank)).astype(dtype), rng.integers(3, size=500)
    targets = twin.targets(Z, y, 3)
    whole, cut = evaluate(Z, y, targets, 1, 3), evaluate(Z, y, targets, 37, 1)
    assert_array_equal(whole[0], cut[0])
    assert_array_equal(whole[1], cut[1])


def test_rows_out_of_range_are_refused():
    pairs, sums = (
        np.array([[0, 2]], np.int32),
        MarginSums(np.array([[1], [0]]), 1, np.ones(2), None, 1),
    )
    sums.begin(np.eye(2))
    for n_rows in (2, 3):
        with pytest.raises(ValueError, match="A kernel needs"):
            sums.add(Links([pairs], n_rows, 1))
