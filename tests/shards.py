"""A loss on real shards, for tests that look below the estimators."""

import warnings

import numpy as np

from mtml._data.reading import read_rows
from mtml._data.supervision import SideInformation
from mtml._fit.shard import ShardSettings
from mtml._fit.threads import ThreadBackend
from mtml._fit.training import read_training_tasks
from mtml._subspace.maps import SubspaceMaps
from mtml.losses import Request
from mtml.losses._lmca import LargeMargin

MU = 0.3
TASK_WEIGHTS = np.array([1.0, 2.5])
EXACT = Request()
ESTIMATE = Request(exact=False)
NEW_STEP = Request(exact=False, renew=True)


def shards_of(X, y, task, n_threads, k=2, mu=MU, loss=None, sampling=None, **side):
    backend = ThreadBackend(read_rows(X, task), n_threads)
    loss = loss or LargeMargin(mu)
    weights = dict(zip(backend.data.ids, TASK_WEIGHTS, strict=False))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        tasks = read_training_tasks(backend.data, SideInformation(y, **side), loss, weights)
        return backend.shards(tasks, ShardSettings(loss, k, sampling), None)


class DataTerm:
    """The tasks' weighted loss, as a function of L0 and R."""

    def __init__(self, *arguments, **options):
        self.shards = shards_of(*arguments, **options)

    def evaluate(self, L0, R, request=EXACT):
        return self.shards.evaluate(SubspaceMaps(L0, R), request)

    def __call__(self, L0, R, request=EXACT):
        found = self.evaluate(L0, R, request)
        return found.value, *found.gradient


def as_function(evaluate):
    """From an objective that takes requests, a plain ``x -> (value, gradient)``."""

    def function(x):
        found = evaluate(x, EXACT)
        return found.value, found.gradient

    return function
