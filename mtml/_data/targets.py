"""What is to be predicted: a class or a number for each row, of which some may be missing."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._columns.column import Column, Stored
from .._columns.faults import ColumnError
from .._columns.labels import usual_spellings
from .._columns.number import numbers_of
from .._text import listed
from .._types import Array
from .._validation.ids import encode, exact_array, is_missing, looks_continuous, read_ids
from .._validation.numbers import read_numbers
from .._warnings import warn
from .dataset import Dataset, joined_ids, missing_target
from .weights import read_sample_weight


def read_targets(
    data: Dataset,
    y: Any,
    are_numbers: bool,
    sample_weight: Any = None,
    groups: Any = None,
    expects_unlabelled: bool = False,
    classes: Array | None = None,
    name: str = "y",
) -> Dataset:
    """The rows that have a y and a weight above zero, with their y, weight and group.

    Labels are spelled as the ``classes`` of an earlier fit are.
    """
    if y is None:
        raise missing_target("number" if are_numbers else "class label")
    read = read_numbers if are_numbers else _labels
    parts = [_read_present(read, *part) for part in data.beside(y, name)]
    is_labelled = np.concatenate([mask for mask, _ in parts])
    if not is_labelled.any():
        raise ValueError("y is missing (NaN) in every row. Label some rows.")
    present = [values for mask, values in parts if mask.any()]
    values = np.concatenate(present) if are_numbers else joined_ids(present, name)
    if not are_numbers:
        values, is_marked = _respelled(values, classes, name)
        is_marked[~is_marked] = marked_as_unlabelled(values[~is_marked])
        values = values[~is_marked]
        is_labelled[is_labelled] = ~is_marked
    if (n_unlabelled := np.count_nonzero(~is_labelled)) and not expects_unlabelled:
        warn(f"{n_unlabelled:,} of {data.n_samples:,} rows have no label, and are left out.")
    weight = read_sample_weight(data, sample_weight)
    weight = np.ones(data.n_samples) if weight is None else weight
    is_kept = is_labelled & (weight > 0)
    if not is_kept.any():
        raise ValueError("sample_weight is zero for every labelled row. Give some of them more.")
    group = None if groups is None else encode(data.labels(groups, "groups"))[1]
    values = values[is_kept[is_labelled]]
    classes, values = (None, values) if are_numbers else encode(values)
    kept = replace(data, weight=weight, group=group).only(is_kept)
    return replace(kept, y=values, classes=classes)


def marked_as_unlabelled(labels: Array) -> Array:
    """A mask of the rows that hold -1 among classes that count from 0, as scikit-learn marks them.

    Beside 0 and 1 alone, -1 may as well be the low end of a scale. It then stays a class.
    """
    classes, codes = encode(labels)
    words = [str(label).removesuffix(".0") for label in classes.tolist()]
    others = set(words) - {"-1"}
    if "-1" not in words or not {"0", "1"} <= others or not all(map(str.isdecimal, others)):
        return np.zeros(len(labels), dtype=bool)
    if len(others) == 2:
        warn(
            f"y holds {listed(classes.tolist())}, and -1 is taken as a class. If it means that a "
            "row has no label, put NaN or None in its place."
        )
        return np.zeros(len(labels), dtype=bool)
    warn("-1 among classes from 0 means that a row has no label. If it is a class, rename it.")
    return codes == words.index("-1")


def _respelled(labels: Array, known: Array | None, name: str) -> tuple[Array, Array]:
    """One spelling for each label, and a mask of those that mean none. All are (n_samples,)."""
    is_marked = np.zeros(len(labels), dtype=bool)
    if not isinstance(labels[0], str):
        return labels, is_marked
    words, codes = encode(labels)
    counts = dict(zip(words.tolist(), np.bincount(codes).tolist(), strict=True))
    earlier = known.tolist() if known is not None and isinstance(known[0], str) else []
    usual = usual_spellings(counts, earlier)
    if changed := [word for word in counts if usual[word] not in (word, None)]:
        warn(
            f"In {name}, {listed(changed)} is taken as another spelling of "
            f"{listed([usual[word] for word in changed])}. If they differ, rename one."
        )
        labels = np.array([usual[word] or word for word in counts], dtype=object)[codes]
    is_marked = np.array([usual[word] is None for word in counts])[codes]
    return labels, is_marked & ~is_marked.all()


def _written_numbers(array: Array, name: str) -> Array:
    """Text is read as a column of X would be. Both are (n_samples,)."""
    column = Column(name, Stored(array.astype(object)), [(name, np.arange(len(array)))])
    try:
        return numbers_of(column)
    except ColumnError as error:
        fault = error.faults[0]
        raise ValueError(
            f"{name} must hold a number for each row, but row {fault.row} {fault.problem}. Write "
            "plain numbers, and leave unknown ones empty."
        ) from None


def _read_present(read: Any, values: Any, name: str, n_samples: int) -> tuple[Array, Array]:
    """A mask of the rows that have a value, and their checked values."""
    if values is None:
        return np.zeros(n_samples, dtype=bool), np.empty(0)
    array = exact_array(values)
    if array.dtype.kind in "mM":
        raise ValueError(
            f"{name} holds dates or durations, whose predictions would have no unit. Pass numbers, "
            "such as y / pandas.Timedelta('1D') for days."
        )
    if not sparse.issparse(values) and array.shape in ((n_samples,), (n_samples, 1)):
        is_text = array.dtype.kind in "OUT" and any(isinstance(v, str) for v in array.flat)
        if is_text and read is read_numbers:
            values = array = _written_numbers(array.ravel(), name)
        is_present = ~is_missing(array.ravel())
        if not is_present.any():
            return is_present, np.empty(0)
        if not is_present.all():
            # A stand-in keeps the row numbers in messages true.
            stand_in = np.where(is_present, np.arange(n_samples), is_present.argmax())
            return is_present, read(array[stand_in], name, n_samples)[is_present]
    return np.ones(n_samples, dtype=bool), read(values, name, n_samples)


def _labels(values: Any, name: str, n_samples: int) -> Array:
    if looks_continuous(values):
        raise ValueError(
            f"Unknown label type: {name} looks continuous. Pass strings or integers; to predict a "
            "number, use MultiTaskRegressor."
        )
    return read_ids(values, name, n_samples)
