"""Six situations that users with several feature spaces meet, and what they would otherwise run.

A   every subject is labelled and whole      B   half of the subjects lack half of their views
C   as A, but only a cheap view predicts     D   few labels, and many whole unlabelled subjects
D1  as D, but only the cheap view predicts   E   the cheap view is never seen beside a label
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, SVR

from . import data

Views = dict[str, np.ndarray]
SITUATIONS = ("A", "B", "C", "D", "D1", "E")
N_WORDS = 500
MOST_POOLED = 500
MOST_TESTED = 400


class Spec(NamedTuple):
    file: str
    kind: str
    source: str  # the view that has labels in E
    cheap: str
    n_trained: int  # in A to C
    n_few: int  # labels in D
    target: int | None = None  # a column of Y, in place of y


SCORED = {
    "rosmap": Spec("rosmap", "table", "mrna", "mirna", 200, 30),
    "mfeat": Spec("mfeat", "table", "pix", "zer", 150, 30),
    "scene15": Spec("scene15", "table", "gist", "phog", 200, 60),
    "bbc_4view": Spec("bbc_4view", "text", "seg1", "seg4", 150, 20),
    "corn": Spec("corn", "spectra", "m5", "mp6", 50, 20),
}
OTHERS = {
    "msrc": Spec("msrc_v1", "table", "gist", "cm", 70, 14),
    "landuse21": Spec("landuse21", "table", "lbp", "phog", 200, 63),
    "3sources": Spec("three_sources", "text", "bbc", "reuters", 60, 12),
    "reuters": Spec("reuters_multilingual_1200", "text", "EN", "SP", 150, 24),
    "wikipedia": Spec("wikipedia_image_text", "table", "text", "image", 200, 30),
    "corn oil": Spec("corn", "spectra", "mp5", "mp6", 50, 20, 1),
    "corn starch": Spec("corn", "spectra", "m5", "mp5", 50, 20, 3),
}


class Job(NamedTuple):
    X: Views  # a row of NaN is a missing view
    y: np.ndarray  # NaN is no label
    tests: dict[str, Views]  # by situation
    truth: np.ndarray


def load(spec: Spec, directory: Path | None) -> tuple[Views, np.ndarray]:
    file = data.load(spec.file, directory)

    def view(name: str) -> np.ndarray:
        if f"X_{name}" in file:
            return file[f"X_{name}"].astype(float)
        parts = tuple(file[f"X_{name}_{part}"] for part in ("data", "indices", "indptr"))
        counts = sparse.csr_matrix(parts, file[f"X_{name}_shape"], dtype=float)
        commonest = np.argsort(-counts.getnnz(axis=0), kind="stable")[:N_WORDS]
        weighing = TfidfTransformer(use_idf="reuters" not in spec.file)
        return weighing.fit_transform(counts[:, commonest]).toarray()

    y = file["y"] if spec.target is None else file["Y"][:, spec.target]
    return {name: view(name) for name in file["view_names"].tolist()}, y.astype(float)


def present(X: np.ndarray) -> np.ndarray:
    return ~np.isnan(X[:, 0])


def _ranks(classes: np.ndarray) -> np.ndarray:
    """How many earlier rows have each row's class."""
    return (
        np.cumsum(np.eye(classes.max() + 1, dtype=int)[classes], 0)[
            np.arange(len(classes)), classes
        ]
        - 1
    )


def jobs(spec: Spec, X: Views, y: np.ndarray, seed: int, is_skewed: bool) -> Iterator[Job]:
    """If ``is_skewed``, some classes are labelled up to six times as often as others."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.flatnonzero(np.all(list(map(present, X.values())), axis=0)))
    n_pooled = min(MOST_POOLED, max(spec.n_trained, 2 * len(order) // 3))
    if spec.kind != "spectra":
        # The first rows hold each class twice, and every later stretch holds them in proportion.
        classes = y[order].astype(int)
        ranks = _ranks(classes)
        turns = np.where(ranks < 2, ranks - 2, ranks / np.bincount(classes)[classes])
        order = order[np.argsort(turns, kind="stable")]
    pool, test = order[:n_pooled], order[n_pooled:][:MOST_TESTED]
    if is_skewed and spec.kind != "spectra":
        classes = y[pool].astype(int)
        ranks, rates = _ranks(classes), rng.permutation(np.geomspace(1, 6, classes.max() + 1))
        turns = ranks / np.bincount(classes)[classes] / rates[classes]
        pool = pool[np.argsort(turns, kind="stable")]

    def rows(at: np.ndarray, names: Any = X) -> Views:
        return {name: X[name][at] for name in names}

    def with_holes(at: np.ndarray) -> Views:
        turns = rng.random((len(at), len(X))).argsort(axis=1)
        is_lost = (turns < len(X) // 2) & (rng.random((len(at), 1)) < 0.5)
        return {v: np.where(is_lost[:, [i]], np.nan, X[v][at]) for i, v in enumerate(X)}

    def labelled(count: int) -> np.ndarray:
        return np.append(y[pool[:count]], np.full(n_pooled - count, np.nan))

    trained, whole, cheap = pool[: spec.n_trained], rows(test), rows(test, [spec.cheap])
    yield Job(rows(trained), y[trained], {"A": whole, "C": cheap}, y[test])
    yield Job(with_holes(trained), y[trained], {"B": with_holes(test)}, y[test])
    yield Job(rows(pool), labelled(spec.n_few), {"D": whole, "D1": cheap}, y[test])
    n_labelled = min(spec.n_trained, n_pooled // 2)
    pair = rows(pool, [spec.source, spec.cheap])
    pair[spec.cheap][:n_labelled] = np.nan
    yield Job(pair, labelled(n_labelled), {"E": cheap}, y[test])


def loss(scores: np.ndarray, y: np.ndarray) -> float:
    """The RMSE of one column of numbers, or the error in % of a column for each class."""
    if scores.shape[1] == 1:
        return float(np.sqrt(np.mean((scores[:, 0] - y) ** 2)))
    return float(100 * np.mean(scores.argmax(axis=1) != y))


def _grid(name: str, y: np.ndarray, n_outputs: int) -> list[Any]:
    if name == "PLS":
        ranks = [2, 4, 6, 9, 12, 16] if n_outputs == 1 else [n_outputs, 2 * n_outputs]
        return [PLSRegression(rank, scale=False, max_iter=20) for rank in ranks]
    if name == "logistic":
        return [LogisticRegression(C=C) for C in (100, 3)]
    if name == "SVM" and n_outputs == 1:
        return [SVR(C=C * y.std(), epsilon=0.05 * y.std()) for C in (10, 1, 100)]
    if name == "SVM":
        return [SVC(C=C) for C in (10, 1, 100)]
    if n_outputs == 1:
        return [RandomForestRegressor(50, max_features="sqrt", random_state=0)]
    return [RandomForestClassifier(100, random_state=0)]


def _scores(model: Any, X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> np.ndarray:
    model = clone(model)
    if isinstance(model, PLSRegression):
        model.n_components = min(model.n_components, len(X) - 2, X.shape[1])
        return model.fit(X, Y).predict(new)
    if Y.shape[1] == 1:
        return model.fit(X, Y[:, 0]).predict(new)[:, None]
    flags = np.eye(Y.shape[1])
    model.fit(X, Y.argmax(axis=1))
    if isinstance(model, SVC):
        return flags[model.predict(new)]
    return model.predict_proba(new) @ flags[model.classes_]


def tuned(name: str, X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """A baseline's scores for the ``new`` rows. Y is one column of numbers, or one-hot classes."""
    if name != "forest" and X.shape[1] > len(X):  # the rows' span is quicker to work in
        basis = np.linalg.qr(X.T).Q
        X, new = X @ basis, new @ basis
    if name == "ridge":
        return RidgeCV(np.logspace(-8, 2, 21)).fit(X, Y).predict(new).reshape(len(new), -1)
    y = Y[:, 0] if Y.shape[1] == 1 else Y.argmax(axis=1)
    folds = list(KFold(5 if Y.shape[1] == 1 else 3, shuffle=True, random_state=0).split(X))

    def held_out(model: Any) -> float:
        return sum(loss(_scores(model, X[a], Y[a], X[b]), y[b]) for a, b in folds)

    grid = _grid(name, y, Y.shape[1])
    return _scores(grid[0] if len(grid) == 1 else min(grid, key=held_out), X, Y, new)


def baselines(kind: str, X: Views, y: np.ndarray, new: Views) -> Iterator[tuple[str, np.ndarray]]:
    """Each baseline's scores. They are told the kind of data, and views get equal variance."""
    are_numbers, known = kind == "spectra", ~np.isnan(y)
    Y = y[:, None] if are_numbers else np.eye(int(np.nanmax(y)) + 1)[np.nan_to_num(y).astype(int)]

    def scaled(name: str, rows: np.ndarray) -> np.ndarray:
        std = np.nanstd(X[name], axis=0)
        each = np.where(std > 0, std, 1) * np.sqrt(len(std))
        return (rows - np.nanmean(X[name], 0)) / (each if kind == "table" else np.linalg.norm(std))

    old, new = ({name: scaled(name, rows) for name, rows in own.items()} for own in (X, new))

    def joined(views: Views, names: Any) -> np.ndarray:
        return np.nan_to_num(np.hstack([views[name] for name in names])) / np.sqrt(len(names))

    taught = [name for name in old if present(old[name])[known].any()]
    at_hand, teaching, asked = joined(old, new), joined(old, taught), joined(new, new)
    linear = ["ridge", "PLS" if are_numbers else "logistic"]
    if set(new) <= set(taught):
        for name in dict.fromkeys([*linear, "PLS", "SVM", "forest"]):
            yield name, tuned(name, at_hand[known], Y[known], asked)
        for name in (linear + ["forest"] * (len(new) <= 3)) * (len(new) > 1):
            total = np.zeros((len(asked), Y.shape[1]))
            for view, rows in new.items():
                at = known & present(old[view])
                total += present(rows)[:, None] * tuned(
                    name, old[view][at], Y[at], np.nan_to_num(rows)
                )
            yield f"late {name}", total / np.sum(list(map(present, new.values())), 0)[:, None]
    if len(new) < len(old):
        is_whole = np.all(list(map(present, old.values())), axis=0)
        mapped = tuned("ridge", at_hand[is_whole], teaching[is_whole], asked)
        for name in [*linear, "SVM"]:
            yield f"map + {name}", tuned(name, teaching[known], Y[known], mapped)
    if known.all():
        return
    guesses = {"pseudo": tuned(linear[1], teaching[known], Y[known], teaching)}
    if not are_numbers:
        spreading = LabelSpreading("knn", n_neighbors=7, alpha=0.8, max_iter=100)
        guesses["spreading"] = spreading.fit(teaching, np.where(known, y, -1)).label_distributions_
    at = np.all([present(old[view]) for view in new], axis=0)
    for how, guess in guesses.items():
        guess = guess if are_numbers else np.eye(Y.shape[1])[guess.argmax(axis=1)]
        guess = np.where(known[:, None], Y, guess)
        for name in ("ridge", "SVM"):
            yield f"{how} + {name}", tuned(name, at_hand[at], guess[at], asked)
