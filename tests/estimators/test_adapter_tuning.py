"""The adapter's choice of alpha, its joint fit, and several labels a row."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.metrics import label_ranking_average_precision_score
from sklearn.preprocessing import normalize

import mtml
from mtml import EmbeddingAdapter
from mtml._adapter import corrections, folds, reading
from mtml._data.supervision import SideInformation
from mtml.metrics import map_at_r
from tests.samples import by_task, embeddings, labelled_pairs
from tests.twins import adapter as twin

X, Y, TASK = embeddings(n_classes=30, n_tasks=2)
PAIRS, SIGNS = labelled_pairs(Y, TASK, 1500)


def folds_of(**given):
    data = reading.read_embeddings(X, TASK)
    rng = np.random.default_rng(0)
    read = reading.read_training_sets(data, SideInformation(**given), "auto", "both", rng, 1, False)
    return list(folds.make_folds(*read))


def rows_of(sets):
    return np.concatenate([task.source.index for task in sets.values()])


@pytest.mark.parametrize("most_rows", [8192, 400])
def test_a_held_out_class_or_row_trains_in_no_task(most_rows, monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS", most_rows)
    found = folds_of(y=np.char.add("class ", Y.astype(str)))
    assert len(found) == folds.MOST_FOLDS
    for fold in found:
        trained, seen, new = map(rows_of, (fold.training, fold.seen, fold.new))
        assert len(trained) + len(seen) + len(new) == min(most_rows, len(X))
        assert not set(trained) & set(seen)
        assert set(Y[seen]) == set(Y[trained])
        assert not set(Y[trained]) & set(Y[new])


@pytest.mark.parametrize("most_rows", [8192, 500])
def test_no_pair_of_a_held_out_identity_trains(most_rows, monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS", most_rows)

    def pairs_of(sets, kinds=("similar", "dissimilar")):
        parts = [t.source.index[getattr(t.supervision, k)] for t in sets.values() for k in kinds]
        return np.vstack(parts)

    found = folds_of(pairs=PAIRS, pair_labels=SIGNS)
    assert found
    for fold in found:
        assert len(new := pairs_of(fold.new, ["similar"]))
        assert not set(new.ravel()) & set(pairs_of(fold.training).ravel())


def test_classes_that_were_never_seen_are_spared():
    pixels, y = load_digits(return_X_y=True)
    known, new = np.flatnonzero(y[:900] < 5), 900 + np.flatnonzero(y[900:] >= 5)
    raw = map_at_r(normalize(pixels[new]), y[new])
    fixed, tuned = (EmbeddingAdapter(alpha=a).fit(pixels[known], y[known]) for a in (15, "auto"))
    assert map_at_r(fixed.transform(pixels[new]), y[new]) < raw - 0.05
    assert map_at_r(tuned.transform(pixels[new]), y[new]) > raw - 0.02
    assert tuned.expected_gain_["seen"] > 0.02
    assert fixed.expected_gain_ is None


def test_the_expected_gains_come_true():
    def precision(Z, y):
        is_other = ~np.eye(len(y), dtype=bool)
        parts = (whole[is_other].reshape(len(y), -1) for whole in (y[:, None] == y, Z @ Z.T))
        return label_ranking_average_precision_score(*parts)

    rows, y, _ = embeddings(n_classes=90, n_rows=20)
    is_first = np.arange(len(y)) % 20 < 10
    model = EmbeddingAdapter().fit(rows[is_first & (y < 60)], y[is_first & (y < 60)])
    for kind, at in {"seen": ~is_first & (y < 40), "new": ~is_first & (y >= 60)}.items():
        gain = precision(model.transform(rows[at]), y[at]) - precision(rows[at], y[at])
        assert gain > 0.3
        assert model.expected_gain_[kind] == pytest.approx(gain, abs=0.12)


def test_where_nothing_gains_nothing_changes_and_a_later_task_still_learns(rng, tmp_path):
    y = np.repeat(np.arange(20), 10)
    rows = rng.standard_normal((20, 24))[y] + 0.01 * rng.standard_normal((200, 24))
    mtml.save(EmbeddingAdapter().fit(rows, y, task="old"), tmp_path / "model.npz")
    model = mtml.load(tmp_path / "model.npz")
    assert (model.alpha_, model.expected_gain_) == (np.inf, {"seen": 0, "new": 0})
    assert_array_equal(model.shared_components_, np.eye(24))
    Z = model.add_task(X[:300], Y[:300], task="new").transform(X[:300], task="new")
    assert map_at_r(Z, Y[:300]) > map_at_r(X[:300], Y[:300]) + 0.3


def test_the_chosen_alpha_given_as_a_number_is_the_same_fit():
    tuned = EmbeddingAdapter().fit(X, Y, task=TASK)
    fixed = EmbeddingAdapter(alpha=tuned.alpha_).fit(X, Y, task=TASK)
    assert_array_equal(tuned.transform(X, task=TASK), fixed.transform(X, task=TASK))


def test_a_gain_that_cannot_be_judged_is_none():
    assert EmbeddingAdapter().fit(X[:30], Y[:30]).expected_gain_["new"] is None
    assert set(EmbeddingAdapter().fit(X[:4], [0, 0, 1, 1]).expected_gain_.values()) == {None}


def test_the_corrections_come_near_the_minimum_of_their_one_objective(monkeypatch):
    rows, y, task = embeddings(n_classes=6, n_rows=6, n_tasks=2)

    def objective(turn_tols):
        monkeypatch.setattr(corrections, "TURN_TOLS", turn_tols)
        model = EmbeddingAdapter(alpha=2, correction_rank=2, tol=1e-5, max_iter=500)
        shared = model.fit(rows, y, task=task).shared_components_
        return 2 * np.sum((shared - np.eye(24)) ** 2) + sum(
            twin.of_labels(twin.cosines(rows[task == t], W, True), y[task == t], np.ones(36))
            + np.sum((W - shared) ** 2)
            for t, W in enumerate(model.components_)
        )

    usual, hasty, least = map(objective, (corrections.TURN_TOLS, np.inf, 0))
    assert usual - least < 0.2 * (hasty - least)


def test_the_solver_holds_one_task_at_a_time():
    def peak(n_tasks):
        rows, y, _ = embeddings(n_classes=88, n_rows=4, n_features=96)
        tracemalloc.start()
        EmbeddingAdapter(alpha=15, batch_size=32, tol=0.3).fit(rows, y, task=y % n_tasks)
        with_tasks = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return with_tasks

    assert peak(22) - peak(2) < 2 * 20 * (8 * 32 * 96)  # twice what the model keeps of them


def test_similar_pairs_that_are_not_transitive_make_no_classes():
    chain = np.column_stack([np.arange(39), np.arange(1, 40)])
    pairs = np.vstack([chain, chain[:20] + np.array([0, 15])])
    given = SideInformation(pairs=pairs, pair_labels=np.arange(59) < 39)
    data = reading.read_embeddings(X[:40], None)
    rng = np.random.default_rng(0)
    sets, _ = reading.read_training_sets(data, given, "auto", "both", rng, 1, False)
    assert [type(group.term).__name__ for group in sets[0].groups] == ["LabelledPairs"]


def two_labels(seed):
    """Rows of a topic and a tone, under loud noise."""
    centres = np.random.default_rng(0).standard_normal((2, 6, 24))
    rng = np.random.default_rng(seed)
    y = rng.integers(6, size=(300, 2))
    noise = rng.standard_normal((300, 24)) * np.where(np.arange(24) < 4, 4, 0.3)
    return normalize(centres[0, y[:, 0]] + centres[1, y[:, 1]] + noise), y


def test_one_space_serves_several_labels_with_gaps():
    (rows, y), (fresh, truth) = two_labels(1), two_labels(2)
    gappy = y.astype(float)
    gappy[::3, 0] = gappy[1::3, 1] = np.nan

    def scores(Z):
        return np.array([map_at_r(Z, own) for own in truth.T])

    both = scores(EmbeddingAdapter().fit(rows, gappy).transform(fresh))
    first = scores(EmbeddingAdapter().fit(rows, y[:, 0]).transform(fresh))
    assert (both > scores(fresh) + 0.2).all()
    assert both[1] > first[1] + 0.1
    tags = np.hstack([np.eye(6, dtype=bool)[own] for own in y.T])
    tagged = scores(EmbeddingAdapter().fit(rows, tags).transform(fresh))
    assert (tagged > scores(fresh) + 0.15).all()


def test_every_form_of_several_labels_gives_one_map():
    rows, y = two_labels(1)
    task = np.arange(300) % 2
    gappy = y.astype(float)
    gappy[::3, 0] = np.nan
    frame = pd.DataFrame({"topic": [None if np.isnan(v) else f"t{v}" for v in gappy[:, 0]]})
    frame["tone"] = y[:, 1]
    model = EmbeddingAdapter(alpha=15)
    Z = model.fit_transform(rows, gappy, task=task)
    assert_array_equal(model.fit_transform(pd.DataFrame(rows), frame[::-1], task=task), Z)
    keyed = model.fit_transform(by_task(rows, task), by_task(gappy, task))
    assert_allclose(keyed[1], Z[1::2], atol=1e-5)
    assert model.add_task(rows, frame, task=2).tasks_.tolist() == [0, 1, 2]


def test_several_labels_that_teach_nothing_are_named():
    rows, y = two_labels(1)
    model = EmbeddingAdapter(alpha=15)
    with pytest.raises(ValueError, match="no task has a label that two rows share"):
        model.fit(rows, np.arange(600).reshape(300, 2))
    with pytest.raises(ValueError, match=r"y\[1\] looks continuous"):
        model.fit(rows, y + np.array([0, 0.5]))
    with pytest.warns(UserWarning, match="1 of 300 rows have no label"):
        model.fit(rows, np.vstack([y[1:], [np.nan, np.nan]]))
    with pytest.warns(UserWarning, match="Task 'lone' lacks a label that two rows share"):
        model.fit(rows, y, task=["lone"] + ["rest"] * 299)


def test_a_row_that_matches_itself_may_be_held_out_alone():
    pairs = np.array([[0, 1], [2, 3], [4, 5], *[[i, i] for i in range(6, 10)]])
    assert np.isfinite(EmbeddingAdapter().fit_transform(X[:10], pairs=pairs)).all()
