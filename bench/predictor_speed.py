"""The predictors beside CatBoost with its defaults, on planted tables; and their time for one row.

It needs the ``bench`` extra. ``--fashion`` adds 100,000 real rows, and needs ``--data``.
"""

import time
import warnings
from functools import partial
from typing import Any

import catboost
import numpy as np
import pandas as pd

import mtml

from . import data, reference
from .measure import measure, table
from .predictors import error
from .tables import Part

# For each number of rows, those of the columns and the tasks.
SHAPES = {1000: (10, 5), 3000: (20, 10), 20_000: (20, 30), 100_000: (50, 100), 10**6: (50, 100)}
N_TEST = 20_000


def planted(n_rows: int, n_columns: int, n_tasks: int) -> Part:
    """A number that bends and steps in ten columns, with three slopes and a level in each task."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    task = np.arange(n_rows) % n_tasks
    shared = (
        np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + (X[:, 4] > 0.5)
    ) + np.tanh(X[:, 5:10].sum(axis=1))
    slopes = 0.3 * rng.standard_normal((n_tasks, 4))
    sloped = np.take(X, range(10, 13), axis=1, mode="wrap")
    specific = np.sum(slopes[task, :3] * sloped, axis=1) + slopes[task, 3]
    return Part(X, shared + specific + 0.5 * rng.standard_normal(n_rows), task)


def fashion(directory: Any) -> Part:
    X, y, *_ = reference.fashion(directory, 120_000)
    # An image and its shifted copy must not stand on both sides.
    rows = np.argsort(np.arange(len(y)) % 60_000, kind="stable")
    return Part(X[rows, :50], y[rows], np.random.default_rng(0).permutation(len(rows)) % 100)


def one_row_ms(model: Any, test: Part) -> float:
    times = []
    for row in range(100):
        began = time.perf_counter()
        model.predict(test.X[row : row + 1], test.task[row])
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def figures(whole: Part, are_numbers: bool, threads: list[int], has_peer: bool) -> list[str]:
    train, test = (whole[rows] for rows in np.split(np.arange(len(whole.y)), [-N_TEST]))
    kind = "Regressor" if are_numbers else "Classifier"
    times = []
    for n_jobs in threads:
        model = getattr(mtml, f"MultiTask{kind}")(n_jobs=n_jobs)
        _, seconds, peak = measure(partial(model.fit, train.X, train.y, task=train.task))
        times.append(f"{seconds:.1f}")
    wrong = error(model.predict(test.X, test.task), test, are_numbers)
    ours = [f"{wrong:.4g}", " / ".join(times), f"{peak:,.0f}", f"{one_row_ms(model, test):.1f}"]
    if not has_peer:
        return [*ours, "", ""]
    peer = getattr(catboost, f"CatBoost{kind}")(
        cat_features=["task"], thread_count=threads[-1], verbose=0, allow_writing_files=False
    )
    X, X_test = (pd.DataFrame(part.X).assign(task=part.task) for part in (train, test))
    _, seconds, _ = measure(partial(peer.fit, X, train.y.astype(float if are_numbers else int)))
    return [
        *ours,
        f"{error(peer.predict(X_test).ravel(), test, are_numbers):.4g}",
        f"{seconds:.1f}",
    ]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="*", choices=SHAPES, default=list(SHAPES)[:-1])
    parser.add_argument("--threads", type=int, nargs="+", default=[2])
    parser.add_argument("--kinds", nargs="+", default=["numbers", "classes"])
    parser.add_argument("--fashion", action="store_true")
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    run = partial(figures, threads=args.threads, has_peer=not args.no_peer)
    rows = []
    for n_rows in args.rows:
        numbers = planted(n_rows + N_TEST, *SHAPES[n_rows])
        classes = Part(numbers.X, numbers.y > np.median(numbers.y), numbers.task)
        for kind in args.kinds:
            found = run(numbers if kind == "numbers" else classes, kind == "numbers")
            rows.append([f"{n_rows:,} × {SHAPES[n_rows][0]}, {kind}", *found])
    if args.fashion:
        rows.append(["Fashion-MNIST", *run(fashion(args.data), False)])
    header = [
        "",
        "error or RMSE",
        "seconds",
        "MB",
        "ms for a row",
        "CatBoost's error",
        "its seconds",
    ]
    print(table(header, rows))


if __name__ == "__main__":
    main()
