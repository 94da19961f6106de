"""Multi-task metric learning: a distance for each of several related problems."""

import typing as _typing
from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec

if _find_spec("mtml._kernels.simd") is None:
    raise ImportError(
        f"mtml's compiled kernels are not in {__path__[0]}. If that is a source checkout, build "
        "them in place with `pip install -e .`, or start Python in another directory."
    )

# `_threads` must hear of every fork from now on. All else waits until it is used.
from . import _threads  # noqa: F401
from ._version import __version__

if _typing.TYPE_CHECKING:
    from . import baselines, classic, datasets, losses, metrics
    from . import distributed as distributed
    from . import plot as plot
    from ._adapter.estimator import EmbeddingAdapter
    from ._base.column import TaskColumn
    from ._columns.faults import ColumnError
    from ._compare.compare import compare
    from ._compare.comparison import Comparison
    from ._compare.view_comparison import ViewComparison
    from ._config import show_config
    from ._data.reading import stack_tasks
    from ._diagonal import MultiTaskDiagonal
    from ._fit.monitor import Iteration
    from ._hmtml.cv import HMTMLCV
    from ._hmtml.estimator import HMTML
    from ._io.models import load, save
    from ._knn.estimator import MultiTaskKNN
    from ._mtlmnn.estimator import MultiTaskLMNN
    from ._pairs.estimator import PairClassifier
    from ._predict.classifier import MultiTaskClassifier
    from ._predict.regressor import MultiTaskRegressor
    from ._predict.views.estimators import MultiViewClassifier, MultiViewRegressor
    from ._splits.splitter import TaskStratifiedKFold
    from ._subspace.estimator import SharedSubspace
    from ._subspace.lmca import MultiTaskLMCA
    from ._subspace.lmnn import LMNN
    from ._subspace.nca import NCA, MultiTaskNCA

_MODULES = ("baselines", "classic", "datasets", "distributed", "losses", "metrics", "plot")
_HOMES = {
    "EmbeddingAdapter": "_adapter.estimator",
    "TaskColumn": "_base.column",
    "ColumnError": "_columns.faults",
    "compare": "_compare.compare",
    "Comparison": "_compare.comparison",
    "ViewComparison": "_compare.view_comparison",
    "show_config": "_config",
    "stack_tasks": "_data.reading",
    "MultiTaskDiagonal": "_diagonal",
    "Iteration": "_fit.monitor",
    "HMTMLCV": "_hmtml.cv",
    "HMTML": "_hmtml.estimator",
    "load": "_io.models",
    "save": "_io.models",
    "MultiTaskKNN": "_knn.estimator",
    "MultiTaskLMNN": "_mtlmnn.estimator",
    "PairClassifier": "_pairs.estimator",
    "MultiTaskClassifier": "_predict.classifier",
    "MultiTaskRegressor": "_predict.regressor",
    "MultiViewClassifier": "_predict.views.estimators",
    "MultiViewRegressor": "_predict.views.estimators",
    "TaskStratifiedKFold": "_splits.splitter",
    "SharedSubspace": "_subspace.estimator",
    "MultiTaskLMCA": "_subspace.lmca",
    "LMNN": "_subspace.lmnn",
    "NCA": "_subspace.nca",
    "MultiTaskNCA": "_subspace.nca",
}

__all__ = [
    "HMTML",
    "HMTMLCV",
    "LMNN",
    "NCA",
    "ColumnError",
    "Comparison",
    "EmbeddingAdapter",
    "Iteration",
    "MultiTaskClassifier",
    "MultiTaskDiagonal",
    "MultiTaskKNN",
    "MultiTaskLMCA",
    "MultiTaskLMNN",
    "MultiTaskNCA",
    "MultiTaskRegressor",
    "MultiViewClassifier",
    "MultiViewRegressor",
    "PairClassifier",
    "SharedSubspace",
    "TaskColumn",
    "TaskStratifiedKFold",
    "ViewComparison",
    "__version__",
    "baselines",
    "classic",
    "compare",
    "datasets",
    "load",
    "losses",
    "metrics",
    "save",
    "show_config",
    "stack_tasks",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Type checkers would take any misspelt name for one that this finds.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
