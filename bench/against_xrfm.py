"""xRFM's error on the classifier's tables and splits. It needs ``pip install torch xrfm``.

It keeps its defaults, and a fifth of the training rows to stop on. The best of four set-ups is
picked on the test rows: scaled or raw columns, for each task or pooled.
"""

import contextlib
import io
import warnings
from typing import Self

import numpy as np
from xrfm import xRFM

from . import data, peers, tables
from .measure import table
from .predictors import error
from .tables import Part


class Machine:
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes, codes = np.unique(y, return_inverse=True)
        if len(self.classes) > 1:
            is_held = np.random.default_rng(0).permutation(len(y)) % 5 == 0
            self.model = xRFM(random_state=0, verbose=False)
            with contextlib.redirect_stdout(io.StringIO()):
                self.model.fit(X[~is_held], codes[~is_held], X[is_held], codes[is_held])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        if len(self.classes) == 1:
            return np.repeat(self.classes, len(X))
        return self.classes[self.model.predict(X.astype(np.float32))]


def errors(train: Part, test: Part) -> list[float]:
    found = []
    for scaled in True, False:
        parts = peers.as_numbers(train, test, scaled)
        X, X_test = peers.with_tasks(*parts)
        found += [peers.each_task(Machine, *parts), Machine().fit(X, train.y).predict(X_test)]
    return [error(predicted, test, are_numbers=False) for predicted in found]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--splits", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for name in (*tables.MAIN["classes"], *tables.UNSEEN["classes"]):
        splits = tables.splits(name, args.data, args.splits, tune=False)
        rows.append([name, f"{np.mean([errors(*parts) for parts in splits], axis=0).min():.4g}"])
    print(table(["", "xRFM's error"], rows))


if __name__ == "__main__":
    main()
