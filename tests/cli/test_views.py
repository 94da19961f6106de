"""The command on several views of the same subjects."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mtml

VIEWS = ["--view", "rna=rna.csv", "--view", "blood=blood.csv"]
LEARN = [*VIEWS, "--labels", "clinic.csv", "--id", "patient"]
FIT = ["fit", *LEARN, "--label", "type", "-o", "model.npz"]


@pytest.fixture(autouse=True)
def clinic(folder):
    """Only rna tells the type. The last ten lack blood, and each file has an order of its own."""
    rng = np.random.default_rng(0)
    ids, codes = pd.Index([f"p{i}" for i in range(60)], name="patient"), rng.integers(2, size=60)
    rna = pd.DataFrame(rng.normal(size=(60, 3)) + 4 * codes[:, None], ids, list("abc"))
    blood = pd.DataFrame({"iron": rng.normal(size=60), "smokes": rng.choice(["y", "n"], 60)}, ids)
    labels = {"type": np.array(["low", "high"])[codes], "age": 10 * rna["a"], "site": [1, 2] * 30}
    rna.to_csv("rna.csv")
    blood[:50][::-1].to_csv("blood.csv")
    pd.DataFrame(labels, ids).sample(frac=1, random_state=0).to_csv("clinic.csv")
    return pd.DataFrame(labels, ids)


def read(path):
    # Older pandas is off by a last digit otherwise, and the folds follow the rows' bits.
    return pd.read_csv(path, index_col=0, engine="pyarrow")


def append(path, line):
    Path(path).write_text(Path(path).read_text() + line + "\n")


def test_fit_joins_by_id_and_predict_answers_as_python_does(run, clinic):
    status, output, errors = run(*FIT)
    assert status == 0
    assert "held-out accuracy" in output
    assert "'blood' has nothing for 10 of 60 subjects ('p50'" in errors

    assert run("predict", "model.npz", *VIEWS, "--probabilities", "-o", "out.csv")[0] == 0

    found, X = read("out.csv"), {name: read(f"{name}.csv") for name in ("rna", "blood")}
    assert found["prediction"].equals(clinic["type"])
    assert found["views"].tolist() == ["rna+blood"] * 50 + ["rna"] * 10
    expected = mtml.MultiViewClassifier().fit(X, clinic["type"]).predict_proba(X)
    assert_allclose(found[["p_high", "p_low"]], expected, atol=1e-4)


def test_subjects_that_do_not_match_are_named(run):
    append("clinic.csv", "P7,low,1.5,1")
    append("rna.csv", "q1,0.5,0.1,0.2")
    status, _, errors = run(*FIT)
    assert status == 0
    assert "are in no view, and are left out ('P7')" in errors
    assert "count as unlabelled ('q1')" in errors


def test_a_subject_with_nothing_measured_keeps_its_row(run, clinic):
    run("fit", *LEARN, "--target", "age", "--task", "site", "-o", "model.npz")
    Path("new.csv").write_text("patient,c,b,a,site\nn1,4,4,4,1\nn2,,,,1\nn3,0,0,0,2\n")
    ask = ["predict", "model.npz", "--view", "rna=new.csv", "--interval", "-o", "out.csv"]
    assert "--task" in run(*ask)[2]

    assert run(*ask, "--task", "site", "--keep", "site")[0] == 0

    found = read("out.csv")
    assert found.index.tolist() == ["n1", "n2", "n3"]
    assert_allclose(found["prediction"], [40, np.nan, 0], atol=2)
    assert found["site"].tolist() == [1, 1, 2]
    assert found.loc["n1", "low"] < found.loc["n1", "high"]


def test_compare_says_which_view_is_worth_measuring(run):
    status, output, _ = run("compare", *LEARN, "--label", "type", "--cv", "3", "-o", "table.csv")
    assert status == 0
    assert "Worth measuring beside the others: rna." in output
    assert read("table.csv")["verdict"].dropna().to_dict() == {"rna": "helps", "blood": "unclear"}


@pytest.mark.parametrize(
    ("path", "line", "message"),
    [
        ("rna.csv", "p3,1,1,1", "rna.csv, line 62: the id 'p3' is also on line 5"),
        ("blood.csv", ",1.5,y", "blood.csv, line 52: column 'patient' holds nothing"),
        ("blood.csv", "p55,1.5x,y", "blood.csv, line 52: column 'iron'"),
    ],
)
def test_a_bad_line_is_located(run, path, line, message):
    append(path, line)
    status, _, errors = run(*FIT)
    assert status == 1
    assert message in errors


def test_misplaced_options_are_refused_with_their_remedy(run):
    run(*FIT)
    for arguments, message in [
        (["predict", "model.npz", "--view", "dna=rna.csv"], "no view 'dna'; it has 'rna', 'blood'"),
        (["predict", "model.npz", "--view", "rna=blood.csv"], "blood.csv has no column 'a'"),
        (["predict", "model.npz", *VIEWS, "--known"], "--known does not work"),
        (["predict", "model.npz", "rna.csv"], "--view rna=FILE"),
        (["fit", *VIEWS, "--label", "type", "-o", "other.npz"], "--labels"),
        ([*FIT, "--view", "rna=blood.csv"], "Two views have one name"),
        ([*FIT, "--label", "site"], "give one --label"),
        ([*FIT, "--neighbors", "3"], "does not work with --view"),
        ([*FIT[:-1], "clinic.csv"], "clinic.csv"),
    ]:
        status, _, errors = run(*arguments)
        assert status == 1
        assert message in errors
