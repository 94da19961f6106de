"""Records what a release does: ``python -m tests.saved.record FOLDER``.

It writes a model of every class, and what each gives before and after ``add_task``.
A folder is never rewritten: each format version gets its own.
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import mtml
from mtml import baselines, classic
from tests.samples import aligned_views, related_tasks

X, Y, TASK = related_tasks(3, 12, 4)
OLD, NEW = TASK < 2, TASK == 2
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(site=np.array(["p", "q", "r"])[TASK])
VIEWS, LABELS = aligned_views(16, widths=(5, 4, 6))
MIXED = TABLE.assign(a=TABLE.a.where(TABLE.index % 5 > 0), b=np.array(["u", "v"])[Y % 2])
UNIT = normalize(np.sin(X @ np.arange(160).reshape(4, 40) / 100))
KINDS = pd.DataFrame(
    {
        "patient_id": np.arange(1001, 1037),
        "day": pd.date_range("2020-01-01", periods=36, freq="9D").strftime("%Y-%m-%d"),
        "price": [f"${abs(x):.2f}" for x in X[:, 1]],
        "note": [
            f"seen in room {i} with a {'bad' if y else 'mild'} cough" for i, y in enumerate(Y)
        ],
        "unused": np.nan,
    }
)
LONG = np.linspace(-3, 3, 3100)[:, None]
PAIRS = np.column_stack([np.arange(30), np.arange(30) + np.resize([3, 1], 30)])
IS_SAME = Y[PAIRS[:, 0]] == Y[PAIRS[:, 1]]
ALIGNED = aligned_views(200, widths=(5, 4, 6), seed=1)[0]
TARGETS = pd.DataFrame({"u": Y, "v": np.where(np.arange(36) % 4, X[:, 0] > 0, np.nan)})
SUBJECTS = {"table": MIXED, "words": sparse.csr_array(np.tile(X.clip(0), 20))}


def of_subjects(model, views):
    return getattr(model, "predict_proba", model.predict)(views, task=TASK)


def of_targets(model, rows, **known):
    if hasattr(model, "predict_proba"):
        return np.hstack(model.predict_proba(rows, rows.site, **known))
    return np.hstack(model.predict(rows, rows.site, return_std=True, **known))


def old_views(views):
    return {task: views[task] for task in "ab"}


# For each form of input: how to fit, how to ask, and how to add a task and then ask about it.
FORMS = {
    "tasks": (
        lambda m: m.fit(X[OLD], Y[OLD], task=TASK[OLD]),
        lambda m: answer(m, X[:6], task=1),
        lambda m: answer(m.add_task(X[NEW], Y[NEW], task=2), X[:6], task=2),
    ),
    "sparse": (
        lambda m: m.fit(sparse.csr_array(X[OLD]), Y[OLD], task=TASK[OLD]),
        lambda m: answer(m, X[:6], task=1),
        lambda m: answer(m.add_task(X[NEW], Y[NEW], task=2), X[:6], task=2),
    ),
    "single": (lambda m: m.fit(X, Y), lambda m: answer(m, X[:6]), None),
    "table": (
        lambda m: m.fit(TABLE[OLD], Y[OLD].astype(str)),
        lambda m: answer(m, TABLE[9:15]),
        lambda m: answer(m.add_task(TABLE[NEW], Y[NEW].astype(str)), TABLE[NEW][:6]),
    ),
    "weighted": (
        lambda m: m.fit(X[OLD], Y[OLD], task=TASK[OLD], sample_weight=1 + Y[OLD]),
        lambda m: answer(m, X[:6], task=1),
        None,
    ),
    "classes": (
        lambda m: m.fit(MIXED[OLD], Y[OLD]),
        lambda m: m.predict_proba(MIXED[9:30]),
        lambda m: m.add_task(MIXED[NEW], Y[NEW]).predict_proba(MIXED[NEW]),
    ),
    "numbers": (
        lambda m: m.fit(MIXED[OLD], X[OLD, 0]),
        lambda m: np.column_stack(m.predict(MIXED[9:30], return_std=True)),
        lambda m: m.add_task(MIXED[NEW], X[NEW, 0]).predict(MIXED[NEW])[:, None],
    ),
    "targets": (
        lambda m: m.fit(MIXED[OLD], TARGETS[OLD], task="site"),
        lambda m: of_targets(m, MIXED[9:24], known=TARGETS[["v"]][9:24]),
        lambda m: of_targets(m.add_task(MIXED[NEW], TARGETS[NEW], task="r"), MIXED[NEW]),
    ),
    "subjects": (
        lambda m: m.fit(SUBJECTS, np.where(np.arange(36) < 27, Y, np.nan), task=TASK),
        lambda m: np.column_stack([of_subjects(m, SUBJECTS), of_subjects(m, {"table": MIXED})]),
        None,
    ),
    "shots": (
        lambda m: m.fit(UNIT[:12], Y[:12]),
        lambda m: m.predict_proba(UNIT[12:18]),
        None,
    ),
    "kinds": (
        lambda m: m.fit(KINDS, np.round(np.exp(X[:, 0]))),
        lambda m: np.column_stack([m.predict(KINDS[:9]), m.predict_quantiles(KINDS[:9])]),
        None,
    ),
    # Its basis is in float32, so the answers are scaled to the tolerance of those.
    "long": (
        lambda m: m.fit(LONG, np.sin(LONG[:, 0]) + np.resize([0.3, 0, -0.3], len(LONG))),
        lambda m: (np.column_stack(m.predict(LONG[::400], return_std=True)) / 1000).astype("f"),
        None,
    ),
    "pairs": (
        lambda m: m.fit(X, pairs=PAIRS, pair_labels=IS_SAME),
        lambda m: m.predict_proba(X, pairs=PAIRS),
        None,
    ),
    "classic pairs": (
        lambda m: m.fit(X[PAIRS], np.where(IS_SAME, 1, -1)),
        lambda m: np.column_stack([m.pair_distance(X[PAIRS]), m.predict(X[PAIRS])]),
        None,
    ),
    "views": (
        lambda m: m.fit(old_views(VIEWS), old_views(LABELS), unlabeled=old_views(ALIGNED)),
        lambda m: answer(m, ALIGNED["b"][:6], task="b"),
        lambda m: answer(
            m.add_task(VIEWS["c"], LABELS["c"], task="c", unlabeled=ALIGNED),
            ALIGNED["c"][:6],
            task="c",
        ),
    ),
}


def answer(model, rows, **task):
    if hasattr(model, "kneighbors"):
        return np.hstack([*model.kneighbors(rows, **task), model.predict_proba(rows, **task)])
    return np.asarray(model.transform(rows, **task))


def models():
    """Each model's name, its form of input, and the model."""
    lmca = mtml.MultiTaskLMCA(2)
    noted = mtml.MultiTaskLMCA(2).set_output(transform="pandas")
    noted.note = "an attribute of the user's own"
    scaled = make_pipeline(StandardScaler(), PCA(3), mtml.MultiTaskKNN(lmca))
    column = partial(mtml.TaskColumn, column="site")
    yield from [
        ("MultiTaskLMCA", "tasks", mtml.MultiTaskLMCA(3, task_weights={0: 1, 1: 2})),
        ("MultiTaskNCA", "tasks", mtml.MultiTaskNCA(random_state=np.random.RandomState(0))),
        ("SharedSubspace", "tasks", mtml.SharedSubspace(2, loss=mtml.losses.Contrastive(3))),
        ("MultiTaskLMNN", "tasks", mtml.MultiTaskLMNN()),
        ("LMNN", "single", mtml.LMNN(n_neighbors=2, init=np.eye(2, 4))),
        ("NCA", "single", mtml.NCA(2)),
        ("for_task", "single", mtml.MultiTaskLMCA(2).fit(X, Y).for_task(dtype="float32")),
        ("HMTML", "views", mtml.HMTML(3, max_features=5)),
        ("HMTML-paper", "views", mtml.HMTML.paper(n_components=2, random_state=0)),
        ("HMTMLCV", "views", mtml.HMTMLCV(gammas=[0.5], gamma_ms=[0], cv=2, random_state=0)),
        ("knn-views", "views", mtml.MultiTaskKNN(mtml.HMTML(3))),
        ("knn-pooled", "tasks", mtml.MultiTaskKNN(lmca, neighbors="pooled")),
        ("knn-sparse", "sparse", mtml.MultiTaskKNN()),
        ("pipeline", "table", mtml.TaskColumn(scaled, "site")),
        ("noted", "tasks", noted),
        ("DAMA", "views", baselines.DAMA()),
        ("MTDA", "tasks", baselines.MTDA()),
        ("MTFL", "tasks", baselines.MTFL()),
        ("RDML", "tasks", baselines.RDML(n_passes=1, random_state=0)),
        ("PerTask", "tasks", baselines.PerTask(mtml.LMNN())),
        ("Pooled", "tasks", baselines.Pooled(PCA(2))),
        ("MultiTaskDiagonal", "tasks", mtml.MultiTaskDiagonal()),
        ("rbf", "tasks", mtml.MultiTaskLMCA(2, kernel="rbf", n_landmarks=8)),
        ("knn-weighted", "weighted", mtml.MultiTaskKNN(lmca)),
        ("EmbeddingAdapter", "tasks", mtml.EmbeddingAdapter(3)),
        ("PairClassifier", "pairs", mtml.PairClassifier(mtml.EmbeddingAdapter(), cv=2)),
        ("classifier", "classes", column(mtml.MultiTaskClassifier(unseen_tasks="shared"))),
        ("regressor", "numbers", column(mtml.MultiTaskRegressor(unseen_tasks="shared"))),
        ("classifier-shots", "shots", mtml.MultiTaskClassifier()),
        ("regressor-kinds", "kinds", mtml.MultiTaskRegressor()),
        ("regressor-long", "long", mtml.MultiTaskRegressor()),
        ("classifier-targets", "targets", mtml.MultiTaskClassifier()),
        ("regressor-targets", "targets", mtml.MultiTaskRegressor()),
        ("MultiViewClassifier", "subjects", mtml.MultiViewClassifier()),
        ("MultiViewRegressor", "subjects", mtml.MultiViewRegressor()),
        ("classic.ITML", "classic pairs", classic.ITML()),
        ("classic.LMNN", "single", classic.LMNN()),
        ("classic.LFDA", "single", classic.LFDA(2)),
        ("classic.SCML_Supervised", "single", classic.SCML_Supervised(random_state=0)),
    ]


def record(folder):
    folder.mkdir()
    expected = {}
    for name, form, model in models():
        fit, ask, add = FORMS[form]
        mtml.save(fit(model), folder / f"{name}.npz")
        expected[name] = {"form": form, "before": ask(model).tolist()}
        if add and hasattr(model, "add_task"):
            expected[name]["after"] = add(model).tolist()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record(Path(sys.argv[1]))
