"""The tables of a predictor's summary, as lines of text."""

from typing import Any

import numpy as np

from .._text import aligned_lines, as_text
from .._types import Array
from .effects import ColumnEffect, TaskEffect
from .scores import Scores

SHOWN_COLUMNS = 5  # for each task
SHOWN_EFFECTS = 8
SHOWN_TASKS = 10
SHOWN_NAMES = 30


def value_text(value: str | float) -> str:
    """A category, or a number to four digits. Whole ones, such as years, keep all of theirs."""
    if isinstance(value, str):
        return as_text(value)
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def member_lines(scores: Scores) -> list[str]:
    table = [
        ["member", *scores.titles],
        ["weight", *(f"{weight:.2f}" if weight > 0 else "" for weight in scores.weights)],
        *(
            [f"held-out {name}", *(f"{x:.4g}" if x == x else "" for x in figures)]
            for name, figures in scores.figures.items()
        ),
    ]
    return aligned_lines(table, str.ljust)


def reading_lines(readings: list[tuple[str, str]], time: Any) -> list[str]:
    """Each way of reading, and the columns that were read so. ``time`` names one, or is None."""
    names: dict[str, list[str]] = {}
    for name, reading in readings:
        names.setdefault(reading, []).append(as_text(name))
    if time is not None:
        names["the time"] = [as_text(time)]
    shown = [
        ", ".join(found[:SHOWN_NAMES])
        + f" and {len(found) - SHOWN_NAMES:,} more" * (len(found) > SHOWN_NAMES)
        for found in names.values()
    ]
    return aligned_lines([["read as", *map(as_text, names)], ["columns", *shown]], str.ljust)


def column_lines(effects: list[ColumnEffect]) -> list[str]:
    shown = effects[:SHOWN_EFFECTS]
    if not shown:
        return []
    what = "y" if shown[0].label is None else "probability"
    table = [
        ["column", *(as_text(e.column) for e in shown)],
        ["from", *(value_text(e.start) for e in shown)],
        ["to", *(value_text(e.end) for e in shown)],
        [f"mean change in {what}", *(f"{e.change:+.3g}{_of(e.label)}" for e in shown)],
    ]
    return aligned_lines(table, str.ljust)


def largest_by_task(effects: list[TaskEffect], n_tasks: int) -> list[TaskEffect]:
    """For each task, that of the class in which it stands out most."""
    step = len(effects) // n_tasks
    parts = (effects[at * step : (at + 1) * step] for at in range(n_tasks if effects else 0))
    return [max(part, key=lambda e: abs(e.effect)) for part in parts]


def shown_tasks(effects: list[TaskEffect], n_tasks: int) -> list[int]:
    """All, or those whose effects are highest and lowest. ``effects`` has one a task, or none."""
    if n_tasks <= SHOWN_TASKS or not effects:
        return list(range(min(n_tasks, SHOWN_TASKS)))
    order = np.argsort([-np.nan_to_num(e.effect) for e in effects], kind="stable").tolist()
    return order[: SHOWN_TASKS // 2] + order[-SHOWN_TASKS // 2 :]


def task_lines(
    tasks: Array, sizes: Array, importances: Array, names: Any, effects: list[TaskEffect]
) -> list[str]:
    """Of the tasks that are shown. ``importances`` is (n_shown, n_columns)."""
    leading = [
        ", ".join(
            f"{as_text(names[at])} {row[at]:.0%}"
            for at in np.argsort(-row, kind="stable")[:SHOWN_COLUMNS]
            if row[at] >= 0.005
        )
        for row in importances
    ]
    table = [
        ["task", *map(as_text, tasks.tolist())],
        ["rows", *map(str, sizes)],
        ["columns that matter", *leading],
    ]
    if effects:
        table.append([f"effect in {effects[0].unit} (95 % interval)", *map(_interval, effects)])
    return aligned_lines(table, str.ljust)


def _interval(e: TaskEffect) -> str:
    if np.isnan(e.effect):
        return ""
    # Two digits of the interval's width are all that is known.
    places = 1 - int(np.floor(np.log10(e.high - e.low or 1)))
    form = f"+,.{max(places, 0)}f" if abs(places) < 7 else "+.3g"
    return f"{e.effect:{form}} ({e.low:{form}} to {e.high:{form}}){_of(e.label)}"


def _of(label: Any) -> str:
    return "" if label is None else f" of {as_text(label)}"
