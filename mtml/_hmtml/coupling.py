"""Builds the tensor terms, and puts them on a scale that does not depend on the data."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import linalg, sparse, special
from sklearn.utils.extmath import row_norms

from .._kernels import tensor
from .._types import Array, Matrix
from .moments import Moment, cheaper_moment
from .objective import Coupling
from .view import View, dense_sample, features

# Evaluations in a typical fit, for choosing the form of a moment.
EXPECTED_CALLS = 50
# Past this many tasks, the pairwise moments no longer say how large the joint one is.
HIGHEST_ORDER = 3


@dataclass(frozen=True)
class Group:
    """The features of some aligned rows, by task, all in one precision."""

    views: dict[int, Matrix]
    n_threads: int

    @staticmethod
    def of(rows: dict[int, Matrix], views: dict[int, View], n_threads: int) -> "Group":
        """From each task's raw rows, of shape (n_samples, n_columns)."""
        found = {
            t: features(X, views[t].centre, views[t].basis, n_threads) for t, X in rows.items()
        }
        dtype = np.result_type(*(X.dtype for X in found.values()))
        return Group({t: X.astype(dtype, copy=False) for t, X in found.items()}, n_threads)

    def moment(self, tasks: tuple[int, ...], rank: int) -> Moment:
        return cheaper_moment([self.views[t] for t in tasks], rank, EXPECTED_CALLS, self.n_threads)

    @cached_property
    def powers(self) -> dict[int, float]:
        """The mean squared length of each task's rows."""
        return {t: row_norms(X, squared=True).mean(dtype=float) for t, X in self.views.items()}

    @property
    def n_samples(self) -> int:
        return next(iter(self.views.values())).shape[0]

    @cached_property
    def cross(self) -> dict[tuple[int, int], Array]:
        """The mean of x_a x_b' for each pair of tasks, in both orders.

        Each is (n_features of a, n_features of b).
        """
        result = {}
        for a, b in combinations(self.views, 2):
            pair = [self.views[a], self.views[b]]
            if any(map(sparse.issparse, pair)):
                total = sparse.csr_array(pair[0].T @ pair[1]).toarray()
            else:
                total = tensor.moment(pair, self.n_threads)
            result[a, b] = total / self.n_samples
            result[b, a] = total.T / self.n_samples
        return result

    def inverse_bound(self) -> float:
        """One over a bound on the squared norm of the joint moment; 0 if that is out of range."""
        with np.errstate(divide="ignore"):
            logs = np.log([row_norms(dense_sample(X)) for X in self.views.values()]).sum(axis=0)
        log_bound = 2 * (special.logsumexp(logs) - np.log(len(logs)))
        return float(np.exp(-log_bound)) if abs(log_bound) < 200 else 0.0

    def signal_share(self, tasks: tuple[int, ...]) -> float:
        """How much of the pairwise moments is more than unaligned rows would show by chance."""
        pairs = list(combinations(tasks, 2))
        chance = sum(self.powers[a] * self.powers[b] for a, b in pairs) / self.n_samples
        found = sum(np.sum(self.cross[pair] ** 2) for pair in pairs)
        return float(1 - chance / found) if found > chance else 0.0


def line_up(factors: list[Array], free: list[int], groups: list[Group]) -> None:
    """Rotate free factors, which leaves their metrics alone, so that columns correspond.

    Each is (n_features, rank), and is replaced in the list.
    """
    placed = set(range(len(factors))) - set(free)
    waiting = list(free)
    while waiting:
        links = [(a, b, C) for g in groups for (a, b), C in g.cross.items() if b in placed]
        task = next((a for a, _, _ in links if a in waiting), waiting[0])
        pulls = [factors[task].T @ C @ factors[b] for a, b, C in links if a == task]
        if pulls:
            factors[task] = factors[task] @ linalg.polar(sum(pulls))[0]
        placed.add(task)
        waiting.remove(task)


def shared_energy(task: int, groups: list[Group], rank: int) -> float:
    """The mean squared size of what ``rank`` can explain of a task's pairwise moments."""
    moments = [C for group in groups for (a, _), C in group.cross.items() if a == task]
    return float(np.mean([np.sum(linalg.svdvals(C)[:rank] ** 2) for C in moments] or 0))


def build_couplings(
    groups: list[Group],
    free: list[int],
    scales: list[float],
    energies: list[float] | None,
    pairwise: bool,
    rank: int,
) -> tuple[list[Coupling], float]:
    """The terms at γ = 1, and about how far they can fall. ``energies`` normalises them."""
    couplings = []
    depth = 0.0
    n_samples = sum(group.n_samples for group in groups)
    for group in groups:
        # Beside the pairs, a moment of higher order is all noise, and costs the most.
        has_whole = not pairwise or len(group.views) <= HIGHEST_ORDER
        subsets = {tuple(group.views): 1.0} if has_whole else {}
        if pairwise and len(group.views) > 2:
            subsets |= dict.fromkeys(combinations(group.views, 2), 2 / (len(group.views) - 1))
        for tasks, weight in subsets.items():
            weight *= group.n_samples / n_samples * bool(set(tasks) & set(free))
            if energies is not None:
                weight *= group.signal_share(tasks)
                depth += weight
                if len(tasks) <= HIGHEST_ORDER:
                    weight /= np.prod([energies[t] ** 0.5 for t in tasks]) or np.inf
                else:
                    weight *= group.inverse_bound()
            if weight > 0:
                moment = group.moment(tasks, rank)
                couplings.append(Coupling(tasks, tuple(scales[t] for t in tasks), weight, moment))
    return couplings, depth
