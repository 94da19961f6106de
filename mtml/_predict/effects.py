"""The direction and size of what tasks and columns do to a predictor's answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._columns.category import Category
from .._columns.number import Number
from .._columns.schema import Schema
from .._linalg.matrices import evenly_spaced
from .._members.protocol import Effects, Problem
from .._types import Array

MOST_COLUMNS = 100
MOST_LEVELS = 50  # of a category: the most frequent
SCREENED_ROWS = 2000
# Columns are moved in this many rows, or fewer to keep to this many predictions in all.
# A prediction from more cells than WIDE_CELLS counts as several.
MOVED_ROWS = 200
MOVED_BUDGET = 12_000
FEWEST_MOVED = 8
WIDE_CELLS = 300


class TaskEffect(NamedTuple):
    task: Any
    label: Any  # the class; None for numbers
    effect: float
    low: float
    high: float
    unit: str


class ColumnEffect(NamedTuple):
    column: Any
    start: Any
    end: Any
    label: Any  # the class; None for numbers
    change: float


class CalibrationPoint(NamedTuple):
    stated: float
    observed: float
    n_rows: int


def task_records(found: Effects, tasks: list[Any], labels: list[Any]) -> list[TaskEffect]:
    """``labels`` names each output. Of two classes, the first only mirrors the second."""
    margins = (special.ndtri(0.975) * found.std).tolist()
    return [
        TaskEffect(task, label, effect, effect - margin, effect + margin, found.unit)
        for task, effects, margin in zip(tasks, found.mean.tolist(), margins, strict=True)
        for label, effect in list(zip(labels, effects, strict=True))[len(labels) == 2 :]
    ]


def leading_columns(problem: Problem) -> Array:
    """The columns that have cells; of a wide table, the MOST_COLUMNS that go most with y."""
    columns = np.unique(problem.sources)
    if len(columns) <= MOST_COLUMNS:
        return columns
    rows = evenly_spaced(len(problem.y), SCREENED_ROWS)
    targets = problem.errors(rows, np.zeros((len(rows), problem.n_outputs)))
    if problem.are_numbers:
        targets = problem.units.standardised(problem.y[rows], problem.data.task[rows])[:, None]
    z = problem.features.numbers(problem.cells[rows], "scaled")
    strengths = np.full(len(problem.sources), np.inf)  # a category's codes have no order to go by
    strengths[problem.features.numeric] = np.abs(z.T @ (targets - targets.mean(axis=0))).max(axis=1)
    ranked = problem.sources[np.argsort(-strengths, kind="stable")]
    return np.array(list(dict.fromkeys(ranked.tolist()))[:MOST_COLUMNS])


def column_records(
    problem: Problem, schema: Schema, labels: list[Any], predict: Callable[[Array, Array], Array]
) -> list[ColumnEffect]:
    """``predict`` takes rows of cells and their tasks, and gives (n_samples, n_outputs)."""
    settings = {}
    for column in leading_columns(problem).tolist():
        kind = schema.kinds.get(column, Number())
        if isinstance(kind, Number | Category):
            values = problem.cells[:, np.argmax(schema.sources == column)]
            is_known = values >= 0 if isinstance(kind, Category) else ~np.isnan(values)
            choose = _levels if isinstance(kind, Category) else _quartiles
            if is_known.any() and np.any(values[is_known] != values[is_known][0]):
                settings[column] = choose(values[is_known], problem.weights[is_known])
    n_settings = max(sum(map(len, settings.values())), 1)
    n_rows = MOVED_BUDGET / n_settings / max(len(schema.sources) / WIDE_CELLS, 1)
    rows = evenly_spaced(len(problem.y), int(np.clip(n_rows, FEWEST_MOVED, MOVED_ROWS)))
    tasks = problem.data.task[rows]
    shares = problem.weights[rows] / problem.weights[rows].sum()
    if problem.are_numbers:
        # A task in another unit counts in the common one.
        shares = shares * (problem.units.scales[-1] / problem.units.scales[tasks])
    names = schema.columns.names or range(schema.columns.count)
    records = []
    for column, values in settings.items():
        cells = np.tile(problem.cells[rows], (len(values), 1))
        cells[:, schema.sources == column] = np.repeat(values, len(rows))[:, None]
        answers = predict(cells, np.tile(tasks, len(values)))
        means = shares @ answers.reshape(len(values), len(rows), -1)
        output = 1 if len(labels) == 2 else int(np.ptp(means, axis=0).argmax())
        ends, shown = [0, 1], values.tolist()
        if isinstance(category := schema.kinds.get(column), Category):
            ends = np.argsort(means[:, output], kind="stable")[[0, -1]].tolist()
            shown = [category.words[code] for code in shown]
        change = float(np.diff(means[ends, output])[0])
        start, end = (shown[at] for at in ends)
        records.append(ColumnEffect(names[column], start, end, labels[output], change))
    return sorted(records, key=lambda record: -abs(record.change))


def _levels(codes: Array, weights: Array) -> Array:
    totals = np.bincount(codes.astype(np.int64), weights)
    return np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MOST_LEVELS)]


def _quartiles(values: Array, weights: Array) -> Array:
    """Where one value fills the middle half: it, and the median of the others."""

    def quantiles(is_counted: Array | slice, levels: list[float]) -> Array:
        return np.quantile(
            values[is_counted], levels, weights=weights[is_counted], method="inverted_cdf"
        )

    low, high = found = quantiles(slice(None), [0.25, 0.75])
    return found if low < high else np.sort([low, *quantiles(values != low, [0.5])])
