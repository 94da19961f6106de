"""What the plots share."""

from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from .._text import as_text

LONGEST_LABEL = 30


def label(value: Any) -> str:
    """A user's id as plain text: Matplotlib would read what lies between dollar signs as maths."""
    text = as_text(value)
    text = text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
    return text.replace("$", r"\$")


def canvas(ax: Any, width: float = 6, height: float = 4) -> tuple[Figure, Any]:
    """The user's axes, or new ones."""
    if ax is not None:
        return ax.figure, ax
    return pyplot.subplots(figsize=(width, height), layout="constrained")
