import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtml._kernels.vectors import add_and_dot


@pytest.mark.parametrize("size", [1, 9, 2048, 100_003])
def test_add_and_dot_equals_numpy_with_the_same_bits_at_any_thread_count(size, rng):
    q, x, y = rng.standard_normal((3, size))
    one, three = q.copy(), q.copy()
    dot = add_and_dot(one, 0.3, x, y, 1)
    assert dot == add_and_dot(three, 0.3, x, y, 3)
    assert_array_equal(one, three)
    assert_allclose(one, q + 0.3 * x, atol=1e-15)
    assert_allclose(dot, (q + 0.3 * x) @ y, atol=1e-10)
