import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from mtml import LMNN, MultiTaskKNN, MultiTaskLMCA
from mtml._io.state import MIGRATIONS
from tests.samples import by_task, related_tasks

X, Y, TASK = related_tasks()
QUERIES = related_tasks(seed=1)[0]


@pytest.mark.parametrize("neighbors", ["own", "pooled"])
def test_it_agrees_with_scikit_learn_in_the_learned_space(neighbors):
    model = MultiTaskKNN(MultiTaskLMCA(3), 5, neighbors=neighbors).fit(X, Y, task=TASK)
    voters = np.flatnonzero((TASK == 2) | (neighbors == "pooled"))
    Z, Q = (model.metric_.transform(M, task=2) for M in (X, QUERIES))
    peer = KNeighborsClassifier(5).fit(Z[voters], Y[voters])

    distances, indices = model.kneighbors(QUERIES, task=2)
    shares = model.predict_proba(QUERIES, task=2)

    assert_allclose(distances, peer.kneighbors(Q)[0])
    assert_array_equal(indices, voters[peer.kneighbors(Q)[1]])
    assert_allclose(shares, peer.predict_proba(Q))
    assert_array_equal(model.predict(QUERIES, task=2), shares.argmax(axis=1))


def test_a_task_never_predicts_a_label_that_it_lacks():
    labels = np.array(list("abcdefghi"))[3 * TASK + Y]
    model = MultiTaskKNN().fit(X, labels, task=TASK)
    assert list(model.classes_) == list("abcdefghi")
    assert set(model.predict(QUERIES, task=1)) == set("def")


def test_a_tied_vote_goes_to_the_nearer_class():
    model = MultiTaskKNN(n_neighbors=2).fit([[0], [3]], ["a", "b"])
    assert list(model.predict([[1], [2]])) == ["a", "b"]


def test_dicts_go_in_and_come_out():
    model = MultiTaskKNN(n_neighbors=1).fit(by_task(X, TASK), by_task(Y, TASK))
    assert model.score(by_task(X, TASK), by_task(Y, TASK)) == 1
    assert_array_equal(model.kneighbors({2: X[-2:]}, return_distance=False)[2], [[38], [39]])


def test_a_small_task_votes_with_the_rows_that_it_has_but_cannot_list_more():
    model = MultiTaskKNN(n_neighbors=5).fit(X[:42], Y[:42], task=TASK[:42])
    assert model.predict(X[41:42], task=1) == Y[41]
    with pytest.raises(ValueError, match="Task 1 has only 2 rows"):
        model.kneighbors(X, task=1)


def test_a_single_task_learner_must_be_wrapped_for_several_tasks():
    assert MultiTaskKNN(LMNN()).fit(X[:40], Y[:40]).score(QUERIES[:40], Y[:40]) > 0.9
    with pytest.raises(ValueError, match="PerTask"):
        MultiTaskKNN(LMNN()).fit(X, Y, task=TASK)


@pytest.mark.parametrize("neighbors", ["own", "pooled"])
@pytest.mark.parametrize("weights", [None, [0, 2, 1, 1]])
def test_added_rows_vote_and_count_after_the_others(neighbors, weights):
    model = MultiTaskKNN(MultiTaskLMCA(), 1, neighbors=neighbors)
    model.fit(by_task(X, TASK), by_task(Y, TASK))
    before = model.kneighbors(QUERIES, task=1)
    more = X[:4] + 50
    model.add_rows(more, [-1] * 4, task=1, sample_weight=weights).add_rows(-more, [7] * 4, task=1)
    assert list(model.classes_) == [-1, 0, 1, 2, 7]
    assert_array_equal(model.kneighbors(QUERIES, task=1), before)
    assert_array_equal(model.predict([more[1], -more[1]], task=1), [-1, 7])
    first = 40 if neighbors == "own" else 120
    found = model.kneighbors([more[1], -more[1]], return_distance=False, task=1)
    assert_array_equal(found.ravel(), [first + 1, first + 5])


def test_rows_that_cannot_be_added_change_nothing():
    model = MultiTaskKNN().fit(X, Y, task=TASK)
    before = model.predict_proba(QUERIES, task=1)
    with pytest.raises(ValueError, match="add_task"):
        model.add_rows(X, Y, task=9)
    with pytest.raises(ValueError, match="features"):
        model.add_rows(X[:, 1:], Y, task=1)
    with pytest.raises(ValueError, match="mixes strings and numbers"):
        model.add_rows(X, Y.astype(str), task=1)
    assert_array_equal(model.predict_proba(QUERIES, task=1), before)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_vote_from_format_2_numbers_its_rows_as_a_new_one_does(is_weighted):
    # Task 0 had rows 0, 1 and later 4; task 1 had rows 2 and 3. Weighted, row 0 had no vote.
    state = {
        "labels": np.zeros(5),
        "positions": [[0, 1, 4], [2, 3]],
        "is_keyed": True,
        "pool": None,
    }
    if is_weighted:
        state |= {"labels": np.zeros(4), "positions": [[0, 3], [1, 2]]}
        state |= {"is_kept": np.arange(5) > 0, "owners": np.array([0, 0, 1, 1, 0])}
    MIGRATIONS["mtml.MultiTaskKNN"]({}, state)
    assert state["row_numbers"].tolist() == [0, 1, 0, 1, 2][is_weighted:]
    assert state["n_given"].tolist() == [3, 2]


def test_a_new_task_may_have_more_columns_than_the_first():
    table = pd.DataFrame(X).add_prefix("x")
    model = MultiTaskKNN().fit(table[["x0"]], Y, task="few").add_task(table, Y, task="all")
    expected = MultiTaskKNN().fit(X, Y).kneighbors(X)[0]
    assert_array_equal(model.kneighbors(table, task="all")[0], expected)
