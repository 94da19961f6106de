import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mtml._kernels.products import back_project, project
from mtml._linalg.rows import RevisitedRows, Rows


@pytest.mark.parametrize("stored", [np.float32, np.float64])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-3), (np.float64, 1e-11)])
@given(
    sizes=st.lists(st.integers(0, 230), min_size=1, max_size=3),
    width=st.integers(1, 300),
    rank=st.integers(1, 70),
)
def test_products_equal_numpy(stored, dtype, tolerance, simd_level, n_threads, sizes, width, rank):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, width)).astype(stored)
    starts = np.append(0, np.cumsum(sizes))
    rows = rng.integers(50, size=starts[-1])
    maps, W = rng.standard_normal((len(sizes), rank, width)), rng.standard_normal((len(rows), rank))

    Z = project(X, rows, X[0], starts, maps.astype(dtype), n_threads)
    G = back_project(X, rows, X[0], starts, W.astype(dtype), n_threads)

    assert Z.dtype == dtype
    for t, L in enumerate(maps):
        segment = slice(starts[t], starts[t + 1])
        centred = X[rows[segment]].astype(float) - X[0]
        assert_allclose(Z[segment], centred @ L.T, atol=tolerance)
        assert_allclose(G[t], W[segment].T @ centred, atol=tolerance)


@pytest.mark.parametrize("stored", [np.float32, np.float64])
@given(sizes=st.lists(st.integers(1, 900), min_size=1, max_size=3), width=st.integers(1, 150))
def test_a_float32_copy_of_the_rows_changes_no_bit(stored, simd_level, n_threads, sizes, width):
    rng = np.random.default_rng(width)
    X = rng.standard_normal((50, width)).astype(stored)
    starts = np.append(0, np.cumsum(sizes))
    rows = Rows(X, rng.integers(50, size=starts[-1]), X[0], n_threads)
    maps = rng.standard_normal((len(sizes), 1 + width // 4, width)).astype(np.float32)
    revisited = RevisitedRows(rows)

    Z = revisited.project_segments(maps, starts)
    G = revisited.back_project_segments(Z, starts)

    assert "_copy" in vars(revisited)
    assert_array_equal(Z, rows.project_segments(maps, starts))
    assert_array_equal(G, rows.back_project_segments(Z, starts))


def test_a_projected_row_does_not_depend_on_its_company(simd_level, rng):
    X, maps = rng.standard_normal((200, 300)), rng.standard_normal((1, 13, 300))
    together = project(X, None, None, np.array([0, 200]), maps, 1)
    assert_array_equal(project(X[57:58], None, None, np.array([0, 1]), maps, 1)[0], together[57])


@pytest.mark.parametrize(
    ("rows", "starts", "width"),
    [([0, 4], [0, 2], 3), ([-1], [0, 1], 3), ([0], [0, 2], 3), ([0], [0, 1], 2)],
)
def test_arguments_that_would_read_out_of_bounds_are_refused(rows, starts, width):
    with pytest.raises(ValueError, match="A kernel needs"):
        project(
            np.ones((4, 3)), np.array(rows), np.ones(3), np.array(starts), np.ones((1, 2, width)), 1
        )
