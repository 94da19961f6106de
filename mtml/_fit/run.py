"""One call of ``fit``: its limits, its seed, who observes it, and where it can be resumed from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._io.checkpoint import Checkpoint
from .._io.fingerprint import describe_settings
from .._threads import serial_blas
from .._validation.parameters import check_integer, check_number
from .monitor import Monitor


@dataclass(frozen=True)
class Run:
    name: str  # of the estimator, for messages
    max_iter: int
    tol: float
    verbose: bool
    random_state: np.random.RandomState
    monitor: Monitor
    checkpoint: Checkpoint | None


def read_run(name: str, params: Mapping[str, Any]) -> Run:
    """From an estimator's parameters, of which only ``max_iter`` and ``tol`` are needed."""
    seed = params.get("random_state")
    checkpoint = None
    if params.get("checkpoint") is not None:
        seconds = check_number("checkpoint_seconds", params["checkpoint_seconds"])
        settings = describe_settings({"estimator": name, **params})
        if settings.get("solver") == repr("auto"):  # the history tells whether it took samples
            settings["solver"] = repr("lbfgs")
        checkpoint = Checkpoint(params["checkpoint"], seconds, seed, settings)
        seed = checkpoint.seed
    return Run(
        name,
        check_integer("max_iter", params["max_iter"], 0),
        check_number("tol", params["tol"]),
        bool(params.get("verbose")),
        check_random_state(seed),
        Monitor(params.get("callback")),
        checkpoint,
    )


@contextmanager
def running(run: Run) -> Iterator[None]:
    """Surrounds the long work of a fit. Its checkpoint outlives it only if it fails."""
    if run.verbose:
        run.monitor.show_bar(run.name, run.max_iter)
    try:
        with serial_blas():
            yield
    finally:
        run.monitor.close()
    if run.checkpoint is not None:
        run.checkpoint.finish()
