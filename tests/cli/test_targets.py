"""Several targets at the command line give what they give in Python."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mtml

from .tables import TABLE, VOTE, Y
from .test_commands import printed

FEATURES = TABLE[["a", "b", "c c"]]
NUMBERS = pd.DataFrame({"pH": TABLE.a + Y, "mass": (2 * Y - TABLE.b).mask(TABLE.index % 4 == 0)})
CLASSES = pd.DataFrame(
    {
        "grade": (Y + 4).astype(str),
        "toxic": np.where(TABLE.index % 4, np.where(Y, "yes", "no"), None),
    }
)
TARGETS = ["--target", "pH", "--target", "mass"]
LABELS = ["--label", "grade", "--label", "toxic"]


def test_each_number_gets_its_columns_and_may_be_known(run):
    FEATURES.join(NUMBERS).assign(site=TABLE.site).to_csv("t.csv", index=False)
    assert "30 rows, 3 features" in run("fit", "t.csv", *TARGETS, "--task", "site", "-o", "m")[1]
    model = mtml.MultiTaskRegressor().fit(FEATURES, NUMBERS, task=TABLE.site)
    found = printed(run("predict", "m", "t.csv", "--interval"))
    names = [f"{target}_{part}" for target in NUMBERS for part in ("prediction", "low", "high")]
    assert list(found) == ["task", *names]
    assert_allclose(found.filter(like="prediction"), model.predict(FEATURES, TABLE.site), atol=1e-5)
    bounds = model.predict_quantiles(FEATURES, [0.05, 0.95], task=TABLE.site)
    assert_allclose(found[["mass_low", "mass_high"]], bounds[:, 1], atol=1e-5)

    FEATURES.assign(site=TABLE.site, MASS=NUMBERS.mass).to_csv("new.csv", index=False)
    for _ in range(2):  # the second replaces the first
        assert run("predict", "m", "new.csv", "--known", "-o", "p.csv")[0] == 0
    sharper = model.predict(FEATURES, TABLE.site, known=NUMBERS[["mass"]])
    assert_allclose(pd.read_csv("p.csv").filter(like="prediction"), sharper, atol=1e-5)
    assert not np.allclose(sharper, found.filter(like="prediction"), atol=1e-3)
    assert "none of the targets" in run("predict", "m", "clean.csv", "--known")[2]


def test_each_label_gets_its_probabilities_and_a_file_may_lack_one(run):
    table = FEATURES.join(CLASSES).assign(site="all")
    table[:20].to_csv("a.csv", index=False)
    table[20:].drop(columns="toxic").to_csv("b.csv", index=False)
    assert "30 rows" in run("fit", "a.csv", "b.csv", *LABELS, "--task", "site", "-o", "m")[1]
    table.drop(columns="grade").assign(toxic=table.toxic.str.upper()).to_csv("t.csv", index=False)
    found = printed(run("predict", "m", "t.csv", "--probabilities", "--known"))
    assert list(found)[-3:] == ["toxic_prediction", "toxic_p_no", "toxic_p_yes"]
    expected = mtml.load("m").predict_proba(table, known=CLASSES[["toxic"]])
    assert_allclose(found.filter(like="grade_p_"), expected[0])
    table.assign(grade=9).to_csv("t.csv", index=False)
    assert "line 2: column 'grade' holds '9'" in run("predict", "m", "t.csv", "--known")[2]


@pytest.mark.parametrize(("y", "flags"), [(NUMBERS, TARGETS), (CLASSES, LABELS)])
def test_compare_scores_each_target_of_one_file(y, flags, run):
    FEATURES.join(y).to_csv("t.csv", index=False)
    assert run("compare", "t.csv", *flags, "--cv", "2", "-o", "s.csv")[0] == 0
    assert list(pd.read_csv("s.csv").iloc[:, 0]) == [*y, "(mean)"]


def test_the_adapter_takes_several_labels(run):
    FEATURES.join(CLASSES).to_csv("t.csv", index=False)
    run("adapt", "t.csv", *LABELS, "--alpha", "3", "-o", "m")
    expected = mtml.EmbeddingAdapter(alpha=3).fit(FEATURES, CLASSES).transform(FEATURES)
    assert_allclose(printed(run("transform", "m", "t.csv")).filter(like="z"), expected, atol=1e-5)


def test_what_takes_one_target_says_so(run):
    two = ["--label", "grade", "--label", "site"]
    assert "More than one --label" in run("fit", "clean.csv", *two, *VOTE, "-o", "m")[2]
    assert "give one --label" in run("fit", "--view", "a=clean.csv", *two, "-o", "m")[2]
    run("fit", "clean.csv", "--label", "grade", "--task", "site", *VOTE, "-o", "m")
    assert "several targets" in run("predict", "m", "clean.csv", "--known")[2]
