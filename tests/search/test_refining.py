"""Early steps on a sample of the pairs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtml import LMNN, MultiTaskLMCA
from mtml._search.impostors import ImpostorSearch
from mtml.losses import Request, _refining
from tests.samples import related_tasks
from tests.shards import DataTerm
from tests.twins.calculus import assert_gradient_matches_differences

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y, TASK = related_tasks(1, 1700, 10)
X[:, :2] += 0.5 * X[:, 2:4]
IDENTITY = np.eye(3)[None]


@pytest.fixture
def swept(monkeypatch):
    """Lets small tasks be sampled, and lists the number of batches in each sweep."""
    counts, sweep = [], ImpostorSearch.sweep
    monkeypatch.setattr(_refining, "LEAST_BATCH_ROWS", 100)
    monkeypatch.setattr(
        ImpostorSearch, "sweep", lambda *a: counts.append(len(a[0]._middles)) or sweep(*a)
    )
    return counts


def fit(**settings):
    return LMNN(n_components=3, alpha=0, **settings).fit(X, Y)


def test_a_fit_refines_its_sample_and_ends_exact_at_the_same_minimum(request):
    plain = fit()
    swept = request.getfixturevalue("swept")
    model = fit()
    assert swept == sorted(swept, reverse=True)
    assert set(swept) == {16, 4, 1}
    last = model.history_["objective"][-1]
    assert_allclose(last, DataTerm(X, Y, TASK, 1, k=3, mu=0.5)(model.components_, IDENTITY)[0])
    assert_allclose(last, plain.history_["objective"][-1], rtol=2e-3)


def test_threads_change_no_bit(swept):
    assert_array_equal(fit(n_jobs=1).components_, fit(n_jobs=3).components_)


def test_a_sample_is_near_the_truth_and_has_its_own_gradient(swept, rng):
    term, L0 = DataTerm(X, Y, TASK, 1), 0.3 * rng.standard_normal((3, 10))
    rough = Request(exact=False, slack=1.0)
    found = term.evaluate(L0, IDENTITY, rough)
    assert_gradient_matches_differences(lambda L0: term(L0, IDENTITY, rough)[:2], L0, 1e-8, 1e-4)
    assert not found.is_exact
    assert set(swept) == {16}
    assert_allclose(found.value, term(L0, IDENTITY)[0], rtol=0.05)


def test_short_fits_and_the_papers_solver_see_every_pair(swept):
    fit(max_iter=9)
    MultiTaskLMCA.paper(n_components=3, max_iter=12).fit(X, Y)
    assert set(swept) == {1}
