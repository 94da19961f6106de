"""Pictures of cross-validated scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, clone

from .._compare.compare import compare
from .._compare.comparison import Comparison
from .._subspace.lmca import MultiTaskLMCA
from .._types import TaskMatrices, TaskValues
from .._validation.parameters import check_integer
from ._canvas import canvas, label, labels

COLOURS = {"better": "tab:blue", "worse": "tab:red", "unclear": "tab:gray"}


def comparison(result: Comparison, *, ax: Axes | None = None) -> Figure:
    """What sharing changes in each task, with its interval, from the result of `~mtml.compare`."""
    names = [*labels(result.tasks), "(mean)"]
    figure, ax = canvas(ax, height=min(1.4 + 0.28 * len(names), 40))
    # A task with no score keeps an empty line, and one with too few rows a point with no bar.
    errors = np.where(np.isfinite(result.high), result.high - result.difference, np.nan)
    for verdict, colour in COLOURS.items():
        if len(at := np.flatnonzero((result.verdicts == verdict) & ~np.isnan(result.difference))):
            error = errors[at]
            ax.errorbar(result.difference[at], at, xerr=error, fmt="o", color=colour, label=verdict)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(names)), names)
    ax.set(
        xlabel=f"shared less {result.reference}, in {label(result.scoring)}",
        ylim=(len(names) - 0.5, -0.5),
    )
    ax.legend(title="sharing is", loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def error_against_rank(
    X: TaskMatrices,
    y: TaskValues,
    ranks: Sequence[int],
    *,
    estimator: BaseEstimator | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Run `~mtml.compare` at each rank, and draw each method's mean error.

    ``estimator`` is a multi-task metric, by default `~mtml.MultiTaskLMCA`. Other keywords, such
    as ``task``, go to ``compare``.
    """
    ranks = sorted(check_integer("Each of ranks", rank, 1) for rank in ranks)
    base = MultiTaskLMCA(random_state=0) if estimator is None else estimator
    results = [
        compare(X, y, estimator=clone(base).set_params(n_components=r), **options) for r in ranks
    ]
    figure, ax = canvas(ax)
    for name in [name for name in results[0].scores if name not in ("trivial", "linear")]:
        ax.plot(ranks, [1 - result.scores[name][-1] for result in results], "o-", label=name)
    ax.set(xlabel="rank", ylabel=f"1 - {label(results[0].scoring)}, mean over tasks", xticks=ranks)
    ax.legend()
    return figure
