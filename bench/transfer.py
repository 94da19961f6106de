"""1-NN accuracy of HMTML on the multi-view sets, and what each use of the alignment adds."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeCV

from mtml import HMTML
from mtml.baselines import PerTask

from . import data, views
from .cca import multi_view_cca
from .measure import table
from .views import Draw, accuracy

RANK = 20
OFF = {"gamma": 0, "inferred_weight": 0}


def hmtml(draw: Draw, make: Callable[..., HMTML] = HMTML, **settings: Any) -> float:
    model = make(**{"n_components": RANK, "random_state": 0, **settings})
    return accuracy(draw, model, unlabeled=draw.unlabeled)


def cca(draw: Draw) -> float:
    maps = multi_view_cca(draw.unlabeled, RANK, 0.1)
    X, X_test = ({t: part[t] @ maps[t] for t in maps} for part in (draw.X, draw.X_test))
    return accuracy(replace(draw, X=X, X_test=X_test))


def ridge_map(draw: Draw) -> float:
    """Each task's rows, as a ridge regression maps them to its partners' features."""
    X, X_test = {}, {}
    for t, U in draw.unlabeled.items():
        partners = [V / V.std() / np.sqrt(V.shape[1]) for o, V in draw.unlabeled.items() if o != t]
        model = RidgeCV(U.var(axis=0).sum() * np.logspace(-2, 2, 9)).fit(U, np.hstack(partners))
        X[t], X_test[t] = (model.predict(part[t]) for part in (draw.X, draw.X_test))
    return accuracy(replace(draw, X=X, X_test=X_test))


METHODS: dict[str, Callable[[Draw], float]] = {
    "Euclidean": accuracy,
    "shrinkage LDA, per task": lambda d: accuracy(
        d, PerTask(LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5))
    ),
    "multi-view CCA": cca,
    "a ridge map to the partners": ridge_map,
    "paper(), best γ on the scored rows": lambda d: max(
        hmtml(d, HMTML.paper, gamma=gamma, max_iter=30) for gamma in (1e-5, 1e-2, 1)
    ),
    "alignment off": lambda d: hmtml(d, **OFF),
    "tensor alone": lambda d: hmtml(d, inferred_weight=0),
    "inference alone": lambda d: hmtml(d, gamma=0),
    "both: the default": hmtml,
    "default, automatic rank": lambda d: hmtml(d, n_components="auto"),
    "default, alignment shuffled": lambda d: hmtml(d.shuffled()),
    "other labels: Euclidean": lambda d: accuracy(d.regrouped()),
    "other labels: alignment off": lambda d: hmtml(d.regrouped(), **OFF),
    "other labels: tensor alone": lambda d: hmtml(d.regrouped(), inferred_weight=0),
    "other labels: inference alone": lambda d: hmtml(d.regrouped(), gamma=0),
    "other labels: the default": lambda d: hmtml(d.regrouped()),
}


def score(draw: Draw, names: list[str]) -> list[float]:
    warnings.simplefilter("ignore")
    return [METHODS[name](draw) for name in names]


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=views.SETS, default=list(views.MAIN_SETS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--tune", action="store_true", help="score inside the training half")
    args = parser.parse_args()
    names, columns = args.methods, []
    for name in args.sets:
        draws = views.draws(name, args.data, range(args.draws), tune=args.tune)
        columns.append(np.mean(Parallel(-1)(delayed(score)(draw, names) for draw in draws), axis=0))
    rows = np.column_stack([*columns, np.mean(columns, axis=0)])
    cells = [[name, *(f"{x:.1f}" for x in row)] for name, row in zip(names, rows, strict=True)]
    print(table(["", *args.sets, "mean"], cells))


if __name__ == "__main__":
    main()
