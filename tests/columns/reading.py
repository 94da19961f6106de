"""Short ways to a schema and its cells."""

import numpy as np
import pandas as pd

from mtml._columns.schema import Schema
from mtml._columns.table import read_table


def schema_of(*tables, columns=None):
    return Schema.of([read_table(X, f"X[{at}]") for at, X in enumerate(tables)], columns)


def cells_of(X, schema=None):
    return (schema or schema_of(X)).cells(read_table(X, "X"), "X", "the model")


def frame(values, name="it"):
    return pd.DataFrame({name: values})


def reading(values, name="it", columns=None):
    """How a column is read beside one of plain numbers."""
    X = frame(values, name).assign(other=np.linspace(0, 1, len(values)))
    return schema_of(X, columns=columns).readings()[0][1]
