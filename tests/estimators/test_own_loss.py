"""A loss written to the full public protocol."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mtml
from mtml.losses import Evaluation, Loss
from mtml.metrics import recall_at_k
from tests.samples import by_task, related_tasks

X, Y, TASK = related_tasks(n_features=12)


class NearTheirMeans(Loss):
    """Each row should lie near its class's mean, and each task's variance should stay at 1."""

    def bind(self, data):
        members = np.eye(data.y.max() + 1)[data.y]
        averaging = members / members.sum(axis=0) @ members.T
        tasks = np.repeat(np.arange(len(data.tasks)), np.diff(data.starts))
        in_task = tasks[:, None] == tasks

        def evaluate(Z, request):
            within = Z - averaging @ Z
            centred = Z - in_task @ Z / in_task.sum(axis=1, keepdims=True)
            excess = np.sum(centred**2, axis=1) - 1
            values = np.add.reduceat(np.sum(within**2, axis=1) + excess**2, data.starts[:-1])
            slopes = 4 * excess[:, None] * centred
            slopes -= in_task @ slopes / in_task.sum(axis=1, keepdims=True)
            return Evaluation(values, 2 * within + slopes)

        return evaluate


@pytest.mark.parametrize("make", [mtml.SharedSubspace, mtml.MultiTaskDiagonal])
def test_it_works_under_each_parametrization(make):
    model = make(loss=NearTheirMeans(), alpha=0.01).fit(X, Y, task=TASK)
    rows = related_tasks(n_features=12, seed=1)[0][:40]
    assert recall_at_k(model.transform(rows, task=0), Y[:40]) > recall_at_k(rows, Y[:40]) + 0.15


class Spy(Loss):
    target = "numbers"
    takes_weights = True

    def bind(self, data):
        self.data = data
        return lambda Z, request: Evaluation(np.ones(len(data.tasks)), 0 * Z)


@pytest.mark.parametrize("keyed", [False, True])
def test_it_sees_each_rows_y_weight_and_number_however_they_are_laid_out(keyed, rng):
    X, task = rng.standard_normal((1500, 3)), np.arange(1500) % 2
    y, weights, spy = rng.standard_normal(1500), rng.integers(3, size=1500), Spy()
    model = mtml.SharedSubspace(loss=spy)
    if keyed:
        model.fit(by_task(X, task), by_task(y, task), sample_weight=by_task(weights, task))
    else:
        model.fit(X, y + 0, task=task, sample_weight=weights + 1)
    for t, own in enumerate(spy.data.tasks):
        rows = 2 * own.row_numbers + t if keyed else own.row_numbers
        assert_array_equal(task[rows], t)
        assert_array_equal(own.values, y[rows])
        assert np.ptp(own.weights / (weights[rows] + (not keyed))) < 1e-12
    assert_array_equal(spy.data.y, np.concatenate([own.values for own in spy.data.tasks]))


def test_a_result_of_the_wrong_shape_is_named():
    class Summed(Loss):
        def bind(self, data):
            return lambda Z, request: Evaluation(1.0, Z)

    with pytest.raises(ValueError, match="Summed must return an Evaluation with a value for each"):
        mtml.SharedSubspace(loss=Summed()).fit(X, Y, task=TASK)
