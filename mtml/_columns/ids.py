"""Ids and saved row indexes. As features, they would leak the order of the labels."""

import re
from collections.abc import Sequence

import numpy as np

from .._io.state import saved
from .._types import Array
from .category import Category
from .column import Column, Kind
from .number import Number

FEWEST_ROWS = 10  # that it takes to tell ids from chance
FEWEST_RANKINGS = 3
HEAD_ROWS = 5000
DISTINCT_SHARE = 0.95  # of an id's values; a few rows may have been entered twice
RUNNING_SHARE = 0.4  # of a running number's range that is left after a split or a filter

# From pandas, Dask and R.
_SAVED_INDEX = re.compile(
    r"|Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|(?i:row[._]?names?)"
)
# The patterns below match a name in lower case, with one space between its words.
_INDEX = re.compile(r"index|idx|level 0|id|row( ?(id|nr|no|num|number|index))?")
_SUBJECT = "subject|patient|participant|respondent"
_ID = re.compile(
    rf"(.* )?(id(no|nr|num|code)?|uu?id|guid|[ps]id|hhid|identifier|\w{{3,}}id)|id .*|{_SUBJECT}"
)
_WORD_IN_ID = re.compile(
    r".*([cmprs]aid|laid|acid|lipid|oid|fluid|quid|valid|solid|humid|rapid|grid|brid|rigid|arid"
    r"|vid|drid|orchid|aphid|amid|plasmid|orid|oxid|(?<!jo|su)bid|(?<![acnors])kid)"
)
_SERIAL = re.compile(
    rf".* (no|nr|key)|({_SUBJECT}|record|doc|case|serial|account|order|sample) ?(no|nr|num|number)"
)
# What may well go up by one in each row, and still be a feature.
_QUANTITY = re.compile(
    r"\b(t|[xyz]|time\w*|date|(second|minute|hour|day|week|month|quarter|year)s?|sec|min|hr|wk|yr"
    r"|doy|period|season|age|step|cycle|epoch|round|trial|visit|wave|generation|rank|dose|depth"
    r"|dist(ance)?|position|length|size|height|weight|temp|temperature|wavelength|lat|lon)\b"
    r"|^(n|num|number of) \w"
)


@saved("mtml.columns.Id")
class Id(Kind):
    name = "id"

    @classmethod
    def detect(cls, column: Column) -> bool:
        name = column.name if isinstance(column.name, str) else None
        if name is not None and _SAVED_INDEX.fullmatch(name):
            return True
        if column.is_categorical:
            return False
        is_named = RepeatedId.detect(column)
        if is_named or not Number.detect(column):
            are_distinct = _are_distinct(len(column.counts), sum(column.counts.values()))
            if are_distinct and (is_named or column.mostly(_is_code)):
                return True
        if name is None:
            return False
        numbers = column.bare_numbers
        if index_like(name, numbers, column.header):
            return True
        # Each task's table may count its own rows.
        parts = np.split(numbers, np.cumsum([len(rows) for _, rows in column.origins])[:-1])
        return len(parts) > 1 and all(index_like(name, part, column.header) for part in parts)

    @property
    def roles(self) -> dict[str, str]:
        return {}

    @property
    def reading(self) -> str:
        return "id, left out"


class RepeatedId(Kind):
    """An id that many rows share, as a subject's do. Its order means nothing."""

    name = "id"

    @classmethod
    def detect(cls, column: Column) -> bool:
        return _is_id_name(_words(str(column.name))) and not np.any(
            np.modf(column.bare_numbers)[0] > 0
        )

    @classmethod
    def fit(cls, column: Column) -> Kind:
        return Category.fit(column)


def index_like(name: str, values: Array, header: Sequence[str] = ()) -> bool:
    """Whether a column of numbers, of shape (n_samples,), only tells the rows apart.

    ``header`` names the table's columns: X is R's name for a row index, unless there is a Y.
    """
    if _SAVED_INDEX.fullmatch(name):
        return True
    words = _words(name)
    is_named = _names_rows(name)
    # The first rows clear most columns, with a fraction or a repeat.
    for part in (values[:HEAD_ROWS], values):
        values = part[np.isfinite(part)].astype(float)
        if (values != np.round(values)).any():
            return False
        n_distinct = len(np.unique(values))
        if not is_named and n_distinct < len(values):
            return False
    if len(values) < 2:
        return False
    # Tables that were stacked count again from the start. So do a panel's subjects and visits.
    is_panel = 3 * n_distinct <= len(values) and (words == "id" or n_distinct < FEWEST_ROWS)
    if _INDEX.fullmatch(words) and not is_panel and np.mean(np.diff(values) == 1) > 0.8:
        return True
    if is_named:
        return _are_distinct(n_distinct, len(values))
    is_quantity = "Y" in header if name == "X" else _QUANTITY.search(words) or name.isdigit()
    if is_quantity or n_distinct < FEWEST_ROWS:
        return False
    # Numbers drawn from this range would all differ with a chance of about exp(-n² / 2 span).
    span = np.ptp(values) + 1
    return bool(n_distinct == span or n_distinct > max(RUNNING_SHARE * span, 4 * np.sqrt(span)))


def rankings(ids: dict[int, Column]) -> list[int]:
    """Those that are no ids after all: a table numbers its rows in one order, and ranks in many."""
    orders = {
        at: order.tobytes()
        for at, column in ids.items()
        if column.is_numeric and not _names_rows(str(column.name))
        if (np.diff(order := np.argsort(column.values)) != 1).any()
    }
    return list(orders) if len(set(orders.values())) >= FEWEST_RANKINGS else []


def _names_rows(name: str) -> bool:
    words = _words(name)
    is_numbering = _SAVED_INDEX.fullmatch(name) or _INDEX.fullmatch(words)
    return bool(is_numbering or _SERIAL.fullmatch(words) or _is_id_name(words))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _is_id_name(words: str) -> bool:
    return bool(_ID.fullmatch(words)) and not _WORD_IN_ID.fullmatch(words)


def _are_distinct(n_distinct: int, n_samples: int) -> bool:
    return n_samples >= FEWEST_ROWS and n_distinct >= DISTINCT_SHARE * n_samples


def _is_code(value: object) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)[-\w.:/#{}@+=]+", str(value), re.ASCII))
