import json
import pickle
import shutil
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from mtml import HMTML, LMNN, MultiTaskDiagonal, MultiTaskLMCA, SharedSubspace
from mtml.baselines import PerTask
from mtml.losses import Contrastive
from tests.samples import aligned_views, related_tasks

X, Y, TASK = related_tasks()
VIEWS = aligned_views(40)
VERSION_1 = Path(__file__).parent.parent / "saved" / "v1"
JOBS = {
    "lbfgs": (MultiTaskLMCA(3), (X, Y), {"task": TASK}),
    "descent": (MultiTaskLMCA(3, solver="gd", tol=1e-3), (X, Y), {"task": TASK}),
    "refreshed": (MultiTaskLMCA(3, n_refreshes=2), (X, Y), {"task": TASK}),
    "single": (LMNN(), (X[:40], Y[:40]), {}),
    "custom": (SharedSubspace(3, loss=Contrastive()), (X, Y), {"task": TASK}),
    "diagonal": (MultiTaskDiagonal(), (X, Y), {"task": TASK}),
    "hmtml": (HMTML(), VIEWS, {"unlabeled": VIEWS[0]}),
    "cycles": (HMTML.paper(n_components=2, random_state=0), VIEWS, {"unlabeled": VIEWS[0]}),
}
KILLED = """
import os, pickle, signal, sys
model, arguments, params, last = pickle.load(sys.stdin.buffer)
model.callback = lambda step: step.n_iter == last and os.kill(os.getpid(), signal.SIGKILL)
model.fit(*arguments, **params)
"""


def interrupted(model, arguments, params, last):
    def interrupt(step):
        if step.n_iter == last:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clone(model).set_params(callback=interrupt).fit(*arguments, **params)


def killed(*job):
    result = subprocess.run([sys.executable, "-c", KILLED], input=pickle.dumps(job))
    assert result.returncode == -signal.SIGKILL


@pytest.mark.parametrize(("job", "end"), [*((job, interrupted) for job in JOBS), ("lbfgs", killed)])
def test_a_fit_resumes_and_ends_at_the_same_loss(job, end, tmp_path):
    model, arguments, params = JOBS[job]
    whole = clone(model).fit(*arguments, **params).history_["objective"]
    last, steps = 3 * len(whole) // 4, []
    model = clone(model).set_params(checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    end(model, arguments, params, last)

    model.set_params(callback=lambda step: steps.append(step.n_iter)).fit(*arguments, **params)

    assert steps[0] == last
    assert_array_equal(model.history_["objective"][: last + 1], whole[: last + 1])
    assert_allclose(model.history_["objective"][-1], whole[-1], rtol=5e-3)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_that_cannot_be_written_warns_once_and_the_fit_goes_on(tmp_path):
    folder = tmp_path / "lost"
    folder.mkdir()
    model = MultiTaskLMCA(3, checkpoint=folder / "fit.npz", checkpoint_seconds=0)
    model.set_params(callback=lambda step: shutil.rmtree(folder, ignore_errors=True))
    with pytest.warns(UserWarning, match="Could not write the checkpoint") as caught:
        Z = model.fit_transform(X, Y, task=TASK)
    assert len(caught) == 1
    assert_array_equal(Z, MultiTaskLMCA(3).fit_transform(X, Y, task=TASK))


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(PCA(), model)])
def test_per_task_resumes_the_task_that_was_cut_short_and_repeats_no_earlier_one(wrap, tmp_path):
    steps = []

    def watch(step):
        steps.append(step.n_iter)
        if steps.count(5) == 2 and is_doomed:
            raise KeyboardInterrupt

    inner = MultiTaskLMCA(3, checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0, callback=watch)
    model = PerTask(wrap(inner))
    is_doomed = True
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, task=TASK)
    first_task_steps = max(steps)
    steps.clear()
    is_doomed = False

    model.fit(X, Y, task=TASK)

    firsts = [now for last, now in pairwise([np.inf, *steps]) if now != last + 1]
    assert firsts == [first_task_steps, 5, 1]
    assert not list(tmp_path.iterdir())
    assert repr(model.estimators_[2]) == repr(model.estimator)


def one_cell_changed(rows):
    changed = rows.copy()
    changed[17, 3] += 1e-9
    return changed


@pytest.mark.parametrize(
    "changes",
    [{"X": X[:, :5]}, {"X": one_cell_changed(X)}, {"y": np.roll(Y, 7)}, {"task": TASK // 2}],
)
def test_a_checkpoint_of_other_data_is_refused_and_kept(changes, tmp_path):
    model = MultiTaskLMCA(3, checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    interrupted(model, (X, Y), {"task": TASK}, 3)
    with pytest.raises(ValueError, match="other data or settings: its rows"):
        model.fit(**{"X": X, "y": Y, "task": TASK} | changes)
    assert (tmp_path / "fit.npz").exists()


def test_a_checkpoint_of_other_aligned_rows_is_refused(tmp_path):
    model = HMTML(checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    interrupted(model, VIEWS, {"unlabeled": VIEWS[0]}, 2)
    with pytest.raises(ValueError, match="other data or settings: its rows"):
        model.fit(*VIEWS, unlabeled=VIEWS[0] | {"b": one_cell_changed(VIEWS[0]["b"])})


@pytest.mark.parametrize(
    ("job", "change", "named"),
    [
        ("lbfgs", {"alpha": 5}, "alpha was 'auto' and is 5"),
        ("lbfgs", {"coupling": 0.5}, "coupling was 10 and is 0.5"),
        ("lbfgs", {"task_weights": {0: 1, 1: 1, 2: 3}}, "task_weights"),
        ("single", {"n_neighbors": 1}, "n_neighbors was 3"),
        ("custom", {"loss": Contrastive(3)}, "margin"),
        ("hmtml", {"alpha": 1}, "alpha"),
    ],
)
def test_a_checkpoint_of_other_settings_is_refused_by_their_name(job, change, named, tmp_path):
    model, arguments, params = JOBS[job]
    model = clone(model).set_params(checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    interrupted(model, arguments, params, 2)
    with pytest.raises(ValueError, match=f"other data or settings: .*{named}"):
        model.set_params(**change).fit(*arguments, **params)


def test_a_resumed_fit_may_change_how_long_it_runs_and_how_its_rows_are_stored(tmp_path):
    model = MultiTaskLMCA(3, checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    interrupted(model, (X, Y), {"task": TASK}, 3)
    steps = []
    model.set_params(coupling=10, max_iter=900, tol=1e-3, n_jobs=1, callback=steps.append)
    model.fit(sparse.csr_array(X), Y, task=TASK)
    assert steps[0].n_iter == 3


def test_a_checkpoint_whose_arrays_do_not_fit_together_is_refused(tmp_path):
    path = tmp_path / "fit.npz"
    model = MultiTaskLMCA(3, checkpoint=path, checkpoint_seconds=0)
    interrupted(model, (X, Y), {"task": TASK}, 3)
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"method.s": arrays["method.s"][:, 1:]})
    with pytest.raises(ValueError, match="not a valid mtml checkpoint"):
        model.fit(X, Y, task=TASK)


def first_files_job():
    rows = np.array(json.loads((VERSION_1 / "expected.json").read_text())["X"])
    return LMNN(init="identity"), (rows[:, 1:], np.arange(len(rows)) % 3), {}


def sampling_job(solver):
    X, y, task = related_tasks(2, 11_000, 6)
    return MultiTaskLMCA(2, solver=solver, batch_size=500), (X, y), {"task": task}


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("checkpoint", first_files_job),
        ("checkpoint-lbfgs", lambda: sampling_job("lbfgs")),
        ("checkpoint-stochastic", lambda: sampling_job("stochastic")),
    ],
)
def test_a_checkpoint_of_version_1_resumes_with_a_warning(name, job, tmp_path):
    path = Path(shutil.copy(VERSION_1 / f"{name}.npz", tmp_path))
    saved = dict(np.load(path))
    model, arguments, params = job()
    steps = []
    model.set_params(checkpoint=path, callback=lambda step: steps.append(step) or True)
    with pytest.warns(UserWarning, match="cannot be verified"):
        model.fit(*arguments, **params)
    assert steps[0].n_iter == model.n_iter_ == len(saved["history.objective"]) - 1 > 1
    assert_array_equal(steps[0].parameters, saved["x"])
    assert_array_equal(model.history_["objective"][:-1], saved["history.objective"][:-1])


@pytest.mark.filterwarnings("ignore:.*cannot be verified")
def test_a_checkpoint_of_version_1_with_other_shapes_is_refused(tmp_path):
    model = LMNN(checkpoint=shutil.copy(VERSION_1 / "checkpoint.npz", tmp_path))
    with pytest.raises(ValueError, match="another number of parameters"):
        model.fit(X, Y)
