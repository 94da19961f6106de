"""Dates, times of day and durations."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtml

from .reading import cells_of, frame, reading, schema_of

TIMES = pd.Series(pd.date_range("2019-01-05 08:30", periods=60, freq="439h"))
DAYS = TIMES.dt.normalize()
SPANS = pd.Series(pd.to_timedelta(np.arange(-5, 55) * 4321, unit="s"))


def parts(values, schema=None):
    schema = schema or schema_of(frame(values))
    return pd.DataFrame(cells_of(frame(values), schema), columns=schema.cell_names)


def test_a_date_gives_its_calendar_parts():
    found = parts(TIMES)
    assert_allclose(found["it (trend)"], (TIMES - pd.Timestamp(0)) / pd.Timedelta(days=1))
    assert_array_equal(found["it (month)"], TIMES.dt.month - 1)
    assert_array_equal(found["it (weekday)"], TIMES.dt.day_of_week)
    assert_array_equal(found["it (day)"], TIMES.dt.day)
    angle = 2 * np.pi * (TIMES.dt.hour + 0.5) / 24
    assert_allclose(found["it (hour sin)"], np.sin(angle), atol=1e-9)
    angle = 2 * np.pi * TIMES.dt.day_of_year / 365
    assert_allclose(found["it (season cos)"], np.cos(angle), atol=0.03)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (DAYS, "date (trend, season, month, weekday, day)"),
        (pd.period_range("2019-01", periods=30, freq="M"), "date (trend, season, month)"),
        (pd.period_range("2001", periods=20, freq="Y"), "date (trend)"),
        (["2019Q4", "2020 Q1", "Q2 2021"], "date (trend, season, month)"),
        (["March 2020", "2020-04", "05/2020"], "date (trend, month)"),
        (["1.2.10", "1.3.11", "2.1.10"] * 2, None),
        (["1 day", "2 days", "longer"], "category (3 values)"),
        (["2019", "2020", "2020"], "number"),
    ],
)
def test_only_dates_are_dates_and_only_parts_that_vary_are_kept(values, expected):
    if expected is None:
        with pytest.raises(mtml.ColumnError, match=r"not a number.*'category'"):
            reading(values)
    else:
        assert reading(values) == expected


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%B %d, %Y at %I:%M%p",
        "%d%b%Y:%H:%M:%S",
        "%d-%b-%y %H:%M",
    ],
)
def test_text_in_a_usual_form_equals_the_typed_date(form):
    assert_array_equal(parts(TIMES.dt.strftime(form)), parts(TIMES))


def test_every_type_of_date_gives_the_same_cells():
    pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    X = frame(DAYS.mask(DAYS.index == 3))
    for other in (
        X.to_numpy(),
        frame(X["it"].dt.date),
        frame(X["it"].dt.to_period("D")),
        frame(X["it"].dt.strftime("%F").fillna("NA")),
        frame(X["it"].dt.strftime("%Y%m%d").astype(float), "sale_date"),
        pl.from_pandas(X).cast(pl.Date),
        pa.table(X),
    ):
        assert_array_equal(cells_of(other), cells_of(X))
    assert np.isnan(cells_of(X)[3]).all()
    assert np.isnan(cells_of(frame([np.nan]), schema_of(X))).all()


def test_the_hour_is_that_of_the_zone_at_fit():
    local = TIMES.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo")
    expected = parts(local)
    assert_array_equal(expected["it (weekday)"], local.dt.day_of_week)
    assert_array_equal(parts(local.astype(str)), expected)
    assert_array_equal(parts(local.dt.tz_convert("Asia/Tokyo"), schema_of(frame(local))), expected)


def test_a_date_that_could_be_swapped_is_refused_until_the_order_is_given():
    X = frame(["01/01/2020", "03/04/2020"])
    with pytest.raises(mtml.ColumnError, match=r"row 1.*'03/04/2020'.*swapped.*'date:dmy'"):
        schema_of(X)
    for order, month in ("dmy", 3), ("mdy", 2):
        assert (
            parts(X["it"], schema_of(X, columns={"it": f"date:{order}"}))["it (month)"][1] == month
        )


def test_the_order_found_at_fit_holds_for_later_rows():
    schema = schema_of(frame(DAYS.dt.strftime("%d/%m/%Y")))
    assert parts(["03/04/2020"], schema)["it (month)"][0] == 3
    with pytest.raises(mtml.ColumnError, match="'04/13/2020', which is not a date in the order"):
        parts(["04/13/2020"], schema)
    with pytest.raises(mtml.ColumnError, match="swapped"):
        parts(["03/04/2020"], schema_of(frame(DAYS)))


def test_a_word_among_dates_is_refused_by_its_row():
    with pytest.raises(mtml.ColumnError, match="row 60, holds 'soon', which is not a date"):
        schema_of(frame([*DAYS.astype(str), "soon"]))


def test_times_of_day_and_durations():
    for values in TIMES.dt.time, TIMES.dt.strftime("%H:%M"), TIMES.dt.strftime("%I:%M %p"):
        assert_array_equal(parts(values)["it (hour)"], TIMES.dt.hour + 0.5)
    for values in SPANS, SPANS.astype(str), [str(own.to_pytimedelta()) for own in SPANS]:
        assert_array_equal(parts(values)["it"], SPANS.dt.total_seconds())
    assert_array_equal(cells_of(frame(SPANS).to_numpy()).ravel(), SPANS.dt.total_seconds())
    written = ["1:30", "26:00:00", "PT1H30M", "1h 30m", "2 days", dt.timedelta(hours=1)]
    assert_array_equal(parts(written)["it"] / 3600, [1.5, 26, 1.5, 1.5, 48, 1])


def test_a_lone_date_orders_the_rows():
    X = pd.DataFrame({"when": DAYS, "took": SPANS})
    assert schema_of(X).cell_names[schema_of(X).time_cell(None)] == "when (trend)"
    assert schema_of(X.assign(again=TIMES)).time_cell(None) is None


def test_a_predictor_finds_the_weekend_and_keeps_it_in_a_file(tmp_path):
    days = pd.Series(pd.date_range("2021-01-01", periods=140))
    X, y = frame(days.dt.strftime("%d/%m/%Y")), days.dt.day_of_week >= 5
    mtml.save(mtml.MultiTaskClassifier().fit(X[:100], y[:100]), tmp_path / "model.npz")
    assert mtml.load(tmp_path / "model.npz").score(X[100:], y[100:]) > 0.95
