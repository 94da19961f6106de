"""Properties of every metric, on seeded random problems."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import ortho_group

import mtml
from mtml._kernels import simd
from tests.samples import related_tasks

from .roster import (
    NOT_METRICS,
    answer,
    assert_same_geometry,
    configured,
    each,
    each_metric,
    embed,
    fit,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
few = settings(max_examples=3)
seeds = given(seed=st.integers(0, 10_000))
# These shuffle rows or folds by position, so another order is another seed.
SHUFFLING = ("RDML",)


def problem(seed):
    X, y, task = related_tasks(2, 30, 4, seed=seed)
    # Overlapping classes give the unregularised losses a definite minimum.
    return X + 0.5 * np.roll(X, 2, axis=1), y, task, np.random.default_rng(seed)


def steady(estimator):
    """A few steps: rounding has not yet been amplified, so fits must agree closely."""
    return configured(estimator, max_iter=5, gamma_m=0)


def assert_close(Z, other, task):
    assert_same_geometry(Z, other, task, tolerance=1e-3)


@each_metric(but=SHUFFLING)
@few
@seeds
def test_row_order_task_order_and_label_names_do_not_matter(estimator, seed):
    X, y, task, rng = problem(seed)
    order, names = rng.permutation(len(y)), rng.permutation(["u", "v", "w"])
    moved = embed(steady(estimator), X[order], names[y[order]], 1 - task[order])
    assert_close(moved, embed(steady(estimator), X, y, task)[order], task[order])


@each(lambda estimator: type(estimator).__name__ in NOT_METRICS)
def test_row_order_does_not_matter(estimator):
    X, y, task, rng = problem(0)
    order = rng.permutation(len(y))
    moved = embed(steady(estimator), X[order], y[order], task[order])
    assert_close(moved, embed(steady(estimator), X, y, task)[order], task[order])


@each_metric()
@few
@seeds
def test_rotating_and_translating_the_features_does_not_matter(estimator, seed):
    X, y, task, rng = problem(seed)
    rotation = ortho_group.rvs(4, random_state=rng)
    if isinstance(estimator, mtml.MultiTaskDiagonal):
        rotation = rng.permutation(np.diag([1, -1, 1, -1]))
    moved = X @ rotation + 100 * rng.standard_normal(4)
    assert_close(
        embed(steady(estimator), moved, y, task), embed(steady(estimator), X, y, task), task
    )


@each_metric()
@few
@seeds
def test_sparse_rows_and_every_simd_level_agree(estimator, seed):
    X, y, task, _ = problem(seed)
    expected, widest = embed(steady(estimator), X, y, task), simd.level()
    assert_close(embed(steady(estimator), sparse.csr_array(X), y, task), expected, task)
    try:
        for level in simd.levels():
            simd.set_level(level)
            assert_close(embed(steady(estimator), X, y, task), expected, task)
    finally:
        simd.set_level(widest)


@each_metric(lambda estimator: hasattr(estimator, "get_mahalanobis_matrix"), but=("rbf",))
@few
@seeds
def test_each_metric_is_symmetric_and_positive_semi_definite(estimator, seed):
    X, y, task, _ = problem(seed)
    model = fit(steady(estimator), X, y, task)
    last = model.tasks_[-1]
    M, delta = model.get_mahalanobis_matrix(last), X[0] - X[1]
    assert_allclose(M, M.T)
    assert np.linalg.eigvalsh(M).min() >= -1e-12 * M.max()
    assert_allclose(model.pair_distance([X[:2], X[1::-1]], last), np.sqrt(delta @ M @ delta))
    assert_array_equal(model.for_task(last).transform(X), model.transform(X, last))


@each()
@few
@seeds
def test_saving_and_loading_changes_nothing(estimator, seed, tmp_path):
    X, y, task, _ = problem(seed)
    model = fit(steady(estimator), X, y, task)
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz")
    assert (repr(loaded), vars(loaded).keys()) == (repr(model), vars(model).keys())
    assert_array_equal(*(answer(m, X, task) for m in (model, loaded)))
