"""Ctrl-C is heard inside the kernels, and not only between them."""

import signal
import time
from contextlib import contextmanager

import numpy as np
import pytest

import mtml

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def blur(n_rows, n_features):
    """Rows so close that no pair can be skipped."""
    X = 1e-3 * np.random.default_rng(0).standard_normal((n_rows, n_features))
    return X, np.arange(n_rows) % 2


def search(X, y):
    mtml.MultiTaskKNN(n_jobs=1).fit(X, y).predict(X)


ONE_EVALUATION = {"max_iter": 0, "n_jobs": 1}
# Each job spends most of its time in one kernel.
JOBS = {
    "impostors": (mtml.LMNN(init="identity", **ONE_EVALUATION).fit, 12_000, 2),
    "softmax": (mtml.NCA(init="identity", **ONE_EVALUATION).fit, 12_000, 2),
    "hinge": (mtml.HMTML(max_pairs=None, **ONE_EVALUATION).fit, 20_000, 2),
    "neighbours": (search, 20_000, 64),
}


@contextmanager
def ticking(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("name", JOBS)
def test_signals_are_handled_all_through_a_long_kernel(name):
    job, *shape = JOBS[name]
    X, y = blur(*shape)
    heard = [time.thread_time()]
    with ticking(lambda *_: heard.append(time.thread_time())):
        job(X, y)
    heard.append(time.thread_time())
    # A share of the job's own CPU time, so the machine's speed and load do not matter.
    assert np.diff(heard).max() < 0.25 * (heard[-1] - heard[0])


@pytest.mark.parametrize("name", JOBS)
def test_ctrl_c_inside_a_kernel_ends_the_job(name):
    job, *shape = JOBS[name]
    X, y = blur(*shape)
    ticks = []

    def interrupt(signum, frame):
        ticks.append(frame.f_code.co_name)
        if ticks.count("batches") == 5:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ticking(interrupt):
        job(X, y)
