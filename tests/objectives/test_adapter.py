from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score

from mtml._adapter import objective
from mtml._adapter.groups import BatchSampler
from mtml._adapter.held_out import score
from mtml._adapter.objective import GroupedLoss, Piece, Source
from mtml._adapter.solving import Problem, in_factors
from mtml._data.supervision import Supervision
from tests.twins import adapter as twin
from tests.twins.calculus import assert_gradient_matches_differences

RNG = np.random.default_rng(0)
X = RNG.standard_normal((37, 5))
W = np.eye(5) + 0.3 * RNG.standard_normal((5, 5))
WEIGHTS = RNG.uniform(0.5, 2, 37)
Y = np.append(np.arange(36) % 4, 4)  # the last row has no positive
TRIPLETS = np.array([RNG.choice(37, 3, replace=False) for _ in range(40)])
PAIRS = np.unique(TRIPLETS[:, :2], axis=0)
SIGNS = np.where(np.arange(len(PAIRS)) < 15, 1, -1)
NONE = PAIRS[:0]
SEVERAL = np.where(RNG.random((37, 2)) < 0.2, -1, np.column_stack([Y, np.arange(37) // 5]))
CLASSES = {"labels": Y[:, None], "several": SEVERAL}
KINDS = {
    "labels": (Supervision(Y, NONE, NONE, TRIPLETS[:0]), twin.of_labels, [Y]),
    "several": (Supervision(None, NONE, NONE, TRIPLETS[:0]), twin.of_several_labels, [SEVERAL]),
    "matches": (Supervision(None, PAIRS, NONE, TRIPLETS[:0]), twin.of_matches, [PAIRS]),
    "pairs": (Supervision(None, PAIRS[:15], PAIRS[15:], NONE), twin.of_pairs, [PAIRS, SIGNS]),
    "triplets": (Supervision(None, NONE, NONE, TRIPLETS), twin.of_triplets, [TRIPLETS]),
}
pytestmark = [pytest.mark.parametrize("kind", KINDS), pytest.mark.parametrize("both", [1, 0])]


def loss(kind, both, batch_size=1000, n_threads=1, dtype=np.float64, is_judging=False):
    source = Source(X, np.arange(len(X)))
    groups = BatchSampler(batch_size, not both, np.random.default_rng(0), is_judging).groups(
        CLASSES.get(kind), KINDS[kind][0], WEIGHTS
    )
    return GroupedLoss([Piece(own, own.weight, source, source) for own in groups], n_threads, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_loss_of_one_batch_is_its_definition(kind, both, dtype, simd_level):
    _, definition, given = KINDS[kind]
    expected = definition(twin.cosines(X, W, both), *given, WEIGHTS)
    if kind == "pairs" and both:
        expected += twin.of_identities(twin.cosines(X, W, both), *given, WEIGHTS)
    assert loss(kind, both, dtype=dtype)(W)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("batch_size", [16, 1000])
def test_the_gradient_meets_finite_differences(kind, both, batch_size):
    assert_gradient_matches_differences(loss(kind, both, batch_size), W)


def test_the_gradient_in_thin_factors_meets_finite_differences(kind, both):
    [pieces] = loss(kind, both).chunks
    whole = Problem(pieces, W, 0.7, np.eye(5), np.eye(5), False, 1).objective(np.float64)
    assert_gradient_matches_differences(in_factors(whole, (2, 5)), X[:4].ravel() / 3)


def test_a_tasks_own_correction_adds_to_the_shared_one(kind, both):
    own = X[:4].reshape(2, 2, 5)
    [pieces] = loss(kind, both).chunks
    held = [replace(piece, own=own) for piece in pieces]
    total = W + own[0].T @ own[1]
    value, gradient = GroupedLoss(held, 1, np.float64)(W)
    assert value == pytest.approx(loss(kind, both)(total)[0])
    assert_allclose(gradient, loss(kind, both)(total)[1], atol=1e-9)
    assert score(held, W, 1).loss == pytest.approx(value, rel=1e-5)


def test_threads_change_no_bit(kind, both, monkeypatch):
    monkeypatch.setattr(objective, "CHUNK_ROWS", 1)
    monkeypatch.setattr(objective, "CHUNKS_PER_THREAD", 1)
    one, two = (loss(kind, both, 16, n, np.float32) for n in (1, 2))
    assert len(one.chunks) >= 2
    assert one(W)[0] == two(W)[0]
    assert one(W)[1].tobytes() == two(W)[1].tobytes()


def test_the_held_out_error_is_its_definition(kind, both):
    C = twin.cosines(X, W, both)

    def missed(positives, candidates, weights=WEIGHTS):
        errors = []
        for i, own in positives:
            others = np.setdiff1d(candidates, i)
            errors.append(1 - average_precision_score(np.isin(others, own), C[i, others]))
        return np.average(errors, weights=[weights[i] for i, _ in positives])

    queries = np.unique(PAIRS[:, 0])
    documents = np.union1d(np.setdiff1d(range(37), queries), PAIRS[:, 1])
    near, far = C[*TRIPLETS[:, :2].T], C[*TRIPLETS[:, ::2].T]
    shares = WEIGHTS / np.maximum(np.sum(SEVERAL >= 0, axis=1), 1)
    mates = [(i, np.flatnonzero(y == y[i])) for y in SEVERAL.T for i in np.flatnonzero(y >= 0)]
    expected = {
        "several": missed([(i, own) for i, own in mates if len(own) > 1], range(37), shares),
        "labels": missed([(i, np.flatnonzero(Y[i] == Y)) for i in range(36)], range(37)),
        "matches": missed([(i, PAIRS[PAIRS[:, 0] == i, 1]) for i in queries], documents),
        "pairs": 1 - average_precision_score(SIGNS, C[*PAIRS.T]),
        "triplets": np.average(far > near, weights=WEIGHTS[TRIPLETS].prod(axis=1)),
    }
    (pieces,) = loss(kind, both, is_judging=True).chunks
    found = score(pieces, W, 1)
    # Pairs in both orders are tied, and ties may fall either way.
    assert found.error == pytest.approx(expected[kind], abs=0.01 if kind == "pairs" else 1e-6)
    assert found.loss == pytest.approx(loss(kind, both, is_judging=True)(W)[0], rel=1e-5)
