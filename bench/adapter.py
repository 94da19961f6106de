"""Embeddings of intents and of product pairs: the adapter, thresholds and few-shot classes.

Seen: 10 rows of every class train. Unseen: 20 rows of half the classes train, and the others test.
With ``--tune``, other training rows or pairs stand in for the test ones. It needs ``--data``.
"""

import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.covariance import ledoit_wolf
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.preprocessing import normalize

import mtml
from mtml.metrics import map_at_r

from . import data
from .measure import measure, table

SETS = ("banking77", "clinc150", "hwu64")
PARTS = ("retrieval", "tasks", "classes", "products", "thresholds")
File = dict[str, np.ndarray]
# From training rows and their labels to a function that embeds rows.
Learner = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]


def shots(file: File, n_shots: int, seed: int, tune: bool) -> tuple[np.ndarray, np.ndarray]:
    """That many training rows of each class, and the rows to score."""
    y = file["y"]
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~file["is_test"]))
    train = np.concatenate([order[y[order] == label][:n_shots] for label in np.unique(y)])
    return train, np.setdiff1d(order, train) if tune else np.flatnonzero(file["is_test"])


def half_unseen(file: File, seed: int, tune: bool) -> tuple[np.ndarray, np.ndarray]:
    y = file["y"]
    labels = np.unique(y)
    is_seen = np.isin(y, np.random.default_rng(seed).permutation(labels)[: len(labels) // 2])
    train, _ = shots(file, 20, seed, tune)
    return train[is_seen[train]], np.flatnonzero(~is_seen & (file["is_test"] != tune))


def adapter(**settings: Any) -> Learner:
    return lambda X, y: mtml.EmbeddingAdapter(**settings).fit(X, y).transform


def whitening(X: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The peer: the inverse root of Ledoit and Wolf's covariance inside classes."""
    means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    variances, axes = np.linalg.eigh(ledoit_wolf(X - means[np.searchsorted(np.unique(y), y)])[0])
    return lambda rows: rows @ axes / np.sqrt(variances)


def digits() -> File:
    X, y = load_digits(return_X_y=True)
    return {"X": normalize(X), "y": y, "is_test": np.arange(len(y)) >= 900}


def scores(file: File, learn: Learner, n_draws: int, tune: bool) -> np.ndarray:
    """MAP@R on seen and on unseen classes, and the seconds of the first of those fits."""
    X, y = file["X"].astype(np.float32), file["y"]
    found = np.empty((n_draws, 3))
    for seed in range(n_draws):
        splits = {1: half_unseen(file, seed, tune), 0: shots(file, 10, seed, tune)}
        for column, (train, test) in splits.items():
            began = time.perf_counter()
            embed = learn(X[train], y[train])
            found[seed, 2] = time.perf_counter() - began
            found[seed, column] = 100 * map_at_r(normalize(embed(X[test])), y[test])
    return found.mean(axis=0)


def retrieval_table(
    files: dict[str, File], learners: dict[str, Learner], n_draws: int, tune: bool
) -> str:
    rows = [
        [
            name,
            *(
                "{:.1f} / {:.1f} / {:.2f}".format(*scores(file, learn, n_draws, tune))
                for file in files.values()
            ),
        ]
        for name, learn in {"raw": lambda X, y: lambda rows: rows, **learners}.items()
    ]
    return table(["seen / unseen / seconds", *files], rows)


def products(directory: Path, tune: bool, seed: int = 0, **settings: Any) -> Iterator[list[str]]:
    """The mean over the four kinds of product of the average precision, and of recall@1."""
    file = data.load("wdc_products_minilm", directory)
    X, task, pairs, labels = file["X"], file["task"], file["pairs"], file["pair_labels"]
    is_train = ~file["is_test"]
    is_scored = file["is_test"]
    if tune:
        # Like most test pairs, each of these has a title that training never saw.
        is_held = np.random.default_rng(seed).random(len(X)) < 0.15
        is_scored = is_train & is_held[pairs].any(axis=1)
        is_train &= ~is_scored
    owners = task[pairs[:, 0]]
    tasks = np.unique(task)

    def precision(Z: np.ndarray, t: int) -> float:
        is_own = is_scored & (owners == t)
        cosines = np.einsum("pd,pd->p", *Z[pairs[is_own].T])
        return 100 * average_precision_score(labels[is_own], cosines)

    def recall(queries: np.ndarray, documents: np.ndarray, t: int) -> float:
        """Each scored match's first title searches the second titles of all scored pairs."""
        gallery = np.unique(pairs[is_scored & (owners == t), 1])
        asked = pairs[is_scored & (owners == t) & (labels == 1)]
        cosines = queries[asked[:, 0]] @ documents[gallery].T
        cosines[asked[:, :1] == gallery] = -1
        found = np.column_stack([asked[:, 0], gallery[cosines.argmax(axis=1)]])
        known = {frozenset(pair) for pair in pairs[labels == 1].tolist()}
        return 100 * float(np.mean([frozenset(pair) in known for pair in found.tolist()]))

    def mapped(is_given: np.ndarray, by: Any, labelled: bool = True, **changes: Any) -> np.ndarray:
        # Titles that occur only in scored pairs must not serve as negatives.
        rows, given = np.unique(pairs[is_train], return_inverse=True)
        given = given.reshape(-1, 2)[is_given[is_train]]
        side = {"pairs": given, "pair_labels": labels[is_given] if labelled else None}
        model = mtml.EmbeddingAdapter(**settings, **changes)
        return model.fit(X[rows], task=None if by is None else by[rows], **side).transform(X, by)

    raw = normalize(X.astype(np.float32))
    alone = [mapped(is_train & (owners == t), None) for t in tasks]
    for name, Z in {
        "raw": [raw] * 4,
        "each task alone": alone,
        "pooled": [mapped(is_train, None)] * 4,
        "shared and own": [mapped(is_train, task)] * 4,
    }.items():
        yield [name, "average precision", f"{np.mean(list(map(precision, Z, tasks))):.1f}"]
    is_match = is_train & (labels == 1)
    both = mapped(is_match, task, False)
    for name, sides in {
        "raw": (raw, raw),
        "matches, queries mapped": (mapped(is_match, task, False, adapt="queries"), raw),
        "matches, both mapped": (both, both),
    }.items():
        yield [name, "recall@1", f"{np.mean([recall(*sides, t) for t in tasks]):.1f}"]


def tasks_table(files: dict[str, File], tune: bool) -> str:
    """MAP@R inside each domain, on seen and on unseen classes, with the domains as tasks."""
    variants = {"raw": {"alpha": 1, "max_iter": 0}, "one map": {"correction_rank": 0}}
    variants |= {f"coupling={c}": {"coupling": c} for c in (0.5, 1, 3)} if tune else {"default": {}}
    with_tasks = {name: file for name, file in files.items() if "task" in file}
    rows = []
    for name, settings in variants.items():
        rows.append([name])
        for file in with_tasks.values():
            X, y, task = file["X"], file["y"], file["task"]
            found = []
            for train, test in shots(file, 10, 0, tune), half_unseen(file, 0, tune):
                model = mtml.EmbeddingAdapter(unseen_tasks="shared", **settings)
                Z = model.fit(X[train], y[train], task=task[train]).transform(X, task)
                parts = [test[task[test] == t] for t in np.unique(task[test])]
                found.append(
                    np.mean([map_at_r(Z[at], y[at]) for at in parts if len(set(y[at])) > 1])
                )
            rows[-1].append(f"{100 * found[0]:.1f} / {100 * found[1]:.1f}")
    return table(["seen / unseen", *with_tasks], rows)


def classification_table(files: dict[str, File], n_draws: int, tune: bool) -> str:
    rows = []
    for (name, file), n_shots in itertools.product(files.items(), (1, 5, 10)):
        X, y = file["X"].astype(np.float32), file["y"]
        found = []
        for seed in range(n_draws):
            train, test = shots(file, n_shots, seed, tune)
            ours, seconds, _ = measure(partial(mtml.MultiTaskClassifier().fit, X[train], y[train]))
            peer = LogisticRegression(C=100, max_iter=1000).fit(X[train], y[train])
            accuracies = [100 * model.score(X[test], y[test]) for model in (ours, peer)]
            chances = [model.predict_proba(X[test]) for model in (ours, peer)]
            sureness = [100 * own.max(axis=1).mean() for own in chances]
            losses = [log_loss(y[test], own) for own in chances]
            strange = 100 * novelty(ours, X[test], file.get("X_oos"))
            found.append([*accuracies, *sureness, *losses, seconds, strange])
        rows.append([name, n_shots, *(f"{x:.2f}" for x in np.mean(found, axis=0))])
    both = [
        f"{name}: {side}"
        for name in ("accuracy", "confidence", "log loss")
        for side in ("ours", "logistic")
    ]
    return table(["", "shots", *both, "our seconds", "out-of-scope AUROC"], rows)


def novelty(model: mtml.MultiTaskClassifier, known: np.ndarray, strange: Any) -> float:
    if strange is None:
        return np.nan
    is_known = np.arange(len(known) + len(strange)) < len(known)
    return roc_auc_score(is_known, model.score_samples(np.vstack([known, strange])))


def thresholds_table(file: File, n_draws: int) -> str:
    """1,000 pairs from half the classes train, and pairs from the other half test."""
    X, y = file["X"].astype(np.float32), file["y"]

    def draw(rows: np.ndarray, n_pairs: int, rng: np.random.Generator) -> tuple[Any, Any]:
        firsts = rng.choice(rows, n_pairs)
        is_same = np.arange(n_pairs) % 2 == 0
        allowed = ((y[firsts, None] == y[rows]) == is_same[:, None]) & (firsts[:, None] != rows)
        seconds = rows[np.argmax(allowed * rng.random(allowed.shape), axis=1)]
        return np.column_stack([firsts, seconds]), is_same

    found = []
    for seed in range(n_draws):
        rng = np.random.default_rng(seed)
        train, test = half_unseen(file, seed, False)
        (pairs, is_same), (asked, truth) = draw(train, 1000, rng), draw(test, 10_000, rng)
        model = mtml.PairClassifier(mtml.EmbeddingAdapter(), strategy="precision", min_rate=0.95)
        said = model.fit(X, pairs=pairs, pair_labels=is_same).predict(X, pairs=asked)
        found.append(
            [truth[said].mean() >= 0.95, model.assured_rates_[0] >= 0.95, said[truth].mean()]
        )
    header = ["% of fits that meet a precision of 0.95", "that assure it", "mean recall"]
    return table(header, [[f"{100 * share:.0f}" for share in np.mean(found, axis=0)]])


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--tune", action="store_true", help="score on training rows")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    if args.data is None:
        parser.error("these sets are not on OpenML; pass --data")
    warnings.simplefilter("ignore")
    files = {name: data.load(f"{name}_minilm", args.data) for name in SETS}
    learners = {
        "EmbeddingAdapter()": adapter(),
        "alpha=15": adapter(alpha=15),
        "alpha=3": adapter(alpha=3),
        "whitening": whitening,
    }
    if "retrieval" in args.only:
        with_pixels = files | {"digits": digits()}
        print(retrieval_table(with_pixels, learners, args.draws, args.tune), end="\n\n")
    if "tasks" in args.only:
        print(tasks_table(files, args.tune), end="\n\n")
    if "classes" in args.only:
        print(classification_table(files, args.draws, args.tune), end="\n\n")
    if "thresholds" in args.only:
        print(thresholds_table(files["banking77"], 10 * args.draws), end="\n\n")
    if "products" in args.only:
        print(table(["product pairs", "", "%"], list(products(args.data, args.tune))))


if __name__ == "__main__":
    main()
