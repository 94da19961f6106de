import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score, fbeta_score, precision_score, recall_score
from sklearn.model_selection import cross_val_score

import mtml
from mtml import EmbeddingAdapter, PairClassifier
from mtml._pairs.confidence import design_effect, lower_bound
from mtml._pairs.thresholds import Criterion
from tests.samples import by_task, embeddings, labelled_pairs

ROWS, Y, TASK = embeddings(n_rows=20, n_tasks=2)
X, FRESH, Y, TASK = ROWS[::2], ROWS[1::2], Y[::2], TASK[::2]
PAIRS, SIGNS = labelled_pairs(Y, TASK, 500)
TESTS, TEST_SIGNS = labelled_pairs(Y, TASK, 2000, seed=1)
GIVEN = {"task": TASK, "pairs": PAIRS, "pair_labels": SIGNS}


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=12))
def test_a_threshold_is_the_best_of_all_cuts(cases):
    distances, is_same = map(np.array, zip((2.0, True), (3.0, False), *cases, strict=True))

    def rates(threshold):
        found = is_same, distances <= threshold
        scores = precision_score, recall_score, lambda *a, **k: fbeta_score(*a, beta=2, **k)
        return accuracy_score(*found), *(score(*found, zero_division=0) for score in scores)

    table = np.array([rates(cut) for cut in range(-1, 6)])
    for criterion, sought, bounded in [
        (Criterion(), 0, None),
        (Criterion("f_beta", beta=2), 3, None),
        (Criterion("precision", 0.6), 2, 1),
        (Criterion("recall", 0.6), 1, 2),
    ]:
        threshold, is_met = criterion.threshold(distances, is_same)
        allowed = table if bounded is None else table[table[:, bounded] >= 0.6]
        assert is_met == bool(len(allowed))
        if is_met:
            assert rates(threshold)[sought] == pytest.approx(allowed[:, sought].max())


def test_each_task_gets_its_own_threshold_and_true_probabilities(rng):
    task = np.arange(6000) % 2
    gaps = rng.uniform(0, 4, 6000)
    truth = 1 / (1 + np.exp(3 * (gaps - 1 - 2 * task)))
    points = np.column_stack([np.zeros(6000), gaps])[:, :, None]
    model = PairClassifier().fit(points, rng.random(6000) < truth, task=task)
    assert_allclose(model.thresholds_, [1, 3], atol=0.2)
    assert_allclose(model.predict_proba(points, task)[:, 1], truth, atol=0.05)
    assert_array_equal(model.predict(points, task), model.decision_function(points, task) >= 0)


@pytest.mark.parametrize("y", [None, Y], ids=["from pairs", "from classes"])
def test_a_learned_metric_beats_none_and_keeps_its_promised_recall(y):
    asked = {"task": TASK, "pairs": TESTS}
    model = PairClassifier(EmbeddingAdapter()).fit(X, y, **GIVEN)
    plain = PairClassifier().fit(X, **GIVEN)
    assert model.score(X, TEST_SIGNS, **asked) > plain.score(X, TEST_SIGNS, **asked) + 0.1
    model.set_params(strategy="recall", min_rate=0.9).fit(X, y, **GIVEN)
    predicted = model.predict(FRESH, **asked)
    assert recall_score(TEST_SIGNS, predicted) > 0.85
    assert precision_score(TEST_SIGNS, predicted) > 0.85


class Rote(BaseEstimator):
    """Puts the rows that it has seen in similar pairs, or labelled, where their class says."""

    def fit(self, X, y=None, pairs=None, pair_labels=None):
        self.seen_ = X[:, 0] if y is not None else X[pairs.ravel(), 0]
        return self

    def transform(self, X):
        return np.where(np.isin(X[:, :1], self.seen_), 1e3 * X[:, 1:], X[:, :1])


@pytest.mark.parametrize("by_rows", [False, True])
def test_no_threshold_rests_on_a_pair_that_the_metric_saw_even_as_a_copy(by_rows, rng):
    is_same = np.arange(60) % 2 == 0
    y = np.column_stack([np.zeros(60), ~is_same]).ravel()
    rows = np.tile(np.column_stack([rng.random(120), y]), (2, 1))
    model = PairClassifier(Rote()).fit(
        rows,
        np.tile(y, 2) if by_rows else None,
        pairs=np.arange(240).reshape(-1, 2),
        pair_labels=np.tile(is_same, 2),
    )
    assert model.thresholds_[0] < 1
    assert_allclose(model.predict_proba(rows, pairs=[[0, 1]]), 0.5, atol=0.25)


def test_every_form_of_input_gives_one_answer_and_survives_a_file(tmp_path):
    metric = EmbeddingAdapter(adapt="queries").fit(X, Y, task=TASK)
    model = PairClassifier(metric, cv="prefit").fit(X, **GIVEN)
    expected = model.decision_function(X, TASK, pairs=TESTS)
    owners = TASK[TESTS[:, 0]]
    distances = metric.pair_distance(X[TESTS], owners)
    assert_allclose(expected, model.thresholds_[owners] - distances, atol=1e-9)
    assert_allclose(model.decision_function(X[TESTS], owners), expected)
    keyed = model.decision_function(by_task(X, TASK), pairs=by_task(TESTS % 120, owners))
    assert_allclose(keyed[1], expected[owners == 1])
    mtml.save(model, tmp_path / "model.npz")
    loaded = mtml.load(tmp_path / "model.npz")
    assert_array_equal(loaded.decision_function(X, TASK, pairs=TESTS), expected)


def test_a_dict_a_task_column_and_cross_validation_work():
    model = PairClassifier(EmbeddingAdapter(alpha=15), cv=2)
    expected = clone(model).fit(X, **GIVEN).predict_proba(X, TASK, pairs=TESTS)
    table = pd.DataFrame(X).add_prefix("e").assign(task=TASK)
    column = mtml.TaskColumn(model).fit(table, pairs=PAIRS, pair_labels=SIGNS)
    assert_allclose(column.predict_proba(table, pairs=TESTS), expected)
    assert column.score(table, TEST_SIGNS, pairs=TESTS) > 0.85
    owners = TASK[PAIRS[:, 0]]
    keyed = {"pairs": by_task(PAIRS % 120, owners), "pair_labels": by_task(SIGNS, owners)}
    assert (
        clone(model).fit(by_task(X, TASK), **keyed).score(X, TEST_SIGNS, task=TASK, pairs=TESTS)
        > 0.85
    )
    assert cross_val_score(model, X[PAIRS], SIGNS, cv=2, scoring="roc_auc").min() > 0.85


def test_what_cannot_be_had_is_warned_of():
    is_kept = (TASK[PAIRS[:, 0]] == 0) | (SIGNS == 1)
    with pytest.warns(UserWarning, match="Task 1 lacks held-out pairs of both kinds"):
        PairClassifier().fit(X, task=TASK, pairs=PAIRS[is_kept], pair_labels=SIGNS[is_kept])
    with pytest.warns(UserWarning, match="No threshold reaches a precision of 0.9"):
        PairClassifier(strategy="precision", min_rate=0.9).fit([[[0], [1]], [[0], [2]]], [0, 1])


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (PairClassifier(), {"pairs": None}, "Pass pairs="),
        (PairClassifier(), {"pair_labels": None}, "one value for each"),
        (PairClassifier(), {"pair_labels": np.abs(SIGNS)}, "all of one kind"),
        (PairClassifier(), {"pairs": PAIRS + 1000}, "out of range"),
        (PairClassifier(), {"task": np.arange(240) % 2}, "different tasks"),
        (PairClassifier(strategy="precision"), {}, "min_rate"),
        (PairClassifier(min_rate=0.9), {}, "min_rate needs"),
        (PairClassifier(confidence=1), {}, "confidence must be below 1"),
        (PairClassifier(prevalence=0), {}, "prevalence"),
        (PairClassifier(hold_out="pairs"), {}, "hold_out"),
        (PairClassifier(cv=1), {}, "cv"),
        (PairClassifier(EmbeddingAdapter(), cv="prefit"), {}, "that is fitted"),
        (PairClassifier(mtml.LMNN()), {"task": None}, "does not learn from pairs"),
    ],
)
def test_bad_input_is_refused(model, changes, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, **GIVEN | changes)


def gaps(rng, n_pairs, share=0.5, apart=2.5):
    """Pairs of points on a line, whose distances are normal about 5 or, for matches, nearer."""
    is_same = rng.random(n_pairs) < share
    distances = rng.normal(5 - apart * is_same).clip(0)
    return np.column_stack([np.zeros(n_pairs), distances])[:, :, None], is_same


@pytest.mark.filterwarnings("ignore:Too few held-out", "ignore:No threshold reaches")
@pytest.mark.parametrize(
    ("strategy", "prevalence", "n_pairs", "apart"),
    [
        ("precision", None, 300, 2.5),
        ("precision", 0.1, 1000, 3),
        ("precision", None, 60, 2),  # too few to vouch
        ("recall", None, 300, 2.5),
    ],
)
def test_the_rate_holds_in_use_as_often_as_stated(strategy, prevalence, n_pairs, apart, rng):
    model = PairClassifier(strategy=strategy, min_rate=0.9, prevalence=prevalence)
    cuts = np.array([model.fit(*gaps(rng, n_pairs, apart=apart)).thresholds_[0] for _ in range(40)])
    recalls = special.ndtr(cuts - 5 + apart)
    hits, alarms = (prevalence or 0.5) * recalls, (1 - (prevalence or 0.5)) * special.ndtr(cuts - 5)
    rates = recalls if strategy == "recall" else hits / (hits + alarms)
    assert np.mean(rates >= 0.9) >= 0.85
    assert np.median(recalls) > 0.1  # and not by refusing all


def test_pairs_that_share_an_identity_vouch_for_less(rng):
    who = np.repeat(np.arange(8), 50)
    is_right = rng.random(400) < np.repeat(np.linspace(0.5, 1, 8), 50)
    alone = np.arange(800).reshape(-1, 2)
    assert design_effect(is_right, alone, 0.9) == pytest.approx(1, abs=0.01)
    sums = np.bincount(who, is_right - is_right.mean())
    expected = (
        sums @ sums / (400 * is_right.var()) * (stats.t.ppf(0.9, 7) / stats.norm.ppf(0.9)) ** 2
    )
    assert design_effect(is_right, np.column_stack([who, who]), 0.9) == pytest.approx(expected)
    exact = stats.binomtest(45, 50, alternative="greater").proportion_ci(0.9).low
    assert lower_bound(np.array(45), np.array(50), 0.9) == pytest.approx(exact)


def test_too_few_pairs_to_vouch_are_named(rng):
    with pytest.warns(UserWarning, match="Too few held-out pairs vouch for a precision of 0.99"):
        model = PairClassifier(strategy="precision", min_rate=0.99).fit(*gaps(rng, 60, apart=4))
    assert 0.7 < model.assured_rates_[0] < 0.99


class Collapse(BaseEstimator):
    """Puts all rows of an identity that it has seen, which column 0 tells, in one place."""

    def fit(self, X, y=None, pairs=None, pair_labels=None):
        self.seen_ = X[:, 0] if y is not None else X[pairs.ravel(), 0]
        return self

    def transform(self, X):
        return X * np.where(np.isin(X[:, :1], self.seen_), [3, 0], [3, 1])


@pytest.mark.parametrize("by_rows", [False, True])
def test_a_threshold_holds_for_identities_that_the_metric_never_saw(by_rows, rng):
    who = np.repeat(np.arange(30), 8)
    rows = np.column_stack([who, rng.standard_normal(240)])
    pairs, signs = labelled_pairs(who, 0 * who, 1500)
    given = {"y": who if by_rows else None, "pairs": pairs, "pair_labels": signs}
    new = rows + np.array([100, 0])
    model = PairClassifier(Collapse(), strategy="recall", min_rate=0.9).fit(rows, **given)
    assert recall_score(signs, model.predict(new, pairs=pairs)) >= 0.9
    model.set_params(hold_out="rows").fit(rows, **given)
    assert recall_score(signs, model.predict(new, pairs=pairs)) < 0.8
    model.set_params(hold_out="identities")
    with pytest.warns(UserWarning, match="too few identities"):
        model.fit(rows, who % 3, pairs=pairs, pair_labels=signs)


def test_the_share_of_matches_in_use_corrects_the_answers(rng, tmp_path):
    training, (batch, truth) = gaps(rng, 4000), gaps(rng, 20_000, 0.02)
    plain = PairClassifier().fit(*training)
    mtml.save(PairClassifier(prevalence=0.02).fit(*training), tmp_path / "model.npz")
    model = mtml.load(tmp_path / "model.npz")
    assert model.prevalence_ == [0.02]
    assert model.predict_proba(batch)[:, 1].mean() == pytest.approx(0.02, abs=0.005)
    assert model.thresholds_[0] == pytest.approx(3.75 - np.log(49) / 2.5, abs=0.4)
    assert model.score(batch, truth) > plain.score(batch, truth) + 0.05
    with pytest.warns(UserWarning, match=r"About [1-3]% of these pairs seem to be matches"):
        found = plain.predict_proba(batch)
    assert_array_equal(found[:5], plain.predict_proba(batch[:5]))
    with pytest.warns(UserWarning, match="assumes 2%"):
        model.predict(training[0])
