"""The table of a summary that has a line for each target."""

import numpy as np

from ..._members.protocol import SEEN_TASK, Problem
from ..._text import aligned_lines, as_text
from ..scores import TITLES, figures_of
from .targets import Several


def target_lines(several: Several, problems: list[Problem]) -> list[str]:
    """The score is the target's before it borrows, and the gain a share of its squared error."""
    names = list(map(as_text, several.table.names))
    score = "RMSE" if problems[0].are_numbers else "log loss"
    others = several.links.related - np.eye(len(names))
    header = ["target", "rows", "likelihood", f"held-out {score}", "trivial guess"]
    lines = [[*header, "gain from the others", "most related"]]
    for at, (mixture, problem) in enumerate(zip(several.mixtures, problems, strict=True)):
        scores = mixture.scores
        [figure] = scores.figures[score][scores.titles == TITLES[SEEN_TASK]]
        rows = np.arange(len(problem.y))
        guess = problem.units.centres[-1:] if problem.are_numbers else problem.base_rates
        trivial = figures_of(problem, rows, np.tile(guess, (len(rows), 1)))[score]
        best = np.abs(others[at]).argmax()
        lines.append(
            [
                names[at],
                f"{len(rows):,}",
                mixture.members[0].title.removeprefix("Gaussian process: ").split(",")[0],
                f"{figure:.4g}" if figure == figure else "",
                f"{trivial:.4g}",
                f"{max(1 - several.links.kept[at], 0):.0%}",
                f"{names[best]} ({others[at, best]:+.2f})" if others[at, best] else "",
            ]
        )
    return aligned_lines(list(map(list, zip(*lines, strict=True))), str.ljust)
