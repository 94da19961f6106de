"""Released files keep opening."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import mtml
from tests.saved.record import FORMS

RECORDS = sorted(p.parent for p in (Path(__file__).parent / "saved").rglob("noted.npz"))
MODELS = [
    pytest.param(folder / f"{name}.npz", expected, id=f"{folder.name}-{name}")
    for folder in RECORDS
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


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
        # Format 1's HMTML did not let aligned rows choose a task's features, as today's does. That
        # moves its new task by 0.042; format 2's moves by nothing.
        is_early = path.parent.name == "835c4fd" and path.stem in ("HMTML", "HMTMLCV")
        tolerance = 0.05 if is_early else 0.02
        found, released = pdist(add(model)), pdist(expected["after"])
        assert np.linalg.norm(found - released) < tolerance * np.linalg.norm(released)


@pytest.mark.parametrize("folder", RECORDS, ids=lambda folder: folder.name)
def test_a_released_model_keeps_its_output_setting_and_the_users_attributes(folder):
    model = mtml.load(folder / "noted.npz")
    assert model.note == "an attribute of the user's own"
    assert hasattr(model.transform(np.ones((1, 4)), task=0), "columns")


@pytest.mark.parametrize("folder", RECORDS, ids=lambda folder: folder.name)
def test_a_released_lmnn_keeps_its_number_of_neighbours(folder):
    model = mtml.load(folder / "LMNN.npz")
    assert model.n_neighbors == 2
    assert not hasattr(model, "k")
