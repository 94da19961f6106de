"""Parameters that also answer to an older name."""

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

# metric-learn's value for an older name that is not in use.
DEPRECATED = "deprecated"


class Renamed(BaseEstimator):
    """Whichever of the two names was set later counts. Set together, the older one does."""

    _older_names: ClassVar[dict[str, str]] = {}

    def _parameter(self, name: str) -> Any:
        older = getattr(self, self._older_names[name], None)
        is_unused = older is None or (isinstance(older, str) and older == DEPRECATED)
        return getattr(self, name) if is_unused else older

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and self._older_names.get(name) in vars(self):
            super().__setattr__(self._older_names[name], DEPRECATED)
        super().__setattr__(name, value)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn."""
        older = {name: params.pop(name) for name in self._older_names.values() if name in params}
        super().set_params(**params)
        return super().set_params(**older)
