"""The predictors on 100,000 rows beside histogram boosting, and their time for one row."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble

import mtml

from . import data, tables
from .large import shifted_fashion
from .measure import measure, table
from .predictors import error
from .tables import Part

N_TASKS = 100
N_COLUMNS = 50
N_TEST = 20_000


def planted(n_rows: int) -> Part:
    """A number that bends and steps in ten columns, and has a slope and a level in each task."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, N_COLUMNS))
    task = np.arange(n_rows) % N_TASKS
    shared = (
        np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + (X[:, 4] > 0.5)
    ) + np.tanh(X[:, 5:10].sum(axis=1))
    slopes = 0.3 * rng.standard_normal((N_TASKS, 4))
    own = np.sum(slopes[task, :3] * X[:, 10:13], axis=1) + slopes[task, 3]
    return Part(X, shared + own + 0.5 * rng.standard_normal(n_rows), task)


def large_tables(args: Any) -> Iterator[tuple[str, Part, bool]]:
    numbers = planted(args.rows + N_TEST)
    yield "planted numbers", numbers, True
    yield "planted classes", Part(numbers.X, numbers.y > np.median(numbers.y), numbers.task), False
    X, y = shifted_fashion(args.data, 120_000)
    # An image and its shifted copy must not stand on both sides.
    order = np.argsort(np.arange(len(y)) % 60_000, kind="stable")
    rows = np.append(order[: args.rows], order[-N_TEST:])
    task = np.random.default_rng(0).permutation(len(rows)) % N_TASKS
    yield "Fashion-MNIST", Part(X[rows, :N_COLUMNS], y[rows], task), False


def one_row_ms(model: Any, test: Part) -> float:
    times = []
    for row in range(200):
        began = time.perf_counter()
        model.predict(test.X[row : row + 1], test.task[row])
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def large_rows(name: str, whole: Part, are_numbers: bool) -> Iterator[list[str]]:
    train, test = (whole[rows] for rows in np.split(np.arange(len(whole.y)), [-N_TEST]))
    model = mtml.MultiTaskRegressor() if are_numbers else mtml.MultiTaskClassifier()
    _, seconds, peak = measure(partial(model.fit, train.X, train.y, task=train.task))
    wrong = error(model.predict(test.X, test.task), test, are_numbers)
    yield [name, f"{wrong:.4g}", f"{seconds:.0f}", f"{peak:.0f}", f"{one_row_ms(model, test):.1f}"]
    kind = "Regressor" if are_numbers else "Classifier"
    peer = getattr(ensemble, f"HistGradientBoosting{kind}")(
        categorical_features=[N_COLUMNS], random_state=0
    )
    X, X_test = (np.column_stack([part.X, part.task]) for part in (train, test))
    _, seconds, peak = measure(partial(peer.fit, X, train.y))
    wrong = error(peer.predict(X_test), test, are_numbers)
    yield ["  boosting", f"{wrong:.4g}", f"{seconds:.0f}", f"{peak:.0f}", ""]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="at most 100,000")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [row for job in large_tables(args) for row in large_rows(*job)]
    print(table(["", "error or RMSE", "seconds", "peak MB", "ms for a row"], rows), end="\n\n")
    rows = []
    for name in ("wine", "letters", "usps", "coil", "isolet"):
        [(train, test)] = tables.splits(name, args.data, 1, tune=False)
        model = mtml.MultiTaskClassifier().fit(train.X, train.y, task=train.task)
        rows.append([name, f"{one_row_ms(model, test):.1f}"])
    print(table(["", "ms for a row"], rows))


if __name__ == "__main__":
    main()
