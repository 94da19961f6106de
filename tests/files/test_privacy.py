"""Who can read a saved model, and what they find in it."""

import os
import stat

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline

import mtml
from mtml._io.archive import read_archive

X = np.random.default_rng(0).standard_normal((30, 3))
Y = np.arange(30) % 2


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@pytest.mark.parametrize(
    ("model", "mode"),
    [
        (mtml.MultiTaskRegressor(), 0o600),
        (mtml.MultiTaskKNN(), 0o600),
        (mtml.MultiTaskNCA(kernel="rbf"), 0o600),
        (make_pipeline(Nystroem(n_components=5), mtml.NCA()), 0o600),
        (mtml.classic.Covariance(preprocessor=X), 0o600),
        (mtml.NCA(), 0o644),
    ],
)
def test_a_new_file_with_rows_is_for_its_owner_alone(model, mode, tmp_path):
    path = tmp_path / "model.npz"
    mtml.save(model.fit(X, Y), path)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    path.chmod(0o640)
    mtml.save(model, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_predictor_keeps_no_ids_subjects_or_texts(tmp_path):
    rows = range(30)
    table = pd.DataFrame(
        {
            "dose": X[:, 0],
            "ref": [f"ticket{at}" for at in rows],
            "number": [987_654_000 + at for at in rows],
            "who": [f"person{at // 2}" for at in rows],
            "note": [f"came in with a {['cough', 'rash'][at % 2]} says kin{at}" for at in rows],
        },
        index=[f"line{at}" for at in rows],
    )
    model = mtml.MultiTaskClassifier(columns={"ref": "id", "number": "id", "note": "text"})
    model.fit(table, Y, groups="who").add_rows(table.drop(columns="who")[:4], 1 - Y[:4])
    mtml.save(model, tmp_path / "model.npz")
    _, content, arrays = read_archive(tmp_path / "model.npz", "model")
    text = str(content) + str([a.tolist() for a in arrays.values()])
    assert "cough" in text
    for secret in "ticket7", "987654007", "person7", "line7", "kin17", "came in with a":
        assert secret not in text
