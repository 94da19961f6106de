import numpy as np
import pytest
from numpy.testing import assert_allclose

import mtml
from mtml import metrics
from tests.samples import embeddings

X, Y, TASK = embeddings(n_tasks=2, n_rows=6)
UNEVEN = X * np.linspace(1, 9, len(X))[:, None]


@pytest.fixture(scope="module")
def adapted():
    adapter = mtml.EmbeddingAdapter().fit(UNEVEN[Y < 6], Y[Y < 6], task=TASK[Y < 6])
    return adapter.transform(UNEVEN, TASK)


@pytest.mark.parametrize(
    ("scoring", "score", "k"),
    [
        ("map_at_r", metrics.map_at_r, {}),
        ("mrr", metrics.mean_reciprocal_rank, {}),
        ("recall_at_2", metrics.recall_at_k, {"k": 2}),
        ("precision_at_3", metrics.precision_at_k, {"k": 3}),
        ("ndcg_at_12", metrics.ndcg_at_k, {"k": 12}),
    ],
)
def test_the_scores_are_those_of_a_search_by_hand(scoring, score, k, adapted):
    train, test = np.flatnonzero(Y < 6), np.flatnonzero(Y >= 6)
    found = mtml.compare(UNEVEN, Y, task=TASK, scoring=scoring, cv=[(train, test)])
    for name, space in {"shared": adapted, "cosine": X}.items():
        parts = [test[TASK[test] == t] for t in (0, 1)]
        assert_allclose(found.scores[name][:2], [score(space[at], Y[at], **k) for at in parts])


def test_whole_classes_are_held_out_of_every_task():
    seen = []

    class Spy(mtml.EmbeddingAdapter):
        def fit(self, X, y=None, *, task=None):
            seen.append(len(set(y)))
            return super().fit(X, y, task=task)

    found = mtml.compare(X, Y, task=TASK, estimator=Spy(), scoring="map_at_r", cv=3, n_jobs=1)
    assert set(seen) == {8}
    assert found.n_rows.tolist() == [72, 72, 144]
    assert found.advice.startswith("Spy beats the raw cosine")
    assert list(found.to_frame())[1:4] == ["cosine", "per task", "shared"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": Y % 3}, "fewer than four"),
        ({"y": np.arange(len(Y))}, "two classes"),
        ({"groups": Y}, "Leave groups out"),
        ({"estimator": mtml.MultiTaskClassifier()}, "under a multi-task metric"),
    ],
)
def test_what_cannot_be_searched_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        mtml.compare(X, **{"y": Y, "task": TASK, "scoring": "mrr"} | changes)
