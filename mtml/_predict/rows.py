"""The training rows that a predictor keeps: a `Dataset` of cells, with duplicates merged."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.duplicates import are_equal_by_chance, cell_hashes, equal_runs, with_duplicates_merged
from .._io import checks
from .._text import listed
from .._types import Array
from .._validation.ids import encode, read_ids
from .._warnings import warn

MOST_UNMERGED = 2400
# Up to MOST_CODES values are outliers if they lie this many times as far out as any other.
OUTLIER_GAP = 12.0
MOST_CODES = 3
FEWEST_STEPS = 8
FEWEST_USUAL = 8  # distinct values that must remain


def appended(rows: Dataset, more: Dataset, outputs: Array) -> Dataset:
    """With ``more`` rows, each a group of its own. Earlier classes now stand at ``outputs``."""
    if rows.classes is not None:
        rows = replace(rows, y=outputs[rows.y])
    if rows.group is not None:
        more = replace(more, group=rows.group.max() + 1 + np.arange(more.n_samples))
    names = ["task", "y", "weight", "origin"] + ["group"] * (rows.group is not None)
    both: Any = {name: np.concatenate([getattr(rows, name), getattr(more, name)]) for name in names}
    cells = np.vstack([rows.as_one_matrix(), more.as_one_matrix()])
    classes = None if rows.classes is None else np.arange(both["y"].max() + 1)
    ids = list(range(both["task"].max() + 1))
    joined = replace(rows, ids=ids, classes=classes, time=None, **both).with_matrix(cells)
    return with_duplicates_merged(joined)


def with_classes(classes: Array, more: Dataset) -> tuple[Array, Array, Array]:
    """All the classes; the y of ``more`` among them; and where each of ``classes`` now stands."""
    both = np.concatenate([classes.astype(object), np.asarray(more.classes, object)])
    joined, codes = encode(read_ids(both, "y, with the labels already fitted,", len(both)))
    return joined, codes[len(classes) :][more.y], codes[: len(classes)]


def check_rows(rows: Dataset, n_cells: int, n_tasks: int) -> None:
    """Raise ValueError unless loaded rows are as `with_duplicates_merged` leaves them."""
    shapes = [X.shape for X in rows.sources]
    checks.require(shapes == [(rows.n_samples, n_cells)], "has rows of other columns")
    checks.require(not np.isinf(rows.sources[0]).any(), "holds infinity")
    checks.require(np.min(np.asarray(rows.weight)) > 0, "has a weight that is not positive")
    is_in_order = np.isin(np.diff(rows.task, prepend=-1), (0, 1)).all() and rows.task[0] == 0
    checks.require(is_in_order and rows.task[-1] + 1 == n_tasks == len(rows.ids), "has other tasks")
    y = np.asarray(rows.y)
    is_known = np.isfinite(y) if rows.classes is None else np.isin(y, range(len(rows.classes)))
    checks.require(is_known.all() and (rows.classes is None or y.dtype.kind == "i"), "has an odd y")
    checks.require(rows.row_numbers.shape[1] == 2, "has odd row numbers")


def counts_rows(rows: Dataset) -> bool:
    """Whether the weights count rows that were equal by chance, each of which is evidence."""
    weights = np.asarray(rows.weight)
    are_whole = weights.max() > 1 and not np.any(weights % 1)
    return bool(are_whole and are_equal_by_chance(rows, cell_hashes(rows.as_one_matrix())))


def unmerged(rows: Dataset, weights: Array) -> Dataset:
    """Each row as many as it counts, so that it can be both trained on and held out.

    Past MOST_UNMERGED rows, each stands for several. They share out ``weights``: (n_samples,).
    """
    counts = np.asarray(rows.weight)
    unit = max(1, counts.sum() / max(MOST_UNMERGED, 2 * rows.n_samples))
    pieces = np.ceil(counts / unit).astype(np.int64)
    at = np.repeat(np.arange(rows.n_samples), pieces)
    at = at[np.lexsort((np.random.default_rng(0).random(len(at)), rows.task[at]))]
    return replace(rows, weight=weights / pieces).take(at)


def outlying_targets(data: Dataset) -> Array:
    """A mask of the rows whose number is far from all others, as a missing-value code is."""
    y = np.asarray(data.y) / (np.abs(np.asarray(data.y)).max() or 1)
    order, starts = equal_runs(y, data.task)
    distinct = order[starts]  # so that duplicates and weights change nothing
    sizes = np.bincount(data.task[distinct])
    medians = y[distinct][np.cumsum(sizes) - sizes + (sizes - 1) // 2]
    medians[sizes < 3] = np.median(y[distinct])
    distances = np.abs(y - medians[data.task])
    values = np.unique(y[distinct])
    farthest = np.zeros(len(values))
    np.maximum.at(farthest, np.searchsorted(values, y), distances)
    ranked = np.sort(farthest)[::-1]
    for count in range(min(MOST_CODES, len(values) - FEWEST_USUAL), 0, -1):
        is_far = distances > ranked[count]
        fractions = np.bincount(data.task, is_far * data.weight) / np.bincount(
            data.task, data.weight
        )
        is_rare = np.average(is_far, weights=data.weight) < 0.25 and fractions.max() < 1
        if ranked[count - 1] > OUTLIER_GAP * ranked[count] > 0 and is_rare:
            return is_far
    return np.zeros(len(y), dtype=bool)


def without_outliers(data: Dataset, is_outlier: Array, target: str = "y") -> Dataset:
    if not is_outlier.any():
        return data
    rows = np.flatnonzero(is_outlier)
    name, number = data.locate(rows, 0)
    values = np.unique(np.asarray(data.y)[rows]).tolist()
    warn(
        f"{target} is {listed(values)}, far from all other values, in "
        f"{len(rows):,} {'row' if len(rows) == 1 else 'rows'}, such as row {number} of {name}. "
        "They are left out, as missing-value codes. If they are right, predict the logarithm of y."
    )
    return data.only(~is_outlier)


def without_added_outliers(
    more: Dataset, y: Array, tasks: Array, task: int, target: str = "y"
) -> Dataset:
    """Of one ``task``'s new rows, beside the fitted ``y`` and their ``tasks``."""
    tasks = np.append(tasks, np.full(more.n_samples, task)).astype(np.int64)
    both = Dataset([], [], tasks, y=np.append(y, np.asarray(more.y)), weight=np.ones(len(tasks)))
    is_outlier = outlying_targets(both)[len(y) :]
    return more if is_outlier.all() else without_outliers(more, is_outlier, target)


def stepping_cell(rows: Dataset, roles: Array) -> int | None:
    """The lone number that each task goes through in even steps, as a panel does through time."""
    cells = rows.as_one_matrix()
    found = []
    for cell in np.flatnonzero(roles == "number") if len(rows.ids) > 1 else ():
        first = cells[rows.positions[0][:200], cell]
        if len(np.unique(first)) < len(first) or np.ptp(first) == 0:
            continue
        values = np.unique(cells[:, cell])
        if not FEWEST_STEPS <= len(values) <= 0.6 * rows.n_samples or np.isnan(values[-1]):
            continue
        steps = np.diff(values / 2)
        if (
            np.mean(steps < 1.2 * steps.min()) > 0.9
            and len(equal_runs(cells[:, cell], rows.task)[1]) == rows.n_samples
        ):
            found.append(int(cell))
    return found[0] if len(found) == 1 else None
