"""Each estimator solves the problem of its paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_iris
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from mtml import classic
from mtml.classic import _lsml
from tests.twins import classic as twin

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = load_iris(return_X_y=True)
X = X + 1e-3 * np.random.default_rng(0).normal(size=X.shape)  # no ties
A, B, C, D = classic.Constraints(Y).positive_negative_pairs(30, random_state=0)
PAIRS, SIGNS = X[np.c_[np.r_[A, C], np.r_[B, D]]], np.repeat([1, -1], 30)
DELTAS = PAIRS[:, 0] - PAIRS[:, 1]


def squares(M, deltas=DELTAS):
    return np.sum(deltas @ M * deltas, axis=1)


def test_covariance_whitens():
    assert_allclose(np.cov(classic.Covariance().fit_transform(X).T), np.eye(4), atol=1e-10)


@pytest.mark.parametrize("rank", [4, 2])
def test_rca_whitens_the_chunks_along_the_axes_that_part_them_best(rank):
    chunks = classic.Constraints(Y).chunks(20, 3, random_state=0)
    within = np.mean([np.cov(X[chunks == c].T, bias=True) for c in range(20)], axis=0)
    axes = linalg.eigh(np.cov(X[chunks >= 0].T), within)[1][:, -rank:]
    assert_allclose(classic.RCA(rank).fit(X, chunks).get_mahalanobis_matrix(), axes @ axes.T)


@pytest.mark.parametrize("kind", ["weighted", "plain", "orthonormalized"])
def test_lfda_takes_the_leading_axes_of_the_local_scatters(kind):
    within, between = twin.local_scatters(X[20:], Y[20:], 5)
    ratios, axes = (part[..., -2:] for part in linalg.eigh(between, within))
    axes = {"weighted": axes * np.sqrt(ratios), "plain": axes}.get(kind, linalg.orth(axes))
    found = classic.LFDA(2, 5, kind).fit(X[20:], Y[20:]).get_mahalanobis_matrix()
    assert_allclose(found, axes @ axes.T, rtol=1e-6)


def test_itml_reaches_the_minimum_of_its_divergences():
    prior, bounds = np.diag([1.0, 2, 3, 4]), np.where(SIGNS == 1, 1.0, 9.0)

    def objective(x):
        M = x.reshape(4, 4).T @ x.reshape(4, 4)
        ratios = squares(M) / bounds
        missed = ratios[SIGNS * (ratios - 1) > 0]
        divergence = np.trace(M / prior.diagonal()) - np.linalg.slogdet(M)[1]
        return divergence + 2 * np.sum(missed - np.log(missed) - 1)

    model = classic.ITML(gamma=2, tol=1e-9, prior=prior).fit(PAIRS, SIGNS, bounds=[1, 9])
    best = optimize.minimize(objective, np.eye(4).ravel()).x.reshape(4, 4)
    assert_allclose(model.get_mahalanobis_matrix(), best.T @ best, atol=1e-3)


def test_itmls_default_bounds_are_percentiles_among_the_distinct_points():
    points = np.unique(PAIRS.reshape(-1, 4), axis=0)
    expected = np.percentile(cdist(points, points), [5, 95])
    assert_allclose(classic.ITML().fit(PAIRS, SIGNS).bounds_, expected)


@pytest.mark.parametrize("diagonal", [False, True])
def test_mmc_spreads_the_dissimilar_pairs_as_far_as_its_budget_allows(diagonal):
    def spread(x):
        L = x.reshape(4, 4) * (np.eye(4) if diagonal else 1)
        found = squares(L.T @ L)
        return np.sqrt(found[30:]).sum() / np.sqrt(found[:30].sum())

    model = classic.MMC(tol=1e-12, max_iter=5000, diagonal=diagonal).fit(PAIRS, SIGNS)
    best = optimize.minimize(lambda x: -spread(x), np.eye(4).ravel())
    assert spread(model.components_) == pytest.approx(-best.fun, rel=1e-6)
    budget = 0.5 if diagonal else squares(np.eye(4))[:30].sum() / 100
    assert squares(model.A_)[:30].sum() == pytest.approx(budget)
    assert model.converged_


def test_sdml_meets_the_lassos_conditions():
    M = classic.SDML(1e-3, 0.02).fit(PAIRS, SIGNS).get_mahalanobis_matrix()
    gradient = np.eye(4) + 1e-3 * (DELTAS.T * SIGNS) @ DELTAS - np.linalg.inv(M)
    is_zero = np.abs(M) < 1e-9
    assert is_zero.any() and np.abs(gradient[is_zero]).max() <= 0.02
    assert_allclose(gradient[~is_zero], -0.02 * (np.sign(M) - np.eye(4))[~is_zero], atol=1e-4)


def test_sdml_says_so_when_it_must_lower_its_balance():
    with pytest.warns(UserWarning, match="no minimum. It used"):
        assert classic.SDML().fit(PAIRS, SIGNS).score(PAIRS, SIGNS) > 0.9


def test_lsmls_gradient_meets_finite_differences():
    rng = np.random.default_rng(0)
    data = *rng.normal(size=(2, 30, 3)), rng.random(30)
    x = np.eye(3).ravel() + 0.1 * rng.normal(size=9)
    expected = optimize.approx_fprime(x, lambda x: _lsml.objective(*data, x)[0])
    assert_allclose(_lsml.objective(*data, x)[1], expected, atol=1e-5)


def test_lsml_reaches_the_minimum_of_its_weighted_residuals():
    quadruplets = 10 * X[np.c_[A, B, C, D]]
    near, far = (quadruplets[:, k] - quadruplets[:, k + 1] for k in (0, 2))
    prior, weights = np.diag([4.0, 3, 2, 1]), np.arange(30.0)

    def objective(x):
        M = x.reshape(4, 4).T @ x.reshape(4, 4)
        excess = np.maximum(np.sqrt(squares(M, near)) - np.sqrt(squares(M, far)), 0)
        divergence = np.trace(M / prior.diagonal()) - np.linalg.slogdet(M)[1]
        return np.average(excess**2, weights=weights) + divergence

    model = classic.LSML(tol=1e-6, prior=prior).fit(quadruplets, weights)
    best = optimize.minimize(objective, np.eye(4).ravel()).fun
    assert objective(model.components_) == pytest.approx(best, abs=1e-6)
    assert best < objective(np.sqrt(prior)) - 0.1 and weights[1] == 1


def test_scml_weights_the_one_basis_that_orders_the_triplets():
    points = np.c_[Y, 0.3 * np.random.default_rng(0).normal(size=(150, 2))]
    model = classic.SCML(beta=0.3, basis=np.eye(3), preprocessor=points, random_state=0)
    triplets = np.c_[A, B, (A + 50) % 150]
    assert model.fit(triplets).score(triplets) == 1
    assert model.components_.shape == (1, 3) and not model.components_[0, 1:].any()


def test_nca_ends_where_scikit_learns_does():
    ours = classic.NCA(max_iter=8, tol=1e-5).fit(X, Y)
    theirs = NeighborhoodComponentsAnalysis(max_iter=8).fit(X, Y)
    assert_allclose(ours.components_, theirs.components_, atol=1e-5)


def test_mlkr_follows_the_published_objective_in_the_unit_of_y():
    rows, y = X[::3, :3], 100 * X[::3, 3]

    def objective(x):
        Z = rows @ x.reshape(3, 3).T
        P = softmax(-cdist(Z, Z, "sqeuclidean") - 1e9 * np.eye(len(Z)), axis=1)
        return np.sum((P @ y - y) ** 2)

    expected = optimize.minimize(
        objective, np.eye(3).ravel(), method="L-BFGS-B", options={"maxiter": 4}
    )
    found = classic.MLKR(max_iter=4).fit(rows, y).components_
    assert_allclose(found.ravel(), expected.x, atol=1e-3)


def test_lmnn_steps_by_its_learning_rate_and_stops_by_its_tolerance():
    # By hand: at the identity the pull is 4, and the eight active triplets add diag(-2, 4).
    rows, y = [[0, 0], [0, 1], [0.5, 0], [0.5, 1]], [0, 0, 1, 1]
    settings = {"init": "identity", "k": 1, "learn_rate": 1e-3, "regularization": 0.25}
    slope = 0.25 * np.diag([0, 4]) + 0.75 * np.diag([-2, 4])
    found = classic.LMNN(max_iter=1, **settings).fit(rows, y).components_
    assert_allclose(found, np.eye(2) - 2e-3 * slope, atol=1e-12)
    assert classic.LMNN(min_iter=7, convergence_tol=10, **settings).fit(rows, y).n_iter_ == 7
