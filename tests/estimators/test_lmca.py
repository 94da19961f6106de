import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from mtml import LMNN, MultiTaskKNN, MultiTaskLMCA
from mtml.baselines import PerTask, Pooled
from tests.samples import by_task, related_tasks
from tests.twins import lmca as twin

X, Y, TASK = related_tasks()


def test_sharing_beats_separate_and_euclidean_metrics_when_labels_are_few():
    X, y, task = related_tasks(n_tasks=12, n_rows=112, n_features=20)
    train = np.arange(len(y)) % 112 < 12
    euclidean, alone, shared = (
        MultiTaskKNN(metric, 1)
        .fit(X[train], y[train], task=task[train])
        .score(X[~train], y[~train], task=task[~train])
        for metric in (None, PerTask(MultiTaskLMCA()), MultiTaskLMCA())
    )
    assert shared > max(alone, euclidean) + 0.1


def test_the_fitted_attributes_and_methods_describe_one_metric():
    model = MultiTaskLMCA(3).fit(X, Y, task=TASK)
    L, Z = model.components_[1], model.transform(X, task=1)
    distance = np.linalg.norm(Z[0] - Z[1])
    assert_allclose(Z, X @ L.T + model.offsets_[1], atol=1e-12)
    assert_array_equal(model.transform(X, task=TASK)[TASK == 1], Z[TASK == 1])
    assert_allclose(model.get_mahalanobis_matrix(1), L.T @ L)
    assert_allclose(model.pair_score(X[None, :2], task=1), [-distance])
    assert_allclose(pickle.loads(pickle.dumps(model.get_metric(1)))(X[0], X[1]), distance)
    basis = model.shared_basis_
    assert_allclose(L @ basis.T @ basis, L, atol=1e-12)
    assert len(model.history_["objective"]) == model.n_iter_ + 1
    assert np.all(np.diff(model.history_["objective"]) < 0)


def test_dicts_give_the_same_model_as_a_matrix_with_tasks():
    model = MultiTaskLMCA()
    Z = model.fit_transform(by_task(X, TASK), by_task(Y, TASK))
    assert_array_equal(np.vstack(list(Z.values())), model.fit_transform(X, Y, task=TASK))


def test_paper_settings_descend_the_published_objective_from_the_identity():
    model = MultiTaskLMCA.paper(n_components=2, tol=1e-3).fit(X, Y, task=TASK)

    def published(maps):
        parts = enumerate(maps)
        return sum(twin.loss_and_delta(L, X[t == TASK], Y[t == TASK], 2, 0.5)[0] for t, L in parts)

    expected = [published([np.eye(2, 8)] * 3), published(model.components_)]
    assert_allclose(model.history_["objective"][[0, -1]], expected)
    metrics = [model.get_mahalanobis_matrix(t) for t in range(3)]
    assert_allclose(np.mean(metrics, axis=0), model.shared_components_.T @ model.shared_components_)


def test_balanced_weights_let_a_small_task_steer_the_subspace(rng):
    task = np.repeat([0, 1], [400, 20])
    y, X = np.arange(420) % 2, rng.standard_normal((420, 3))
    X[np.arange(420), task] += 4 * y
    plain, balanced, by_hand = (
        abs(MultiTaskLMCA(1, alpha=0, task_weights=weights).fit(X, y, task=task).shared_components_)
        for weights in (None, "balanced", {0: 210 / 400, 1: 210 / 20})
    )
    assert_array_equal(balanced, by_hand)
    assert balanced[:, 1].sum() / balanced[:, 0].sum() > 2 * plain[:, 1].sum() / plain[:, 0].sum()


def test_strong_coupling_gives_all_tasks_the_shared_map():
    model = MultiTaskLMCA(2, coupling=1e7).fit(X, Y, task=TASK)
    assert_allclose(model.components_[2], model.shared_components_, atol=1e-4)


def test_a_warm_start_begins_where_the_last_fit_ended():
    model = MultiTaskLMCA(3, warm_start=True).fit(X, Y, task=TASK)
    last = model.history_["objective"][-1]
    assert_allclose(model.fit(X, Y, task=TASK).history_["objective"][0], last)


def test_a_callback_sees_each_step_and_can_stop_the_fit():
    seen = []
    model = MultiTaskLMCA(callback=lambda step: seen.append(step) or step.n_iter == 3).fit(X, Y)
    assert [step.objective for step in seen] == list(model.history_["objective"][1:])
    assert model.n_iter_ == 3


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_shows_only_when_verbose_but_the_warning_always(verbose, capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        MultiTaskLMCA(max_iter=2, verbose=verbose).fit(X, Y)
    assert ("2/2" in capsys.readouterr().err) == verbose


@pytest.mark.parametrize("init", ["pca", "lda", "identity", "random"])
def test_every_start_reaches_the_minimum_of_the_convex_problem(init):
    values = [
        MultiTaskLMCA(None, init=name, tol=1e-6, random_state=0).fit(X[:40], Y[:40]).history_
        for name in (init, "auto")
    ]
    assert_allclose(values[0]["objective"][-1], values[1]["objective"][-1], rtol=2e-3)


def test_lmnn_weights_the_pull_term_as_metric_learn_does():
    model = (
        LMNN(regularization=0.8, alpha=0, learn_rate=1e-6)
        .set_params(n_neighbors=2)
        .fit(X[:40], Y[:40])
    )
    loss = twin.loss_and_delta(model.components_, X[:40], Y[:40], 2, mu=0.2)[0]
    assert_allclose(model.history_["objective"][-1], loss)
    assert_allclose(model.transform(X), X @ model.components_.T, atol=1e-12)


@pytest.mark.parametrize("preprocessor", [X, X.__getitem__])
def test_lmnn_looks_indices_up_in_its_preprocessor(preprocessor):
    model, plain = (
        LMNN(preprocessor=preprocessor).fit(np.arange(40), Y[:40]),
        LMNN().fit(X[:40], Y[:40]),
    )
    assert_array_equal(model.transform([3, 50]), plain.transform(X[[3, 50]]))
    assert_array_equal(model.pair_distance([[3, 50]]), plain.pair_distance(X[None, [3, 50]]))


def test_per_task_and_pooled_equal_the_fits_that_they_stand_for():
    alone = PerTask(LMNN()).fit(X, Y, task=TASK).transform(X, task=1)
    assert_array_equal(alone, LMNN().fit(X[TASK == 1], Y[TASK == 1]).transform(X))
    pooled = Pooled(LMNN()).fit(X, Y, task=TASK).transform(X, task=1)
    assert_array_equal(pooled, LMNN().fit_transform(X, Y))
