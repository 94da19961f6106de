"""Numbers and labels as people write them, in X and in y, at fit and later."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mtml
from mtml._columns.labels import usual_spellings
from mtml._columns.notation import as_amount

from .reading import cells_of, frame, reading, schema_of

NAN = np.nan


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        (["$1,200", "$30", "-$4", "$(2.50)", "$ -"], [1200, 30, -4, -2.5, 0]),
        (["$12,345", "$1.5M", "USD 7"], [12345, 1.5e6, 7]),
        (["1.234,5 €", "2.568 €", "12 EUR"], [1234.5, 2568, 12]),
        (["40%", "7.3 %", "0"], [0.4, 0.073, 0]),
        (["40%", "35", "52"], [40, 35, 52]),
        (["5 kg", "10kg", "-", "7.5 KG"], [5, 10, NAN, 7.5]),
        (["1 year", "12 years"], [1, 12]),
        (["21 °C", "-3 °C"], [21, -3]),
        (["0,5", "1,234", "7"], [0.5, 1.234, 7]),
        (["2,568", "870"], [2568, 870]),
        (["2.568", "870"], [2.568, 870]),
        (["1\xa0234,5", "1'000", "12,34,567.5"], [1234.5, 1000, 1234567.5]),
        (["(1.27)", "3.5-", "90+"], [-1.27, -3.5, 90]),
        (["1.5", "#DIV/0!", "—", "n.a.", "None", "Missing"], [1.5, *[NAN] * 5]),
    ],
)
def test_amounts_are_numbers(words, numbers):
    assert_array_equal(cells_of(frame(words)).ravel(), numbers)


@given(st.floats(-1e12, 1e12), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_a_number_is_read_in_the_notation_it_was_written_in(value, marks):
    text = f"{value:,.3f}".translate(dict(zip(b".,", marks, strict=True)))
    assert as_amount(text).number(marks[0]) == float(f"{value:.3f}")


@pytest.mark.parametrize(
    "levels",
    [
        ["3G", "4G"],
        ["1st", "2nd"],
        ["4th", "5th"],
        ["2 kg", "2 l"],
        ["-", "+"],
        ["1-", "2"],
        ["25-", "25+"],
        ["1990, July", "1991, July"],
    ],
)
def test_codes_that_resemble_amounts_are_categories(levels):
    assert reading(levels * 5) == "category (2 values)"


@pytest.mark.parametrize(
    ("fitted", "later", "numbers"),
    [
        ([1200.5, 30], ["$1,200", "(5)"], [1200, -5]),
        ([0.2, 0.7], ["40%"], [0.4]),
        ([20.5, 70], ["0.5%"], [0.5]),
        (["20%", "70%"], [0.4], [0.4]),
        (["200%", "700%"], ["40%", "3"], [0.4, 3]),
        (["0,5", "2"], ["1,234"], [1.234]),
        (["1,234.5", "2"], ["1,234"], [1234]),
        (["5 kg", "6 kg"], [7, "8 kg", 9], [7, 8, 9]),
    ],
)
def test_later_rows_are_read_as_those_of_the_fit(fitted, later, numbers):
    assert_array_equal(cells_of(frame(later), schema_of(frame(fitted))).ravel(), numbers)


def test_lists_of_answers_are_no_decimals():
    assert reading(["1", "2", "3", "1,2", "1,3"]) == "category (5 values)"
    assert reading(["1", "2", "5", "1,5", "2,5"]) == "number, decimal comma"


def test_a_per_cent_sign_may_only_repeat_the_name():
    assert cells_of(frame(["12.5%"], "fat (%)")) == 12.5


def test_a_later_date_may_be_a_spreadsheets_number_or_a_dash():
    dates = frame(["2024-01-01", "2024-07-14", "-"])
    assert_array_equal(cells_of(frame([45292, 45487, None]), schema_of(dates)), cells_of(dates))


def test_what_the_fit_cannot_settle_is_refused_or_reported():
    with pytest.raises(mtml.ColumnError, match="'7 lb', which is not a number in kg"):
        cells_of(frame(["7 lb"]), schema_of(frame(["5 kg", "6 kg"])))
    with pytest.warns(UserWarning, match="40 is read as 40%"):
        assert cells_of(frame([55]), schema_of(frame(["20%", "70%"]))) == 0.55
    X = frame(["1,200", "3,450"])
    with pytest.raises(mtml.ColumnError, match=r"number:point.*number:comma"):
        schema_of(X)
    for option, first in [("point", 1200), ("comma", 1.2)]:
        assert cells_of(X, schema_of(X, columns={"it": f"number:{option}"}))[0] == first


def test_answers_and_words_with_a_full_stop_are_one_category():
    schema = schema_of(frame(["Y", "yes", "No"]))
    assert_array_equal(cells_of(frame(["n", "TRUE", "maybe"]), schema).ravel(), [0, 1, -1])
    assert reading(["1", "X", "Y"] * 3) == "category (3 values)"
    assert reading(["St John's", "St John’s"]) == "category (1 value)"
    assert reading(["red", "red.", "blue"]) == "category (2 values)"


def test_the_word_none_and_the_gap_that_pandas_makes_of_it_find_each_other():
    worded, gappy = frame(["Brick", "None"]), frame(["Brick", None])
    assert_array_equal(cells_of(gappy, schema_of(worded)), cells_of(worded))
    assert_array_equal(cells_of(worded, schema_of(gappy)), cells_of(gappy))
    both = frame(["Brick", "None", None])
    assert_array_equal(cells_of(both).ravel(), [0, 1, NAN])


@pytest.mark.parametrize(
    ("counts", "changed"),
    [
        ({"sick": 9, "SICK": 5, "Sick.": 1, "well": 3}, {"SICK": "sick", "Sick.": "sick"}),
        ({"Yes": 9, "Y": 5, "no": 4, "N": 1}, {"Y": "Yes", "N": "no"}),
        ({"M": 9, "m": 8, "F": 4}, {"m": "M"}),
        ({"A": 30, "a": 1, "B": 30}, {"a": "A"}),
        ({"AA": 50, "Aa": 30, "aa": 2}, {}),
        ({"AaBb": 9, "aaBb": 3, "AABB": 1}, {}),
        ({"a": 9, "A": 9, "y": 9, "Y": 1, "?": 3, "!": 3}, {}),
        ({"NA": 3, "EU": 3, "-": 2, "N/A": 1}, {"N/A": None}),
        ({"sick": 3, "?": 1}, {"?": None}),
        ({"1": 3, "2": 3, "NA": 1, "-": 1}, {"NA": None, "-": None}),
    ],
)
def test_spellings_of_labels(counts, changed):
    assert usual_spellings(counts) == {word: word for word in counts} | changed


def test_a_predictor_gives_the_clean_result_and_keeps_its_notation_in_a_file(tmp_path):
    rng = np.random.default_rng(0)
    clean = pd.DataFrame({"pay": rng.integers(300, 3000, 30), "rate": rng.integers(99, size=30)})
    y = (clean.pay * 2 + clean.rate).where(clean.index > 0)
    written = clean.assign(pay=clean.pay.map("${:,}".format), Site="a")
    with pytest.warns(UserWarning, match="1 of 30 rows have no label"):
        expected = mtml.MultiTaskRegressor().fit(clean, y).predict(clean)
        words = y.map("{:,.0f} kg".format).where(y.notna(), "-")
        model = mtml.MultiTaskRegressor().fit(written, words, task="site")
    assert "number, in $" in model.summary()
    mtml.save(model, tmp_path / "m")
    model = mtml.load(tmp_path / "m")
    assert_allclose(
        model.predict(written.assign(rate=clean.rate.map("{}%".format)), "site"), expected
    )
    with pytest.raises(mtml.ColumnError, match=r"not a number in \$"):
        model.predict(written.assign(pay="€5"), "site")


def test_labels_in_mixed_case_are_one_class_at_fit_and_later():
    X, y = np.arange(20.0)[:, None], np.repeat(["sick", "well"], 10).astype(object)
    with pytest.warns(UserWarning, match="'SICK'.* another spelling of 'sick'"):
        model = mtml.MultiTaskClassifier().fit(X, ["SICK", *y[1:]])
        assert model.score(X[:3], ["SICK"] * 3) == 1
        assert model.add_rows(X[:3], ["SICK"] * 3).classes_.tolist() == ["sick", "well"]
