import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import ndcg_score

from mtml import metrics
from mtml.metrics import _ranking, recall_at_k


def by_definition(Q, labels, X, gallery_labels, k, is_own):
    scores = []
    for i, distances in enumerate(cdist(Q, X)):
        ranked = [j for j in np.argsort(distances, kind="stable") if not (is_own and j == i)]
        match = gallery_labels[ranked] == labels[i]
        if R := match.sum():
            first = 1 + np.flatnonzero(match)[0]
            scores.append(
                [
                    match[:k].any(),
                    match[:k].sum() / k,
                    ndcg_score([match], [-np.arange(len(match))], k=k),
                    (first <= k) / first,
                    1 / first,
                    sum(match[: r + 1].mean() for r in range(R) if match[r]) / R,
                ]
            )
    return np.mean(scores, axis=0)


@pytest.mark.parametrize("is_own", [True, False])
@pytest.mark.parametrize(("n_classes", "k"), [(4, 3), (30, 3), (30, 500)])
def test_scores_equal_their_definitions_in_blocks_with_duplicates(
    is_own, n_classes, k, rng, monkeypatch
):
    monkeypatch.setattr(_ranking, "BLOCK_RESULTS", 100)
    Q, X = rng.integers(3, size=(90, 2)), rng.integers(3, size=(120, 2))
    labels = np.append(rng.integers(n_classes, size=89), 99)
    gallery_labels = rng.integers(n_classes, size=120)
    gallery = () if is_own else (X, gallery_labels)
    expected = by_definition(Q, labels, *(gallery or (Q, labels)), k, is_own)
    at_k = recall_at_k, metrics.precision_at_k, metrics.ndcg_at_k, metrics.mean_reciprocal_rank
    with pytest.warns(UserWarning, match=r"\d of 90 queries have no row"):
        found = [score(Q, labels, *gallery, k=k) for score in at_k]
        found += [score(Q, labels, *gallery) for score in (at_k[-1], metrics.map_at_r)]
    assert found == pytest.approx(expected)


def test_labels_that_never_match_are_refused():
    with pytest.raises(ValueError, match="No query has"):
        recall_at_k([[0]], [1], [[0]], [2])
