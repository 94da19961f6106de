import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from mtml._adapter import objective
from mtml._adapter.groups import BatchSampler
from mtml._adapter.held_out import score
from mtml._adapter.objective import GroupedLoss, Piece, Source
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
KINDS = {
    "labels": (Supervision(Y, NONE, NONE, TRIPLETS[:0]), twin.of_labels, [Y]),
    "matches": (Supervision(None, PAIRS, NONE, TRIPLETS[:0]), twin.of_matches, [PAIRS]),
    "pairs": (Supervision(None, PAIRS[:15], PAIRS[15:], NONE), twin.of_pairs, [PAIRS, SIGNS]),
    "triplets": (Supervision(None, NONE, NONE, TRIPLETS), twin.of_triplets, [TRIPLETS]),
}
pytestmark = [pytest.mark.parametrize("kind", KINDS), pytest.mark.parametrize("both", [1, 0])]


def loss(kind, both, batch_size=1000, n_threads=1, dtype=np.float64):
    source = Source(X, np.arange(len(X)))
    groups = BatchSampler(batch_size, not both, np.random.default_rng(0)).groups(
        KINDS[kind][0], WEIGHTS
    )
    return GroupedLoss([Piece(own, own.weight, source, source) for own in groups], n_threads, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_loss_of_one_batch_is_its_definition(kind, both, dtype, simd_level):
    _, definition, given = KINDS[kind]
    expected = definition(twin.cosines(X, W, both), *given, WEIGHTS)
    assert loss(kind, both, dtype=dtype)(W)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("batch_size", [16, 1000])
def test_the_gradient_meets_finite_differences(kind, both, batch_size):
    assert_gradient_matches_differences(loss(kind, both, batch_size), W)


def test_threads_change_no_bit(kind, both, monkeypatch):
    monkeypatch.setattr(objective, "CHUNK_ROWS", 1)
    monkeypatch.setattr(objective, "CHUNKS_PER_THREAD", 1)
    one, two = (loss(kind, both, 16, n, np.float32) for n in (1, 2))
    assert len(one.chunks) >= 2
    assert one(W)[0] == two(W)[0]
    assert one(W)[1].tobytes() == two(W)[1].tobytes()


def test_the_held_out_error_is_its_definition(kind, both):
    C = twin.cosines(X, W, both)

    def missed(positives, candidates):
        errors = []
        for i, own in positives.items():
            others = np.setdiff1d(candidates, i)
            errors.append(1 - average_precision_score(np.isin(others, own), C[i, others]))
        return np.average(errors, weights=WEIGHTS[list(positives)])

    queries = np.unique(PAIRS[:, 0])
    documents = np.union1d(np.setdiff1d(range(37), queries), PAIRS[:, 1])
    near, far = C[*TRIPLETS[:, :2].T], C[*TRIPLETS[:, ::2].T]
    expected = {
        "labels": missed({i: np.flatnonzero(Y[i] == Y) for i in range(36)}, range(37)),
        "matches": missed({i: PAIRS[PAIRS[:, 0] == i, 1] for i in queries}, documents),
        "pairs": 1 - average_precision_score(SIGNS, C[*PAIRS.T]),
        "triplets": np.average(far > near, weights=WEIGHTS[TRIPLETS].prod(axis=1)),
    }
    (pieces,) = loss(kind, both).chunks
    found = score(pieces, W, 1)
    # Pairs in both orders are tied, and ties may fall either way.
    assert found.error == pytest.approx(expected[kind], abs=0.01 if kind == "pairs" else 1e-6)
    assert found.loss == pytest.approx(loss(kind, both)(W)[0], rel=1e-5)
