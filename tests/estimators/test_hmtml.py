import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mtml import HMTML, HMTMLCV, MultiTaskKNN
from mtml.metrics import recall_at_k
from tests.samples import aligned_views
from tests.twins import hmtml as twin

X, Y = aligned_views(24, seed=1)
U = aligned_views(600, seed=2)[0]
X_TEST, Y_TEST = aligned_views(400, seed=3)
quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def accuracy(metric, y=Y, y_test=Y_TEST, **params):
    return MultiTaskKNN(metric, 1).fit(X, y, **params).score(X_TEST, y_test)


def purity(model, task):
    return recall_at_k(model.transform(X_TEST[task], task=task), Y_TEST[task])


def test_aligned_rows_transfer_and_shuffled_ones_do_no_harm(rng):
    alone = accuracy(HMTML(gamma=0, inferred_weight=0), unlabeled=U)
    assert accuracy(HMTML(), unlabeled=U) > alone + 0.08
    assert accuracy(HMTML(inferred_weight=0), unlabeled=U) > alone + 0.01
    shuffled = {t: rng.permutation(view) for t, view in U.items()}
    assert accuracy(HMTML(), unlabeled=shuffled) == pytest.approx(alone, abs=0.02)


def test_label_values_need_not_correspond():
    renamed = Y | {"b": np.array(list("wxyz"))[(Y["b"] + 1) % 4]}
    ours, theirs = (
        HMTML().fit(X, y, unlabeled=U).get_mahalanobis_matrix("a") for y in (renamed, Y)
    )
    assert_allclose(ours, theirs, atol=1e-3 * theirs.max())


@pytest.mark.parametrize("given", [{"c": X["c"]}, {}])
def test_a_task_without_labels_learns_from_its_partners(given):
    labelled = {t: X[t] for t in "ab"} | given
    model = HMTML().fit(labelled, {t: None if t == "c" else Y[t] for t in labelled}, unlabeled=U)
    assert purity(model, "c") > recall_at_k(X_TEST["c"], Y_TEST["c"]) + 0.15


@quietly
def test_listing_every_pair_gives_the_fit_that_labels_do():
    pairs = np.transpose(np.triu_indices(24, 1))
    supervision = {
        "pairs": dict.fromkeys(X, pairs),
        "pair_labels": dict.fromkeys(X, np.equal(*Y["a"][pairs.T])),
    }
    model = HMTML.paper(n_components=2, max_iter=2, inner_tol=0.1, random_state=0)
    from_labels = model.fit(X, Y, unlabeled=U).components_[0]
    assert_allclose(model.fit(X, unlabeled=U, **supervision).components_[0], from_labels, atol=1e-8)
    assert purity(HMTML().fit(X, unlabeled=U, **supervision), "a") > recall_at_k(
        X_TEST["a"], Y_TEST["a"]
    )


def test_rows_may_be_aligned_in_some_tasks_only():
    groups = [{"a": U["a"][:300], "b": U["b"][:300]}, {"b": U["b"][300:], "c": U["c"][300:]}]
    assert accuracy(HMTML(), unlabeled=groups) > accuracy(HMTML()) + 0.05
    model = HMTML(4).fit(X, Y, unlabeled=groups)
    found = model.search(X_TEST["a"], X_TEST["c"], task="a", gallery_task="c", n_neighbors=1)[1]
    assert np.mean(Y_TEST["c"][found[:, 0]] == Y_TEST["a"]) > 0.7


def test_search_finds_the_same_object_in_another_task(rng):
    latent = rng.standard_normal((700, 6))
    views = {
        t: latent @ rng.standard_normal((6, w)) + rng.normal(5, 0.05, (700, w))
        for t, w in [(1, 9), (2, 30)]
    }
    model = HMTML(6).fit(None, unlabeled={t: view[:500] for t, view in views.items()})
    distances, found = model.search(views[1][500:], views[2][500:], task=1, gallery_task=2)
    assert np.mean(found[:, 0] == np.arange(200)) > 0.95
    assert np.all(np.diff(distances) >= 0)


def test_search_between_tasks_that_nothing_links_is_refused():
    model = HMTML().fit(X, Y, unlabeled={t: U[t] for t in "ab"})
    with pytest.raises(ValueError, match="'c' has no aligned space"):
        model.search(X["a"], X["c"], task="a", gallery_task="c")


def test_the_published_fit_is_non_negative_and_its_objective_never_rises():
    model = HMTML.paper(n_components=3, gamma=0.1, random_state=0).fit(X, Y, unlabeled=U)
    factors = [L.T for L in model.components_]
    value = 0.1 * twin.tensor_term(list(U.values()), factors)[0]
    for t, factor in zip(X, factors, strict=True):
        deltas, signs = twin.pair_list(X[t], Y[t])
        value += twin.smoothed_hinge(
            factor, deltas, signs, 0.5 * abs(deltas).max(axis=1), 1 / len(signs)
        )[0]
        value += 1e-3 * twin.huber(factor, 0.5)[0]
    assert_allclose(model.history_["objective"][-1], value)
    assert model.n_iter_ > 2
    assert np.all(np.diff(model.history_["objective"]) <= 1e-12)
    assert min(factor.min() for factor in factors) == 0


@quietly
def test_without_the_tensor_each_task_is_fitted_as_if_alone(rng):
    start = {t: rng.random((view.shape[1], 2)) for t, view in X.items()}
    model = HMTML.paper(n_components=2, gamma=0, init=start, max_iter=2, tol=0)
    together = model.fit(X, Y, unlabeled=U).components_[1]
    assert_array_equal(model.fit({"b": X["b"]}, {"b": Y["b"]}).components_[0], together)


def test_a_planted_non_negative_tensor_is_recovered(rng):
    # The mean of two outer products is exactly a tensor of rank 2.
    planted = {t: rng.random((2, w)) ** 3 for t, w in enumerate((5, 6, 7))}
    model = HMTML.paper(n_components=2, gamma_m=0, tol=1e-13, random_state=0).fit(
        None, unlabeled=planted
    )
    for L, rows in zip(model.components_, planted.values(), strict=True):
        cosines = (L @ rows.T) / np.outer(np.linalg.norm(L, axis=1), np.linalg.norm(rows, axis=1))
        assert_allclose(cosines.max(axis=0), 1, atol=1e-4)


@quietly
@pytest.mark.parametrize("make", [HMTML, HMTML.paper])
@pytest.mark.parametrize("n_tasks", [2, 5])
@pytest.mark.parametrize("with_rows", [True, False])
def test_any_number_of_tasks_and_a_rank_above_their_widths(make, n_tasks, with_rows):
    X, y = aligned_views(40, (4, 5, 4, 6, 4)[:n_tasks])
    model = make(n_components=7, max_iter=5).fit(X, y, unlabeled=X if with_rows else None)
    assert all(Z.shape == (40, 7) and np.isfinite(Z).all() for Z in model.transform(X).values())


def test_wide_sparse_views_go_straight_in_as_one_affine_map(rng):
    words = sparse.csr_array(rng.random((12, 5000)) * (rng.random((12, 5000)) < 0.01))
    wide, wide_rows = (part | {"a": sparse.csr_array(part["a"]) @ words} for part in (X, U))
    model = HMTML(random_state=0).fit(wide, Y, unlabeled=wide_rows)
    test = sparse.csr_array(X_TEST["a"]) @ words
    Z = model.transform(test, task="a")
    assert_allclose(Z, test @ model.components_[0].T + model.offsets_[0], atol=1e-9)
    assert recall_at_k(Z, Y_TEST["a"]) > recall_at_k(test, Y_TEST["a"]) + 0.1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"unlabeled": U | {"c": U["c"][1:]}}, "different lengths"),
        ({"unlabeled": U | {"c": U["a"]}}, r"unlabeled\['c'\] has 12 features"),
        ({"unlabeled": list(U.values())}, "must be a dict"),
        ({"pairs": {"a": [[0, 24]]}, "pair_labels": {"a": [1]}}, "out of range for 24 rows"),
        ({"pairs": {"a": [[0, 1]]}, "pair_labels": {"a": [2]}}, "1 or True"),
        ({"pairs": {"a": [[0, 1]]}}, "together"),
    ],
)
def test_bad_side_information_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        HMTML().fit(X, Y, **params)


def test_a_warm_start_begins_where_the_last_fit_ended():
    model = HMTML(warm_start=True).fit(X, Y, unlabeled=U)
    last = model.history_["objective"][-1]
    assert_allclose(model.fit(X, Y, unlabeled=U).history_["objective"][0], last)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_cross_validation_finds_the_weight_that_transfers(cv):
    base = HMTML(inferred_weight=0)
    model = HMTMLCV(base, gammas=[0, 2], gamma_ms=[1e-4], cv=cv, random_state=0).fit(
        X, Y, unlabeled=U
    )
    assert model.gamma_ == 2
    assert model.scores_[1, 0] > model.scores_[0, 0]
    assert_array_equal(
        model.components_[1], base.set_params(gamma=2).fit(X, Y, unlabeled=U).components_[1]
    )


def unequal_tasks(n_rows, seed):
    """Dense vectors that show the class, and sparse words in which rare ones do."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    y = np.arange(n_rows) % 12
    vectors = fixed.standard_normal((12, 20))[y] + 0.8 * rng.standard_normal((n_rows, 20))
    common = rng.random((n_rows, 150)) < 0.1
    rare = rng.random((n_rows, 360)) < np.where(np.arange(360) % 12 == y[:, None], 0.12, 0.001)
    words = sparse.csr_array(np.hstack([common, rare]).astype(float))
    return {"vectors": vectors, "words": words}, dict.fromkeys(["vectors", "words"], y)


@pytest.mark.parametrize("form", [lambda X: X, lambda X: X.toarray()], ids=["sparse", "dense"])
def test_a_strong_task_lifts_a_wide_weak_one_and_is_not_pulled_down(form):
    (X, y), (aligned, _), (X_test, y_test) = map(unequal_tasks, (36, 1500, 600), range(3))
    X, aligned = (part | {"words": form(part["words"])} for part in (X, aligned))
    alone, together = (
        MultiTaskKNN(HMTML(max_features=30), 1).fit(X, y, unlabeled=rows)
        for rows in (None, aligned)
    )
    before, after = (
        {t: model.score(X_test[t], y_test[t], task=t) for t in X} for model in (alone, together)
    )
    assert after["words"] > before["words"] + 0.6
    assert after["vectors"] > before["vectors"] - 0.01


def test_the_automatic_rank_and_features_follow_the_classes(rng):
    rows = rng.standard_normal((300, 250))
    few, many = (HMTML(max_iter=50).fit(rows, np.arange(300) % n) for n in (3, 50))
    assert (few.n_components_, many.n_components_) == (32, 50)
    assert HMTML(None, max_iter=50).fit(rows, np.arange(300) % 30).n_components_ == 150


@pytest.mark.parametrize("pairwise", [True, False])
@pytest.mark.parametrize("n_tasks", [4, 16, 40])
def test_the_tensor_term_is_bounded_for_any_number_of_tasks(n_tasks, pairwise, rng):
    centres, mixing = rng.standard_normal((5, 6)), rng.standard_normal((n_tasks, 6, 12))

    def seen(y):
        latent = centres[y] + 0.7 * rng.standard_normal((len(y), 6))
        return {t: latent @ W + 3 * rng.standard_normal((len(y), 12)) for t, W in enumerate(mixing)}

    y = np.arange(30) % 5
    model = HMTML(gamma=0.5, inferred_weight=0, pairwise_moments=pairwise)
    model.fit(seen(y), dict.fromkeys(range(n_tasks), y), unlabeled=seen(np.arange(300) % 5))
    assert np.abs(model.history_["objective"]).max() < 2 * n_tasks


def test_an_aligned_outlier_is_named_and_leaves_every_task():
    outliers = U["b"].copy()
    outliers[11] = -999
    with pytest.warns(UserWarning, match=r"row 11 of unlabeled\['b'\]"):
        found = HMTML().fit(X, Y, unlabeled=U | {"b": outliers})
    expected = HMTML().fit(X, Y, unlabeled={t: np.delete(V, 11, 0) for t, V in U.items()})
    assert_array_equal(found.components_[0], expected.components_[0])


def test_cross_validation_finds_a_rank_that_holds_the_classes():
    model = HMTMLCV(gammas=[0], gamma_ms=[0, 1e-4], ranks=[1, 3], cv=3, random_state=0)
    model.fit(X, Y, unlabeled=U)
    assert model.n_components_ == 3
    assert model.rank_scores_[0] < model.rank_scores_[1] == model.scores_.max()
    assert model.scores_.shape == (1, 2)
    with pytest.raises(ValueError, match="ranks must be a sequence"):
        model.set_params(ranks=3).fit(X, Y)


@quietly
@pytest.mark.parametrize("max_pairs", [None, 200])
def test_weights_that_are_nearly_equal_give_the_objective_of_none(max_pairs):
    model = HMTML(max_pairs=max_pairs, max_iter=0)
    weights = {t: 1 + 1e-9 * np.arange(len(labels)) for t, labels in Y.items()}
    plain = model.fit(X, Y).history_["objective"]
    assert model.fit(X, Y, sample_weight=weights).history_["objective"] == pytest.approx(plain)


@quietly
def test_a_weighted_pair_counts_as_the_pairs_of_repeated_rows():
    rows = X["a"][:6]
    counts = np.array([1, 2, 3, 1, 2, 1])
    repeated = np.repeat(np.arange(6), counts)
    model = HMTML.paper(n_components=2, max_iter=0)

    def objective(index, **weights):
        pairs = np.argwhere(np.less.outer(index, index))
        signs = index[pairs].sum(axis=1) % 2
        return model.fit(rows[index], pairs=pairs, pair_labels=signs, **weights).history_[
            "objective"
        ]

    assert objective(np.arange(6), sample_weight=counts) == pytest.approx(objective(repeated))


@quietly
def test_a_new_task_takes_weights_and_duplicates_take_their_mean(rng):
    weights = rng.uniform(0.1, 1, (2, len(Y["a"])))
    model = HMTML(max_iter=5).fit(X, Y)
    model.add_task(
        np.tile(X["a"], (2, 1)), np.tile(Y["a"], 2), task="x", sample_weight=weights.ravel()
    )
    model.add_task(X["a"], Y["a"], task="y", sample_weight=weights.mean(axis=0))
    model.add_task(X["a"], Y["a"], task="z")
    twice, once, plain = (model.get_mahalanobis_matrix(t) for t in "xyz")
    assert twice == pytest.approx(once, abs=1e-8)
    assert plain != pytest.approx(once, abs=1e-4)
