"""Whole fits on awkward data, with every shortcut of a large fit turned on."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from mtml import MultiTaskLMCA
from mtml._search import working_set
from tests.twins import lmca as twin

DISTORTIONS = {
    "none": lambda X, task: X,
    "duplicates": lambda X, task: np.sign(X),
    "all equal": lambda X, task: 0 * X,
    "tiny": lambda X, task: X * 1e-100,
    "huge": lambda X, task: X * 1e100,
    "tasks far apart": lambda X, task: X + 1e5 * task[:, None],
    "an outlier": lambda X, task: X * np.append(1e4, np.ones(len(X) - 1))[:, None],
    "mixed units": lambda X, task: X * np.logspace(-3, 3, X.shape[1]),
    "float32": lambda X, task: X.astype(np.float32),
    "sparse": lambda X, task: sparse.csr_array(X * (X > 0)),
}


def loss(L, X, y, k):
    targets, Z = twin.targets(X, y, k), (X - X[-1]) @ L.T
    f, (i, slots) = cdist(Z, Z, "sqeuclidean"), np.nonzero(targets >= 0)
    near = f[i, targets[i, slots]]
    return (near.sum() + np.maximum(1 + near[:, None] - f[i], 0)[y[i, None] != y].sum()) / 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("distortion", DISTORTIONS)
@settings(max_examples=10)
@given(
    n_rows=st.sampled_from([70, 150]),
    n_tasks=st.integers(1, 2),
    n_classes=st.sampled_from([2, 5, 30]),
    width=st.sampled_from([1, 3, 40]),
    k=st.integers(1, 6),
    seed=st.integers(0, 999),
)
def test_the_last_value_is_exact_and_threads_change_no_bit(
    distortion, n_rows, n_tasks, n_classes, width, k, seed
):
    rng, task = np.random.default_rng(seed), np.repeat(np.arange(n_tasks), n_rows)
    y = rng.integers(n_classes, size=len(task))
    X = rng.standard_normal((len(y), width)) + rng.standard_normal((n_classes, width))[y]
    X, rank = DISTORTIONS[distortion](X, task), 1 + seed % width
    options = {"n_neighbors": k, "alpha": 0, "coupling": 0, "max_iter": 12}
    with mock.patch.object(working_set, "LEAST_ROWS", 0):
        one, three = (MultiTaskLMCA(rank, n_jobs=n, **options).fit(X, y, task=task) for n in (1, 3))

    assert_array_equal(one.shared_components_, three.shared_components_)
    X = X.toarray() if sparse.issparse(X) else X.astype(float)
    exact = sum(loss(L, X[task == t], y[task == t], k) for t, L in enumerate(one.components_))
    assert_allclose(one.history_["objective"][-1], exact, rtol=1e-6, atol=1e-9)
    assert exact <= one.history_["objective"][0] * (1 + 1e-6)
