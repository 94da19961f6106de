"""Threads, forks, interrupts and limits on iterations."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController, threadpool_info

from mtml import _threads
from mtml._kernels import simd
from tests.samples import related_tasks

from .roster import (
    PREDICTORS,
    TASK,
    X,
    Y,
    configured,
    each,
    each_metric,
    embed,
    fit,
    has,
    routed,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
LARGE = related_tasks(n_tasks=2, n_rows=900, n_features=40)


def embed_large(estimator, n_jobs):
    return embed(configured(estimator, n_jobs=n_jobs, max_iter=4), *LARGE)


@each(but=PREDICTORS)
def test_the_thread_count_does_not_change_a_bit(estimator):
    assert_array_equal(embed_large(estimator, 1), embed_large(estimator, 3))


@each()
def test_fits_in_two_threads_agree_and_restore_blas(estimator):
    before = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(embed, [estimator] * 4))
    assert_array_equal(results[0], results[3])
    assert threadpool_info()[: len(before)] == before


def test_a_blas_that_is_limited_through_openmp_does_not_limit_the_kernels(monkeypatch):
    openmp = ThreadpoolController().select(user_api="openmp")
    monkeypatch.setattr(_threads, "_controller", lambda: openmp)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    with openmp.limit(limits=3), _threads.serial_blas():
        assert (simd.openmp_threads(), _threads.thread_count(None)) == (1, 3)


def test_a_variable_that_openmp_never_read_does_not_lift_the_quota(monkeypatch):
    monkeypatch.setattr(_threads, "_available_cores", lambda: 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as a LocalCluster does
    with ThreadpoolController().select(user_api="openmp").limit(limits=64):
        assert _threads.thread_count(None) == 2


@each_metric()
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent_has(estimator):
    expected = embed_large(estimator, 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(embed_large, (estimator, 2)).get(60), expected)


@each(has("max_iter"))
def test_reaching_max_iter_warns(estimator):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        fit(configured(estimator, max_iter=1))


@each(lambda estimator: "callback" in estimator.get_params())
def test_an_interrupted_fit_leaves_the_earlier_model_intact(estimator):
    def interrupt(*record):
        raise KeyboardInterrupt

    model = fit(estimator)
    before = model.transform(X, **routed(model, TASK))
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callback=interrupt).fit(X[:, :3], Y, **routed(model, TASK + 5))
    assert_array_equal(model.transform(X, **routed(model, TASK)), before)
