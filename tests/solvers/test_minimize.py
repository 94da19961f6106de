import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from mtml._solvers import minimize as loop
from mtml._solvers.descent import GradientDescent
from mtml._solvers.evaluation import Evaluation, always_exact
from mtml._solvers.lbfgs import LBFGS


def minimize(function, *arguments):
    return loop.minimize(always_exact(function), *arguments)


def rosenbrock(x):
    return optimize.rosen(x) + 1, optimize.rosen_der(x)


def test_lbfgs_reaches_scipys_minimum_in_about_as_many_evaluations():
    calls = []
    start = np.full(10, -0.5)
    result = minimize(lambda x: calls.append(x) or rosenbrock(x), start, LBFGS(), 500, 1e-12)
    peer = optimize.minimize(rosenbrock, start, jac=True, method="L-BFGS-B", tol=1e-12)
    assert result.status == "converged"
    assert_allclose(result.point.x, peer.x, atol=1e-4)
    assert len(calls) < 1.5 * peer.nfev


def test_an_exact_preconditioner_solves_a_quadratic_in_two_steps():
    h = np.logspace(0, 8, 20)
    result = minimize(lambda x: (h @ x**2 / 2, h * x), np.ones(20), LBFGS(lambda g: g / h), 2, 0)
    assert_allclose(result.point.x, 0, atol=1e-9)


@pytest.mark.parametrize("method", [LBFGS, GradientDescent])
def test_values_fall_at_every_step_even_beside_a_region_that_is_not_finite(method):
    def function(x):
        return (np.nan, x) if x.min() < -0.1 else (np.abs(x).sum() + 50, np.sign(x))

    values = []
    minimize(function, np.array([3.0, 2]), method(), 300, 0, lambda p: values.append(p.value))
    assert np.all(np.diff(values) < 0)
    assert values[-1] < 51


def test_the_status_tells_why_it_ended():
    assert minimize(rosenbrock, np.zeros(4), LBFGS(), 3, 0).status == "max_iter"
    assert minimize(rosenbrock, np.zeros(4), LBFGS(), 3, 0, lambda p: True).status == "stopped"
    assert minimize(rosenbrock, np.ones(4), LBFGS(), 3, 0).status == "converged"


def test_a_line_search_does_not_bisect_to_the_seam_between_an_estimate_and_the_truth():
    calls = []

    def objective(x, request):
        calls.append(x)
        is_beyond = request.exact or x[0] > 2
        return Evaluation(10 - x[0] + 9 * is_beyond, -np.ones(1), is_beyond, x[0] > 1)

    loop.minimize(objective, np.zeros(1), LBFGS(), 1, 0)
    assert len(calls) < 8
