"""Infers each task's labels on the aligned rows, from what its partners see in the same objects.

Each task classifies the rows with its own labels. How one task's classes bear on another's is
measured on those rows, never read from the label values, so label sets need not correspond.
The labels are then smoothed over the rows' nearest neighbours in all the related tasks together.
A task whose predictions are independent of all its partners' gets nothing.
"""

from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
from scipy import sparse, special, stats
from sklearn.preprocessing import normalize

from .._search.neighbors import nearest_in_groups
from .._types import Array, Matrix
from .scatter import Scatter, prior_factor, whitening
from .strength import relative

# The constants in this file were set by hand, judged by `bench.transfer --tune`.
ROUNDS = 2
SHRINKAGE = 0.4
LABEL_WEIGHT = 3.0  # of a given label, against an inferred one
SCORE_DEVIATION = (
    2.0  # class scores are scaled to this deviation, as few labels make them overconfident
)
SHARPENING = 3  # two noisy classifiers blur the table of their agreement
SIGNIFICANCE = 1e-3
GRAPH_NEIGHBORS = 10
GRAPH_RANK = 40
GRAPH_SHARE = 0.7  # of a row's label that comes from its neighbours
GRAPH_STEPS = 10
GRAPH_SHARPENING = 6  # smoothing blurs the labels too

Key = tuple[int, int]  # a group of aligned rows, and a task in it


def _probabilities(X: Array, classifier: Array) -> Array:
    scores = X @ classifier[:-1] + classifier[-1]
    return special.softmax(SCORE_DEVIATION * scores / (scores.std(axis=1).mean() or 1), axis=1)


def _are_related(P: Array, other: Array) -> bool:
    """Pearson's test that two tasks' predictions are not independent."""
    table = stats.contingency.crosstab(P.argmax(axis=1), other.argmax(axis=1)).count
    return bool(stats.chi2_contingency(table, correction=False).pvalue < SIGNIFICANCE)


def _evidence(partner: Array, own: Array) -> Array:
    """Log-odds for the own task's classes, given the partner's probabilities."""
    joint = partner.T @ own / len(own) + 1e-30
    lift = (joint / np.outer(joint.sum(axis=1), joint.sum(axis=0))) ** SHARPENING
    return np.log(partner @ (lift / (joint.sum(axis=1) @ lift)) + 1e-9)


def _neighbour_graph(Z: Array, n_threads: int) -> Matrix:
    """The matrix, (n_samples, n_samples), that averages over each row's neighbours in Z."""
    n_samples = len(Z)
    k = min(GRAPH_NEIGHBORS, n_samples - 1)
    _, nearest = nearest_in_groups(Z, np.arange(n_samples), np.array([0, n_samples]), k, n_threads)
    pairs = (np.repeat(np.arange(n_samples), k), nearest.ravel())
    links = sparse.csr_array((np.ones(nearest.size), pairs), (n_samples, n_samples))
    return normalize(links + links.T, "l1")


def _smoothed(Q: Array, graph: Matrix) -> Array:
    smooth = Q
    for _ in range(GRAPH_STEPS):
        smooth = GRAPH_SHARE * (graph @ smooth) + (1 - GRAPH_SHARE) * Q
    return normalize(smooth**GRAPH_SHARPENING, "l1")


@dataclass
class Inference:
    """``aligned`` holds the features of each task in each group.

    ``labelled`` holds features and `one_hot` labels of tasks with two classes. ``classifiers``
    starts with those of tasks that are already fitted, and gains the rest. ``factors`` holds the
    factors of those tasks.
    """

    aligned: dict[Key, Array]
    labelled: dict[int, tuple[Array, Matrix]]
    classifiers: dict[int, Array]
    factors: dict[int, Array]
    strengths: dict[int, float | None]
    n_threads: int
    soft_labels: dict[Key, Array] = field(default_factory=dict)

    def parts(self, task: int) -> list[tuple[Array, Array]]:
        """A task's rows that have given or inferred labels, with their class weights.

        The rows are (n_samples, n_features), and the weights (n_samples, n_classes).
        """
        parts = [(self.aligned[key], Q) for key, Q in self.soft_labels.items() if key[1] == task]
        if task in self.labelled:
            X, Q = self.labelled[task]
            parts.append((X, LABEL_WEIGHT * Q))
        return parts

    def run(self, learners: list[int]) -> None:
        """Fill ``soft_labels`` for those of ``learners`` that have a related partner."""
        P = self._predict()
        links = [
            (key, other)
            for key, other in permutations(P, 2)
            if key[0] == other[0] and key[1] in self.labelled and _are_related(P[key], P[other])
        ]
        for _ in range(ROUNDS):
            scores = {key: np.log(P[key] + 1e-9) for key, _ in links}
            for key, other in links:
                scores[key] += self._partner_weight(key[1], other[1]) * _evidence(P[other], P[key])
            graphs = self._graphs({key for link in links for key in link})
            self.soft_labels = {
                key: _smoothed(special.softmax(log_odds, axis=1), graphs[key[0]])
                for key, log_odds in scores.items()
            }
            P = self._predict()
        teachers = P | self.soft_labels
        for task in set(learners) - set(self.labelled):
            self._borrow(task, teachers)

    def _partner_weight(self, task: int, partner: int) -> float:
        """The weight of a partner's evidence for a task: 1, unless it is the weaker."""
        return min(1, relative(self.strengths[partner], self.strengths[task]))

    def _graphs(self, related: set[Key]) -> dict[int, Matrix]:
        """For each group, the neighbours of its rows under the related tasks' metrics together."""
        embedded: dict[int, list[Array]] = {}
        for group, task in sorted(related):
            X = self.aligned[group, task]
            Z = X @ (self.factors[task] if task in self.factors else self._factor(task, X))
            weight = min(self._partner_weight(other, task) for g, other in related if g == group)
            Z *= np.sqrt(weight / (Z.var(axis=0).sum() or 1))
            embedded.setdefault(group, []).append(Z)
        return {g: _neighbour_graph(np.hstack(Z), self.n_threads) for g, Z in embedded.items()}

    def _factor(self, task: int, X: Array) -> Array:
        scatter = Scatter.of(self.parts(task), SHRINKAGE)
        total = np.atleast_2d(np.cov(X.T, bias=True))
        W = whitening(scatter.within, total)
        rank = max(GRAPH_RANK, len(scatter.means))
        between = W @ scatter.between() @ W
        return W @ prior_factor(between, W @ total @ W, min(rank, len(W)), scatter.n_samples)

    def _predict(self) -> dict[Key, Array]:
        for task in self.labelled:
            self.classifiers[task] = Scatter.of(self.parts(task), SHRINKAGE).classifier()
        return {
            key: _probabilities(X, self.classifiers[key[1]])
            for key, X in self.aligned.items()
            if key[1] in self.classifiers
        }

    def _borrow(self, task: int, teachers: dict[Key, Array]) -> None:
        """Give a task without labels those of a partner, if its own features can predict them."""
        for (group, _), Q in sorted(teachers.items(), key=lambda item: -item[1].size):
            X = self.aligned.get((group, task))
            if X is not None and len(X) > 1:
                classifier = Scatter.of([(X[::2], Q[::2])], SHRINKAGE).classifier()
                if _are_related(_probabilities(X[1::2], classifier), Q[1::2]):
                    self.soft_labels[group, task] = Q
                    return
