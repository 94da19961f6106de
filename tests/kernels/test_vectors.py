import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtml._kernels.vectors import add_and_dot, combined, divide_rows, dot


@pytest.mark.parametrize("size", [1, 9, 2048, 100_003])
def test_add_and_dot_equals_numpy_with_the_same_bits_at_any_thread_count(size, rng):
    q, x, y = rng.standard_normal((3, size))
    one, three = q.copy(), q.copy()
    found = add_and_dot(one, 0.3, x, y, 1)
    assert found == add_and_dot(three, 0.3, x, y, 3)
    assert_array_equal(one, three)
    assert_allclose(one, q + 0.3 * x, atol=1e-15)
    assert_allclose(found, (q + 0.3 * x) @ y, atol=1e-10)


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (3001, 33)])
def test_the_other_operations_equal_numpys(shape, n_threads, rng):
    X, Y, out = rng.standard_normal((3, *shape))
    x, y = X.ravel(), Y.ravel()
    assert dot(x, y, n_threads) == dot(x, y, 1)
    assert_allclose(dot(x, y, n_threads), x @ y, atol=1e-10)
    assert_allclose(combined(0.3, x, -2, y, n_threads), 0.3 * x - 2 * y, atol=1e-14)
    divide_rows(X, Y[:, 0].copy(), out, n_threads)
    assert_array_equal(out, X / Y[:, :1])
