"""A fit says how it ended, and what it could not learn from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import mtml
from mtml.losses import Contrastive
from mtml.metrics import recall_at_k
from tests.contract.roster import each, routed
from tests.samples import aligned_views, related_tasks

X, Y, TASK = related_tasks()


class Backwards(Contrastive):
    def evaluate(self, distances, similar):
        value, slopes = super().evaluate(distances, similar)
        return value, -slopes


@pytest.mark.parametrize("solver", ["lbfgs", "gd"])
@pytest.mark.parametrize("alpha", [0, 2])
def test_a_wrong_gradient_is_a_stall_and_warns(solver, alpha):
    with pytest.warns(ConvergenceWarning, match="stalled after 0 steps.*derivative"):
        model = mtml.SharedSubspace(loss=Backwards(), solver=solver, alpha=alpha).fit(X, Y)
    assert model.status_ == "stalled"


def test_a_start_that_is_already_a_minimum_is_no_stall():
    model = mtml.MultiTaskNCA().fit(X + 1e3 * Y[:, None], Y)
    assert (model.n_iter_, model.status_) == (0, "converged")


@pytest.mark.parametrize("make", [mtml.MultiTaskLMCA, mtml.MultiTaskLMNN, mtml.LMNN, mtml.HMTML])
def test_the_status_says_how_a_fit_ended(make):
    assert make().fit(X, Y).status_ == "converged"
    assert make(callback=lambda step: True).fit(X, Y).status_ == "stopped"
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert make(max_iter=1).fit(X, Y).status_ == "max_iter"


def test_the_triplet_loss_learns_from_pairs_that_share_no_row(rng):
    X, y, _ = related_tasks(1, 1000, 12)
    pairs = rng.permutation(600).reshape(-1, 2)
    model = mtml.SharedSubspace(loss="triplet")
    model.fit(X[:600], pairs=pairs, pair_labels=np.equal(*y[pairs.T]))
    assert recall_at_k(model.transform(X[600:]), y[600:]) > recall_at_k(X[600:], y[600:]) + 0.1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_triplet_loss_says_that_pairs_of_one_kind_are_not_enough(sign):
    model = mtml.SharedSubspace(loss="triplet")
    with pytest.raises(ValueError, match="both similar and dissimilar"):
        model.fit(X, pairs=[[0, 3], [1, 4]], pair_labels=[sign, sign])
    pairs = [[0, 3], [0, 1], [40, 43], [80, 83], [81, 82]]
    with pytest.warns(UserWarning, match="Task 1 lacks .*both similar and dissimilar"):
        model.fit(X, task=TASK, pairs=pairs, pair_labels=[1, -1, sign, 1, -1])


@each(lambda estimator: "warm_start" in estimator.get_params())
def test_a_warm_start_on_other_columns_names_them(estimator):
    table = pd.DataFrame(X, columns=list("abcdefgh"))
    task = routed(estimator, TASK)
    model = clone(estimator).set_params(warm_start=True).fit(table, Y, **task)
    for other, message in [
        (X[:, :5], "has 5 features, but the last fit, kept by warm_start, is expecting 8"),
        (table.rename(columns={"c": "C"}), r"warm_start.*\['c'\] are missing"),
        (table[list("bacdefgh")], "warm_start.*order has changed"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(other, Y, **task)


def wide_views(n_rows, seed):
    return aligned_views(n_rows, widths=(40, 30, 50), seed=seed)


@pytest.mark.parametrize(
    "change", [lambda X: X, lambda X: X[:, ::-1], lambda X: 1e3 * X], ids=["rows", "order", "unit"]
)
def test_a_warm_hmtml_on_changed_data_starts_and_ends_no_worse_than_a_cold_one(change):
    model = mtml.HMTML(6, max_features=20, warm_start=True)
    model.fit(*wide_views(40, 0), unlabeled=wide_views(300, 1)[0])
    (views, y), aligned = wide_views(40, 2), wide_views(300, 3)[0]
    views, aligned = ({t: change(X) for t, X in part.items()} for part in (views, aligned))
    cold, warm = (
        m.fit(views, y, unlabeled=aligned).history_["objective"] for m in (clone(model), model)
    )
    assert warm[0] <= cold[0]
    assert warm[-1] <= cold[-1] * 1.001


def test_a_warm_hmtml_on_the_same_data_starts_where_it_ended_and_may_gain_a_task():
    (views, y), aligned = wide_views(40, 0), wide_views(300, 1)[0]
    two = [{t: part[t] for t in "ab"} for part in (views, y, aligned)]
    model = mtml.HMTML(6, max_features=20, warm_start=True).fit(*two[:2], unlabeled=two[2])
    last = model.history_["objective"][-1]
    assert_allclose(model.fit(*two[:2], unlabeled=two[2]).history_["objective"][0], last)
    assert list(model.fit(views, y, unlabeled=aligned).tasks_) == ["a", "b", "c"]
