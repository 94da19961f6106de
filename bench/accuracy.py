"""1-NN error of the shared-subspace models, beside the simple alternatives, on the same rows.

Where a label means the same in every task, the alternatives are also fitted to all tasks' rows at
once, and a second table lets every task's rows vote.
"""

import warnings
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from mtml import MultiTaskLMCA, MultiTaskNCA
from mtml.baselines import PerTask, Pooled

from . import data, exact, tasks
from .measure import table


def contenders(spec: tasks.Spec) -> dict[str, Any]:
    plain = {
        "LDA": LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3),
        "scikit-learn NCA(d)": NeighborhoodComponentsAnalysis(spec.rank, random_state=0),
        "MultiTaskLMCA()": MultiTaskLMCA(),
    }
    found = {"Euclidean": None}
    found |= {f"{name}, each task": PerTask(metric) for name, metric in plain.items()}
    if spec.shares_labels:
        found |= {f"{name}, pooled": Pooled(metric) for name, metric in plain.items()}
    found["MultiTaskLMCA(d)"] = MultiTaskLMCA(spec.rank)
    found["MultiTaskLMCA(kernel='rbf')"] = MultiTaskLMCA(kernel="rbf")
    return found | {"MultiTaskLMCA()": MultiTaskLMCA(), "MultiTaskNCA()": MultiTaskNCA()}


def errors(spec: tasks.Spec, train: tasks.Part, test: tasks.Part) -> dict[tuple[str, str], float]:
    """For each kind of vote, and each contender."""
    warnings.simplefilter("ignore")
    found = {}
    for name, metric in contenders(spec).items():
        if metric is not None:
            metric = clone(metric).fit(train.X, train.y, task=train.task)
        for task in np.unique(test.task):
            asked = test[test.task == task]
            voters = {"own": train[train.task == task], "pooled": train}
            for votes in ("own", "pooled")[: 1 + spec.shares_labels]:
                X, X_test = (
                    part.X if metric is None else metric.transform(part.X, task=task)
                    for part in (voters[votes], asked)
                )
                wrong = 1 - exact.accuracy(X, voters[votes].y, X_test, asked.y, 1)
                found.setdefault((votes, name), []).append(100 * wrong)
    return {key: np.mean(by_task) for key, by_task in found.items()}


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=tasks.SETS, default=list(tasks.SETS))
    parser.add_argument("--splits", type=int, default=4)
    parser.add_argument("--tune", action="store_true", help="score on the rows kept for tuning")
    args = parser.parse_args()
    means = {}
    for name in args.sets:
        splits = tasks.splits(name, args.data, range(args.splits), tune=args.tune)
        found = Parallel(-1)(delayed(errors)(tasks.SETS[name], *split) for split in splits)
        means[name] = {key: f"{np.mean([own[key] for own in found]):.2f}" for key in found[0]}
    titles = contenders(tasks.Spec("", 1, shares_labels=True))
    for votes in "own", "pooled":
        rows = [
            [title, *(own.get((votes, title), "") for own in means.values())] for title in titles
        ]
        print(table([f"{votes} rows vote", *(f"{n}, d={tasks.SETS[n].rank}" for n in means)], rows))


if __name__ == "__main__":
    main()
