"""Pictures of cross-validated scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, clone

from .._compare.compare import compare
from .._compare.comparison import Comparison
from .._compare.view_comparison import ViewComparison
from .._subspace.lmca import MultiTaskLMCA
from .._types import Array, TaskMatrices, TaskValues
from .._validation.parameters import check_integer
from ._canvas import canvas, label, labels

COLOURS = {"better": "tab:blue", "worse": "tab:red", "helps": "tab:blue", "hurts": "tab:red"}
COLOURS["unclear"] = "tab:gray"
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def comparison(result: Comparison | ViewComparison, *, ax: Axes | None = None) -> Figure:
    """What sharing changes in each task, with its interval, from the result of `~mtml.compare`.

    For views: the score of each, of all and of all but one, above what each adds to the others.
    Given ``ax``, it draws only the second.
    """
    if isinstance(result, ViewComparison):
        return _views(result, ax)
    names = [*labels(result.tasks), "(mean)"]
    figure, ax = canvas(ax, height=min(1.4 + 0.28 * len(names), 40))
    _gains(ax, names, result.difference, result.high, result.verdicts)
    ax.set_xlabel(f"shared less {result.reference}, in {label(result.scoring)}")
    ax.legend(title="sharing is", **BESIDE)
    return figure


def _gains(ax: Axes, names: list[str], gains: Array, high: Array, verdicts: Array) -> None:
    # One with no score keeps an empty line, and one with too few rows a point with no bar.
    errors = np.where(np.isfinite(high), high - gains, np.nan)
    for verdict, colour in COLOURS.items():
        if len(at := np.flatnonzero((verdicts == verdict) & ~np.isnan(gains))):
            ax.errorbar(gains[at], at, xerr=errors[at], fmt="o", color=colour, label=verdict)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)


def _views(result: ViewComparison, ax: Axes | None) -> Figure:
    if ax is None:
        sizes = [len(result.lines) + 1, len(result.views) + 1]
        size = (7, min(1.2 + 0.28 * sum(sizes), 40))
        top, ax = pyplot.subplots(2, figsize=size, height_ratios=sizes, layout="constrained")[1]
        at, scores = np.arange(len(result.lines)), result.scores
        top.plot(scores["model"], at, "o", color="tab:blue", label=result.estimator, zorder=3)
        top.plot(scores["linear"], at, "D", color="tab:orange", fillstyle="none", label="linear")
        top.plot(scores["trivial"], at, "|", color="tab:gray", label="trivial guess")
        top.axvline(scores["model"][len(result.views)], color="tab:blue", linewidth=0.8, ls=":")
        top.set_yticks(at, labels(result.lines))
        top.set(xlabel=f"held-out {label(result.scoring)}", ylim=(len(at) - 0.5, -0.5))
        top.grid(axis="y", alpha=0.3)
        top.legend(**BESIDE)
    figure, ax = canvas(ax)
    _gains(ax, labels(result.views), result.gain, result.high, result.verdicts)
    ax.set_xlabel(f"what the view adds to the others, in {label(result.scoring)}")
    if not np.isnan(result.gain).all():
        ax.legend(**BESIDE)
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
