"""Tables as they come."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtml import ColumnError, MultiTaskRegressor

from .tables import SITES, clinic

X, VALUE, SITE = clinic(90)
NEW, NEW_VALUE, NEW_SITE = clinic(300, seed=1)
# Named columns are taken in the order of their names, and an array's as they stand.
X, NEW = X.sort_index(axis=1), NEW.sort_index(axis=1)


@pytest.fixture(scope="module")
def model():
    return MultiTaskRegressor().fit(X, VALUE, task=SITE)


def as_polars(frame):
    polars = pytest.importorskip("polars")
    columns = frame.astype(object).where(frame.notna(), None).to_dict("list")
    return polars.DataFrame(columns)


FORMS = {
    "categorical": lambda frame: frame.astype({"ward": "category"}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
    "padded": lambda frame: frame.assign(ward=" " + frame["ward"]),
    "another index": lambda frame: frame.set_axis(np.arange(len(frame))[::-1]),
    "polars": as_polars,
    "arrow": lambda frame: pytest.importorskip("pyarrow").table(frame),
    "reversed": lambda frame: frame[frame.columns[::-1]],
    "text": lambda frame: frame.astype(str),
    "polars categorical": lambda frame: as_polars(frame).cast(
        {"ward": pytest.importorskip("polars").Categorical}
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_container_changes_nothing(form, model):
    other = MultiTaskRegressor().fit(form(X), VALUE, task=SITE)
    assert_array_equal(other.predict(form(NEW), NEW_SITE), model.predict(NEW, NEW_SITE))


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_units_hardly_matter(factor, model):
    def changed(frame):
        return frame.assign(noise=factor * frame["noise"], age=frame["age"] + 1e9)

    other = MultiTaskRegressor().fit(changed(X), factor * VALUE, task=SITE)
    score = other.score(changed(NEW), factor * NEW_VALUE, task=NEW_SITE)
    assert score == pytest.approx(model.score(NEW, NEW_VALUE, task=NEW_SITE), abs=0.04)


def test_named_columns_may_come_in_any_order(model):
    assert_array_equal(model.predict(NEW[NEW.columns[::-1]], "oslo"), model.predict(NEW, "oslo"))


def test_an_unseen_category_lies_between_the_known_ones(model):
    east, unseen, west = (
        model.predict(NEW.assign(ward=ward), "oslo").mean() for ward in ("east", "south", "west")
    )
    assert east + 0.5 < unseen < west - 0.5


def test_odd_rows_get_finite_answers(model):
    odd = NEW[:3].assign(dose=[1e300, np.nan, -1e300], age=np.nan, ward=None)
    with pytest.warns(UserWarning, match="far outside"):
        assert np.isfinite(model.predict(odd, "oslo", return_std=True)).all()


def test_a_task_may_lack_a_column_altogether():
    tables = {site: X[site == SITE] for site in SITES}
    tables["oslo"] = tables["oslo"].drop(columns=["ward", "age"])
    model = MultiTaskRegressor().fit(tables, {site: VALUE[site == SITE] for site in SITES})
    gapped = X.assign(ward=X["ward"].mask(SITE == "oslo"), age=X["age"].mask(SITE == "oslo"))
    expected = MultiTaskRegressor().fit(gapped, VALUE, task=SITE).predict(gapped, SITE)
    for site, found in model.predict(tables).items():
        assert_allclose(found, expected[site == SITE])
    with pytest.raises(ValueError, match=r"lacks the columns 'age', 'ward'.*NaN"):
        model.predict(tables["oslo"], "bergen")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (
            [f"<{i % 50},5" for i in range(89)] + ["?"],
            "at row 0, holds '<0,5', which is not a number",
        ),
        ([0] * 89 + [-np.inf], "at row 89, holds infinity.*NaN"),
        ([[1, 2]] * 90, "at row 0, holds a list"),
        (np.arange(90) * 1j, "at row 0, holds a complex"),
    ],
)
def test_a_column_that_cannot_be_used_is_refused_by_name(column, message):
    with pytest.raises(ColumnError, match=f"'odd' of X, {message}"):
        MultiTaskRegressor().fit(X.assign(odd=column), VALUE, task=SITE)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (NEW.drop(columns="age").assign(extra=1), "lacks the columns 'age'"),
        (NEW.assign(age="old"), "'age' of X, at row 0, holds 'old'"),
        (NEW.to_numpy()[:, :4], "4 features"),
    ],
)
def test_later_rows_must_fit_the_columns(table, message, model):
    with pytest.raises(ValueError, match=message):
        model.predict(table, "oslo")
