"""HMTML's parameters, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._validation.parameters import check_choice, check_integer, check_number
from .hinge import HingeSettings

_FLAGS = (
    "nonnegative", "standardize", "whiten", "balanced", "per_pair_width", "pairwise_moments",
    "normalize_tensor", "aligned_space",
)  # fmt: skip

# max_features="auto". Set by hand, judged by `bench.lift --tune`.
LEAST_FEATURES = 100
FEATURES_PER_CLASS = 5
MOST_FEATURES = 400


@dataclass(frozen=True)
class Settings:
    n_components: int | str | None
    init: str | Mapping[Any, Any]
    gamma: float
    gamma_m: float
    sigma: float
    alpha: float
    inferred_weight: float
    max_features: int | None
    sizes_follow_classes: bool  # max_features was "auto", and `for_classes` settles it
    nonnegative: bool
    standardize: bool
    whiten: bool
    pairwise_moments: bool
    normalize_tensor: bool
    aligned_space: bool
    hinge: HingeSettings
    solver: str
    inner_tol: float

    @classmethod
    def checked(cls, params: dict[str, Any]) -> "Settings":
        for name in _FLAGS:
            check_choice(name, params[name], (True, False))
        check_choice("solver", params["solver"], ("lbfgs", "projected"))
        if params["nonnegative"] and params["solver"] != "projected":
            raise ValueError("nonnegative=True needs solver='projected'.")
        if not isinstance(params["init"], Mapping):
            check_choice("init (unless a dict)", params["init"], ("auto", "random"))
        rank = params["n_components"]
        if rank is not None and rank != "auto":
            rank = check_integer("n_components (unless 'auto' or None)", rank, 1)
        numbers = ("gamma", "gamma_m", "alpha", "inferred_weight", "inner_tol")
        values: dict[str, Any] = {name: params[name] for name in (*_FLAGS, "solver", "init")}
        values |= {name: check_number(name, params[name]) for name in numbers}
        values["sizes_follow_classes"] = params["max_features"] == "auto"
        if values["sizes_follow_classes"]:
            params = params | {"max_features": LEAST_FEATURES}
        for name in ("max_features", "max_pairs"):
            values[name] = None if params[name] is None else check_integer(name, params[name], 1)
        hinge = HingeSettings(
            check_number("margin", params["margin"], high=1),
            *(values.pop(name) for name in ("balanced", "per_pair_width", "max_pairs")),
        )
        sigma = check_number("sigma", params["sigma"], positive=True)
        settings = cls(n_components=rank, sigma=sigma, hinge=hinge, **values)
        if settings.init == "auto" and not settings.needs_square_matrices:
            raise ValueError("With every departure from the paper off, pass init='random'.")
        return settings

    def for_classes(self, n_classes: int) -> "Settings":
        """With "auto" settled, for tasks that have up to that many classes."""
        if not self.sizes_follow_classes:
            return self
        wanted = FEATURES_PER_CLASS * n_classes
        return replace(self, max_features=min(max(LEAST_FEATURES, wanted), MOST_FEATURES))

    @property
    def changes_features(self) -> bool:
        return self.standardize or self.whiten or self.max_features is not None

    @property
    def needs_square_matrices(self) -> bool:
        """Whether anything of size features x features is formed."""
        statistics = (self.alpha, self.inferred_weight, self.normalize_tensor, self.aligned_space)
        return self.changes_features or any(statistics)
