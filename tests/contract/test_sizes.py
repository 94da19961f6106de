"""Shapes of data at which other libraries run out of memory, or miss impostors."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import mtml
from mtml._search import working_set
from mtml._validation import memory
from tests.samples import by_task, related_tasks
from tests.twins import lmca as twin

from .roster import configured, each_metric, embed, takes_tasks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
# These keep a features x features matrix by definition.
FULL_RANK = ("MultiTaskLMNN", "MTFL", "RDML", "DAMA", "MTDA")


@pytest.fixture
def traced():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


# The diagonal's output is as wide as X (see test_diagonal), and so are the kernel's landmarks.
@each_metric(but=(*FULL_RANK, "MultiTaskDiagonal", "rbf"))
def test_more_features_than_rows_need_no_square_matrix(estimator, traced):
    X, y, task = related_tasks(2, 300, 4000)
    X = X.astype(np.float32)
    tracemalloc.reset_peak()
    Z = embed(configured(estimator, n_components=5, max_iter=3, max_features=10), X, y, task)
    assert Z.dtype == np.float32
    assert traced() < 4 * 4000**2


@each_metric(takes_tasks, but=("DAMA",))  # its one eigenproblem spans the features of every task
@pytest.mark.parametrize("sizes", [[5, 3000], [20] * 100], ids=["lopsided", "many"])
def test_tasks_of_any_number_size_and_label_set(estimator, sizes):
    X, y, _ = related_tasks(1, sum(sizes), 3, n_classes=2)
    task = np.repeat(range(len(sizes)), sizes)
    Z = embed(configured(estimator, max_iter=2, n_passes=1), X, y + 2 * task, task)
    assert len(Z) == len(X)


@pytest.mark.parametrize("sizes", [[5, 50_000], [20] * 1000], ids=["lopsided", "many"])
@pytest.mark.parametrize("estimator", [mtml.MultiTaskLMCA(max_iter=2), mtml.HMTML(max_iter=2)])
def test_the_two_main_models_at_full_size(estimator, sizes):
    X, y, _ = related_tasks(1, sum(sizes), 6, n_classes=2)
    assert len(embed(estimator, X, y, np.repeat(range(len(sizes)), sizes))) == len(X)


def test_memory_stays_bounded_when_millions_of_pairs_are_impostors(traced, rng):
    X, y, peaks = rng.standard_normal((9000, 27)), rng.integers(3, size=9000), []
    mtml.LMNN(
        n_components=2, max_iter=4, n_jobs=2, callback=lambda step: peaks.append(traced())
    ).fit(X, y)
    # Listing the impostors would take over 100 MB.
    assert peaks[-1] < min(1.5 * peaks[0], 60e6)


def test_no_impostor_is_missed_among_many_noise_features(monkeypatch):
    monkeypatch.setattr(working_set, "LEAST_ROWS", 0)
    X, y, _ = related_tasks(1, 150, 60)
    model = mtml.LMNN(n_components=5, alpha=0).fit(X, y)
    assert_allclose(
        model.history_["objective"][-1], twin.loss_and_delta(model.components_, X, y, 3, 0.5)[0]
    )


def test_memory_mapped_rows_are_not_copied(tmp_path, traced):
    X, y, task = related_tasks(10, 600, 2000, n_classes=10)
    np.save(tmp_path / "X.npy", X)
    size, X = X.nbytes, np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.reset_peak()
    embed(mtml.MultiTaskLMCA(4, max_iter=2), X, y, task)
    assert traced() < size / 2


@pytest.mark.parametrize(
    "model", [mtml.MultiTaskLMCA(4, n_refreshes=1, task_weights="balanced"), mtml.MultiTaskNCA(4)]
)
def test_a_dict_of_memory_maps_is_not_copied_and_fits_alike(model, tmp_path, traced):
    X, y, task = related_tasks(20, 400, 400)
    y[task == 1], mapped = 0, {}
    X[:, 10:] /= 100
    for t, rows in by_task(X[50:], task[50:]).items():
        np.save(tmp_path / f"{t}.npy", rows)
        mapped[t] = np.load(tmp_path / f"{t}.npy", mmap_mode="r")
    with pytest.warns(UserWarning, match="Task 1 has only one class"):
        model = clone(model).set_params(max_iter=6, tol=0.05, solver="gd")
        expected = clone(model).fit_transform(X[50:], y[50:], task=task[50:])
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        found = model.fit_transform(mapped, by_task(y[50:], task[50:]))
    assert traced() - before < X.nbytes * 0.9
    assert_allclose(np.vstack(list(found.values())), expected, atol=1e-6)


@pytest.mark.parametrize("line", ["0::/slurm/job_7/step_0", "4:memory:/slurm/job_7"])
def test_the_memory_limit_of_a_nested_group_is_found(line, tmp_path, monkeypatch):
    (tmp_path / "slurm" / "job_7" / "step_0").mkdir(parents=True)
    (tmp_path / "slurm" / "job_7" / "limit").write_text("20000\n")
    (tmp_path / "own").write_text(f"3:cpu:/other\n{line}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "LIMIT_FILES", [tmp_path / "limit"])
    assert memory.available_bytes.__wrapped__() == 20000


def test_what_the_libraries_take_counts_against_a_ulimit(monkeypatch):
    monkeypatch.setattr(memory.resource, "getrlimit", lambda kind: (2 << 30, 2 << 30))
    assert 1 << 30 <= memory.available_bytes.__wrapped__() < 2 << 30


def test_a_containers_memory_limit_is_respected(tmp_path, monkeypatch):
    (tmp_path / "v2").write_text("max\n")
    (tmp_path / "v1").write_text("20000\n")
    monkeypatch.setattr(memory, "LIMIT_FILES", [tmp_path / name for name in ("v2", "v1", "none")])
    monkeypatch.setattr(memory, "available_bytes", memory.available_bytes.__wrapped__)
    with pytest.raises(MemoryError, match="needs about"):
        embed(mtml.MultiTaskLMCA(), *related_tasks())
