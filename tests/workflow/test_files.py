import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import mtml
from mtml._archive import FORMAT_VERSION
from tests.samples import related_tasks

X, Y, TASK = related_tasks()
SAVED = Path(__file__).parent.parent / "saved"


@pytest.fixture
def path(tmp_path):
    mtml.save(mtml.MultiTaskLMCA(2).fit(X, Y, task=TASK), tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("step", ["Standard", "MinMax", "MaxAbs", "Robust", "Normalizer", "PCA"])
def test_a_pipeline_with_each_listed_step_loads_and_adds_a_task(step, path):
    first = (
        PCA(4)
        if step == "PCA"
        else getattr(preprocessing, step if step == "Normalizer" else f"{step}Scaler")()
    )
    knn = mtml.MultiTaskKNN(mtml.MultiTaskLMCA(random_state=np.random.RandomState(0), callback=id))
    table = np.column_stack([TASK, X])
    model = mtml.TaskColumn(make_pipeline(first, knn), 0).fit(table[:80], Y[:80].astype(str))
    mtml.save(model, path)
    ours, theirs = (
        m.add_task(table[80:], Y[80:].astype(str)).kneighbors(table)
        for m in (mtml.load(path), model)
    )
    assert_array_equal(ours, theirs)


def test_sparse_voters_and_huge_ids_survive(path):
    task = [2**70 + int(t) for t in TASK]
    mtml.save(mtml.MultiTaskKNN(n_neighbors=1).fit(sparse.csr_array(X), Y, task=task), path)
    assert mtml.load(path).score(X, Y, task=task) == 1


def test_a_custom_loss_is_left_out_and_the_model_still_transforms(path):
    class Mine(mtml.losses.Triplet):
        pass

    model = mtml.SharedSubspace(2, loss=Mine()).fit(X, Y, task=TASK)
    mtml.save(model, path)
    assert_array_equal(mtml.load(path).transform(X, task=1), model.transform(X, task=1))
    with pytest.raises(ValueError, match="without its custom loss"):
        mtml.load(path).add_task(X, Y, task=9)


def test_anything_else_is_refused_by_name_and_the_old_file_stays(path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="PolynomialFeatures"):
        mtml.save(make_pipeline(preprocessing.PolynomialFeatures(), mtml.LMNN()), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def rewritten(path, old, new):
    arrays = dict(np.load(path))
    assert old in arrays["header"].tobytes()
    arrays["header"] = np.frombuffer(arrays["header"].tobytes().replace(old, new, 1), np.uint8)
    np.savez(path, **arrays)


def with_absurd_size(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("big.npy", header.getvalue())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-50]), "truncated"),
        (lambda path: np.savez(path, X=X), "not an mtml model"),
        (lambda path: np.savez(path, header=np.array([print])), "declares object"),
        (lambda path: rewritten(path, b'"version": 1', b'"version": 99'), "Upgrade mtml"),
        (lambda path: rewritten(path, b"MultiTaskLMCA", b"os.system"), "os.system"),
        (lambda path: rewritten(path, b'"n_iter_"', b'"__class__"'), "no attribute of a fitted"),
        (with_absurd_size, "cannot hold"),
    ],
)
def test_damaged_and_foreign_files_are_refused(damage, message, path):
    damage(path)
    with pytest.raises(ValueError, match=message):
        mtml.load(path)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_files_of_every_format_version_still_open(version, tmp_path):
    """The files in tests/saved are never rewritten. Each version gets a folder of its own."""
    folder = SAVED / f"v{version}"
    expected = json.loads((folder / "expected.json").read_text())
    rows = np.array(expected.pop("X"))
    for name, outputs in expected.items():
        model = mtml.load(folder / f"{name}.npz")
        assert_allclose(getattr(model, outputs["method"])(rows[:6]), outputs["values"], atol=1e-9)

    (tmp_path / "fit.npz").write_bytes((folder / "checkpoint.npz").read_bytes())
    steps = []
    resumed = mtml.LMNN(init="identity", checkpoint=tmp_path / "fit.npz", callback=steps.append)
    resumed.fit(rows[:, 1:], np.arange(len(rows)) % 3)
    assert steps[0].n_iter == 3


@pytest.mark.parametrize("solver", ["lbfgs", "stochastic"])
def test_a_released_checkpoint_of_a_fit_that_samples_its_rows_still_resumes(solver, tmp_path):
    """The objective of such a fit depends on the tree order of its rows."""
    path, steps = tmp_path / "fit.npz", []
    path.write_bytes((SAVED / "v1" / f"checkpoint-{solver}.npz").read_bytes())
    model = mtml.MultiTaskLMCA(2, solver=solver, batch_size=500, checkpoint=path, random_state=0)
    model.set_params(callback=lambda step: steps.append(step.n_iter) or True)
    X, y, task = related_tasks(2, 11_000, 6)
    model.fit(X, y, task=task)
    assert steps == [2]
