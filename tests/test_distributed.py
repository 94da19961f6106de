import os
import signal

import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone

import mtml
import mtml.distributed
from mtml._fit import fit, samples, solving
from mtml._fit.shard import Shard
from mtml._search.working_set import LEAST_ROWS
from mtml.distributed import _worker
from mtml.distributed._backend import DaskShards
from tests.estimators.test_checkpoint import interrupted
from tests.samples import aligned_views, by_task, related_tasks
from tests.shards import DataTerm, as_function

X, Y, TASK = related_tasks(4, 90)
TWICE = np.arange(400) % len(X)
# Dask's own shutdown leaves sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def starts(monkeypatch):
    """The value and gradient at the start of each fit."""
    found, minimize = [], solving.minimize

    def watched(objective, x, *rest):
        found.append(as_function(objective)(x))
        return minimize(objective, x, *rest)

    monkeypatch.setattr(solving, "minimize", watched)
    return found


def chunked(values):
    if isinstance(values, dict):
        return {task: chunked(part) for task, part in values.items()}
    return da.from_array(values, chunks=(50, *values.shape[1:]))


def assert_same_fit(remote, local, starts):
    assert_allclose(starts[0][0], starts[-1][0], rtol=1e-11)
    assert_allclose(starts[0][1], starts[-1][1], atol=1e-9 * np.abs(starts[0][1]).max())
    assert_allclose(remote.history_["objective"][-1], local.history_["objective"][-1], rtol=2e-3)


@pytest.mark.parametrize(
    ("model", "arguments", "params"),
    [
        pytest.param(mtml.MultiTaskLMCA(3), (X, Y), {"task": TASK}, id="by task"),
        pytest.param(mtml.MultiTaskNCA(3), (by_task(X, TASK), by_task(Y, TASK)), {}, id="dicts"),
        pytest.param(mtml.LMNN(n_components=3, tol=1e-4), (X[:90], Y[:90]), {}, id="by anchors"),
        pytest.param(mtml.MultiTaskNCA(3), (X[:90], X[:90, :2] > 0), {}, id="several labels"),
        pytest.param(mtml.MultiTaskLMNN(), (X, Y), {"task": TASK}, id="sum of metrics"),
        pytest.param(
            mtml.SharedSubspace(3, loss="mlkr"), (X, X[:, 0] ** 2), {"task": TASK}, id="mlkr"
        ),
        pytest.param(
            mtml.MultiTaskLMCA(3, kernel="rbf", n_landmarks=30), (X, Y), {"task": TASK}, id="rbf"
        ),
        pytest.param(mtml.MultiTaskDiagonal(), (X, Y), {"task": TASK}, id="diagonal"),
        pytest.param(mtml.MultiTaskDiagonal(loss="lmca"), (X, Y), {}, id="diagonal, by anchors"),
        pytest.param(
            mtml.MultiTaskLMCA(3),
            (X[TWICE], Y[TWICE]),
            {"task": TASK[TWICE], "sample_weight": TWICE % 5},
            id="weights and duplicates",
        ),
    ],
)
def test_a_subspace_fit_equals_the_local_one(model, arguments, params, client, starts):
    remote = mtml.distributed.fit(
        clone(model), *map(chunked, arguments), **chunked(params), n_shards=3
    )
    assert_same_fit(remote, clone(model).fit(*arguments, **params), starts)


@pytest.mark.parametrize("n_tasks", [1, 2])
def test_a_fit_on_samples_equals_the_local_one(n_tasks, client, starts, monkeypatch):
    monkeypatch.setattr(samples, "LEAST_TASK_ROWS", 30)
    monkeypatch.setattr(mtml.losses.Loss, "sample_rows", 60)
    # A loose solve ends where rounding has led it, and the next sample's targets follow from there.
    monkeypatch.setattr(fit, "SAMPLE_TOL", 0)
    X, y, task = related_tasks(n_tasks, 400)
    model = mtml.MultiTaskLMCA(3, tol=1e-5)
    remote = mtml.distributed.fit(clone(model), chunked(X), y, task=task, n_shards=2)
    del starts[1:]
    local = model.fit(X, y, task=task)
    assert_same_fit(remote, local, starts[:2])
    assert remote.history_["n_samples"][-1] == local.history_["n_samples"][-1] > 60


def test_loose_solves_on_samples_take_the_local_steps(client, monkeypatch):
    monkeypatch.setattr(samples, "LEAST_TASK_ROWS", 30)
    monkeypatch.setattr(mtml.losses.Loss, "sample_rows", 60)
    X, y, task = related_tasks(2, 400)
    # Past the first doubling, but before rounding errors have grown.
    model = mtml.MultiTaskLMCA(3, callback=lambda step: step.n_iter == 22)
    remote = mtml.distributed.fit(clone(model), chunked(X), y, task=task, n_shards=2).history_
    local = model.fit(X, y, task=task).history_
    assert list(remote["n_samples"]) == list(local["n_samples"])
    assert local["n_samples"][-3] > local["n_samples"][0]
    assert_allclose(remote["objective"], local["objective"], rtol=1e-9)


def test_hmtml_equals_the_local_fit(client, starts):
    labelled, U = aligned_views(24), aligned_views(500, seed=1)[0]
    remote = mtml.distributed.fit(mtml.HMTML(), *labelled, unlabeled=chunked(U), n_shards=3)
    local = mtml.HMTML().fit(*labelled, unlabeled=U)
    assert_same_fit(remote, local, starts)
    ours, theirs = (
        m.search(U["a"], U["b"], task="a", gallery_task="b")[0] for m in (remote, local)
    )
    assert_allclose(ours, theirs, atol=1e-6)


def test_a_local_checkpoint_resumes_on_the_cluster(client, tmp_path):
    model = mtml.MultiTaskLMCA(3, checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    interrupted(model, (X, Y), {"task": TASK}, 3)
    steps = []
    mtml.distributed.fit(model.set_params(callback=steps.append), chunked(X), Y, task=TASK)
    assert steps[0].n_iter == 3


def test_wild_rows_on_workers_are_named_and_left_out(client, starts):
    outliers = X.copy()
    outliers[200] = -999
    model = mtml.MultiTaskLMCA(3)
    with pytest.warns(UserWarning, match="row 200 of X"):
        remote = mtml.distributed.fit(clone(model), chunked(outliers), Y, task=TASK)
    assert_same_fit(remote, model.fit(X, Y, task=TASK, sample_weight=outliers[:, 0] > -999), starts)
    U = aligned_views(500, seed=1)[0]
    U["b"][400] = -999
    with pytest.warns(UserWarning, match=r"row 400 of unlabeled\['b'\]"):
        remote = mtml.distributed.fit(mtml.HMTML(), *aligned_views(24), unlabeled=chunked(U))
    rest = {t: np.delete(rows, 400, axis=0) for t, rows in U.items()}
    assert_same_fit(remote, mtml.HMTML().fit(*aligned_views(24), unlabeled=rest), starts[2:])


def test_bad_values_on_a_worker_are_named(client):
    with pytest.raises(ValueError, match="contains NaN"):
        mtml.distributed.fit(
            mtml.MultiTaskLMCA(), chunked(np.where(X > 4, np.nan, X)), Y, task=TASK
        )


def killer(client, n_iter):
    """A callback that kills a worker, and that worker's process id."""
    client.wait_for_workers(2)
    pid = min(client.run(os.getpid).items())[1]
    return lambda step: step.n_iter == n_iter and os.kill(pid, signal.SIGKILL), pid


def test_working_sets_on_workers_end_on_the_exact_loss_though_one_is_lost(client):
    X, y, task = related_tasks(1, LEAST_ROWS, 8)
    model = mtml.LMNN(alpha=0)  # at full rank there is one minimum, whenever the worker dies
    remote = clone(model).set_params(callback=killer(client, 8)[0])
    value = mtml.distributed.fit(remote, X, y).history_["objective"][-1]
    assert remote.n_iter_ > 8
    exact = DataTerm(X, y, task, 1, k=3, mu=0.5)(remote.components_, np.eye(8)[None])[0]
    assert_allclose(value, exact, rtol=1e-12)
    assert_allclose(value, model.fit(X, y).history_["objective"][-1], rtol=2e-3)


def test_the_fit_survives_a_killed_worker(client, starts):
    kill, pid = killer(client, 3)
    model = mtml.MultiTaskLMCA(3, n_refreshes=1)
    remote = mtml.distributed.fit(clone(model).set_params(callback=kill), chunked(X), Y, task=TASK)
    local = model.fit(X, Y, task=TASK)
    assert pid not in client.run(os.getpid).values()
    assert_same_fit(remote, local, starts[::2])


def test_each_step_of_a_shard_is_sent_to_its_own_worker(client, monkeypatch):
    homes, submit = {}, client.submit

    def watched(function, *arguments, **options):
        if function is Shard.evaluate:
            homes.setdefault(arguments[0].key, set()).update(options["workers"])
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", watched)
    mtml.distributed.fit(mtml.MultiTaskLMCA(2), chunked(X), Y, task=TASK)
    assert sorted(map(list, homes.values())) == [[worker] for worker in sorted(client.nthreads())]


def test_a_shard_reports_at_least_the_bytes_of_its_rows(client, monkeypatch):
    sizes, evaluate = [], DaskShards.evaluate

    def watched(self, *arguments):
        sizes.append(sum(self.cluster.map(sizeof, self.shards)))
        return evaluate(self, *arguments)

    monkeypatch.setattr(DaskShards, "evaluate", watched)
    mtml.distributed.fit(mtml.MultiTaskLMCA(2), chunked(X), Y, task=TASK)
    assert X.nbytes < sizes[0] < 3 * X.nbytes


def test_a_worker_with_no_nanny_gives_each_shard_one_thread(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(_worker, "thread_count", lambda n_jobs: n_jobs or 16)
    assert (_worker.shard_threads(None), _worker.shard_threads(3)) == (1, 3)
