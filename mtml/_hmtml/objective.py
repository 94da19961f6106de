"""HMTML's objective (Luo, Wen and Tao 2016), in the factors U_m, each of shape (d_m, r):

    Σ_m [ Ψ_m(U_m) + γ_m |U_m|₁ + ridge_m |U_m - A_m|² ]  +  Σ_couplings weight |C - G|²

C is the mean tensor of some aligned rows and G = Σ_q u_1q ⊗ … ⊗ u_Mq. The paper has one coupling
and no ridge. With H_m the element-wise product of the other factors' Gram matrices, and J_m as in
`moments`, |C - G|² is <U_m, U_m H_m - 2 J_m> plus the constant |C|², which is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._types import Array
from .hinge import LabelHinge, ListedHinge
from .moments import Moment, product_without


@dataclass
class OwnTerms:
    """The terms of one task alone, smoothed by ``sigma``."""

    hinges: list[tuple[float, LabelHinge | ListedHinge]]
    gamma_m: float
    sigma: float
    ridge: float
    prior: Array
    _last: tuple[Array, Array, list[Array]] = field(init=False)

    def value(self, U: Array, smoothed: bool = True) -> float:
        """The terms at the factor U, of shape (n_features, rank)."""
        sigma = self.sigma * smoothed
        value = 0.0
        slopes = []
        for weight, hinge in self.hinges:
            loss, slope = hinge(hinge.rows.project(U.T), sigma)
            value += weight * loss
            slopes.append(slope)
        # Huber's function is c (u - c/2) / σ, with c the entry u clipped to ±σ.
        clipped = np.clip(U, -self.sigma, self.sigma)
        if smoothed:
            value += self.gamma_m * (np.vdot(clipped, U) - np.vdot(clipped, clipped) / 2) / sigma
        else:
            value += self.gamma_m * np.abs(U).sum()
        if self.ridge:
            value += self.ridge * np.sum((U - self.prior) ** 2)
        self._last = U, clipped, slopes
        return float(value)

    def gradient(self) -> Array:
        """The gradient at the factor last given to `value`."""
        U, clipped, slopes = self._last
        gradient = self.gamma_m / self.sigma * clipped
        for (weight, hinge), slope in zip(self.hinges, slopes, strict=True):
            gradient += hinge.rows.back_project(weight * slope).T
        return gradient + 2 * self.ridge * (U - self.prior) if self.ridge else gradient


@dataclass(frozen=True)
class Coupling:
    """One tensor term. It sees the factor of each of ``tasks`` times that task's scale."""

    tasks: tuple[int, ...]
    scales: tuple[float, ...]
    weight: float
    moment: Moment

    def quadratics(
        self, factors: Sequence[Array], wanted: Sequence[int]
    ) -> list[tuple[Array, Array]]:
        """For each wanted task, the H and J that make the term <U, U H - 2 J> in its factor.

        H is (rank, rank), and J (n_features, rank).
        """
        scaled = [scale * factors[t] for t, scale in zip(self.tasks, self.scales, strict=True)]
        grams = [U.T @ U for U in scaled]
        modes = [self.tasks.index(t) for t in wanted]
        return [
            (
                self.weight * self.scales[m] ** 2 * product_without(grams, m),
                self.weight * self.scales[m] * J,
            )
            for m, J in zip(modes, self.moment.products(scaled, modes), strict=True)
        ]


def _quadratic(U: Array, H: Array, J: Array) -> tuple[float, Array]:
    """<U, U H - 2 J>, and half its gradient."""
    half = U @ H - J
    return float(np.vdot(U, half) - np.vdot(U, J)), half


@dataclass
class Block:
    """The objective in one task's factor, less what does not depend on it."""

    own: OwnTerms
    H: Array
    J: Array
    _half: Array = field(init=False)

    def value(self, U: Array) -> float:
        value, self._half = _quadratic(U, self.H, self.J)
        return value + self.own.value(U)

    def gradient(self) -> Array:
        return self.own.gradient() + 2 * self._half


@dataclass
class HMTMLObjective:
    """The tasks in ``own`` are free; the others keep their entry of ``factors``.

    ``offset`` stands in for the constants left out, to keep the value away from zero.
    """

    own: dict[int, OwnTerms]
    couplings: list[Coupling]
    factors: list[Array]
    offset: float = 0.0

    def pack(self, factors: Sequence[Array] | dict[int, Array]) -> Array:
        """The free tasks' factors, each (n_features, rank), as one vector."""
        return np.concatenate([factors[t].ravel() for t in self.own])

    def unpack(self, x: Array) -> list[Array]:
        """Every task's factor, from a vector of shape (n_parameters,)."""
        factors = list(self.factors)
        first = 0
        for t in self.own:
            factors[t] = x[first : first + factors[t].size].reshape(factors[t].shape)
            first += factors[t].size
        return factors

    def __call__(self, x: Array) -> tuple[float, Array]:
        """The value at x, of shape (n_parameters,), and its gradient."""
        factors = self.unpack(x)
        value = self.offset + sum(terms.value(factors[t]) for t, terms in self.own.items())
        gradients = {t: terms.gradient() for t, terms in self.own.items()}
        for coupling in self.couplings:
            free = [t for t in coupling.tasks if t in self.own]
            for t, (H, J) in zip(free, coupling.quadratics(factors, free), strict=True):
                term, half = _quadratic(factors[t], H, J)
                gradients[t] += 2 * half
            value += term
        return value, self.pack(gradients)

    def block(self, task: int, factors: Sequence[Array]) -> Block:
        """One pass over the aligned rows serves every step on this task's factor."""
        rank = factors[task].shape[1]
        H = np.zeros((rank, rank))
        J = np.zeros_like(factors[task])
        for coupling in self.couplings:
            if task in coupling.tasks:
                [(more_H, more_J)] = coupling.quadratics(factors, [task])
                H = H + more_H
                J = J + more_J
        return Block(self.own[task], H, J)

    def smoothing_gap(self, factors: Sequence[Array]) -> float:
        """The unsmoothed objective less the smoothed one."""
        own = self.own.items()
        return sum(terms.value(factors[t], False) - terms.value(factors[t]) for t, terms in own)

    def value_without(self, task: int, factors: Sequence[Array]) -> float:
        """What `block` leaves out."""
        value = self.offset + sum(
            terms.value(factors[t]) for t, terms in self.own.items() if t != task
        )
        for coupling in self.couplings:
            if task not in coupling.tasks:
                t = coupling.tasks[0]
                value += _quadratic(factors[t], *coupling.quadratics(factors, [t])[0])[0]
        return value
