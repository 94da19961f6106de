"""HMTML's parameters, checked."""

from dataclasses import dataclass
from typing import Any

from .._validation.parameters import check_choice, check_integer, check_number
from .hinge import HingeSettings

_FLAGS = (
    "nonnegative", "standardize", "whiten", "balanced", "per_pair_width", "pairwise_moments",
    "normalize_tensor", "aligned_space",
)  # fmt: skip


@dataclass(frozen=True)
class Settings:
    gamma: float
    gamma_m: float
    sigma: float
    alpha: float
    inferred_weight: float
    max_features: int | None
    nonnegative: bool
    standardize: bool
    whiten: bool
    pairwise_moments: bool
    normalize_tensor: bool
    aligned_space: bool
    hinge: HingeSettings
    solver: str
    tol: float
    inner_tol: float

    @classmethod
    def checked(cls, params: dict[str, Any]) -> "Settings":
        for name in _FLAGS:
            check_choice(name, params[name], (True, False))
        check_choice("solver", params["solver"], ("lbfgs", "projected"))
        if params["nonnegative"] and params["solver"] != "projected":
            raise ValueError("nonnegative=True needs solver='projected'.")
        numbers = ("gamma", "gamma_m", "alpha", "inferred_weight", "tol", "inner_tol")
        values: dict[str, Any] = {name: params[name] for name in (*_FLAGS, "solver")}
        values |= {name: check_number(name, params[name]) for name in numbers}
        for name in ("max_features", "max_pairs"):
            values[name] = None if params[name] is None else check_integer(name, params[name], 1)
        hinge = HingeSettings(
            check_number("margin", params["margin"], high=1),
            *(values.pop(name) for name in ("balanced", "per_pair_width", "max_pairs")),
        )
        return cls(
            sigma=check_number("sigma", params["sigma"], positive=True), hinge=hinge, **values
        )

    @property
    def changes_features(self) -> bool:
        return self.standardize or self.whiten or self.max_features is not None

    @property
    def needs_square_matrices(self) -> bool:
        """Whether anything of size features x features is formed."""
        statistics = (self.alpha, self.inferred_weight, self.normalize_tensor, self.aligned_space)
        return self.changes_features or any(statistics)
