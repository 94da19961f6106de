"""The held-out score of each view, of all, and of all but one."""

import numpy as np

from ..._members.protocol import Targets
from ..._text import aligned_lines, as_text
from ..._types import Array
from ..scores import figures_of
from .mixture import Mixture


def lines_of(names: list[str]) -> list[tuple[str, str, str, Array]]:
    """The title, kind, view and pattern of each line."""
    alone = np.eye(len(names), dtype=bool)
    lines = [(name, "alone", name, own) for name, own in zip(names, alone, strict=True)]
    without = [(f"all but {name}", "without", name, ~own) for _, _, name, own in lines]
    lines += [("all", "all", "", np.ones(len(names), bool))] * (len(names) > 1)
    return lines + without * (len(names) > 2)


def view_scores(mixture: Mixture, names: list[str]) -> dict[str, Array]:
    lines = [
        {"views": title, "kind": kind, "view": name, **_figures(mixture, pattern)}
        for title, kind, name, pattern in lines_of(names)
    ]
    return {key: np.array([line[key] for line in lines]) for key in lines[0]}


def _figures(mixture: Mixture, pattern: Array) -> dict[str, float]:
    blend = mixture.blend(pattern)
    targets = Targets(mixture.labels.data)
    is_scored = mixture.labels.is_labelled[blend.rows]
    rows, mean = blend.rows[is_scored], blend.point(blend.tested)[is_scored]
    figures = figures_of(targets, rows, mean)
    error = np.nan
    if len(rows) > 1:
        y, shares = targets.y[rows], targets.weights[rows] / targets.weights[rows].sum()
        if targets.are_numbers:
            losses = ((mean[:, 0] - y) / (rmse := figures["RMSE"] or 1)) ** 2 / 2
        else:
            losses, rmse = mean.argmax(axis=1) != y, 1
        # A group's subjects err together.
        groups = np.asarray(targets.data.group)[rows]
        error = rmse * np.linalg.norm(np.bincount(groups, shares * (losses - shares @ losses)))
    return {"subjects": len(rows), **figures, "standard error": error}


def score_lines(scores: dict[str, Array]) -> list[str]:
    table = [["views", *map(as_text, scores["views"].tolist())]]
    for name in ("log loss", "accuracy", "RMSE", "standard error"):
        if name in scores:
            title = name if name == "standard error" else f"held-out {name}"
            table.append([title, *(f"{x:.4g}" if x == x else "" for x in scores[name])])
    table.append(["subjects scored", *(f"{count:,}" for count in scores["subjects"])])
    return aligned_lines(table, str.ljust)
