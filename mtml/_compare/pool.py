"""Reads what `compare` is given, as rows that folds can index."""

import importlib
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils.validation import indexable

from .._base.steps import steps_of, takes_task
from .._data.dataset import Dataset
from .._data.reading import is_keyed, read_rows, read_tables, read_task
from .._data.task_stack import TaskStack
from .._hmtml.estimator import HMTML
from .._predict.classifier import MultiTaskClassifier
from .._predict.regressor import MultiTaskRegressor
from .._subspace.lmca import MultiTaskLMCA
from .._validation.ids import looks_continuous
from .._validation.matrices import Columns, check_container
from .contenders import is_metric, predicts


def holds_numbers(last: Any, y: Any) -> bool:
    """Whether y is a quantity. Unless the estimator's last step says, whole numbers are classes."""
    if predicts(last):
        return is_regressor(last)
    if getattr(last, "loss", None) == "mlkr":
        return True
    return not is_metric(last) and any(map(looks_continuous, y.values() if is_keyed(y) else [y]))


def default_estimator(X: Any, task: Any, are_numbers: bool, has_unlabeled: bool) -> Any:
    if are_numbers:
        return MultiTaskRegressor()
    try:
        data = read_rows(X, task)
    except (TypeError, ValueError):
        if has_unlabeled:
            raise
        return MultiTaskClassifier()  # which takes gaps and words, and reports any other fault
    is_uniform = len(set(data.columns)) == 1
    return (MultiTaskLMCA if is_uniform and not has_unlabeled else HMTML)(random_state=0)


def read_pool(X: Any, task: Any, estimator: Any) -> tuple[Dataset, Any]:
    """The tasks, and all their rows in one container."""
    first, *_, last = steps_of(estimator) * 2
    if isinstance(X, TaskStack) or (is_metric(last) and (first is last or is_keyed(X))):
        data = read_rows(X, task)
        if data.keyed:
            X = data.as_one_matrix() if len(set(data.columns)) == 1 else TaskStack(data)
        if isinstance(X, TaskStack) and not (is_metric(last) or takes_task(first)):
            X = data.as_one_matrix()
        return data, _indexable(X)
    if is_keyed(X):
        is_sparse = any(map(sparse.issparse, X.values()))
        data = read_rows(X, task) if is_sparse else read_tables(X, task)
        return data, data.as_one_matrix() if is_sparse else _joined([X[t] for t in data.ids], data)
    if first is last and not sparse.issparse(X):
        return read_tables(X, task), _indexable(X)
    # The cells are for the pipeline's first step to judge: it may take text or dates.
    check_container(X, "X")
    X = _indexable(X)
    return Dataset.of_matrix(X, Columns(0, None), *read_task(task, X.shape[0])), X


def _indexable(X: Any) -> Any:
    if isinstance(X, list | tuple):
        array = np.asarray(X)
        return array if array.dtype.kind in "biuf" else np.asarray(X, dtype=object)
    return X if isinstance(X, TaskStack) else indexable(X)[0]


def _joined(tables: list[Any], data: Dataset) -> Any:
    """One table from each task's. A column that a task lacks becomes gaps."""
    libraries = {type(table).__module__.split(".")[0] for table in tables}
    if libraries == {"polars"}:
        return importlib.import_module("polars").concat(tables, how="diagonal_relaxed")
    if libraries == {"pandas"} and all(own.names for own in data.columns):
        # Joining forgets that a column is categorical, unless all have the same categories.
        declared = [name for table in tables for name in table.select_dtypes("category")]
        joined = importlib.import_module("pandas").concat(tables, ignore_index=True)
        return joined.astype(dict.fromkeys(declared, "category"))
    data.check_same_columns()
    return np.vstack([np.asarray(_indexable(table)) for table in tables])
