import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mtml._linalg.matrices import row_hashes


def twin(X):
    bits = X.astype(float).view(np.uint64)
    bits = bits + np.arange(1, X.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return (bits * (X != 0)).sum(axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_hashes_equal_their_twin_in_any_storage(dtype, form, n_threads, rng):
    X = np.round(rng.standard_normal((3000, 21)))  # holds 0 and -0
    X[5] = 0
    assert_array_equal(row_hashes(form(X.astype(dtype)), n_threads), twin(X))


def test_rows_that_differ_by_a_sign_or_an_order_have_different_hashes():
    X = np.array(list(np.ndindex(*[5] * 8)), dtype=float) - 2
    assert len(np.unique(row_hashes(X, 2))) == len(X)
