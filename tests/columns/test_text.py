"""Free text."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mtml
from mtml._columns import text

from .reading import cells_of, frame, reading, schema_of

RNG = np.random.default_rng(0)
FILLERS = ["the", "parcel", "came", "on", "monday", "with", "a", "box", "and", "note", "from", "us"]
IS_GOOD = RNG.random(200) < 0.5
NOTES = [
    " ".join([*RNG.choice(FILLERS, 4), RNG.choice(["fine", "great"] if good else ["bad", "torn"])])
    for good in IS_GOOD
]


def test_phrases_are_text_and_a_few_answers_are_categories():
    assert reading(NOTES) == reading(NOTES * 5) == "text"
    assert reading(NOTES[:5] * 5) == "category (5 values)"
    assert reading(NOTES[:5], columns={"it": "text"}) == "text"
    assert set(schema_of(frame(NOTES)).roles) == {"vector"}


def test_row_order_duplicates_and_other_rows_change_no_bit():
    expected = cells_of(frame(NOTES))
    schema = schema_of(frame(NOTES[::-1] + NOTES[:50]))
    assert_array_equal(cells_of(frame(NOTES), schema), expected)
    assert_array_equal(cells_of(frame([NOTES[7].upper()]), schema), expected[7:8])


def test_missing_and_unknown_texts_are_told_apart():
    cells = cells_of(frame([None, "NA", "żółw"]), schema_of(frame(NOTES)))
    assert np.isnan(cells[:2]).all()
    assert not cells[2].any()


@pytest.mark.parametrize("texts", [["a"], ["!", "?!"], [chr(0x4E00 + at) for at in range(30)]])
def test_next_to_no_text_gives_finite_cells(texts):
    X = frame(texts)
    assert np.isfinite(cells_of(X, schema_of(X, columns={"it": "text"}))).all()


def test_a_large_column_is_fitted_on_a_sample(monkeypatch):
    monkeypatch.setattr(text, "FITTED_CHARACTERS", 500)
    monkeypatch.setattr(text, "MOST_TERMS", 20)
    n_terms, n_components = schema_of(frame(NOTES)).kinds[0].components.shape
    assert n_terms <= 40
    assert n_components < 25


def test_a_predictor_finds_the_telling_words_and_keeps_them_in_a_file(tmp_path):
    X = frame(NOTES)
    model = mtml.MultiTaskClassifier().fit(X[:120], IS_GOOD[:120])
    assert model.score(X[120:], IS_GOOD[120:]) > 0.95
    mtml.save(model, tmp_path / "model.npz")
    assert_array_equal(mtml.load(tmp_path / "model.npz").predict_proba(X), model.predict_proba(X))
