import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from mtml._kernels import simd

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_configure(config):
    """Workers share the cores, so each has one thread unless a test asks for more.

    The slow tests lie together, so a worker that runs out takes over some of another's.
    """
    if getattr(config.option, "numprocesses", None):
        config.option.dist = "worksteal"
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(params=simd.levels())
def simd_level(request):
    before = simd.level()
    simd.set_level(request.param)
    yield request.param
    simd.set_level(before)


@pytest.fixture(params=[1, 3])
def n_threads(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
