"""Planted effects of tasks and columns come back, in the user's names and units."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import mtml
from mtml import MultiTaskClassifier, MultiTaskRegressor
from mtml._members import registry
from mtml._members.process import posterior
from mtml._members.process.member import GaussianProcess


@pytest.fixture
def only_process(monkeypatch):
    monkeypatch.setattr(registry, "FAMILIES", [GaussianProcess])


def sites(rng, n_tasks=60, n_rows=10):
    """The tasks differ in their rows too, so their plain means would mislead."""
    task = np.repeat(np.arange(n_tasks), n_rows)
    X = rng.standard_normal((len(task), 2)) + rng.standard_normal((n_tasks, 2))[task] / 2
    effects = rng.normal(0, 0.8, n_tasks)
    return X, task, effects - effects.mean(), X[:, 0] + effects[task]


def coverage(model, planted):
    found = pd.DataFrame(model.task_effects())
    return np.mean((found.low < planted) & (planted < found.high))


@pytest.mark.usefixtures("only_process")
@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.parametrize("unit", ["y", "log ratio", "log odds"])
def test_intervals_cover_the_planted_effects(unit, is_exact, rng, monkeypatch):
    monkeypatch.setattr(posterior, "EXACT_ROWS", 3000 * is_exact)
    monkeypatch.setattr(posterior, "LANDMARKS", {np.inf: 60})
    X, task, planted, f = sites(rng, n_rows=16 if unit == "log odds" else 8)
    y = {
        "y": 50 + 10 * rng.normal(f),
        "log ratio": rng.poisson(3 * np.exp(f)),
        "log odds": rng.random(len(f)) < expit(f),
    }[unit]
    planted = planted * (10 if unit == "y" else 1)
    model = (MultiTaskClassifier if unit == "log odds" else MultiTaskRegressor)().fit(
        X, y, task=task
    )
    found = pd.DataFrame(model.task_effects())
    assert set(found.unit) == {unit}
    assert coverage(model, planted) >= 0.85
    errors = (found.effect - planted) / ((found.high - found.low) / 3.92)
    assert 0.7 < errors.std() < 1.35
    assert np.corrcoef(found.effect, planted)[0, 1] > 0.7
    assert "and 50 more" in model.summary()


@pytest.mark.usefixtures("only_process")
@pytest.mark.parametrize("is_exact", [True, False])
def test_subjects_widen_the_intervals(is_exact, rng, monkeypatch):
    monkeypatch.setattr(posterior, "EXACT_ROWS", 3000 * is_exact)
    monkeypatch.setattr(posterior, "LANDMARKS", {np.inf: 60})
    X, task, planted, f = sites(rng, 40, 16)
    subject = np.arange(len(f)) // 4
    y = rng.normal(f + rng.normal(0, 0.8, 160)[subject], 0.3)
    assert coverage(MultiTaskRegressor().fit(X, y, task=task, groups=subject), planted) >= 0.85


@pytest.mark.usefixtures("only_process")
@pytest.mark.parametrize("pools", [True, False])
def test_a_task_in_another_unit_leaves_the_others_effects(pools, rng):
    X, task, planted, f = sites(rng, 6, 50)
    y = rng.normal(f, 0.3) * np.where(task == 5, 1000, 1)
    model = MultiTaskRegressor(shared_labels=pools).fit(X, y, task=task)
    found = pd.DataFrame(model.task_effects())
    assert_allclose(found.effect[:5], planted[:5] - planted[:5].mean(), atol=0.2)
    level = np.mean(f - planted[task]) + planted[5]
    assert found.effect[5] == pytest.approx(1000 * level, abs=200)
    assert 50 < found.high[5] - found.low[5] < 600
    assert model.column_effects()[0].change < 3


def test_each_of_many_classes_has_its_effect(rng):
    task = np.repeat(["a", "b", "c"], 80)
    X = rng.standard_normal((240, 3))
    scores = X + rng.gumbel(size=X.shape) + 2 * np.outer(task == "b", [0, 0, 1])
    y = np.array(["ash", "elm", "oak"])[scores.argmax(axis=1)]
    model = MultiTaskClassifier().fit(X, y, task=task)
    top = max(model.task_effects(), key=lambda record: record.effect)
    assert (top.task, top.label, len(model.task_effects())) == ("b", "oak", 9)
    assert top.low > 0
    moved = {e.column: e.label for e in model.column_effects() if e.change > 0}
    assert moved == {0: "ash", 1: "elm", 2: "oak"}


def test_tasks_that_cannot_be_compared_have_no_effects(rng):
    X = rng.standard_normal((60, 2))
    task = np.arange(60) % 2
    apart = MultiTaskClassifier().fit(X, 2 * task + (X[:, 0] > 0), task=task)
    alike = MultiTaskClassifier().fit(X, 0 * task, task=task)
    for model in apart, alike, MultiTaskRegressor().fit(X, X[:, 0]):
        assert "interval" not in model.summary()
        with pytest.raises(ValueError, match="two tasks or more"):
            model.task_effects()


@cache
def clinic():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "site": np.resize(["oslo", "bergen", "alta"], 240),
            "dose": rng.uniform(0, 4, 240),
            "smokes": 1.0 * (rng.random(240) < 0.15),
            "ward": rng.choice(["east", "north", "west"], 240),
            "week": np.arange(240) // 12,
            "patient_id": [f"P{at:05}" for at in range(240)],
        }
    )
    y = -2 * table.dose + 3 * table.smokes + table.ward.map({"east": 1, "north": 0, "west": -1})
    model = mtml.TaskColumn(MultiTaskRegressor(), "site")
    with pytest.warns(UserWarning, match="Left out as ids"):
        return table, model.fit(table, rng.normal(y, 0.2), time="week")


def test_columns_have_their_direction_and_size():
    table, model = clinic()
    dose, smokes, ward, _ = model.column_effects()
    assert_allclose(dose[1:3], table.dose.quantile([0.25, 0.75]), atol=0.1)
    assert dose.change == pytest.approx(-2 * (dose.end - dose.start), abs=0.2)
    assert smokes == ("smokes", 0, 1, None, pytest.approx(3, abs=0.2))
    assert ward == ("ward", "west", "east", None, pytest.approx(2, abs=0.2))


def test_the_model_says_how_it_read_the_columns():
    _, model = clinic()
    numbers = dict.fromkeys(["dose", "smokes", "week"], "number")
    assert model.column_kinds_ == numbers | {"ward": "category", "patient_id": "id"}
    assert ["the", "time", "week"] in map(str.split, model.summary().splitlines())


def test_a_task_column_gives_quantiles_sets_and_the_calibration():
    table, model = clinic()
    assert (np.diff(model.predict_quantiles(table, [0.1, 0.9])) > 0).all()
    stated, observed, _ = np.transpose(model.calibration_curve())
    assert_allclose(stated, observed, atol=0.1)
    few = table[["site", "dose"]][:60]
    classifier = mtml.TaskColumn(MultiTaskClassifier(), "site").fit(few, few.dose > 2)
    assert classifier.predict_set(few, coverage=0.8).shape == (60, 2)
    assert not hasattr(classifier, "predict_quantiles") and not hasattr(model, "predict_set")


@pytest.mark.usefixtures("only_process")
def test_a_wide_table_moves_only_its_leading_columns(rng):
    X = rng.standard_normal((80, 150))
    found = MultiTaskRegressor().fit(X, -X[:, 140]).column_effects()
    assert len(found) == 100 and found[0].column == 140 and found[0].change < 0


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_a_model_of_format_2_has_effects_but_no_calibration(name):
    model = mtml.load(Path(__file__).parents[1] / "saved" / "v2" / f"{name}.npz")
    assert "95 % interval" in model.summary() and "mean change" in model.summary()
    with pytest.raises(ValueError, match="Fit it again"):
        model.calibration_curve()
