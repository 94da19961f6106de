"""How many threads the kernels get, and keeping BLAS's own threads out of their way.

``import mtml`` loads this file, so it imports large libraries only where it needs them.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from ._kernels import simd

Result = TypeVar("Result")

_forked = False
_blas_limit = threading.Lock()
# A BLAS built on OpenMP is limited through OpenMP's own default, which would then limit us too.
_openmp_default: ContextVar[int | None] = ContextVar("openmp_default", default=None)


def _after_fork() -> None:
    # libgomp hangs in a forked child that asks for more than one thread.
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_after_fork)


@cache
def _available_cores() -> int:
    import joblib

    return joblib.cpu_count(only_physical_cores=True)


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  Loads SciPy's BLAS before the controller looks for it.

    return ThreadpoolController().select(user_api="blas")


def thread_count(n_jobs: int | None) -> int:
    """Threads for ``n_jobs``: None and -1 mean all available cores, -2 all but one, and so on."""
    default = _openmp_default.get() or simd.openmp_threads()
    if _forked or default == 0:
        return 1
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    # OpenMP ignores container quotas, so it is trusted only with a number that it was told. Dask
    # sets the variable in a running process, where OpenMP no longer reads it.
    if os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip() != str(default):
        default = min(default, _available_cores())
    return max(1, default + 1 + int(n_jobs or -1))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its idle workers spin and starve ours, and its sums vary.

    The limit is process-wide, so among overlapping fits only the first sets and restores it.
    """
    if not _blas_limit.acquire(blocking=False):
        yield
        return
    token = _openmp_default.set(simd.openmp_threads())
    try:
        with _controller().limit(limits=1):
            yield
    finally:
        _openmp_default.reset(token)
        _blas_limit.release()


def in_threads(
    function: Callable[[Any], Result], items: Sequence[Any], n_threads: int
) -> list[Result]:
    """``function`` of each item, in order. It pays only for work that lets go of the GIL."""
    if n_threads == 1 or len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))
