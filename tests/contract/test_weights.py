"""``sample_weight``, and the merging of copies that it rests on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import mtml
from mtml.baselines import PerTask
from mtml.metrics import recall_at_k
from tests.samples import by_task, related_tasks
from tests.twins import lmca as twin

from .roster import OF_VIEWS, PREDICTORS, TASK, X, Y, answer, each, each_metric, routed, takes_tasks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
COUNTS = np.random.default_rng(0).integers(4, size=len(X))
COPIES = np.random.default_rng(1).permutation(np.repeat(np.arange(len(X)), COUNTS))


def takes_weights(estimator):
    return has_fit_parameter(estimator, "sample_weight")


def weighs_as_copies(estimator):
    """HMTML counts duplicates once, whether or not there are weights."""
    return takes_weights(estimator) and not isinstance(estimator, mtml.HMTML)


def fitted(estimator, rows=slice(None), X=X, **weights):
    return clone(estimator).fit(X[rows], Y[rows], **routed(estimator, TASK[rows]), **weights)


def outputs(*arguments, **options):
    model = fitted(*arguments, **options)
    return answer(model)


def assert_same_bits(estimator, found, expected):
    # Kernel features come from BLAS, whose last bits depend on where a row stands in its block.
    has_kernel = getattr(estimator, "kernel", None) is not None
    # A predictor's weights round as they are rescaled: 0.3 for 1 moves its answers by 2e-13.
    is_predictor = type(estimator).__name__ in PREDICTORS
    assert_allclose(found, expected, rtol=0, atol=1e-9 * has_kernel + 1e-11 * is_predictor)


@each(weighs_as_copies)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_weight_of_k_gives_the_bits_of_k_copies_in_any_order(estimator, form):
    if form is not np.asarray and not get_tags(estimator).input_tags.sparse:
        pytest.skip("It takes dense rows only.")
    weighted = outputs(estimator, X=form(X), sample_weight=COUNTS)
    assert_same_bits(estimator, weighted, outputs(estimator, COPIES, X=form(X)))
    assert not np.allclose(weighted, outputs(estimator, COUNTS > 0), atol=1e-3)


@each(takes_weights)
def test_zero_drops_a_row_and_equal_weights_change_nothing(estimator):
    outliers = np.where(COUNTS[:, None] > 0, X, [1e9, 0, 0, 0, 0])
    for scale in 1, 0.3, 1e300, 1e-300:
        dropped = outputs(estimator, X=outliers, sample_weight=scale * (COUNTS > 0))
        assert_same_bits(estimator, dropped, outputs(estimator, COUNTS > 0))


@each_metric(takes_weights, but=("rbf",))  # it has no matrix to read
def test_light_rows_teach_little(estimator):
    # The last 60 rows have labels that the third feature decides.
    rows, y, _ = related_tasks(1, 420, 5)
    y[360:] = np.digitize(rows[360:, 2], [-0.65, 0.65])
    rows[360:, 0] += 30

    def stretch_of_third(weight):
        weights = np.where(np.arange(420) < 360, 1, weight)
        M = clone(estimator).fit(rows, y, sample_weight=weights).get_mahalanobis_matrix()
        return M[2, 2] / M[1, 1]

    assert stretch_of_third(1000) > 5 * stretch_of_third(0.001)


@each(takes_weights)
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-1, "negative at row 7"),
        (np.nan, "nan at row 7"),
        (np.inf, "inf at row 7"),
        ("a", "number"),
    ],
)
def test_a_bad_weight_is_refused_by_its_row(estimator, value, message):
    for model in estimator, mtml.MultiTaskKNN():
        with pytest.raises(ValueError, match=f"sample_weight .*{message}"):
            fitted(model, sample_weight=[*[1] * 7, value, *[1] * 40])


@each(lambda estimator: takes_weights(estimator) and takes_tasks(estimator), but=OF_VIEWS)
def test_weights_come_in_a_dict_too(estimator):
    weights = {0: COUNTS[:24], 1: None}
    model = clone(estimator).fit(by_task(X, TASK), by_task(Y, TASK), sample_weight=weights)
    expected = outputs(estimator, sample_weight=np.where(TASK == 0, COUNTS, 1))
    assert_array_equal(answer(model), expected)
    with pytest.raises(ValueError, match="both be dicts"):
        fitted(estimator, sample_weight=weights)


@each_metric(lambda estimator: weighs_as_copies(estimator) and hasattr(estimator, "add_task"))
def test_add_task_takes_weights(estimator):
    weighted = fitted(estimator).add_task(X, Y, task=5, sample_weight=COUNTS)
    copied = fitted(estimator).add_task(X[COPIES], Y[COPIES], task=5)
    assert_array_equal(weighted.components_[2], copied.components_[2])


def test_heavier_rows_make_a_heavier_task():
    by_rows = outputs(mtml.MultiTaskLMCA(), sample_weight=np.where(TASK == 0, 1, 3))
    assert_array_equal(by_rows, outputs(mtml.MultiTaskLMCA(task_weights={0: 0.5, 1: 1.5})))


def test_a_task_whose_weights_are_all_zero_gets_the_shared_metric():
    with pytest.warns(UserWarning, match="Task 1"):
        model = fitted(mtml.MultiTaskLMCA(), sample_weight=TASK == 0)
    assert_array_equal(model.components_[1], model.shared_components_)


@pytest.mark.parametrize(
    "model",
    [
        mtml.MultiTaskLMCA.paper(n_neighbors=3, max_iter=0),
        mtml.MultiTaskLMNN.paper(constraint="relaxed", max_iter=0),
        mtml.LMNN(init="identity", alpha=0, max_iter=0),
    ],
)
def test_the_published_objectives_merge_nothing(model):
    expected = twin.loss_and_delta(np.eye(5), X[COPIES], Y[COPIES], 3, 0.5)[0]
    assert_allclose(model.fit(X[COPIES], Y[COPIES]).history_["objective"][0], expected)


def test_a_dropped_row_takes_its_tuples_with_it(rng):
    triplets = rng.integers(48, size=(200, 3))
    is_kept = COUNTS > 0
    renumbered = (np.cumsum(is_kept) - 1)[triplets[is_kept[triplets].all(axis=1)]]
    model = mtml.SharedSubspace(loss="triplet")
    dropped = clone(model).fit(X, triplets=triplets, sample_weight=is_kept)
    assert_array_equal(
        dropped.transform(X), model.fit(X[is_kept], triplets=renumbered).transform(X)
    )


def test_a_loss_that_knows_no_weights_sees_every_copy_and_refuses_them():
    class Mine(mtml.losses.Contrastive):
        def evaluate(self, distances, similar):
            assert isinstance(similar, bool)
            return super().evaluate(distances, similar)

    model = mtml.SharedSubspace(loss=Mine())
    assert recall_at_k(outputs(model, COPIES), Y) > 0.5
    with pytest.raises(ValueError, match="takes_weights"):
        fitted(model, sample_weight=COUNTS)


@pytest.mark.parametrize("neighbors", ["own", "pooled"])
@pytest.mark.parametrize("metric", [None, mtml.MultiTaskLMCA(), PerTask(PCA(3))])
@pytest.mark.parametrize("keyed", [False, True])
def test_weighted_voters_act_as_copies_and_keep_their_row_numbers(
    metric, neighbors, keyed, tmp_path
):
    model = mtml.MultiTaskKNN(metric, 5, neighbors=neighbors)
    weighted = fitted(model, sample_weight=COUNTS)
    if keyed:
        weighted.fit(by_task(X, TASK), by_task(Y, TASK), sample_weight=by_task(COUNTS, TASK))
    mtml.save(weighted, tmp_path / "model.npz")
    weighted = mtml.load(tmp_path / "model.npz")
    assert_allclose(
        *(m.predict_proba(X + 0.3, task=TASK) for m in (weighted, fitted(model, COPIES)))
    )
    kept = np.flatnonzero(COUNTS)
    nearest = weighted.kneighbors(X[kept], 1, False, task=TASK[kept]).ravel()
    assert_array_equal(nearest, kept % 24 if keyed and neighbors == "own" else kept)


def test_weights_below_one_weight_the_vote():
    model = mtml.MultiTaskKNN().fit(
        [[0], [1], [2], [9]], list("abbc"), sample_weight=[0.6, 0.1, 0.1, 1]
    )
    assert_allclose(model.predict_proba([[2]]), [[0.75, 0.25, 0]])


def test_a_task_column_splits_the_weights_of_the_tasks_that_it_adds():
    table = np.column_stack([TASK, X])
    steps = make_pipeline(mtml.MultiTaskLMCA(), mtml.MultiTaskKNN())
    weighted, copied = (mtml.TaskColumn(steps, 0).fit(table, Y) for _ in range(2))
    table[:, 0] += 2
    weighted.add_task(table, Y, sample_weight=COUNTS)
    copied.add_task(table[COPIES], Y[COPIES])
    assert_allclose(weighted.predict_proba(table), copied.predict_proba(table))
    kept = np.flatnonzero(COUNTS)
    assert_array_equal(weighted.kneighbors(table[kept])[1][:, 0], 48 + kept)


def test_a_metric_without_weights_is_bagged_on_copies_and_warns_of_fractions():
    model = mtml.MultiTaskKNN(PCA(5))
    assert BaggingClassifier(model, random_state=0).fit(X, Y).score(X, Y) > 0.6
    with pytest.warns(UserWarning, match="PCA takes no sample_weight"):
        model.fit(X, Y, sample_weight=COUNTS / 2)
