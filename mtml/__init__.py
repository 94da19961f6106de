"""Multi-task metric learning: a distance for each of several related problems."""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec

if _find_spec("mtml._kernels.simd") is None:
    raise ImportError(
        f"mtml's compiled kernels are not in {__path__[0]}. If that is a source checkout, build "
        "them in place with `pip install -e .`, or start Python in another directory."
    )

from . import baselines, classic, datasets, losses, metrics
from ._adapter.estimator import EmbeddingAdapter
from ._base.column import TaskColumn
from ._columns.faults import ColumnError
from ._compare.compare import compare
from ._compare.comparison import Comparison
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
from ._splits.splitter import TaskStratifiedKFold
from ._subspace.estimator import SharedSubspace
from ._subspace.lmca import MultiTaskLMCA
from ._subspace.lmnn import LMNN
from ._subspace.nca import NCA, MultiTaskNCA
from ._version import __version__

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
    "PairClassifier",
    "SharedSubspace",
    "TaskColumn",
    "TaskStratifiedKFold",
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


def __getattr__(name: str) -> object:
    # These need extras, so they are imported on first use.
    if name in ("plot", "distributed"):
        return _import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
