"""Pictures of one fitted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._base.steps import steps_of, takes_task
from .._data.reading import read_rows
from .._types import TaskIds, TaskMatrices, TaskValues
from .._validation.ids import encode
from .._validation.memory import check_memory
from .._validation.parameters import check_integer
from ._canvas import MOST_NAMES, canvas, labels

MOST_PANELS = 36


def _metric(model: Any, needs: str) -> Any:
    """The metric learner inside a model."""
    steps = steps_of(model.estimator_ if hasattr(model, "column") else model)
    found = next(filter(takes_task, steps), steps[-1])
    check_is_fitted(found)
    found = getattr(found, "metric_", found)
    if not hasattr(found, needs):
        raise ValueError(
            f"This plot needs a model with {needs}, which {type(found).__name__} lacks."
        )
    return found


def embeddings(
    model: BaseEstimator, X: TaskMatrices, y: TaskValues, *, task: TaskIds | None = None
) -> Figure:
    """Each task's rows under its metric, on their two widest axes, coloured by class.

    ``model`` is a fitted metric. X, y and ``task`` are as for its ``fit``, with at most 36 tasks.
    """
    data = read_rows(X, task)
    metric = _metric(model, "for_task")
    if len(steps_of(model)) > 1 or hasattr(model, "column"):
        raise ValueError("Pass the fitted metric itself, and rows that are already preprocessed.")
    n_tasks = check_integer("The number of tasks to draw", len(data.ids), 1, MOST_PANELS)
    classes, codes = encode(data.labels(y))
    titles = labels(data.ids)
    n_columns = min(n_tasks, 4 if n_tasks <= 16 else 6)
    n_lines = -(-n_tasks // n_columns)
    size = (2.8 * n_columns + 1.2, 2.7 * n_lines)
    figure, grid = pyplot.subplots(
        n_lines, n_columns, figsize=size, layout="constrained", squeeze=False
    )
    colours = colormaps["tab10" if len(classes) <= 10 else "turbo"].resampled(max(len(classes), 10))
    for i, (id_, ax) in enumerate(zip(data.ids, grid.flat, strict=False)):
        Z = metric.for_task(id_).transform(data.matrix(i))
        U, lengths, _ = np.linalg.svd(Z - Z.mean(axis=0), full_matrices=False)
        points = np.pad(U * lengths, ((0, 0), (0, 1)))[:, :2]
        ax.scatter(*points.T, c=colours(codes[data.positions[i]]), s=12, linewidths=0)
        ax.set(title="" if id_ is None else titles[i], xticks=[], yticks=[])
        ax.set_aspect("equal", "datalim")
    for ax in grid.flat[n_tasks:]:
        ax.remove()
    if len(classes) <= 10 * n_lines:
        marks = [
            pyplot.Line2D([], [], ls="", marker="o", color=colours(c)) for c in range(len(classes))
        ]
        figure.legend(marks, labels(classes), title="class", loc="outside right upper")
    return figure


def convergence(model: BaseEstimator, *, ax: Axes | None = None) -> Figure:
    """The objective at each iteration of the fit."""
    values = _metric(model, "n_iter_").history_["objective"]
    figure, ax = canvas(ax)
    ax.plot(values, marker=".")
    is_steep = values.min() > 0 and values.max() > 10 * values.min()
    ax.set(xlabel="iteration", ylabel="objective", yscale="log" if is_steep else "linear")
    return figure


def feature_usage(
    model: BaseEstimator,
    *,
    feature_names: Sequence[str] | None = None,
    top: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """The features that the shared map stretches most. Compare them only if they share a scale."""
    metric = _metric(model, "shared_components_")
    if getattr(metric, "kernel", None) is not None:
        raise ValueError(
            "A kernel metric has no one weight for each feature. Fit with kernel=None."
        )
    stretch = np.linalg.norm(metric.shared_components_, axis=0)
    names = (
        getattr(metric, "feature_names_in_", range(len(stretch)))
        if feature_names is None
        else feature_names
    )
    if len(names) != len(stretch):
        raise ValueError(f"feature_names has {len(names)} names for {len(stretch)} features.")
    order = np.argsort(-stretch, kind="stable")[: check_integer("top", top, 1)][::-1]
    figure, ax = canvas(ax, height=1.2 + 0.25 * len(order))
    ax.barh(range(len(order)), stretch[order], tick_label=labels(list(names)[i] for i in order))
    ax.set(xlabel="distance per unit of the feature, under the shared map")
    return figure


def task_similarity(model: BaseEstimator, *, ax: Axes | None = None) -> Figure:
    """The cosine between each two tasks' Mahalanobis matrices: 1 if they differ only in scale."""
    metric = _metric(model, "shared_components_")
    # The maps' joint row space stands in for the features, of which there may be very many.
    basis = getattr(metric, "shared_basis_", None)
    maps = [L if basis is None else L @ basis.T for L in metric.components_]
    check_memory(len(maps) * (len(maps) + maps[0].shape[1] ** 2), "This plot", "Draw fewer tasks.")
    flat = np.array([(L.T @ L).ravel() for L in maps])
    flat /= np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-300)
    figure, ax = canvas(ax, 6, 5)
    figure.colorbar(ax.imshow(flat @ flat.T, vmax=1), ax=ax, label="similarity of metrics")
    if len(maps) <= MOST_NAMES:
        names = labels(metric.tasks_)
        ax.set_xticks(range(len(names)), names, rotation=90)
        ax.set_yticks(range(len(names)), names)
    return figure
