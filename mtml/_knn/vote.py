"""Counting the votes of each query's nearest rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._types import Array


@dataclass(frozen=True)
class Tally:
    """Both are (n_queries, k), nearest voter first."""

    ballots: Array  # each voter's class
    shares: Array  # of the whole vote, that went to that class

    @classmethod
    def of(cls, ballots: Array, weights: Array, n_votes: int, n_classes: int) -> Self:
        """``weights`` is (n_queries, k) too. A place without a voter has a weight of zero."""
        # The nearest rows use up the votes, as their copies would.
        spent = np.minimum(np.cumsum(np.minimum(weights, n_votes), axis=1), n_votes)
        cast = spent.copy()
        cast[:, 1:] -= spent[:, :-1]
        keys = np.arange(len(ballots))[:, None] * n_classes + ballots
        # Most queries meet few of the classes, so only those that occur get a counter.
        counters = np.searchsorted(np.sort(keys, axis=None), keys)
        support = np.bincount(counters.ravel(), cast.ravel())[counters]
        return cls(ballots, support / cast.sum(axis=1, keepdims=True))

    def winners(self) -> Array:
        """A tie goes to the nearest of the tied classes. The result is (n_queries,)."""
        return self.ballots[np.arange(len(self.ballots)), self.shares.argmax(axis=1)]

    def probabilities(self, n_classes: int) -> Array:
        """(n_queries, n_classes), with the winner of a tie raised by one rounding step."""
        table = np.zeros((len(self.ballots), n_classes))
        np.put_along_axis(table, self.ballots, self.shares, axis=1)
        winners = self.winners()
        tied = np.flatnonzero(table.argmax(axis=1) != winners)
        table[tied, winners[tied]] = np.nextafter(table[tied, winners[tied]], 1)
        return table
