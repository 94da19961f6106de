import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles

from mtml import NCA, MultiTaskLMCA, MultiTaskNCA, SharedSubspace
from mtml.baselines import PerTask
from mtml.datasets import make_ellipses
from mtml.metrics import recall_at_k
from tests.samples import by_task, related_tasks

X, Y, TASK = related_tasks(n_features=12)
X_TEST = related_tasks(n_features=12, seed=1)[0]


def purity(embed):
    return np.mean([recall_at_k(embed(X_TEST[t == TASK], t), Y[t == TASK]) for t in range(3)])


def tuples(rng):
    """Triplets inside each task, and the pairs that they imply."""
    rows = rng.integers(40, size=(3000, 3)) + 40 * rng.integers(3, size=(3000, 1))
    rows = rows[(Y[rows[:, 0]] == Y[rows[:, 1]]) & (Y[rows[:, 0]] != Y[rows[:, 2]])]
    return rows, np.vstack([rows[:, :2], rows[:, ::2]]), np.repeat([1, -1], len(rows))


@pytest.mark.parametrize("loss", ["contrastive", "triplet"])
@pytest.mark.parametrize("kind", ["labels", "pairs", "triplets"])
def test_each_kind_of_supervision_finds_the_planted_features(loss, kind, rng):
    triplets, pairs, signs = tuples(rng)
    supervision = {
        "labels": {"y": Y},
        "pairs": {"pairs": pairs, "pair_labels": signs},
        "triplets": {"triplets": triplets},
    }
    model = SharedSubspace(loss=loss).fit(X, task=TASK, **supervision[kind])
    assert purity(model.transform) > purity(lambda rows, task: rows) + 0.15


def test_each_task_may_have_its_own_kind_of_supervision(rng):
    triplets = tuples(rng)[0]
    model = SharedSubspace(loss="triplet").fit(
        by_task(X, TASK), {1: Y[:40], 2: Y[:40]}, triplets={0: triplets[triplets[:, 0] < 40]}
    )
    assert purity(model.transform) > 0.8
    assert not np.array_equal(model.components_[0], model.shared_components_)


def test_multi_task_lmca_is_a_case_of_the_framework():
    assert_array_equal(
        SharedSubspace().fit_transform(X, Y, task=TASK),
        MultiTaskLMCA().fit_transform(X, Y, task=TASK),
    )


def test_nca_finds_the_planted_features():
    assert purity(MultiTaskNCA().fit(X, Y, task=TASK).transform) > 0.85
    assert purity(PerTask(NCA(2)).fit(X, Y, task=TASK).transform) > 0.7


def test_nca_calls_back_as_scikit_learn_does():
    seen = []
    model = NCA(2, callback=lambda L, n_iter: seen.append((L.copy(), n_iter))).fit(X[:40], Y[:40])
    assert seen[-1][1] == model.n_iter_
    assert_array_equal(seen[-1][0], model.components_.ravel())


def test_refreshed_targets_are_nearer_and_the_history_goes_on():
    once, again = (MultiTaskLMCA(n_refreshes=n).fit(X, Y, task=TASK) for n in (0, 2))
    assert_allclose(again.history_["objective"][: once.n_iter_], once.history_["objective"][:-1])
    assert again.history_["objective"][-1] < 0.97 * once.history_["objective"][-1]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_sharing_recovers_the_plane_of_the_ellipses_more_closely():
    shared, alone = [], []
    for seed in range(5):
        data, model = make_ellipses(random_state=seed), MultiTaskLMCA.paper(n_components=2)
        separate = PerTask(model).fit(data.X, data.y, task=data.task).estimators_
        alone += [subspace_angles(m.shared_basis_.T, data.plane.T)[0] for m in separate]
        basis = model.fit(data.X, data.y, task=data.task).shared_basis_
        shared.append(subspace_angles(basis.T, data.plane.T)[0])
    assert np.mean(shared) < np.mean(alone) / 2


class Faulty:
    def __init__(self, pairs, slopes):
        self.pairs, self.slopes = pairs, slopes

    def blocks(self, task):
        yield self.pairs, None

    def evaluate(self, distances, extra):
        return distances.sum(), self.slopes


@pytest.mark.parametrize(
    ("model", "supervision", "message"),
    [
        (SharedSubspace(loss=Faulty([[0, 40]], [1])), {}, "from 0 to 39"),
        (SharedSubspace(loss=Faulty([[0, 1]], [1, 1])), {}, r"array of shape \(1,\)"),
        (SharedSubspace(loss=Faulty([[0, 1]], [np.nan])), {}, "not finite"),
        (SharedSubspace(loss=len), {}, "PairLoss"),
        (MultiTaskLMCA(), {"triplets": [[0, 3, 1]]}, "labels only"),
        (SharedSubspace(loss="triplet"), {"triplets": [[0, 3, 41]]}, "different tasks"),
        (SharedSubspace(loss="triplet"), {"triplets": [[0, 3, -1]]}, "out of range"),
    ],
)
def test_faulty_losses_and_tuples_are_named(model, supervision, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, task=TASK, **supervision)
