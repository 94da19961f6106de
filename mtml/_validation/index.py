"""Matching pandas objects by their index."""

from typing import Any


def index_of(X: Any) -> Any:
    """The index of a pandas object, or None."""
    return X.index if hasattr(X, "iloc") else None


def by_index(values: Any, index: Any, name: str) -> Any:
    """``values`` in the order of ``index``, if they are from pandas and have just those rows.

    Under any other index they go by position, as in scikit-learn: one of the two was reset.
    """
    given = index_of(values)
    if index is None or given is None or len(given) != len(index) or given.equals(index):
        return values
    if given.nlevels != index.nlevels or not (given.isin(index).all() and index.isin(given).all()):
        return values
    if not (given.is_unique and index.is_unique):
        raise ValueError(
            f"{name} has the index of its rows in another order, and that index repeats, so they "
            "cannot be matched. Give both a unique index, or pass an array to go by position."
        )
    return values.iloc[given.get_indexer(index)]
