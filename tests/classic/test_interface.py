import inspect
import pickle
from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import estimator_checks

import mtml
from mtml import classic
from tests.contract.roster import configured

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
Y = np.arange(90) % 3
X = np.c_[Y + 0.25 * RNG.normal(size=90), 2 * RNG.normal(size=(90, 3))]
A, B, C, D = classic.Constraints(Y).positive_negative_pairs(60, random_state=0)
PAIRS, SIGNS = np.c_[np.r_[A, C], np.r_[B, D]], np.repeat([1, -1], 60)
TUPLES = {
    **dict.fromkeys(["ITML", "MMC", "SDML"], (PAIRS, SIGNS)),
    "SCML": (np.c_[A, B, (A + 1) % 90],),
    "LSML": (np.c_[A, B, C, D],),
}
NAMES = sorted(set(classic.__all__) - {"Constraints"})
STARTS_AT_BEST = {"check_transformer_n_iter": "Its classes are so far apart that no step is taken."}
each = pytest.mark.parametrize("name", NAMES)


def make(name, **settings):
    quick = {"max_iter": 500 if name.startswith("SCML") else 200, "learn_rate": 1e-4}
    return configured(getattr(classic, name)(), random_state=0, **quick | settings)


def fit(name, X=X, **settings):
    if name in TUPLES:
        indices, *labels = TUPLES[name]
        return make(name, **settings).fit(X[indices], *labels)
    return make(name, **settings).fit(X, Y[: len(X)])


@estimator_checks.parametrize_with_checks(
    [make(name, max_iter=5) for name in NAMES if name not in TUPLES],
    expected_failed_checks=lambda estimator: {
        classic.RCA: {"check_fit_score_takes_y": "Its second argument is called chunks."},
        classic.LSML_Supervised: STARTS_AT_BEST,
    }.get(type(estimator), {}),
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", TUPLES)
def test_learners_from_tuples_pass_the_checks_that_need_no_matrix(name):
    for check in ("no_attributes_set_in_init", "get_params_invariance", "set_params"):
        getattr(estimator_checks, f"check_{check}")(name, make(name))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"Covariance"}))
def test_each_finds_the_column_that_holds_the_class(name):
    model = fit(name)
    stretch = np.diag(model.get_mahalanobis_matrix())
    # SDML's balance is lowered to where its objective has a minimum. On these pairs that gives a
    # ratio of 1.165 at SAFE_SHARE = 0.3, and 3.4 at 0.9.
    assert stretch[0] > (1.15 if name == "SDML" else 1.2) * stretch[1:].max()
    plain, learned = (
        cross_val_score(KNeighborsClassifier(1), Z, Y).mean() for Z in (X, model.transform(X))
    )
    assert learned > plain


@each
def test_indices_with_a_preprocessor_equal_points(name):
    expected = fit(name).components_
    arguments = TUPLES.get(name, (np.arange(90), Y))
    for preprocessor in (X, X.tolist(), lambda rows: X[rows]):
        model = make(name).set_params(preprocessor=preprocessor).fit(*arguments)
        assert_array_equal(model.components_, expected)
        assert_array_equal(model.preprocessor_([3, 1]), X[[3, 1]])
        assert_allclose(model.pair_distance(PAIRS), model.pair_distance(X[PAIRS]))


@each
def test_saving_and_pickling_keep_every_fitted_attribute(name, tmp_path):
    model = fit(name).set_params(preprocessor=X)
    mtml.save(model, tmp_path / "model.npz")
    for again in (mtml.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert type(again) is type(model) and vars(again).keys() == vars(model).keys()
        assert_array_equal(again.transform(np.arange(9)), model.transform(X[:9]))
    mtml.save(model.set_params(preprocessor=lambda rows: X[rows]), tmp_path / "model.npz")
    assert mtml.load(tmp_path / "model.npz").preprocessor is None


AWKWARD = {
    "equal points": X[np.arange(90) // 6],
    "all equal": np.ones_like(X),
    "collinear": np.c_[X, X[:, 0] - X[:, 1]],
    "constant": np.c_[X, np.full(90, 0.1)],
    "wide": RNG.normal(size=(90, 100)),
    "one column": X[:, :1],
    "tiny": 1e-9 * X,
    "huge": 1e9 * X,
}


@each
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_rows_give_a_finite_metric(name, kind):
    model = fit(name, AWKWARD[kind], max_iter=20, n_basis=40)
    assert np.isfinite(model.transform(AWKWARD[kind])).all()
    assert kind == "all equal" or model.components_.any()


@pytest.mark.parametrize("name", ["ITML", "MMC", "SDML"])
def test_pair_learners_predict_calibrate_and_are_searched(name):
    model, pairs = fit(name), X[PAIRS]
    distances = model.pair_distance(pairs)
    assert_array_equal(model.decision_function(pairs), -distances)
    best = max(np.mean((distances <= t) == (SIGNS == 1)) for t in distances)
    assert np.mean(model.predict(pairs) == SIGNS) == best > 0.6
    predicted = model.calibrate_threshold(pairs, SIGNS, "max_tpr", 0.95).predict(pairs)
    assert np.mean(predicted[60:] == -1) >= 0.95 and (predicted == 1).any()
    assert (model.set_threshold(1e9).predict(pairs) == 1).all()
    for scoring in (None, "roc_auc", "accuracy"):
        choices = {"preprocessor": [X[:, 1:], X[:, :2] * [1, 0.2]]}
        search = GridSearchCV(make(name), choices, scoring=scoring, cv=2).fit(PAIRS, SIGNS)
        assert search.best_index_ == 1 and search.best_score_ > 0.6


@pytest.mark.parametrize(("name", "swap"), [("SCML", [0, 2, 1]), ("LSML", [2, 3, 0, 1])])
def test_triplets_and_quadruplets_are_judged_by_their_order(name, swap):
    model, tuples = fit(name), X[TUPLES[name][0]]
    assert_array_equal(model.predict(tuples), -model.predict(tuples[:, swap]))
    assert model.score(tuples) == pytest.approx(np.mean(model.predict(tuples) == 1))
    assert model.score(tuples) > 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classic.ITML().fit(PAIRS, SIGNS), "pass preprocessor=X"),
        (lambda: classic.ITML(preprocessor=X[:5]).fit(PAIRS, SIGNS), "from 0 to 4"),
        (lambda: classic.ITML().fit(X[PAIRS], 2 * SIGNS), "1 or True for similar"),
        (lambda: classic.ITML().fit(X[PAIRS], SIGNS, [1]), "two finite numbers"),
        (lambda: classic.ITML().fit(X[PAIRS], SIGNS, None, {"strategy": "max_tpr"}), "min_rate"),
        (lambda: classic.ITML(prior=np.ones((4, 4))).fit(X[PAIRS], SIGNS), "positive definite"),
        (lambda: classic.MMC().fit(X[PAIRS], abs(SIGNS)), "both similar and dissimilar"),
        (lambda: classic.MMC_Supervised().fit(X, 2 * (Y > 0) - 1), "negative label means unknown"),
        (lambda: classic.LSML().fit(X[PAIRS]), r"\(n_quadruplets, 4, n_features\)"),
        (lambda: classic.RCA().fit(X, np.arange(90)), "no chunk has more"),
        (lambda: classic.MLKR(1, "lda").fit(X, Y), "needs class labels"),
        (lambda: classic.LFDA().fit({"a": X}, {"a": Y}), "one metric from one matrix"),
        (lambda: fit("ITML").set_threshold("high"), "real number"),
    ],
    ids=range(13),
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("estimator", "older", "newer"),
    [
        (classic.LMNN, "k", "n_neighbors"),
        (classic.RCA_Supervised, "num_chunks", "n_chunks"),
        (classic.MMC_Supervised, "num_constraints", "n_constraints"),
    ],
)
def test_of_a_parameters_two_names_the_later_one_counts(estimator, older, newer):
    def learned(model):
        return clone(model).set_params(random_state=0).fit(X, Y).components_

    five, default = learned(estimator(**{newer: 5})), learned(estimator())
    model = estimator(**{older: 5})
    assert_array_equal(learned(model.set_params(**model.get_params())), five)
    usual = inspect.signature(estimator).parameters[newer].default
    assert_array_equal(learned(clone(model).set_params(**{newer: usual})), default)
    setattr(model, newer, usual)
    assert_array_equal(learned(model), default)
    assert_array_equal(learned(estimator(**{older: "deprecated", newer: 5})), five)
    assert not np.allclose(five, default)


@pytest.mark.parametrize("estimator", [mtml.NCA, classic.NCA])
@pytest.mark.parametrize("y", [np.zeros(90, int), np.arange(90)])
def test_nca_keeps_its_start_when_the_labels_teach_nothing(estimator, y):
    with pytest.warns(UserWarning, match="keeps its starting map"):
        assert_allclose(estimator().fit_transform(X, y), X)


def test_the_metric_function_takes_one_row_matrices_and_scalars():
    metric = mtml.NCA().fit(X, Y).get_metric()
    assert metric(X[[0]], X[[1]]) == metric(X[0], X[1]) > 0
    with pytest.raises(ValueError, match="pair_distance"):
        metric(X[:2], X[2:4])
    metric = mtml.NCA().fit(X[:, :1], Y).get_metric()
    assert metric(1.0, 2.5) == metric([1.0], [2.5]) > 0


def test_a_single_task_metric_refuses_tasks_in_any_container():
    for tasks, y in (defaultdict(list, a=X), {"a": Y}), mtml.stack_tasks({"a": X}, {"a": Y})[:2]:
        with pytest.raises(ValueError, match="one metric from one matrix"):
            mtml.LMNN().fit(tasks, y)


def test_pairs_are_predicted_in_the_labels_of_the_fit(tmp_path):
    pairs, same = np.array([[[0.0], [0.1]], [[0], [5]], [[5], [5.2]], [[1], [7]]]), [1, 0, 1, 0]
    model = classic.ITML().fit(pairs, same)
    mtml.save(model, tmp_path / "m")
    assert list(mtml.load(tmp_path / "m").predict(pairs)) == same
    assert list(model.fit(pairs, [1, -1, 1, -1]).predict(pairs)) == [1, -1, 1, -1]
    model.preprocessor_ = np.array([[0], [0.1], [9]]).__getitem__
    assert list(model.predict([[0, 1], [0, 2]])) == [1, -1]
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        classic.ITML(prior=np.zeros((1, 1))).fit(pairs, same)
