import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtml._kernels.pairs import add_pair_gradient, pair_distances
from mtml._linalg.rows import Rows
from mtml._linalg.scatter import pair_scatter


@pytest.mark.parametrize("width", [1, 7, 16, 37])
def test_distances_gradient_and_scatter_equal_sums_over_pairs(width, simd_level, n_threads, rng):
    Z = rng.standard_normal((90, width))
    pairs, weights = rng.integers(90, size=(5000, 2)), rng.standard_normal(5000)
    deltas = Z[pairs[:, 0]] - Z[pairs[:, 1]]
    expected = np.ones_like(Z)
    np.add.at(expected, pairs[:, 0], 2 * weights[:, None] * deltas)
    np.add.at(expected, pairs[:, 1], -2 * weights[:, None] * deltas)

    gradient = np.ones_like(Z)
    add_pair_gradient(Z, pairs, weights, gradient, n_threads)
    scatter = pair_scatter(Rows(Z, np.arange(90), Z[3], n_threads), pairs, weights)

    assert_allclose(pair_distances(Z, pairs, n_threads), (deltas**2).sum(axis=1))
    assert_allclose(gradient, expected, atol=1e-10)
    assert_allclose(scatter, np.einsum("p,pi,pj->ij", weights, deltas, deltas), atol=1e-9)


def test_an_index_out_of_range_is_refused():
    with pytest.raises(ValueError, match="in range"):
        pair_distances(np.ones((3, 2)), np.array([[0, 3]]), 1)
