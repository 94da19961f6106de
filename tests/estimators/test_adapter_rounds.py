"""The adapter's fit on many rows, with "many" lowered to a few thousand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import mtml
from mtml import EmbeddingAdapter
from mtml._adapter import corrections, objective, reading, rounds
from mtml._adapter.held_out import Score
from mtml.metrics import map_at_r
from tests.samples import embeddings

X, Y, _ = embeddings(n_classes=400)
NEW, NEW_Y, _ = embeddings(n_classes=50, seed=1)
ROWS = np.arange(len(X))
MATCHES = np.column_stack([ROWS, ROWS - ROWS % 10 + (ROWS + 1) % 10])
TRIPLETS = np.column_stack([MATCHES, (ROWS + 15) % len(X)])
PAIRS = np.vstack([MATCHES, TRIPLETS[:, ::2]])
KINDS = {
    "labels": {"y": Y},
    "matches": {"pairs": MATCHES},
    "pairs": {"pairs": PAIRS, "pair_labels": np.repeat([1, -1], len(X))},
    "triplets": {"triplets": TRIPLETS},
}


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(corrections, "MOST_EXACT_ROWS", 1000)
    monkeypatch.setattr(reading, "BATCH_SIZES", {np.inf: 128})
    for name, rows in {"HELD_OUT_ROWS": 1024, "STEP_ROWS": 512, "THREAD_ROWS": 128}.items():
        monkeypatch.setattr(rounds, name, rows)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("adapt", ["both", "queries"])
def test_samples_do_as_well_as_passes_over_all_rows(kind, adapt):
    sampled = EmbeddingAdapter(alpha=15, adapt=adapt).fit(X, **KINDS[kind])
    exact = EmbeddingAdapter(alpha=15, adapt=adapt, batch_size=128).fit(X, **KINDS[kind])
    assert "held_out_error" in sampled.history_
    assert "held_out_error" not in exact.history_

    def quality(model):
        gallery = model.transform(NEW[1::2]) if adapt == "both" else NEW[1::2]
        queries = model.transform(NEW[::2])
        return map_at_r(queries, NEW_Y[::2], gallery=gallery, gallery_labels=NEW_Y[1::2])

    assert quality(sampled) > quality(exact) - 0.02


def test_the_cost_stops_growing_with_the_rows(monkeypatch):
    taken = []
    take = objective.Source.take

    def counted(self, rows, dtype=np.float32):
        taken.append(len(found := take(self, rows, dtype)))
        return found

    monkeypatch.setattr(objective.Source, "take", counted)
    many, labels, _ = embeddings(n_classes=15_000)
    assert EmbeddingAdapter(n_jobs=1).fit(many, labels).status_ == "converged"
    assert sum(taken) < len(many)  # not even one pass


def test_threads_change_no_bit_and_the_model_is_saved(tmp_path):
    one, two = (EmbeddingAdapter(n_jobs=n).fit(X, Y) for n in (1, 2))
    mtml.save(two, tmp_path / "model.npz")
    assert_array_equal(one.transform(NEW), mtml.load(tmp_path / "model.npz").transform(NEW))


def test_a_heavy_penalty_leaves_the_encoder_as_it_is():
    model = EmbeddingAdapter(alpha=1e9).fit(X, Y)
    assert_allclose(model.shared_components_, np.eye(X.shape[1]), atol=1e-4)


def test_the_loss_decides_only_between_maps_that_make_almost_no_errors():
    assert Score(0.0, 1.0).beats(Score(0.0, 2.0), 1e-3)
    assert not Score(0.3, 1.0).beats(Score(0.2, 2.0), 1e-3)


def test_the_callback_and_max_iter_end_the_rounds():
    stopped = EmbeddingAdapter(alpha=15, callback=lambda step: step.n_iter == 2).fit(X, Y)
    assert (stopped.status_, stopped.n_iter_) == ("stopped", 2)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert EmbeddingAdapter(alpha=15, max_iter=1).fit(X, Y).n_iter_ == 1


def test_large_tasks_get_corrections_of_their_own_rank():
    rows, y, task = embeddings(n_classes=120, n_tasks=2)
    fresh, truth, owners = embeddings(n_classes=50, n_tasks=2, seed=1)
    errors = []
    for rank in 0, 2:
        model = EmbeddingAdapter(alpha=15, correction_rank=rank).fit(rows, y, task=task)
        assert np.linalg.matrix_rank(model.components_[1] - model.shared_components_, 1e-5) == rank
        errors.append(1 - map_at_r(model.transform(fresh[owners == 1], task=1), truth[owners == 1]))
    assert errors[1] < 0.9 * errors[0]
