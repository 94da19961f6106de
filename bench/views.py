"""The multi-view protocol: half the rows test, and the other half are the unlabelled set.

Each task labels different rows of the unlabelled set. Each view is z-scored (text: rows scaled to
unit length) and reduced by PCA to at most 100 features, both fitted on the unlabelled rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler, normalize

from mtml import MultiTaskKNN

from . import data

Views = dict[str, Any]
# File, views, and labels per class.
MAIN_SETS = {
    "reuters": ("reuters_multilingual_1200", ["EN", "IT", "SP"], 10),
    "mfeat": ("mfeat", ["fou", "kar", "zer"], 4),
    "scene15": ("scene15", ["gist", "lbp", "phog"], 6),
    "landuse21": ("landuse21", ["gist", "lbp", "phog"], 6),
    "bbc": ("bbc_4view", ["seg1", "seg2", "seg3"], 5),
}
OTHER_SETS = {
    "msrc": ("msrc_v1", ["cm", "hog", "gist", "lbp", "centrist"], 3),
    "wikipedia": ("wikipedia_image_text", ["image", "text"], 10),
    "3sources": ("three_sources", ["bbc", "guardian", "reuters"], 2),
}
# One table each, whose first and second half of the columns are the two tasks.
HALVES = ["first half", "second half"]
SPLIT_SETS = {
    "usps": ("usps", HALVES, 5),
    "isolet": ("isolet", HALVES, 5),
    "letters": ("ocr_letters", HALVES, 5),
}
MOST_SPLIT_ROWS = 6000
SETS = MAIN_SETS | OTHER_SETS | SPLIT_SETS


@dataclass(frozen=True)
class Draw:
    X: Views
    y: Views
    unlabeled: Views
    X_test: Views
    y_test: Views

    def shuffled(self) -> "Draw":
        """The same draw, with the alignment of the unlabelled rows destroyed."""
        rng = np.random.default_rng(0)
        views = {t: U[rng.permutation(U.shape[0])] for t, U in self.unlabeled.items()}
        return replace(self, unlabeled=views)

    def regrouped(self) -> "Draw":
        """The same rows, with each task merging the classes in pairs of its own."""
        rng, n_classes = np.random.default_rng(0), 1 + max(y.max() for y in self.y.values())
        merge = {t: rng.permutation(n_classes) // 2 for t in self.y}
        y, y_test = ({t: merge[t][part[t]] for t in part} for part in (self.y, self.y_test))
        return replace(self, y=y, y_test=y_test)


def _view(file: dict[str, Any], name: str, train: np.ndarray, raw: bool) -> Any:
    if f"X_{name}" in file:
        X = file[f"X_{name}"].astype(float)
        X = StandardScaler().fit(X[train]).transform(X)
    else:
        *parts, shape = (file[f"X_{name}_{p}"] for p in ("data", "indices", "indptr", "shape"))
        X = normalize(sparse.csr_array(tuple(parts), shape=shape, dtype=float))
    if raw:
        return X
    X = X.toarray() if sparse.issparse(X) else X
    return PCA(min(100, X.shape[1], len(train) - 1), random_state=0).fit(X[train]).transform(X)


def draws(
    name: str,
    directory: Path | None,
    seeds: range,
    labels: int | None = None,
    tune: bool = False,
    raw: bool = False,
) -> Iterator[Draw]:
    """With ``tune``, a quarter of the training half stands in for the test half."""
    file_name, names, per_class = SETS[name]
    file = data.load(file_name, directory)
    if name in SPLIT_SETS:
        rows = np.random.default_rng(0).permutation(len(file["y"]))[:MOST_SPLIT_ROWS]
        parts = np.array_split(file["X"][rows], 2, axis=1)
        file = {"y": file["y"][rows]} | {f"X_{n}": X for n, X in zip(names, parts, strict=True)}
    y, rng = file["y"].astype(int), np.random.default_rng(0)
    classes = [rng.permutation(np.flatnonzero(y == c)) for c in np.unique(y)]
    halves = [np.array_split(rows, 2) for rows in classes]
    if tune:
        halves = [np.split(rows, [3 * len(rows) // 4]) for rows, _ in halves]
    train, test = (rng.permutation(np.concatenate(side)) for side in zip(*halves, strict=True))
    views = {view: _view(file, view, train, raw) for view in names}
    for seed in seeds:
        rng, size = np.random.default_rng(seed), labels or per_class
        pools = [np.resize(rng.permutation(rows), (len(names), size)) for rows, _ in halves]
        chosen = dict(zip(names, np.hstack(pools), strict=True))
        yield Draw(
            {t: views[t][rows] for t, rows in chosen.items()},
            {t: y[rows] for t, rows in chosen.items()},
            {t: views[t][train] for t in names},
            {t: views[t][test] for t in names},
            dict.fromkeys(names, y[test]),
        )


def accuracy(draw: Draw, metric: Any = None, **fit_params: Any) -> float:
    """1-NN accuracy in per cent, averaged over tasks."""
    model = MultiTaskKNN(metric, 1).fit(draw.X, draw.y, **fit_params)
    return 100 * model.score(draw.X_test, draw.y_test)
