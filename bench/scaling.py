"""Time and memory against rows, features, rank, tasks and threads; and memory over many fits."""

import argparse
import gc
import multiprocessing
import os
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mtml import HMTML, MultiTaskKNN, MultiTaskLMCA, MultiTaskNCA

from .large import gaussians
from .measure import measure, resident_megabytes, table

USUAL = {"rows": 2000, "features": 64, "rank": 16, "tasks": 1, "threads": os.cpu_count() or 1}
VALUES = {
    "rows": [2000, 6000, 20_000],
    "features": [64, 200, 640],
    "rank": [6, 16, 60],
    "tasks": [1, 3, 10],
    "threads": [2**power for power in range(USUAL["threads"].bit_length())],
}


def cost(rows: int, features: int, rank: int, tasks: int, threads: int) -> tuple[float, float]:
    """Seconds and peak MB of 20 iterations. ``rows`` is the size of each task."""
    warnings.simplefilter("ignore")
    X, y = gaussians(rows * tasks, 5, 3 / features**0.5, features)
    model = MultiTaskLMCA(rank, max_iter=20, tol=0, n_jobs=threads)
    return measure(lambda: model.fit(X, y, task=np.arange(len(X)) // rows))[1:]


def growth(out: Path) -> None:
    figure, lines = Figure((15, 5.5), layout="constrained"), []
    # A fresh process for each, or one job would reuse the memory that the last one freed.
    # It is not forked, because mtml gives a forked child one thread.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for column, (name, values) in zip(figure.subplots(2, 5).T, VALUES.items(), strict=True):
            costs = np.array([pool.apply(cost, kwds=USUAL | {name: value}) for value in values])
            for axes, series, unit in zip(column, costs.T, ("seconds", "peak MB"), strict=True):
                axes.plot(values, series, "o-")
                axes.set(xlabel=name, ylabel=unit, xticks=values)
                axes.set(xlim=(0, 1.1 * values[-1]), ylim=(0, 1.1 * series.max()))
            lines += [
                [name, v, f"{s:.2f}", f"{m:.0f}"] for v, (s, m) in zip(values, costs, strict=True)
            ]
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "scaling.png", dpi=90)
    print(table(["varied", "value", "seconds", "peak MB"], lines), flush=True)


def repeated_fits() -> None:
    warnings.simplefilter("ignore")
    (X, y), task, marks = gaussians(300, 3, 1, 8), np.arange(300) % 2, []
    jobs = [(MultiTaskLMCA, {}), (MultiTaskNCA, {}), (HMTML, {"unlabeled": {0: X, 1: X}})]
    for count in range(1001):
        for make, extra in jobs:
            MultiTaskKNN(make(max_iter=2)).fit(X, y, task=task, **extra).predict(X, task=task)
        if count in (10, 100, 1000):
            gc.collect()
            marks.append([count, f"{resident_megabytes():.1f}"])
    print(table(["fits of each model", "resident MB"], marks))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("bench/results"))
    growth(parser.parse_args().out)
    repeated_fits()
