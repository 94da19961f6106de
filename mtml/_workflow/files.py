"""Saving and loading models, as arrays and JSON. docs/files.md gives the format."""

import dataclasses
import inspect
import os
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from .. import baselines, losses
from .._archive import read_archive, write_archive
from .._estimators.affine import AffineMap
from .._estimators.hmtml import HMTML
from .._estimators.hmtml_cv import HMTMLCV
from .._estimators.knn import MultiTaskKNN
from .._estimators.lmca import MultiTaskLMCA
from .._estimators.lmnn import LMNN
from .._estimators.mtlmnn import MultiTaskLMNN
from .._estimators.nca import NCA, MultiTaskNCA
from .._estimators.subspace import UNSAVED_LOSS, SharedSubspace
from .._fitting.hmtml.view import View
from .._input.matrices import Columns
from .._types import Array
from .column import TaskColumn

_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer")
# The only classes that a file can name. Their attributes are part of the format: renaming one
# needs a new format version and a migration.
CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        *(SharedSubspace, MultiTaskLMCA, MultiTaskNCA, MultiTaskLMNN, LMNN, NCA, HMTML, HMTMLCV),
        *(MultiTaskKNN, TaskColumn, AffineMap, View, Columns, losses.Contrastive, losses.Triplet),
        *(getattr(baselines, name) for name in baselines.__all__),
        *(Pipeline, PCA, *(getattr(preprocessing, name) for name in _SCALERS)),
    )
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file of plain arrays. An existing file is replaced only on success.

    It takes mtml's estimators, ``Pipeline``, ``PCA``, ``StandardScaler``, ``MinMaxScaler``,
    ``MaxAbsScaler``, ``RobustScaler`` and ``Normalizer``. Code is never saved: a callback is
    dropped, and a model with a loss of your own needs that loss set again before it can fit.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save takes an estimator and then a path; got {type(model).__name__}.")
    arrays: dict[str, Array] = {}
    write_archive(path, "model", _encode(model, arrays, type(model).__name__), arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save`, of this release or any earlier one. It never runs code."""
    content, arrays = read_archive(path, "model")
    try:
        model = _decode(content, arrays)
        if not isinstance(model, BaseEstimator):
            raise TypeError("it holds no estimator")
    except Exception as error:  # a damaged header can hold any value in any place
        raise ValueError(f"{path} is not a valid mtml model ({error!r}). Save it again.") from error
    return model


def _encode(value: Any, arrays: dict[str, Array], where: str) -> Any:
    def inner(item: Any) -> Any:
        return _encode(item, arrays, where)

    if isinstance(value, np.generic):
        return {"scalar": inner(np.asarray(value))}
    if value is None or isinstance(value, bool | int | float | str | os.PathLike):
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return {"objects": list(map(inner, value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        arrays[name := f"a{len(arrays)}"] = value
        return {"array": name}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return {"csr": list(map(inner, (rows.data, rows.indices, rows.indptr, rows.shape)))}
    if type(value) in (list, tuple):
        return {type(value).__name__: list(map(inner, value))}
    if type(value) is dict:
        return {"dict": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, np.random.RandomState):
        return {"random": inner(value.get_state())}
    if CLASSES.get(name := type(value).__name__) is not type(value):
        raise TypeError(
            f"{where} holds a {name}, which mtml.save cannot write, so nothing was written. "
            "Leave that part out, or use pickle."
        )
    state = dict(vars(value))
    if "callback" in state:
        state["callback"] = None
    if "loss" in state and type(state["loss"]) not in (str, *CLASSES.values()):
        state["loss"] = UNSAVED_LOSS
    return {"object": [name, {k: _encode(v, arrays, f"{name}.{k}") for k, v in state.items()}]}


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    [(kind, content)] = value.items()
    if kind == "array":
        return arrays.pop(content)
    if kind == "object":
        name, state = content
        return _rebuild(CLASSES[name], {k: _decode(v, arrays) for k, v in state.items()})
    if kind == "dict":
        return {_decode(key, arrays): _decode(item, arrays) for key, item in content}
    if kind == "scalar":
        return _decode(content, arrays)[()]
    if kind == "random":
        random_state = np.random.RandomState()
        random_state.set_state(_decode(content, arrays))
        return random_state
    items = [_decode(item, arrays) for item in content]
    if kind == "csr":
        matrix = sparse.csr_array(tuple(items[:3]), shape=items[3])
        matrix.check_format()
        return matrix
    if kind == "objects":
        return np.fromiter(items, object)
    return {"list": list, "tuple": tuple}[kind](items)


def _rebuild(cls: Any, state: dict[str, Any]) -> Any:
    if dataclasses.is_dataclass(cls):
        return cls(**state)  # type: ignore[operator]
    # Going through the constructor gives parameters that are newer than the file their defaults.
    names = inspect.signature(cls).parameters
    model = cls(**{name: value for name, value in state.items() if name in names})
    for name, value in state.items():
        if name.startswith("__") or callable(getattr(cls, name, None)):
            raise ValueError(f"{name} is no attribute of a fitted {cls.__name__}")
        vars(model)[name] = value
    return model
