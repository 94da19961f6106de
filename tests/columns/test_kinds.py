"""Which kind takes a column, and what its cells are."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mtml import ColumnError
from mtml._columns.table import read_table

from .reading import cells_of, frame, reading, schema_of

RNG = np.random.default_rng(0)
COUNT = np.arange(1, 61)
SCATTERED = RNG.choice(10**6, 60, replace=False)
REPEATED = np.repeat(SCATTERED[:15], 4)


def test_numbers_may_be_written_as_text_with_markers_of_missing_values():
    values = ["1.5", " 2 ", "?", "NA", "", None, "1e3", "−4", "True", Decimal("0.5"), 7]
    expected = [1.5, 2, *[np.nan] * 4, 1000, -4, 1, 0.5, 7]
    assert_array_equal(cells_of(frame(values)).ravel(), expected)


@pytest.mark.parametrize(
    ("values", "row"),
    [
        (["1", "2", "ca. 2", "3"], 2),
        (["$1,200", "€30", "$5"], 1),
        ([*(f"{at} kg" for at in range(30)), "7 lb"], 30),
        (["1.5", "2.5", "3.5", "400 g"], 3),
        (["1.5", "2.5", "<0.5"], 2),
        (["1,200", "3,450"], 0),
        ([1, np.inf], 1),
        (["1", "2", "3"] * 20 + ["two"] * 2, 60),
        (["1", "2", "3"] * 20 + ["two", "x", "3?"], 60),
        ([*map(str, COUNT[:12] / 8), *["n.d."] * 3], 12),
        ([*map(str, COUNT**2), *["refused"] * 40], 60),
        ([*map(str, COUNT**2), *(f"ca. {at}" for at in range(30))], 60),
    ],
)
def test_what_was_meant_as_numbers_is_refused_at_its_first_bad_row(values, row):
    with pytest.raises(ColumnError) as caught:
        schema_of(frame(values))
    assert [(fault.column, fault.row) for fault in caught.value.faults] == [("it", row)]


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "23", "46", "7p"],
        [1, 2, 3, "4+"],
        ["K", "1", "2", "3"],
        ["<25", "25-29", "30-35", ">35"],
        [*map(str, COUNT), *(f"c{at}" for at in range(3))],
        [*map(str, COUNT), "36A"],
        [*map(str, COUNT), "1, 5", "1, 13", "2, 6, 8"],
        [*map(str, COUNT), *(f"{at}{seat}" for at, seat in enumerate("ABCDEFGHJKL"))],
    ],
)
def test_levels_and_codes_are_categories_though_most_are_numbers(levels):
    assert reading(levels * 3) == f"category ({len(levels)} values)"


@pytest.mark.parametrize(
    ("known", "later"),
    [
        (["1.0", "2.0"], [1, 2]),
        ([1, 2], ["1.0", " 2"]),
        (["01", "02"], [1.0, 2.0]),
        (["False", "True"], [False, True]),
        ([False, True], ["FALSE", "true"]),
        (["new york", "oslo"], ["New  York", "OSLO "]),
        (["12e345", "13e345"], ["12E345", "13E345"]),
        ([2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]),
    ],
)
def test_a_category_is_known_in_any_spelling(known, later):
    schema = schema_of(frame(pd.Categorical(known)))
    assert_array_equal(cells_of(frame(later), schema).ravel(), [0, 1])


def test_variants_of_a_word_are_one_category_unless_the_user_says_otherwise():
    X = frame(["AA", "Aa", "aa", "b"])
    assert_array_equal(cells_of(X).ravel(), [0, 0, 0, 1])
    exact = schema_of(X, columns={"it": "category:exact"})
    assert_array_equal(cells_of(X, exact).ravel(), [0, 1, 2, 3])


def test_a_marker_is_a_category_only_in_a_declared_column():
    X = frame(["EU", "NA", "AS"])
    assert_array_equal(cells_of(X).ravel(), [1, np.nan, 0])
    for schema in (schema_of(X.astype("category")), schema_of(X, columns={"it": "category"})):
        assert_array_equal(cells_of(X, schema).ravel(), [1, 2, 0])


def test_a_new_category_is_unseen_until_it_is_appended():
    schema, later = schema_of(frame(["b", "c"])), frame(["c", "a", "B", None])
    assert_array_equal(cells_of(later, schema).ravel(), [1, -1, 0, np.nan])
    extended = schema.extended(read_table(later, "X"))
    assert_array_equal(cells_of(later, extended).ravel(), [1, 2, 0, np.nan])


def test_there_may_be_any_number_of_categories():
    assert reading([f"shop {at}" for at in range(3000)] * 3) == "category (3,000 values)"


@pytest.mark.parametrize("nothing", [np.nan, None, "", "NA"])
@pytest.mark.parametrize("later", [170.0, "east", np.inf])
def test_a_column_that_was_empty_is_ignored(nothing, later):
    X = frame([0.5, 1.5]).assign(z=nothing)
    assert_array_equal(cells_of(X.assign(z=later), schema_of(X)), [[0.5], [1.5]])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", SCATTERED),
        ("rownames", ["Fiat", "Saab"]),
        ("__index_level_0__", REPEATED),
        ("index", np.tile(COUNT, 2)),
        ("X", COUNT),
        ("anything", 1000 + COUNT),
        ("anything", RNG.permutation(200)[:120]),
        ("anything", (1000 + COUNT).astype(str)),
        ("patient_id", SCATTERED),
        ("tweet_id", 2**60 + COUNT),
        ("customerID", SCATTERED),
        ("record number", SCATTERED),
        ("idno", SCATTERED),
        ("docno", SCATTERED),
        ("ref", [f"P{at:04}" for at in COUNT]),
        ("ref", [uuid.UUID(int=int(at) ** 6) for at in SCATTERED]),
    ],
)
def test_ids_and_row_indexes_are_left_out_and_named(name, values):
    with pytest.warns(UserWarning, match=f"Left out.*'{name}'.*'feature'"):
        assert reading(values, name) == "id, left out"
    assert reading(values, name, {name: "feature"}) != "id, left out"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, COUNT) for name in ("day", "Week", "year", "days_since_start", "x")),
        ("X", SCATTERED),
        ("X", np.tile(COUNT, 3)),
        ("income", SCATTERED),
        ("nTokens", COUNT),
        ("index", np.tile(COUNT[:7], 20)),
        ("anything", np.r_[np.arange(6000), 0.5]),
        ("index", COUNT / 7),
        *((name, REPEATED) for name in ("paid", "uric_acid", "is_valid", "humid", "maxbid")),
    ],
)
def test_features_that_resemble_ids_stay(name, values):
    assert reading(values, name) == "number"


def test_a_coordinate_that_counts_stays_beside_its_partner_and_so_does_an_unnamed_column():
    X = pd.DataFrame({"X": COUNT, "Y": SCATTERED})
    assert_array_equal(cells_of(X), X)
    assert_array_equal(cells_of(X.to_numpy(object)), X)


@pytest.mark.parametrize("name", ["patient_id", "childid", "firmid", "ID", "Subject"])
def test_an_id_that_repeats_is_a_category(name):
    assert reading(REPEATED, name) == "category (15 values)"


def test_a_point_alone_is_missing_among_numbers_and_dates():
    assert_array_equal(cells_of(frame(["1", ".", "2"] * 3)).ravel(), [1, np.nan, 2] * 3)
    assert_array_equal(cells_of(frame(["1970-01-03", "."])).ravel(), [2, np.nan])


def test_none_among_words_is_a_category():
    assert reading(["None"] * 9 + ["Stone", "Brick"]) == "category (3 values)"


def test_several_rankings_are_features_beside_the_row_number():
    X = pd.DataFrame({name: RNG.permutation(COUNT) for name in ("crime", "id", "trade", "wealth")})
    with pytest.warns(UserWarning, match="'id'.*'dept'"):
        assert schema_of(X.assign(dept=COUNT)).cell_names == ["crime", "trade", "wealth"]
    with pytest.warns(UserWarning, match="'a'.*'b'.*'c'"):
        assert schema_of(X[[]].assign(a=X.id, b=X.id + 1, c=X.id + 9, d=0.5)).cell_names == ["d"]


def test_subjects_that_come_round_in_each_wave_are_a_category():
    assert reading(np.tile(COUNT, 4), "id") == "category (60 values)"


def test_a_count_that_starts_again_in_each_task_is_an_index():
    X = pd.DataFrame({"n": COUNT, "a": COUNT / 7})
    with pytest.warns(UserWarning, match="'n'"):
        assert schema_of(X, X[:40]).cell_names == ["a"]


def test_a_table_of_ids_alone_is_refused():
    with pytest.raises(ValueError, match=r"no column to learn from.*'id'"):
        schema_of(frame(COUNT, "id"))
