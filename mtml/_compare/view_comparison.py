"""The result of `compare` for several views of the same subjects."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._text import aligned_lines, as_text
from .._types import Array
from .comparison import as_figure, as_interval


@dataclass(frozen=True, repr=False)
class ViewComparison:
    """Is a view worth measuring? Cross-validated scores of each view, of all, and of all but one.

    Each fold's model learns from every view, and then predicts from those that a line names.

    Attributes
    ----------
    views : list of str
    lines : list of str
        Each view, then "all" and, with three views or more, "all but" each one.
    n_subjects : ndarray of shape (n_lines,)
        Those scored: the labelled subjects that have any of the line's views.
    scores : dict of ndarray of shape (n_lines,)
        For the "model", a "linear" one on the line's joined columns, and the "trivial" guess.
        Higher is better.
    gain, low, high : ndarray of shape (n_views,)
        What each view adds to all the others, and its 95 % interval.
    n_paired : ndarray of shape (n_views,)
        The subjects that show that gain: those that have the view, and another.
    over_linear : tuple of float
        The model's score on all views less the linear one's, and the ends of its interval.
    scoring : str
    estimator : str
        The name of its class.
    log_loss : dict of ndarray of shape (n_lines,)
        For classes, that of each model. Lower is better.
    """

    views: list[str]
    lines: list[str]
    n_subjects: Array
    scores: dict[str, Array]
    gain: Array
    low: Array
    high: Array
    n_paired: Array
    over_linear: tuple[float, float, float]
    scoring: str
    estimator: str
    log_loss: dict[str, Array] = field(default_factory=dict)

    @property
    def verdicts(self) -> Array:
        """Whether each view "helps" or "hurts" beside the others, or that is "unclear"."""
        return np.select([self.low > 0, self.high < 0], ["helps", "hurts"], "unclear")

    @property
    def advice(self) -> str:
        """Which views are worth measuring, and whether a linear model would do."""
        openings = {
            "helps": "Worth measuring beside the others",
            "unclear": "No gain is proven from",
            "hurts": "Better left out",
        }
        names = np.array(list(map(as_text, self.views)))
        sentences = [
            f"{opening}: {', '.join(names[self.verdicts == verdict])}."
            for verdict, opening in openings.items()
            if verdict in self.verdicts
        ]
        if np.sum(self.verdicts == "unclear") > 1:
            sentences.append("Those may stand in for each other, so drop one at a time.")
        _, low, high = self.over_linear
        relation = "beats" if low > 0 else "loses to" if high < 0 else "is level with"
        linear = f"{self.estimator} {relation} a linear model: {as_interval(*self.over_linear)}."
        return f"{' '.join(sentences)}\nOn all views, {linear}"

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each line. A view's own line also holds its gain."""
        import pandas as pd

        losses = {f"{name} log loss": values for name, values in self.log_loss.items()}
        scores = pd.DataFrame({"subjects": self.n_subjects, **self.scores, **losses})
        gains = {"gain": self.gain, "low": self.low, "high": self.high, "verdict": self.verdicts}
        return scores.join(pd.DataFrame(gains)).set_axis(pd.Index(self.lines, name="views"))

    def __repr__(self) -> str:
        scores = [
            ["views", *map(as_text, self.lines)],
            ["subjects", *map(str, self.n_subjects)],
            *([name, *map(as_figure, values)] for name, values in self.scores.items()),
        ]
        if self.log_loss:
            scores.append(["model's log loss", *map(as_figure, self.log_loss["model"])])
        gains = [
            ["view", *map(as_text, self.views)],
            ["subjects", *map(str, self.n_paired)],
            ["adds to the others", *map(as_interval, self.gain, self.low, self.high)],
            ["verdict", *self.verdicts],
        ]
        head = [f"Cross-validated {self.scoring}, with 95 % intervals", self.advice]
        parts = [head, aligned_lines(scores, str.rjust), aligned_lines(gains, str.rjust)]
        return "\n\n".join(map("\n".join, parts))
