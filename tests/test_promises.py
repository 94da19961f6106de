"""Released programs keep working, and released files keep opening."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import mtml
from tests.saved.record import FORMS, parameters, public_names

RECORDS = sorted(p.parent for p in (Path(__file__).parent / "saved").rglob("signatures.json"))
MODELS = [
    pytest.param(folder / f"{name}.npz", expected, id=f"{folder.name}-{name}")
    for folder in RECORDS
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("folder", RECORDS, ids=lambda folder: folder.name)
def test_every_released_call_still_binds(folder):
    today = dict(public_names())
    for name, released in json.loads((folder / "signatures.json").read_text()).items():
        now = parameters(today[name])
        by_position = [p for p in released if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert [p[:2] for p in now[: len(by_position)]] == [p[:2] for p in by_position], name
        assert {p[0] for p in released} <= {p[0] for p in now}, name
        required = {p[0] for p in now if not p[2] and not p[1].startswith("VAR")}
        assert required <= {p[0] for p in released if not p[2]}, name


@pytest.mark.parametrize(("path", "expected"), MODELS)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_released_model_gives_its_outputs_and_adds_a_task(path, expected, saved_again, tmp_path):
    model = mtml.load(path)
    if saved_again:
        mtml.save(model, tmp_path / "again.npz")
        model = mtml.load(tmp_path / "again.npz")
    _, ask, add = FORMS[expected["form"]]
    before = ask(model)
    assert_allclose(before, expected["before"], atol=1e-6 if before.dtype == "f" else 1e-9)
    if "after" in expected:
        # The new task is fitted today, so it ends near the same minimum and not on the same bits.
        # HMTML's new task also gains from whatever its inference has learned to do since.
        tolerance = 0.1 if expected["form"] == "views" else 0.02
        found, released = pdist(add(model)), pdist(expected["after"])
        assert np.linalg.norm(found - released) < tolerance * np.linalg.norm(released)


@pytest.mark.parametrize("folder", RECORDS, ids=lambda folder: folder.name)
def test_a_released_model_keeps_its_output_setting_and_the_users_attributes(folder):
    model = mtml.load(folder / "noted.npz")
    assert model.note == "an attribute of the user's own"
    assert hasattr(model.transform(np.ones((1, 4)), task=0), "columns")
