"""Matching columns, reporting bad ones, and adding a kind."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mtml
from mtml._columns import registry
from mtml._columns.column import Kind
from mtml._columns.schema import Schema
from mtml._columns.selecting import column_names, has_column, split_column
from mtml._columns.table import read_table
from mtml._io import checks, state

from .reading import cells_of, schema_of

X = pd.DataFrame({"ward": ["b", "a", "b"], "Body mass": [60.5, 70.0, np.nan], "age": [3, 9, 4]})
CELLS = [[3, 60.5, 1], [9, 70, 0], [4, np.nan, 1]]
LIBRARIES = {
    "pandas": lambda X: X,
    "polars": lambda X: pytest.importorskip("polars").from_pandas(X),
    "arrow": lambda X: pytest.importorskip("pyarrow").table(X),
}


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_every_library_gives_the_same_cells_and_gives_up_a_column(convert):
    table = convert(X.astype({"ward": "category"}))
    assert_array_equal(cells_of(table), CELLS)
    rest, ward = split_column(table, "Ward")
    assert type(rest) is type(table)
    assert (column_names(rest), ward.tolist()) == (["Body mass", "age"], ["b", "a", "b"])
    assert has_column(table, "ward")
    assert not has_column(rest, "ward")


def test_cells_follow_the_sorted_names_and_readings_the_users_order():
    schema = schema_of(X)
    assert schema.cell_names == ["age", "Body mass", "ward"]
    assert schema.sources.tolist() == [2, 1, 0]
    assert schema.roles.tolist() == ["number", "number", "code"]
    assert schema.readings()[0] == ("ward", "category (2 values)")


def test_names_match_in_any_order_case_and_spacing_and_extra_columns_are_ignored():
    later = X[["age", "ward", "Body mass"]].set_axis(["AGE", "ward", " body  mass"], axis=1)
    assert_array_equal(cells_of(later.assign(extra=[[1]] * 3), schema_of(X)), CELLS)
    assert schema_of(X, later).columns.names == tuple(X)


def test_a_loose_match_never_takes_the_column_of_an_exact_one():
    both = pd.DataFrame({"A": [0.5], "a": [1.5]})
    assert_array_equal(cells_of(both[["a"]], schema_of(both)), [[np.nan, 1.5]])


@pytest.mark.parametrize("header", [[450, 550, 650], [0, 1, 2], [2, 0, 1], [0.5, 1.0, 1.5]])
def test_columns_named_by_numbers_are_matched_by_name(header):
    table = pd.DataFrame(np.eye(3), columns=header)
    for order in (header[::-1], sorted(header)):
        assert_array_equal(cells_of(table[order], schema_of(table)), cells_of(table))


def test_a_table_with_none_of_the_columns_is_refused():
    with pytest.raises(ValueError, match="are missing"):
        cells_of(X.add_prefix("new "), schema_of(X))


def test_one_error_names_every_bad_column_with_its_table_and_row():
    good = pd.DataFrame({"a": [1.0, 2, 3], "b": [1.0, 2, 3]})
    bad = good.assign(a=["1", "2", "two"], b=[1, np.inf, 3])
    tables = [read_table(good, "X[0]"), read_table(bad, "X[1]").take_rows(np.array([1, 2]))]
    for read in (lambda: Schema.of(tables), lambda: schema_of(good).cells(tables[1], "X[1]", "")):
        with pytest.raises(mtml.ColumnError, match=r"(?s)'a'.*'two'.*'b'.*infinity") as caught:
            read()
        faults = pickle.loads(pickle.dumps(caught.value)).faults
        assert [(f.table, f.column, f.row) for f in faults] == [("X[1]", "a", 2), ("X[1]", "b", 1)]


def test_columns_overrules_detection_by_name_or_position():
    schema = schema_of(X, columns={"AGE": "category", 0: "id"})
    assert [how for _, how in schema.readings()] == [
        "id, left out",
        "number",
        "category (3 values)",
    ]
    assert schema_of(np.eye(3), columns={1: "category"}).roles[1] == "code"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sex": "category"}, "must name a column of X.*'ward'.*'sex'"),
        ({"age": "factor"}, "'age'.*'factor'.*'category'"),
        ({"ward": "number"}, "'b', which is not a number"),
        (["age"], "must be a dict"),
    ],
)
def test_a_bad_declaration_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        schema_of(X, columns=columns)


def test_time_names_a_column_of_numbers():
    assert (schema_of(X).time_cell("age"), schema_of(X).time_cell(None)) == (0, None)
    with pytest.raises(ValueError, match=r"dates or numbers.*category"):
        schema_of(X).time_cell("ward")


def test_a_new_kind_passes_through_fit_save_load_and_compare(monkeypatch, tmp_path, request):
    @state.saved("tests.Point", n_axes=state.Field("n_axes", checks.instance(int)))
    @dataclass(frozen=True)
    class Point(Kind):
        n_axes: int
        name = "point"

        @classmethod
        def detect(cls, column):
            return column.mostly(lambda value: "|" in str(value))

        @classmethod
        def fit(cls, column):
            return cls(column.values[0].count("|") + 1)

        @property
        def roles(self):
            return {f"axis {at}": "vector" for at in range(self.n_axes)}

        def cells(self, column):
            return np.array([value.split("|") for value in column.values], dtype=float)

    request.addfinalizer(lambda: state.CLASSES.pop(state.NAMES.pop(Point)))
    monkeypatch.setattr(registry, "KINDS", [Point, *registry.KINDS])
    a, b = np.random.default_rng(0).normal(size=(2, 90))
    table = pd.DataFrame({"where": [f"{p}|{q}" for p, q in zip(a, b, strict=True)]})
    y = a - b
    model = mtml.MultiTaskRegressor().fit(table[:60], y[:60])
    assert model.score(table[60:], y[60:]) > 0.9
    mtml.save(model, tmp_path / "model.npz")
    assert_array_equal(mtml.load(tmp_path / "model.npz").predict(table), model.predict(table))
    result = mtml.compare(table, y > 0, task=np.arange(90) % 2, cv=2)
    assert result.scores["shared"].min() > 0.7


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_long_whole_codes_stay_apart_beside_a_missing_one(convert):
    codes = pd.array([2**60, 2**60 + 1, None, 2**60], dtype="Int64")
    table = read_table(convert(pd.DataFrame({"code": codes})), "X")
    cells = Schema.of([table], {"code": "category"}).cells(table, "X", "the model")
    assert_array_equal(cells.ravel(), [0, 1, np.nan, 0])


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_long_columns_are_read_as_short_ones_are(convert, monkeypatch):
    X = pd.DataFrame(
        {
            "word": ["b", None, " a", "NA", "A", "c"],
            "level": pd.Categorical(["x", "NA", None, "x", "y", "z"]),
            "written": ["1", "2.5", None, "?", "1", "7"],
            "day": pd.to_datetime(["2024-01-01", None, *["2024-03-09"] * 4]),
            "count": pd.array([1, None, 3, 3, 2, 1], dtype="Int64"),
            "flag": pd.array([True, None, False, True, True, True], dtype="boolean"),
            "none": pd.array([None] * 6, dtype="string"),
            "size": [0.5, np.nan, 1, 2, 3, 4],
        }
    )
    results = []
    for length in (1000, 1):
        monkeypatch.setattr("mtml._columns.table.LONG_COLUMN", length)
        table = read_table(convert(X), "X")
        schema = Schema.of([table.take_rows(np.array(rows)) for rows in ([4, 0], [1, 2, 3])])
        results.append((schema.readings(), schema.cells(table, "X", "the model")))
        with pytest.raises(mtml.ColumnError, match="'written' of X, at row 4"):
            bad = convert(X.assign(written=[*"1121", "one", "one"]))
            schema.cells(read_table(bad, "X"), "X", "the model")
    assert results[0][0] == results[1][0]
    assert_array_equal(results[0][1], results[1][1])
