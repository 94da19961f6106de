"""One timing for each kernel: ``pytest bench``."""

import numpy as np
import pytest

from mtml._kernels.hinge import PairHinge
from mtml._kernels.links import Links
from mtml._kernels.margins import MarginSums
from mtml._kernels.near_softmax import NearMeans
from mtml._kernels.own_maps import penalise
from mtml._kernels.pairs import add_pair_gradient, pair_distances
from mtml._kernels.softmax import NeighbourMeans
from mtml._kernels.tensor import mode_products, moment
from mtml._kernels.vectors import add_and_dot
from mtml._linalg.rows import Rows
from mtml._linalg.scatter import pair_scatter
from mtml._search.gallery import Gallery
from mtml._search.impostors import ImpostorSearch
from mtml._search.neighbors import nearest_in_groups, nearest_rows
from mtml._threads import thread_count
from mtml.losses._gram import GramMeans
from mtml.losses._near import NearPasses

N, WIDTH, RANK, THREADS = 20_000, 128, 32, thread_count(None)
RNG = np.random.default_rng(0)
LABELS = np.repeat(np.arange(10), N // 10)
X = RNG.standard_normal((N, WIDTH)) / np.arange(1, WIDTH + 1) ** 0.7
X += X[:10][LABELS]
Z = X[:, :RANK].copy()
PAIRS = RNG.integers(N, size=(500_000, 2))
ROWS = np.arange(N)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_project(benchmark, dtype):
    benchmark(Rows(X, ROWS, X[0], THREADS).project, X[:RANK].astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_back_project(benchmark, dtype):
    benchmark(Rows(X, ROWS, X[0], THREADS).back_project, Z.astype(dtype))


def test_target_search(benchmark):
    benchmark(nearest_in_groups, X, ROWS, np.arange(0, N + 1, N // 10), 3, THREADS)


def test_nearest_rows(benchmark):
    benchmark(nearest_rows, Z[::4], Z, 3, THREADS)


@pytest.mark.parametrize("prune", [False, True])
def test_impostor_sweep(benchmark, prune):
    search = ImpostorSearch(LABELS, LABELS * 0, THREADS, prune=prune)
    benchmark(lambda: sum(map(len, search.sweep(Z, np.full(N, 0.5)))))


def test_links(benchmark):
    benchmark(Links, [PAIRS.astype(np.int32)], N, THREADS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_margin_sums(benchmark, dtype):
    sums = MarginSums(RNG.integers(N, size=(N, 3)), 0.5, np.full(N, 0.5), None, THREADS)
    links, rows = Links([PAIRS.astype(np.int32)], N, THREADS), Z.astype(dtype)
    benchmark(lambda: (sums.begin(rows), sums.add(links), sums.finish()))


def test_add_and_dot(benchmark):
    benchmark(add_and_dot, np.zeros(Z.size), 0.5, Z.ravel(), Z.ravel(), THREADS)


def test_pair_distances(benchmark):
    benchmark(pair_distances, Z, PAIRS, THREADS)


def test_pair_gradient(benchmark):
    benchmark(add_pair_gradient, Z, PAIRS, np.ones(len(PAIRS)), np.zeros_like(Z), THREADS)


def test_delta(benchmark):
    benchmark(pair_scatter, Rows(X, ROWS, X[0], THREADS), PAIRS, np.ones(len(PAIRS)))


@pytest.mark.parametrize("per_pair_width", [False, True])
def test_pair_hinge(benchmark, per_pair_width):
    widths = X[::5].copy() if per_pair_width else None
    hinge = PairHinge(LABELS[::5], np.array([0, N // 5]), 1, 1, 0, widths, 0, THREADS)
    benchmark(hinge, Z[::5].copy(), 0.5)


def test_tensor_products(benchmark):
    benchmark(mode_products, [X] * 3, [Z[:WIDTH]] * 3, [0, 1, 2], THREADS)


def test_explicit_moment(benchmark):
    benchmark(moment, [Z] * 3, THREADS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax(benchmark, dtype):
    rows, ones, starts = Z[::5].astype(dtype), np.ones(N // 5), np.array([0, N // 5])
    benchmark(
        lambda: NeighbourMeans(rows, LABELS[::5], False, ones, starts, THREADS).gradient(ones)
    )


def test_gram_softmax(benchmark):
    rows, ones, room = X[::10].astype(np.float32), np.ones(N // 10), np.empty((N // 10) ** 2)
    benchmark(lambda: GramMeans(rows, LABELS[::10], False, ones, room, THREADS).gradient(ones))


def test_near_softmax(benchmark):
    links, ones = Links([PAIRS.astype(np.int32)], N, THREADS), np.ones(N)

    def both_passes():
        kernel = NearMeans(Z, LABELS, False, ones, THREADS)
        kernel.add(links)
        NearPasses(kernel, [links], False).gradient(ones)

    benchmark(both_passes)


def test_one_query(benchmark):
    benchmark(Gallery(X, THREADS).nearest, X[:1] + 0.1, 3, THREADS)


def test_own_maps(benchmark):
    R, weights = np.resize(X, (2000, 16, 16)), np.ones(2000)
    benchmark(penalise, R, weights, weights, R[0], R[1], R, np.empty_like(R), THREADS)
