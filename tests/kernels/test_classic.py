import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mtml._kernels.bregman import project
from mtml._kernels.dual_averaging import take_steps
from tests.twins import classic as twin


@pytest.mark.parametrize("width", [1, 7, 33])
@pytest.mark.parametrize("gamma", [0.5, np.inf])
def test_bregman_projections_match_the_twin(width, gamma, simd_level):
    rng = np.random.default_rng(0)
    deltas = rng.normal(size=(20, width))
    deltas[3] = 0
    signs = rng.choice([-1.0, 1.0], 20)
    found = np.eye(width), np.zeros(20), width * (1 - signs / 2)
    for _ in range(3):
        expected = twin.bregman_pass(found[0], deltas, signs, *found[1:], gamma)
        project(found[0], deltas, signs, *found[1:], 1 / gamma)
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours, theirs, rtol=1e-7, atol=1e-10)
    assert found[1].any()


@given(st.integers(1, 40), st.integers(1, 5), st.integers(0, 100))
def test_dual_averaging_matches_the_twin_however_the_steps_are_cut(n_basis, batch_size, seed):
    rng = np.random.default_rng(seed)
    P = rng.integers(-8, 9, size=(12, n_basis)).astype(np.float32)  # their gaps are exact
    batches = rng.integers(12, size=(30, batch_size, 3))
    state = np.zeros((3, n_basis))
    take_steps(P, 0.01, batches[:11], 0, state, 1e-3, 0.7, 1e-3)
    take_steps(P, 0.01, batches[11:], 11, state, 1e-3, 0.7, 1e-3)
    expected = twin.dual_averaging(0.1 * P.astype(float), batches, 1e-3, 0.7, 1e-3)
    assert_allclose(state[0], expected, atol=1e-9)


def test_shapes_and_indices_are_checked():
    with pytest.raises(ValueError, match="square M"):
        project(np.eye(2), np.ones((1, 3)), np.ones(1), np.ones(1), np.ones(1), 1)
    with pytest.raises(ValueError, match="in range"):
        take_steps(np.ones((2, 1), "f"), 1, np.full((1, 1, 3), 2), 0, np.zeros((3, 1)), 0, 1, 1)
