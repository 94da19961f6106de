import io
import json
import re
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
from mtml._io.archive import FORMAT_VERSION, read_archive, write_archive
from tests.contract.roster import OF_VIEWS, ROSTER, fit
from tests.samples import related_tasks

X, Y, TASK = related_tasks()
SAVED = Path(__file__).parent.parent / "saved"
RELEASED = sorted((SAVED / "v1" / "835c4fd").glob("*.npz"))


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


def test_a_named_task_under_a_single_task_metric_survives(path):
    model = mtml.MultiTaskKNN(mtml.LMNN()).fit(X, Y, task="oslo")
    mtml.save(model, path)
    assert_array_equal(mtml.load(path).predict(X, task="oslo"), model.predict(X))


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
        (lambda path: rewritten(path, b'"version": 3', b'"version": 99'), "Upgrade mtml"),
        (lambda path: rewritten(path, b"MultiTaskLMCA", b"os.system"), "os.system"),
        (
            lambda path: rewritten(path, b'"extras": {', b'"extras": {"__class__": 1'),
            "no attribute of",
        ),
        (lambda path: rewritten(path, b'"n_iter"', b'"__class__"'), "has no field"),
        (with_absurd_size, "cannot hold"),
    ],
)
def test_damaged_and_foreign_files_are_refused(damage, message, path):
    damage(path)
    with pytest.raises(ValueError, match=message):
        mtml.load(path)


def test_every_format_version_has_a_record():
    versions = {path.relative_to(SAVED).parts[0] for path in SAVED.rglob("expected.json")}
    assert versions == {f"v{version}" for version in range(1, FORMAT_VERSION + 1)}


def test_the_first_files_of_version_1_still_open():
    expected = json.loads((SAVED / "v1" / "expected.json").read_text())
    rows = np.array(expected.pop("X"))
    for name, outputs in expected.items():
        model = mtml.load(SAVED / "v1" / f"{name}.npz")
        assert_allclose(getattr(model, outputs["method"])(rows[:6]), outputs["values"], atol=1e-9)


def objects(node):
    if isinstance(node, dict) and "class" in node:
        yield node
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from objects(inner)


def saved_parts(model, path):
    mtml.save(model, path)
    return read_archive(path, "model")[1:]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ROSTER)
def test_each_class_declares_all_its_state(name, path):
    model = ROSTER[name] if name in OF_VIEWS else mtml.MultiTaskKNN(ROSTER[name])
    content, _ = saved_parts(fit(model, task=None), path)
    assert len(list(objects(content))) >= 3
    assert not any(node["extras"] for node in objects(content))


@pytest.mark.parametrize("source", RELEASED, ids=lambda source: source.stem)
def test_a_released_file_migrates_into_declared_state(source, path):
    content, _ = saved_parts(mtml.load(source), path)
    ours = [node for node in objects(content) if node["class"].startswith("mtml.")]
    assert {name for node in ours for name in node["extras"]} <= {"note", "_sklearn_output_config"}


DISTORTIONS = {
    "a row short": lambda values: values[:-1],
    "a column short": lambda values: values[..., :-1],
    "one more axis": lambda values: values[None],
    "text": lambda values: values.astype(str),
    "NaN": lambda values: values * np.nan,
}


@pytest.mark.parametrize("source", RELEASED, ids=lambda source: source.stem)
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_any_array_that_does_not_fit_the_rest_is_refused_by_load(source, distortion, path):
    content, arrays = saved_parts(mtml.load(source), path)
    # Nothing else fixes the size of these.
    unbound = {"history", "scores", "classifier"}
    names = [
        name
        for node in objects(content)
        for field, value in node["state"].items()
        if node["class"].startswith("mtml.") and field not in unbound and not any(objects(value))
        for name in re.findall(r'"array": "(a\d+)"', json.dumps(value))
        if arrays[name].dtype.kind == "f" and arrays[name].ndim
    ]
    assert names or source.stem == "Pooled"
    for name in names:
        changed = {name: DISTORTIONS[distortion](arrays[name])}
        write_archive(path, "model", content, arrays | changed)
        with pytest.raises(ValueError, match="not a valid mtml model"):
            mtml.load(path)


def test_an_inconsistent_file_of_version_1_is_refused_by_its_field(path):
    arrays = dict(np.load(SAVED / "v1" / "LMNN.npz"))
    np.savez(path, **arrays | {"a0": arrays["a0"][:, 1:]})
    with pytest.raises(ValueError, match=r"components of mtml\.LMNN has n_features = 3"):
        mtml.load(path)


def test_steps_that_do_not_fit_together_are_refused_before_they_are_written(path):
    model = make_pipeline(PCA(3).fit(X), mtml.LMNN().fit(X, Y))
    before = path.read_bytes()
    with pytest.raises(ValueError, match="gives 3 columns to a LMNN that takes 8"):
        mtml.save(model, path)
    assert path.read_bytes() == before
