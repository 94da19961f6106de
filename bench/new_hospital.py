"""Fit on three of the heart hospitals, and predict the fourth: with no labels, and with 40.

Both columns of each model are scored on the rows outside those 40. It needs ``--data``.
"""

import copy
import warnings

import numpy as np
import pandas as pd

import mtml

from . import data, peers, tables
from .measure import table
from .predictors import log_loss
from .tables import Part

N_LABELS = 40
HEADER = ["error in % / log loss", "no labels", "logistic", f"{N_LABELS} labels", "logistic"]


def figures(classes: np.ndarray, probabilities: np.ndarray, test: Part) -> list[float]:
    is_wrong = classes[probabilities.argmax(axis=1)] != test.y
    return [100 * is_wrong.mean(), log_loss(classes, probabilities, test)]


def held_out(whole: Part, hospital: str, n_draws: int) -> np.ndarray:
    """The error and the log loss of each column of the table, of shape (4, 2)."""
    others = np.flatnonzero(whole.task != hospital)
    train = whole[others]
    model = mtml.MultiTaskClassifier(unseen_tasks="shared").fit(train.X, train.y, task=train.task)
    found = []
    for seed in range(n_draws):
        own = np.random.default_rng(seed).permutation(np.flatnonzero(whole.task == hospital))
        given, test = whole[own[:N_LABELS]], whole[own[N_LABELS:]]
        grown = copy.deepcopy(model).add_task(given.X, given.y, task=hospital)
        answers = [
            (model.classes_, model.predict_proba(test.X, hospital)),
            peers.pooled_logistic(train, test),
            (grown.classes_, grown.predict_proba(test.X, hospital)),
            peers.pooled_logistic(whole[np.append(others, own[:N_LABELS])], test),
        ]
        found.append([figures(*answer, test) for answer in answers])
    return np.mean(found, axis=0)


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    whole = tables.heart(args.data)
    results = {own: held_out(whole, own, args.draws) for own in pd.unique(whole.task)}
    results["mean"] = np.mean(list(results.values()), axis=0)
    rows = [[name, *(f"{e:.1f} / {loss:.3f}" for e, loss in own)] for name, own in results.items()]
    print(table(HEADER, rows))


if __name__ == "__main__":
    main()
