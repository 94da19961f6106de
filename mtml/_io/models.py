"""Saving and loading models."""

from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from .._types import Array, FilePath
from . import version1
from .archive import read_archive, write_archive
from .nodes import decode, encode

# A predictor keeps its rows as a Dataset.
HOLDING_ROWS = ("mtml.Dataset", "mtml.MultiTaskKNN", "mtml.Landmarks", "sklearn.Nystroem")


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a model to one file of plain arrays. An existing file is replaced only on success.

    It takes mtml's estimators and these of scikit-learn: ``Pipeline``, ``ColumnTransformer``,
    ``SimpleImputer``, the one-hot, ordinal and target encoders, the four scalers, ``Normalizer``,
    ``PCA`` and ``Nystroem``. Code is never saved: a callback is dropped, and a model with a loss of
    your own needs that loss set again before it can fit.

    A new file that holds training rows is readable by its owner alone. A replaced one keeps its
    mode.
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save takes an estimator and then a path; got {type(model).__name__}.")
    arrays: dict[str, Array] = {}
    content = encode(model, arrays, type(model).__name__)
    try:
        decode(content, dict(arrays))
    except ValueError as fault:
        raise ValueError(
            f"This model could not be loaded again, so nothing was written: {fault}. Fit it again."
        ) from fault
    write_archive(path, "model", content, arrays, is_private=_holds_rows(content))


def _holds_rows(node: Any) -> bool:
    """Whether any part of an encoded model keeps training rows."""
    if isinstance(node, dict):
        if isinstance(found := node.get("object"), dict) and "class" in found:
            has_points = found["parameters"].get("preprocessor") is not None
            if has_points or found["class"] in HOLDING_ROWS:
                return True
        node = list(node.values())
    return isinstance(node, list) and any(map(_holds_rows, node))


def _declare_classes() -> None:
    """Import every public name, and so every class and migration that a file may ask for."""
    package = import_module("mtml")
    for name in package.__all__:
        getattr(package, name)


def load(path: FilePath) -> Any:
    """Read a model written by `save`, of this release or any earlier one. It never runs code.

    A file whose parts do not fit together, in type or in shape, is refused.
    """
    version, content, arrays = read_archive(path, "model")
    _declare_classes()
    try:
        content = version1.upgrade(content) if version == 1 else content
        model = decode(content, arrays, migrating=version < 3)
        if not isinstance(model, BaseEstimator):
            raise TypeError("it holds no estimator")
    except Exception as error:  # a damaged header can hold any value in any place
        raise ValueError(f"{path} is not a valid mtml model ({error!r}). Save it again.") from error
    return model
