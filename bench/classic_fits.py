"""Fits the jobs of `bench.classic` with one library: ``python -m bench.classic_fits MODULE``.

Jobs come pickled on standard input, and results leave on standard output. It imports nothing of
mtml unless asked to, so that it also runs in metric-learn's environment.
"""

import importlib
import pickle
import signal
import sys
import time
import warnings
from typing import Any

import numpy as np


def give_up(*_: object) -> None:
    raise TimeoutError


def fit(library: Any, name: str, settings: dict, arguments: list, limit: int) -> tuple[Any, float]:
    """The map as nested lists, or the name of the failure; and the seconds."""
    began = time.perf_counter()
    signal.alarm(limit)
    try:
        L = getattr(library, name)(**settings).fit(*arguments).components_
        is_sound = np.isfinite(L).all() and np.isrealobj(L) and L.size > 0
        result = L.tolist() if is_sound else "no finite map"
    except Exception as error:
        result = type(error).__name__
    signal.alarm(0)
    return result, time.perf_counter() - began


def revive_sdml(library: Any) -> None:
    """metric-learn passes the graphical lasso a start, which scikit-learn 1.5 no longer takes."""
    solve = library.sdml.graphical_lasso
    library.sdml.graphical_lasso = lambda *arguments, cov_init, **options: solve(
        *arguments, **options
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    library = importlib.import_module(sys.argv[1])
    if library.__name__ == "metric_learn":
        revive_sdml(library)
    pickle.dump([fit(library, *job) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
