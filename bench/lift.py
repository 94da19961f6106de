"""Does HMTML lift word TF-IDF towards sentence embeddings of the same texts, and spare those?

Five rows of each class are labelled, and the other training rows aligned. The score is 1-NN
accuracy by cosine. It needs ``--data``, with ``<set>_minilm.npz`` and ``<set>_tfidf.npz``.
"""

import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

import mtml

from . import data
from .measure import table
from .views import Draw

SETS = ("banking77", "clinc150")
N_LABELS = 5


def draw(name: str, directory: Path, seed: int, tune: bool = False) -> Draw:
    """With ``tune``, five more training rows of each class stand in for the test rows."""
    file = data.load(f"{name}_minilm", directory)
    views = {
        "TF-IDF": sparse.csr_array(sparse.load_npz(directory / f"{name}_tfidf.npz"), dtype=float),
        "MiniLM": file["X"].astype(float),
    }
    y = file["y"]
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~file["is_test"]))
    by_class = np.array([order[y[order] == label] for label in np.unique(y)])
    labelled, spare, aligned = np.split(by_class, [N_LABELS, N_LABELS * (1 + tune)], axis=1)
    test = spare.ravel() if tune else np.flatnonzero(file["is_test"])
    X, unlabeled, X_test = (
        {t: view[np.sort(rows.ravel())] for t, view in views.items()}
        for rows in (labelled, aligned, test)
    )
    labels, test_labels = (dict.fromkeys(views, y[np.sort(r.ravel())]) for r in (labelled, test))
    return Draw(X, labels, unlabeled, X_test, test_labels)


def score(found: Draw, task: str, embed: object = lambda X: X) -> float:
    gallery, queries = (normalize(embed(part[task])) for part in (found.X, found.X_test))
    model = mtml.MultiTaskKNN(n_neighbors=1).fit(gallery, found.y[task])
    return 100 * model.score(queries, found.y_test[task])


def scores(found: Draw) -> dict[str, list[float]]:
    words, vectors = found.unlabeled.values()
    # The peer gets the best of three ridges on the scored rows themselves.
    ridges = [Ridge(alpha).fit(words.toarray(), vectors) for alpha in (0.3, 1, 3)]
    alone = mtml.MultiTaskLMCA(random_state=0).fit(found.X["MiniLM"], found.y["MiniLM"])
    began = time.perf_counter()
    model = mtml.HMTML(random_state=0).fit(found.X, found.y, unlabeled=found.unlabeled)
    seconds = time.perf_counter() - began
    apart = mtml.HMTML(random_state=0).fit(found.X, found.y)
    return {
        "raw": [score(found, t) for t in found.X],
        "a ridge map to MiniLM; MultiTaskLMCA() alone": [
            max(score(found, "TF-IDF", ridge.predict) for ridge in ridges),
            score(found, "MiniLM", alone.transform),
        ],
        "HMTML(), no aligned rows": [score(found, t, apart.for_task(t).transform) for t in found.X],
        "HMTML()": [score(found, t, model.for_task(t).transform) for t in found.X],
        "its seconds; its rank": [seconds, model.n_components_],
    }


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--tune", action="store_true", help="score on training rows")
    args = parser.parse_args()
    if args.data is None:
        parser.error("these sets are not on OpenML; pass --data")
    warnings.simplefilter("ignore")
    columns = []
    for name in SETS:
        found = [scores(draw(name, args.data, seed, args.tune)) for seed in range(args.draws)]
        means = {title: np.mean([own[title] for own in found], axis=0) for title in found[0]}
        columns.append(["{:.1f} / {:.1f}".format(*pair) for pair in means.values()])
    print(table(["TF-IDF / MiniLM", *SETS], list(zip(means, *columns, strict=True))))


if __name__ == "__main__":
    main()
