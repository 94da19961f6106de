import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtml._kernels.own_maps import penalise


@pytest.mark.parametrize(("n_tasks", "rank"), [(1, 1), (33, 5), (300, 17)])
def test_the_penalties_equal_their_formulas_at_any_thread_count(n_tasks, rank, simd_level, rng):
    R, dR, one, three = rng.standard_normal((4, n_tasks, rank, rank))
    gram, overlap = rng.standard_normal((2, rank, rank))
    ridge, tie = rng.random((2, n_tasks)) * (rng.random((2, n_tasks)) < 0.8)
    sums = [penalise(R, ridge, tie, gram, overlap, dR, *own) for own in [(one, 1), (three, 3)]]
    a, b, departure = ridge[:, None, None], tie[:, None, None], R - np.eye(rank)
    assert_array_equal(one, three)
    assert_allclose(one, dR + 2 * a * (R @ gram - overlap) + 2 * b * departure, atol=1e-12)
    expected = (a * R.mT @ R).sum(axis=0), (a * R).sum(axis=0), np.sum(b * departure**2)
    for alone, shared, truth in zip(*sums, expected, strict=True):
        assert_array_equal(alone, shared)
        assert_allclose(alone, truth, atol=1e-10)
