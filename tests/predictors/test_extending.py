"""A family of members and a kind of column each plug in with one class and one registry line."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mtml
from mtml._columns import registry as kinds
from mtml._columns.column import Kind
from mtml._io import checks, state
from mtml._members import registry as families
from mtml._members.protocol import Forecast, Member


@dataclass(frozen=True)
class Fraction(Kind):
    mark: str = "/"
    name = "fraction"

    @classmethod
    def detect(cls, column):
        return column.mostly(lambda value: " over " in str(value))

    def cells(self, column):
        return column.parsed(lambda text: np.divide(*map(float, text.split(" over "))))[:, None]


@dataclass(frozen=True)
class Sawtooth(Member):
    """It knows a law that no smooth model could find."""

    height: float = 0.0
    title = "sawtooth"
    pools = True

    @classmethod
    def search(cls, problem, trial):
        member = cls().fit(problem)
        rows = {situation: trial.tested(situation) for situation in trial.splits}
        yield member, {s: member.predict(problem, problem.cells[at]) for s, at in rows.items()}

    def fit(self, problem):
        return Sawtooth(float(problem.y.sum() / sawtooth(problem.cells[:, 0]).sum()))

    def predict(self, problem, cells, tasks=None, with_std=False):
        return Forecast(self.height * sawtooth(cells[:, :1]))


def sawtooth(x):
    return 997 * x % 1 - 0.3


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [Fraction, *kinds.KINDS])
    monkeypatch.setattr(families, "FAMILIES", [*families.FAMILIES, Sawtooth])
    state.saved("test.Fraction", mark=state.Field("mark", checks.instance(str)))(Fraction)
    state.saved("test.Sawtooth", height=state.Field("height", checks.number))(Sawtooth)
    yield
    for cls in Fraction, Sawtooth:
        del state.CLASSES[state.NAMES.pop(cls)]


def test_both_pass_through_fit_save_load_and_compare(rng, tmp_path):
    above, below = rng.integers(1, 5000, size=(2, 260))
    table = pd.DataFrame({"ratio": [f"{a} over {b}" for a, b in zip(above, below, strict=True)]})
    y, task = 3 * sawtooth(above / below), np.arange(260) % 2
    model = mtml.MultiTaskRegressor().fit(table[:200], y[:200], task=task[:200])
    assert model.score(table[200:], y[200:], task=0) > 0.95
    assert "sawtooth" in model.summary() and "fraction" in model.summary()
    mtml.save(model, tmp_path / "model.npz")
    assert_array_equal(mtml.load(tmp_path / "model.npz").predict(table, 1), model.predict(table, 1))
    assert mtml.compare(table, y, task=task, cv=2, n_jobs=1).scores["shared"][-1] > 0.8
