"""Draws docs/speed.png from speed.csv, which ``bench.reference --csv`` writes.

It was run with ``--rows 2500 10000 25000 60000 250000 1000000``.
"""

from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

HERE = Path(__file__).parent
# Each learner's label, its colour, and the label's offset from the last point.
STYLES = {
    "metric-learn": ("metric-learn", "#707070", (-50, 13)),
    "PyLMNN": ("PyLMNN", "#d55e00", (8, 0)),
    "mtml, exact": ("mtml, exact", "#0072b2", (8, 0)),
    "mtml, default": ("mtml, default\n(on samples)", "#009e73", (8, 0)),
}
COMPARED_ROWS = 60_000


def main() -> None:
    runs = pd.read_csv(HERE / "speed.csv")
    figure = Figure((7, 3.9), dpi=100, layout="constrained")
    axes = figure.subplots()
    for name, (label, colour, offset) in STYLES.items():
        seconds = runs[runs["learner"] == name].set_index("rows")["seconds"]
        axes.loglog(seconds, "o-", color=colour, linewidth=2, markersize=5)
        write = partial(axes.annotate, textcoords="offset points", color=colour, fontsize=11)
        write(label, (seconds.index[-1], seconds.iloc[-1]), offset, va="center", weight="bold")
        if name in ("PyLMNN", "mtml, exact"):
            compared = seconds[COMPARED_ROWS]
            write(f"{compared:.2g} s", (COMPARED_ROWS, compared), (-5, 5), ha="right")
    axes.set_title("LMNN on Fashion-MNIST: 128 features, rank 32, two cores", loc="left")
    axes.set_xticks([1e4, 1e5, 1e6], ["10,000", "100,000", "1,000,000"])
    axes.set_yticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])
    axes.set_ylim(0.1, 200)
    axes.set_xlabel("rows", fontsize=11)
    axes.set_ylabel("seconds to fit", fontsize=11)
    axes.tick_params(labelsize=11)
    axes.minorticks_off()
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE.parent.parent / "docs" / "speed.png")


if __name__ == "__main__":
    main()
