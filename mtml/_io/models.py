"""Saving and loading models."""

from typing import Any

from sklearn.base import BaseEstimator

from .._types import Array, FilePath
from . import version1
from .archive import read_archive, write_archive
from .nodes import decode, encode


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a model to one file of plain arrays. An existing file is replaced only on success.

    It takes mtml's estimators and these of scikit-learn: ``Pipeline``, ``ColumnTransformer``,
    ``SimpleImputer``, the one-hot, ordinal and target encoders, the four scalers, ``Normalizer``,
    ``PCA`` and ``Nystroem``. Code is never saved: a callback is dropped, and a model with a loss of
    your own needs that loss set again before it can fit.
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
    write_archive(path, "model", content, arrays)


def load(path: FilePath) -> Any:
    """Read a model written by `save`, of this release or any earlier one. It never runs code.

    A file whose parts do not fit together, in type or in shape, is refused.
    """
    version, content, arrays = read_archive(path, "model")
    try:
        content = version1.upgrade(content) if version == 1 else content
        model = decode(content, arrays, migrating=version < 3)
        if not isinstance(model, BaseEstimator):
            raise TypeError("it holds no estimator")
    except Exception as error:  # a damaged header can hold any value in any place
        raise ValueError(f"{path} is not a valid mtml model ({error!r}). Save it again.") from error
    return model
