import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mtml import LMNN, MultiTaskLMCA, MultiTaskNCA
from mtml._search import working_set
from mtml._search.impostors import ImpostorSearch
from mtml.losses._sampling import Sampling
from mtml.metrics import recall_at_k
from tests.samples import related_tasks
from tests.shards import ESTIMATE, NEW_STEP, DataTerm
from tests.twins import lmca as twin
from tests.twins.calculus import assert_gradient_matches_differences

X, Y, TASK = related_tasks(1, 1500, 30)
X[:, :2] += 0.5 * X[:, 2:4]


@pytest.fixture
def sweeps(monkeypatch):
    """Turns the working set on for small tasks, and lists the sweeps."""
    calls, sweep = [], ImpostorSearch.sweep
    monkeypatch.setattr(working_set, "LEAST_ROWS", 0)
    monkeypatch.setattr(ImpostorSearch, "sweep", lambda *a: calls.append(1) or sweep(*a))
    return calls


def exact_loss(model):
    return DataTerm(X, Y, TASK, 1, k=3, mu=0.5)(model.components_, np.eye(4)[None])[0]


def test_it_saves_sweeps_and_ends_on_the_exact_loss_at_the_same_minimum(request):
    plain = LMNN(n_components=4, init="lda", alpha=0).fit(X, Y)
    sweeps = request.getfixturevalue("sweeps")
    model = LMNN(n_components=4, init="lda", alpha=0).fit(X, Y)
    assert len(sweeps) < model.n_iter_ * 0.75
    assert_allclose(model.history_["objective"][-1], exact_loss(model), rtol=1e-12)
    assert_allclose(exact_loss(model), exact_loss(plain), rtol=5e-3)


def test_a_set_that_is_trusted_far_too_long_still_ends_exact(sweeps, monkeypatch):
    expected = exact_loss(LMNN(n_components=4, init="lda", alpha=0).fit(X, Y))
    for name, value in {"WIDENING": 0.01, "STALE_DRIFT": 30, "USELESS_DRIFT": 60}.items():
        monkeypatch.setattr(working_set, name, value)
    model = LMNN(n_components=4, init="lda", alpha=0).fit(X, Y)
    assert_allclose(model.history_["objective"][-1], exact_loss(model), rtol=1e-12)
    assert exact_loss(model) < 1.05 * expected


@pytest.mark.parametrize("pairs_per_row", [160, 1])
def test_threads_change_no_bit_even_when_the_set_overflows(pairs_per_row, sweeps, monkeypatch):
    monkeypatch.setattr(working_set, "PAIRS_PER_ROW", pairs_per_row)
    one, three = (MultiTaskLMCA(4, n_jobs=n).fit_transform(X, Y) for n in (1, 3))
    assert_array_equal(one, three)


def test_the_sampled_loss_is_right_on_average_and_has_the_right_gradient(rng):
    X, y, task = related_tasks(2, 300, 4)
    factors = 0.4 * rng.standard_normal((2, 4)), rng.standard_normal((2, 2, 2))
    terms = [DataTerm(X, y, task, 1, sampling=Sampling(100, seed)) for seed in range(20)]
    values = [term(*factors)[0] for term in terms]
    assert np.ptp(values) > 0
    assert_allclose(np.mean(values), DataTerm(X, y, task, 1)(*factors)[0], rtol=0.02)
    assert_gradient_matches_differences(lambda L0: terms[0](L0, factors[1])[:2], factors[0], 1e-8)


@pytest.mark.parametrize("make", [MultiTaskLMCA, MultiTaskNCA])
def test_the_stochastic_solver_learns_nearly_as_well(make):
    exact, sampled = (
        recall_at_k(make(4, solver=solver, batch_size=200, random_state=0).fit_transform(X, Y), Y)
        for solver in ("lbfgs", "stochastic")
    )
    assert sampled > max(exact - 0.04, recall_at_k(X, Y) + 0.05)


def test_tiny_tasks_are_swept_once_and_stay_exact(sweeps, rng, monkeypatch):
    monkeypatch.setattr(working_set, "LEAST_ROWS", 8000)
    X, y, task = related_tasks(1, 60, 4)
    term = DataTerm(X, y, task, 1, mu=0.5)
    for L in rng.standard_normal((3, 2, 4)):
        found = term.evaluate(L, np.eye(2)[None], NEW_STEP)
        assert_allclose(found.value, twin.loss_and_delta(L, X, y, 2, 0.5)[0])
        assert found.is_exact and not found.is_stale
    assert len(sweeps) == 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_estimates_are_taken_in_float32_and_the_last_value_in_float64(form, sweeps, rng):
    term, factors = DataTerm(form(X), Y, TASK, 1), (rng.random((4, 30)) / 9, np.eye(4)[None])
    exact = term(*factors)
    rounded = term(*factors, NEW_STEP)
    assert rounded[0] != exact[0]
    assert_allclose(rounded[0], exact[0], rtol=1e-6)
    assert_allclose(rounded[1], exact[1], atol=1e-3 * np.abs(exact[1]).max())
    assert not term.evaluate(*factors, ESTIMATE).is_exact
    assert term.evaluate(*factors).is_exact
    assert_allclose(term(*factors)[0], exact[0], rtol=1e-13)


@pytest.mark.parametrize("rows", [1e45 * X, 1e-45 * X, X + 1e9 * (np.arange(len(X)) % 2)[:, None]])
def test_rows_that_float32_cannot_hold_are_never_rounded(rows, sweeps, rng):
    term, L0 = DataTerm(rows, Y, TASK, 1), rng.random((4, 30)) / np.ptp(rows[::2])
    exact = term(L0, np.eye(4)[None])[0]
    assert_allclose(term(L0, np.eye(4)[None], NEW_STEP)[0], exact, rtol=1e-13)


def test_a_refused_long_step_leaves_shorter_ones_measured_as_their_start_was(
    sweeps, rng, monkeypatch
):
    monkeypatch.setattr(working_set, "PAIRS_PER_ROW", len(X))
    term, L0, R = DataTerm(X, Y, TASK, 1), rng.random((4, 30)) / 9, np.eye(4)[None]
    term(L0, R), term(L0, R, NEW_STEP)
    start, n_sweeps = term(1.02 * L0, R, ESTIMATE)[0], len(sweeps)
    assert term.evaluate(5 * L0, R, ESTIMATE).is_stale
    assert term(1.02 * L0, R, ESTIMATE)[0] == start
    assert len(sweeps) == n_sweeps + 1
