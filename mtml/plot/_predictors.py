"""Pictures of a fitted classifier or regressor."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.stats import binom
from sklearn.base import BaseEstimator, is_regressor

from .._base.steps import steps_of
from .._predict.summary import value_text
from .._validation.parameters import check_integer
from ._canvas import MOST_NAMES, canvas, label, labels

MOST_CLASSES = 10


def _asked(model: Any, method: str) -> Any:
    last = steps_of(model)[-1]
    if not hasattr(last, method):
        raise ValueError(
            "This plot needs a MultiTaskClassifier or a MultiTaskRegressor, and not a "
            f"{type(getattr(last, 'estimator', last)).__name__}."
        )
    return getattr(last, method)()


def task_effects(model: BaseEstimator, *, ax: Axes | None = None) -> Figure:
    """Each task's effect with its 95 % interval, highest first. Past 40 tasks, none is named.

    Of more than ten classes, it draws those in which the tasks differ most.
    """
    records = _asked(model, "task_effects")
    tasks = list(dict.fromkeys(record.task for record in records))
    n_classes = len(records) // len(tasks)
    found = np.reshape([(r.effect, r.high - r.effect) for r in records], (len(tasks), -1, 2))
    spreads = np.nansum(found[..., 0] ** 2, axis=0)
    drawn = np.sort(np.argsort(-spreads, kind="stable")[:MOST_CLASSES])
    order = np.argsort(-found[:, spreads.argmax(), 0], kind="stable")
    is_named = len(tasks) <= MOST_NAMES
    height = 1.4 + (0.16 + 0.1 * len(drawn)) * len(tasks) if is_named else 6
    figure, ax = canvas(ax, height=min(height, 20))
    style = {} if is_named else {"markersize": 2, "elinewidth": 0.5, "ecolor": "0.8"}
    bars = []
    for rank, at in enumerate(drawn):
        places = np.arange(len(tasks)) + 0.7 * ((rank + 0.5) / len(drawn) - 0.5)
        effects, margins = found[order, at].T
        bars.append(ax.errorbar(effects, places, xerr=margins, fmt="o", **style))
    ax.axvline(0, color="black", linewidth=0.8)
    if is_named:
        ax.set_yticks(range(len(tasks)), labels(tasks[at] for at in order))
    else:
        ax.set(ylabel=f"{len(tasks):,} tasks, by rank")
    first = records[0]
    of = f" of {label(first.label)}" if n_classes == 1 and first.label is not None else ""
    ax.set(xlabel=f"{first.unit}{of}, against the mean task", ylim=(len(tasks) - 0.5, -0.5))
    if n_classes > 1:
        names = labels(records[at].label for at in drawn)
        ax.legend(bars, names, title="class", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def column_effects(model: BaseEstimator, *, top: int = 20, ax: Axes | None = None) -> Figure:
    """The mean change in the prediction as each column moves, for the ``top`` largest."""
    top = check_integer("top", top, 1)
    records = _asked(model, "column_effects")[:top]
    if not records:
        raise ValueError("This plot needs a column of numbers or categories that varies.")
    names = [
        f"{name}: {label(value_text(r.start))} → {label(value_text(r.end))}"
        for name, r in zip(labels(r.column for r in records), records, strict=True)
    ]
    what = "y" if records[0].label is None else f"the probability of {label(records[0].label)}"
    if len({r.label for r in records}) > 1:
        what = "the probability of the class in brackets"
        names = [f"{name} ({label(r.label)})" for name, r in zip(names, records, strict=True)]
    changes = np.array([r.change for r in records])
    figure, ax = canvas(ax, 7, 1.2 + 0.28 * len(records))
    colours = np.where(changes < 0, "tab:red", "tab:blue")
    ax.barh(range(len(records)), changes, color=colours, tick_label=names)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel=f"mean change in {what}", ylim=(len(records) - 0.5, -0.5))
    return figure


def calibration(model: BaseEstimator, *, ax: Axes | None = None) -> Figure:
    """Stated probabilities against how often they came true, on the rows held out at ``fit``.

    The bars show where chance alone would put 95 % of the points of a calibrated model.
    """
    stated, observed, sizes = np.transpose(_asked(model, "calibration_curve"))
    figure, ax = canvas(ax, 4.5, 4.5)
    low, high = np.divide(binom.interval(0.95, sizes, np.clip(stated, 0, 1)), sizes)
    ax.plot(stated, observed, "o-", label="held-out rows", zorder=3)
    ax.vlines(stated, low, high, color="0.8", linewidth=4, label="range of chance")
    ax.axline((stated[0], stated[0]), slope=1, color="black", linewidth=0.8)
    if is_regressor(model):
        ax.set(xlabel="level of the predicted quantile", ylabel="share of y below it")
    else:
        ax.set(xlabel="predicted probability", ylabel="share that came true")
    ax.legend(loc="upper left")
    return figure


def related_targets(model: BaseEstimator, *, ax: Axes | None = None) -> Figure:
    """The correlations of a model's targets, in an order that puts related ones together."""
    R = _asked(model, "target_correlations")
    distances = 1 - np.abs(R[np.triu_indices(len(R), 1)])
    order = hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))
    side = 3 + 0.2 * min(len(R), MOST_NAMES)
    figure, ax = canvas(ax, side + 1, side)
    image = ax.imshow(R[np.ix_(order, order)], cmap="RdBu", vmin=-1, vmax=1)
    figure.colorbar(image, ax=ax, label="correlation", shrink=0.8)
    names = labels(steps_of(model)[-1].targets_[order].tolist()) if len(R) <= MOST_NAMES else []
    ax.set_yticks(range(len(names)), names)
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    return figure
