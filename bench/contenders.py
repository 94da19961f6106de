"""Runs one learner on a saved job, in a process of its own, and saves its map and its cost.

Each function imports its library and returns the fit to be timed.
"""

import sys
import time
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .measure import elsewhere, measure

Fit = Callable[[], np.ndarray]
N_NEIGHBORS, N_ITERATIONS = 3, 30


def mtml_lmnn(X: np.ndarray, y: np.ndarray, start: np.ndarray, threads: int) -> Fit:
    from mtml import LMNN

    model = LMNN(
        init=start, alpha=0, n_neighbors=N_NEIGHBORS, max_iter=N_ITERATIONS, tol=0, n_jobs=threads
    )
    return lambda: model.fit(X, y).components_


def mtml_default(X: np.ndarray, y: np.ndarray, start: np.ndarray, threads: int) -> Fit:
    from mtml import LMNN

    return lambda: LMNN(n_components=len(start), n_jobs=threads).fit(X, y).components_


def pylmnn(X: np.ndarray, y: np.ndarray, start: np.ndarray, threads: int) -> Fit:
    # PyLMNN 1.6.4 imports GPyOpt for a feature that is not used here, and predates
    # the removal of np.int and of two-dimensional starts in SciPy.
    stub: Any = types.ModuleType("GPyOpt.methods")
    stub.BayesianOptimization = None
    sys.modules.update({"GPyOpt": stub, "GPyOpt.methods": stub})
    np.int = int
    from pylmnn import lmnn
    from scipy.optimize import minimize

    lmnn.minimize = lambda x0, **options: minimize(x0=x0.ravel(), **options)
    model = lmnn.LargeMarginNearestNeighbor(
        N_NEIGHBORS, len(start), start, max_iter=N_ITERATIONS, random_state=0, n_jobs=threads
    )
    return lambda: model.fit(X, y).components_


def metric_learn(X: np.ndarray, y: np.ndarray, start: np.ndarray, threads: int) -> Fit:
    from metric_learn import LMNN

    # Its loop counts from 2.
    model = LMNN(start, N_NEIGHBORS, max_iter=N_ITERATIONS + 2, n_components=len(start))
    return lambda: model.fit(X, y).components_


def mtml_nca(X: np.ndarray, y: np.ndarray, start: np.ndarray, threads: int) -> Fit:
    from mtml import NCA

    model = NCA(init=start, alpha=0, max_iter=10, tol=0, n_jobs=threads)
    return lambda: model.fit(X, y).components_


def sklearn_nca(X: np.ndarray, y: np.ndarray, start: np.ndarray, threads: int) -> Fit:
    from sklearn.neighbors import NeighborhoodComponentsAnalysis

    return lambda: NeighborhoodComponentsAnalysis(init=start, max_iter=10).fit(X, y).components_


if __name__ == "__main__":
    name, job_file, result_file, n_threads = sys.argv[1:]
    warnings.simplefilter("ignore")
    with np.load(job_file) as job:
        fit = globals()[name](job["X"], job["y"], job["start"], int(n_threads))
    began = time.process_time()
    (L, seconds, megabytes), busy = elsewhere(lambda: measure(fit))
    costs = {"seconds": seconds, "cpu_seconds": time.process_time() - began, "busy": busy}
    np.savez(result_file, L=L, megabytes=megabytes, **costs)
