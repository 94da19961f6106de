"""Making several tasks from one table."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Bunch

from .._types import MatrixLike
from .._validation.ids import encode, id_array, read_ids
from .._validation.matrices import read_matrix
from .._validation.memory import check_memory


def one_task_per_label(X: MatrixLike, y: ArrayLike) -> Bunch:
    """One task for each class, against the rest, or for each column of labels.

    It copies X for each task. `~mtml.SharedSubspace` and its kin need no copy: they take a y with
    a column for each label.

    Parameters
    ----------
    X : matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,) or (n_samples, n_tasks)
        Tasks are named for the classes, or for the columns.

    Returns
    -------
    Bunch of ``X``, ``y``, ``task`` and ``source_row``
        Every task holds every row. Split on ``source_row``, by passing it as ``groups``, so that
        no row trains one task and tests another.

    Examples
    --------
    >>> one_task_per_label([[0.5], [1.5]], ["cat", "dog"]).y
    array([ True, False, False,  True])
    """
    matrix = read_matrix(X)[0]
    n_samples = matrix.shape[0]
    table = sparse.csr_array(y).toarray() if sparse.issparse(y) else np.asarray(y, dtype=object)
    if table.ndim == 2:
        names = id_array(list(getattr(y, "columns", range(table.shape[1]))))
    else:
        names, codes = encode(read_ids(y, "y", n_samples))
    check_memory(
        len(names) * (matrix.size + 3 * n_samples),
        "One copy of X for each task",
        "Use fewer labels.",
    )
    task, source = np.divmod(np.arange(len(names) * n_samples), n_samples)
    labels = read_ids(table.T.ravel(), "y", len(task)) if table.ndim == 2 else codes[source] == task
    return Bunch(X=matrix[source], y=labels, task=names[task], source_row=source)
