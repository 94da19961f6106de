"""The default for many rows: samples that double while held-out neighbours improve."""

from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

import mtml
from mtml._base.landmarks import Landmarks
from mtml._data.supervision import Supervision
from mtml._fit import fit, held_out, samples
from mtml._fit.shard import Shard
from mtml._fit.training import TrainingTask
from mtml.losses import Loss
from mtml.losses._lmca import LargeMargin
from mtml.losses._mlkr import KernelRegression
from mtml.losses._nca import NeighbourhoodComponents
from mtml.losses._pairs import FromPairs
from mtml.losses._sampling import Sampling

LOSS = LargeMargin(0.5)
LEARNERS = [
    mtml.LMNN(n_components=2),
    mtml.NCA(2),
    mtml.MultiTaskLMCA(2, n_refreshes=1),
    mtml.MultiTaskNCA(2),
    mtml.MultiTaskLMNN(),
    mtml.MultiTaskDiagonal(),
    mtml.SharedSubspace(2, loss="mlkr"),
]


def rows(n_samples, seed=0):
    """Two narrow columns of six decide the class."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, 6))
    y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)
    return X * [1, 1, 2, 2, 2, 2], y


X, Y = rows(3000)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(samples, "LEAST_TASK_ROWS", 50)
    for loss in (Loss, NeighbourhoodComponents, KernelRegression, FromPairs):
        monkeypatch.setattr(loss, "sample_rows", 200)
        monkeypatch.setattr(loss, "batch_rows", 500)


def always(monkeypatch, improves):
    monkeypatch.setattr(fit, "has_improved", lambda *arguments: improves)


def sizes(model):
    return np.unique(model.history_["n_samples"]).tolist()


def accuracy(transform):
    X_test, y_test = rows(1000, seed=1)
    return KNeighborsClassifier(3).fit(transform(X), Y).score(transform(X_test), y_test)


@pytest.mark.parametrize("model", LEARNERS, ids=repr)
def test_a_fit_on_samples_is_about_as_good_as_the_exact_one(model):
    model = clone(model).fit(X, Y)
    assert sizes(model)[:2] == [200, 400]
    assert model.status_ == "converged"
    assert len(model.history_["n_samples"]) == model.n_iter_ + 1
    exact = clone(model).set_params(solver="lbfgs").fit(X[:800], Y[:800])
    assert accuracy(model.transform) > accuracy(exact.transform) - 0.03


def test_samples_double_while_they_help_up_to_all_rows(monkeypatch):
    always(monkeypatch, False)
    assert sizes(mtml.LMNN().fit(X, Y)) == [200, 400]
    always(monkeypatch, True)
    model = mtml.LMNN().fit(X, Y)
    assert sizes(model) == [200, 400, 800, 1600, 3000]
    assert model.alpha_ == mtml.LMNN(solver="lbfgs", tol=1).fit(X, Y).alpha_
    monkeypatch.setattr(samples, "AMPLE_ROWS", 400)
    assert sizes(mtml.LMNN().fit(X, Y)) == [200, 400, 800]  # 16 for each of 36 parameters


def test_each_larger_sample_takes_its_targets_from_the_map_so_far(monkeypatch):
    always(monkeypatch, False)
    calls, retargeted = [], Shard.retargeted

    def watched(shard, maps):
        calls.append((len(shard.targets), maps.shared.ravel()))
        return retargeted(shard, maps)

    monkeypatch.setattr(Shard, "retargeted", watched)
    steps = []
    model = mtml.LMNN(callback=lambda step: steps.append(step.parameters)).fit(X, Y)
    [(n_samples, L)] = calls
    assert n_samples == 400
    assert_array_equal(L, steps[np.count_nonzero(model.history_["n_samples"] == 200) - 2])


@pytest.mark.parametrize("loss", ["lmca", "mlkr"])
def test_held_out_rows_tell_a_better_map_from_a_worse(loss, monkeypatch):
    verdicts = []

    def judge(*arguments):
        *others, _, new = arguments
        plain = type(new)(np.eye(2, 6, 2), new.own)
        pairs = [(plain, new), (new, plain), (new, new)]
        verdicts.extend(held_out.has_improved(*others, *maps) for maps in pairs)

    monkeypatch.setattr(fit, "has_improved", judge)
    mtml.SharedSubspace(2, loss=loss, init="lda" if loss == "lmca" else np.eye(2, 6)).fit(X, Y)
    assert verdicts == [True, False, False]


@pytest.mark.parametrize(
    ("model", "n_samples"),
    [
        (mtml.LMNN(), 800),
        (mtml.LMNN(alpha=0), 900),
        (mtml.MultiTaskNCA(alpha=0), 900),
        (mtml.MultiTaskLMCA(tol=9e-6), 900),
        (mtml.MultiTaskLMNN.paper(), 900),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_small_published_and_precise_fits_are_exact(model, n_samples):
    given = X[:n_samples], Y[:n_samples]
    model = clone(model).set_params(max_iter=5).fit(*given)
    exact = clone(model).set_params(solver="lbfgs").fit(*given)
    assert "n_samples" not in model.history_
    assert_array_equal(model.transform(X), exact.transform(X))


def test_neither_the_order_nor_the_container_nor_the_threads_matter(rng, tmp_path):
    model = mtml.MultiTaskNCA(2, n_jobs=1)
    task = np.arange(len(X)) % 2
    expected = model.fit(X, Y, task=task).components_
    assert_array_equal(model.set_params(n_jobs=2).fit(X, Y, task=task).components_, expected)
    order = rng.permutation(len(X))
    assert_allclose(model.fit(X[order], Y[order], task=task[order]).components_, expected, 1e-4)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(model.fit(mapped, Y, task=task).components_, expected)
    model.fit(sparse.csr_array(X), Y, task=task)
    assert accuracy(lambda X: model.transform(X, task=0)) > 0.9


def test_small_tasks_and_those_with_tuples_stay_whole(monkeypatch):
    always(monkeypatch, False)
    task = np.repeat([0, 1, 2], [2700, 40, 260])
    pairs = {"pairs": [[2800, 2801], [2802, 2803]], "pair_labels": [1, -1]}
    model = mtml.SharedSubspace(2, loss="contrastive").fit(X, Y, task=task, **pairs)
    assert sizes(model) == [500, 700]


def test_a_kernel_makes_features_of_the_sample_alone(monkeypatch):
    always(monkeypatch, False)
    counts, call = [], Landmarks.__call__
    monkeypatch.setattr(
        Landmarks, "__call__", lambda self, X, n: counts.append(len(X)) or call(self, X, n)
    )
    mtml.MultiTaskLMCA(4, kernel="rbf", n_landmarks=30).fit(X, Y)
    assert counts == [200, 400]


def test_the_prior_fades_on_samples_but_not_for_a_task_that_is_added():
    model = mtml.MultiTaskLMCA(2).fit(X, Y, task=np.zeros(len(X), int))
    assert model.alpha_ == pytest.approx(20 * 6 / sizes(model)[-1])
    firm = clone(model).set_params(alpha=2.0)
    vars(firm).update({k: v for k, v in vars(model).items() if k != "alpha"})
    for each in (model, firm):
        each.add_task(X[:30], Y[:30], task=1)
    assert_array_equal(model.components_, firm.components_)


def draw(labels, weights=None, seed=0):
    index = np.arange(len(labels))
    none = np.empty((0, 2), int)
    known = Supervision(labels, none, none, np.empty((0, 3), int), weights=weights)
    task = TrainingTask(0, index, index, known, 1.0)
    return samples.Samples([task], [index.astype(np.uint64)], LOSS, seed)


def test_small_classes_are_drawn_whole_and_held_out_rows_are_unseen():
    drawn = draw(np.arange(5000) // 5)
    [sample] = drawn.of_size(500)
    assert_array_equal(np.bincount(sample.supervision.labels), [5] * 100)
    assert sample.supervision.weights is None
    assert sample.weight == 10
    later = drawn.held_out([sample])[0].rows
    assert_array_equal(np.append(sample.rows, later), drawn.of_size(1000)[0].rows)
    assert len(np.union1d(sample.rows, later)) == 1000
    assert (
        len(np.intersect1d(sample.rows, draw(np.arange(5000) // 5, seed=1).of_size(500)[0].rows))
        < 150
    )


def test_batches_keep_the_rows_of_a_small_class_together():
    classes = np.concatenate([np.zeros(1000, int), 1 + np.arange(3000) // 4])
    batches, _ = Sampling(500, 0, samples.MATES).batches(np.array([0, 4000]), classes)
    assert_array_equal(np.bincount(batches), [500] * 8)
    assert np.bincount(batches[:1000]).min() > 70
    assert np.count_nonzero(np.ptp(batches[1000:].reshape(-1, 4), axis=1)) < 8


def test_a_rare_class_is_drawn_early_and_keeps_its_share_of_the_weight():
    labels = (np.arange(100_000) < 100).astype(int)
    [sample] = draw(labels).of_size(2000)
    known = sample.supervision
    assert known.labels.sum() == 100
    assert np.average(known.labels, weights=known.weights) == pytest.approx(0.001, rel=0.05)


def test_heavy_rows_are_all_drawn_and_keep_their_share_of_the_weight():
    weights = np.where(np.arange(20_000) < 50, 400.0, 1)
    [sample] = draw(np.arange(20_000) % 2, weights / weights.mean()).of_size(1000)
    is_heavy = sample.rows < 50
    assert is_heavy.sum() == 50
    assert np.average(is_heavy, weights=sample.supervision.weights) == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("n_samples", [200, 800, "refresh"])
def test_a_checkpoint_resumes_on_its_sample(n_samples, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "has_improved", lambda _, held, *others: len(held[0].rows) < 800)
    whole = mtml.MultiTaskLMCA(2, n_refreshes=1, init="random").fit(X, Y)
    used = whole.history_["n_samples"]
    step = whole.n_iter_ - 1 if n_samples == "refresh" else np.argmax(used == n_samples) + 1

    def interrupt(record):
        if record.n_iter == step:
            raise KeyboardInterrupt

    model = clone(whole).set_params(checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    with suppress(KeyboardInterrupt):
        model.set_params(callback=interrupt).fit(X, Y)
    with pytest.raises(ValueError, match="fitted on samples"):
        clone(model).set_params(solver="lbfgs").fit(X, Y)
    seen = []
    model.set_params(callback=lambda record: seen.append(record.n_iter)).fit(X, Y)
    assert seen[0] == step
    assert sizes(model) == sizes(whole) == [200, 400, 800]
    assert_allclose(
        model.history_["objective"][: step + 2], whole.history_["objective"][: step + 2]
    )
    assert model.history_["objective"][-1] == pytest.approx(whole.history_["objective"][-1], 0.01)


def test_a_checkpoint_of_an_exact_fit_resumes_as_one(tmp_path):
    def interrupt(record):
        raise KeyboardInterrupt

    model = mtml.MultiTaskLMCA(2, checkpoint=tmp_path / "fit.npz", checkpoint_seconds=0)
    with suppress(KeyboardInterrupt):
        clone(model).set_params(solver="lbfgs", callback=interrupt).fit(X, Y)
    assert "n_samples" not in model.fit(X, Y).history_


def test_the_callback_and_max_iter_end_the_whole_fit():
    model = mtml.LMNN(callback=lambda record: record.n_iter == 2).fit(X, Y)
    assert (model.status_, model.n_iter_, sizes(model)) == ("stopped", 2, [200])
    with pytest.warns(UserWarning, match="max_iter=2"):
        assert mtml.LMNN(max_iter=2).fit(X, Y).n_iter_ == 2
