"""The scikit-learn classes that a model file may hold.

The arrays that ``transform`` reads are declared, and so checked. Their other attributes belong to
scikit-learn, and are kept as extras.
"""

from itertools import pairwise

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import Pipeline

from .checks import array, floats, instance, listing, matrix, optional, require, size
from .state import ABSENT, Field, saved

_COLUMNS = {
    "n_features_in_": Field("n_features_in_", size("n_features")),
    "feature_names_in_": Field("feature_names_in_", array("OU", "n_features"), ABSENT),
}
_SCALERS = {
    "StandardScaler": ("mean_", "scale_"),
    "MinMaxScaler": ("min_", "scale_"),
    "MaxAbsScaler": ("scale_",),
    "RobustScaler": ("center_", "scale_"),
    "Normalizer": (),
}

for _name, _vectors in _SCALERS.items():
    # A scaler keeps NaN for a column without values, and None for a step that is turned off.
    _fields = {vector: Field(vector, optional(array("f", "n_features"))) for vector in _vectors}
    saved(f"sklearn.{_name}", **_COLUMNS, **_fields)(getattr(preprocessing, _name))
saved(
    "sklearn.PCA",
    **_COLUMNS,
    n_components_=Field("n_components_", size("n_components")),
    components_=Field("components_", floats("n_components", "n_features")),
    mean_=Field("mean_", floats("n_features")),
    explained_variance_=Field("explained_variance_", array("f", "n_components")),
)(PCA)
saved(
    "sklearn.Nystroem",
    **_COLUMNS,
    components_=Field("components_", matrix("n_components", "n_features")),
    normalization_=Field("normalization_", floats("n_components", "n_components")),
)(Nystroem)
saved(
    "sklearn.SimpleImputer",
    **_COLUMNS,
    statistics_=Field("statistics_", array("biufOU", "n_features")),
)(SimpleImputer)
for _encoder in preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder:
    _categories = Field("categories_", listing(instance(np.ndarray)))
    saved(f"sklearn.{_encoder.__name__}", **_COLUMNS, categories_=_categories)(_encoder)
# A FunctionTransformer with no function is how a ColumnTransformer passes columns through.
for _class in (
    Pipeline,
    ColumnTransformer,
    make_column_selector,
    MissingIndicator,
    preprocessing.FunctionTransformer,
    preprocessing.TargetEncoder,
):
    saved(f"sklearn.{_class.__name__}")(_class)


def complete(built: object) -> None:
    """Give an object what a later scikit-learn reads, and the one that fitted it did not set."""
    if isinstance(built, SimpleImputer) and hasattr(built, "_fit_dtype"):
        vars(built).setdefault("_fill_dtype", built._fit_dtype)


def _active_steps(pipeline: Pipeline) -> list[BaseEstimator]:
    return [step for _, step in pipeline.steps if step is not None and step != "passthrough"]


def output_width(transformer: BaseEstimator) -> int | None:
    """The columns that a transformer gives; None if it is unfitted, or does not say."""
    if isinstance(transformer, Pipeline):
        steps = _active_steps(transformer)
        return output_width(steps[-1]) if steps else None
    if type(transformer).__name__ in _SCALERS:
        return getattr(transformer, "n_features_in_", None)
    return getattr(transformer, "n_components_", None)


def check_input_width(estimator: BaseEstimator, width: int | None) -> None:
    expected = getattr(estimator, "n_features_in_", None)
    require(
        None in (width, expected) or width == expected,
        f"gives {width} columns to a {type(estimator).__name__} that takes {expected}",
    )


def verify_pipeline(pipeline: Pipeline) -> None:
    steps = _active_steps(pipeline)
    require(all(isinstance(step, BaseEstimator) for step in steps), "a step is no estimator")
    try:
        for step, following in pairwise(steps):
            check_input_width(following, output_width(step))
    except ValueError as fault:
        raise ValueError(f"sklearn.Pipeline {fault}") from None
