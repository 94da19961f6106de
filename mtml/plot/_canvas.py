"""What the plots share."""

from collections.abc import Iterable
from itertools import takewhile
from textwrap import fill
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from .._text import as_text

LONGEST_LABEL = 30
MOST_NAMES = 40


def label(value: Any) -> str:
    """A user's id as plain text: Matplotlib would read what lies between dollar signs as maths."""
    return labels([value])[0]


def labels(values: Iterable[Any]) -> list[str]:
    """As `label`, for ids that must be told apart. Long ones lose their middle, if that allows."""
    texts = list(map(as_text, values))
    half = LONGEST_LABEL // 2
    letters = zip(*(text for text in texts if len(text) > LONGEST_LABEL), strict=False)
    n_common = len(list(takewhile(lambda same: len(set(same)) == 1, letters)))

    def shortened(start: int) -> list[str]:
        cut = (
            text if len(text) <= LONGEST_LABEL else "…" * bool(start) + text[start:]
            for text in texts
        )
        return [t if len(t) <= LONGEST_LABEL else f"{t[: half - 1]}…{t[-half:]}" for t in cut]

    tried = (shortened(0), shortened(max(n_common - half // 3, 0)))
    # As a last resort they stay whole, on several lines.
    whole = [fill(text, LONGEST_LABEL) for text in texts]
    shown = next((names for names in tried if len(set(names)) == len(set(texts))), whole)
    return [name.replace("$", r"\$") for name in shown]


def canvas(ax: Any, width: float = 6, height: float = 4) -> tuple[Figure, Any]:
    """The user's axes, or new ones."""
    if ax is not None:
        return ax.figure, ax
    return pyplot.subplots(figsize=(width, height), layout="constrained")
