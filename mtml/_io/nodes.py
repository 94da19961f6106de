"""Turning a model into a tree of JSON nodes and a dict of plain arrays, and back."""

import dataclasses
import inspect
import os
from collections import UserList
from collections.abc import Callable
from datetime import date, datetime
from importlib import import_module
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from .._types import Array
from .foreign import complete, verify_pipeline
from .state import CLASSES, MIGRATIONS, NAMES, fields_of, restore, state_of, verify

Node: TypeAlias = Any  # whatever json reads and writes
# Stands for a loss of the user's own in a model that was saved: a file holds no code.
UNSAVED_LOSS = "unsaved"
# The types that scikit-learn's steps take as settings. A file can name no others.
TYPES: dict[str, type] = {
    f"{cls.__module__}.{cls.__name__}": cls
    for cls in (
        *(bool, int, float, str, object, np.number, np.integer, np.floating, np.bool_),
        *(np.uint8, np.int8, np.int16, np.int32, np.int64, np.float16, np.float32, np.float64),
    )
}


def _interval(left: Any, right: Any, closed: str) -> Any:
    pandas = import_module("pandas")
    ends = [pandas.Timestamp(end) if isinstance(end, date) else end for end in (left, right)]
    return pandas.Interval(*ends, closed)


# What builds each kind of node from its items.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "objects": lambda *items: np.fromiter(items, object),
    "slice": slice,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "uuid": UUID,
    "interval": _interval,
    "period": lambda *items: import_module("pandas").Period(*items),
}


def parameter_names(cls: type) -> list[str]:
    """The arguments of an estimator's constructor. A record has only state."""
    return [] if dataclasses.is_dataclass(cls) else list(inspect.signature(cls).parameters)


def encode(value: Any, arrays: dict[str, Array], where: str) -> Node:
    """The node for ``value``, whose arrays are added to ``arrays``. Errors name ``where``."""

    def inner(item: object) -> Node:
        return encode(item, arrays, where)

    if isinstance(value, np.generic):
        return {"scalar": inner(np.asarray(value))}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return {"objects": list(map(inner, value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        name = f"a{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return {"csr": list(map(inner, (rows.data, rows.indices, rows.indptr, rows.shape)))}
    if type(value) is list or type(value) is tuple:
        return {type(value).__name__: list(map(inner, value))}
    if isinstance(value, UserList):  # scikit-learn 1.6 keeps a ColumnTransformer's rest in one
        return inner(value.data)
    if type(value).__name__ == "Index":  # of pandas, as in `frame.columns`
        return inner(np.asarray(value).tolist())
    if isinstance(value, date):
        return {"datetime" if isinstance(value, datetime) else "date": [value.isoformat()]}
    if isinstance(value, UUID):
        return {"uuid": [str(value)]}
    if type(value).__name__ == "Interval":
        return {"interval": list(map(inner, (value.left, value.right, value.closed)))}
    if type(value).__name__ == "Period":
        return {"period": [str(value), value.freqstr]}
    if isinstance(value, slice):
        return {"slice": list(map(inner, (value.start, value.stop, value.step)))}
    if isinstance(value, np.dtype) and value.kind in "biufUO":
        return {"dtype": value.str}
    if isinstance(value, type) and value in TYPES.values():
        return {"type": f"{value.__module__}.{value.__name__}"}
    if type(value) is dict:
        return {"dict": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, np.random.RandomState):
        return {"random": inner(value.get_state())}
    if type(value) not in NAMES:
        raise TypeError(
            f"{where} holds a {type(value).__name__}, which mtml.save cannot write, so nothing "
            "was written. Leave that part out, or use pickle."
        )
    return {"object": _encode_object(value, arrays)}


def _encode_object(value: object, arrays: dict[str, Array]) -> Node:
    cls = type(value)
    attributes = vars(value)
    parameters = {name: attributes[name] for name in parameter_names(cls) if name in attributes}
    for name in ("callback", "preprocessor"):
        if callable(parameters.get(name)):
            parameters[name] = None
    if "loss" in parameters and type(parameters["loss"]) not in (str, *NAMES):
        parameters["loss"] = UNSAVED_LOSS
    declared = {*parameters, *(field.attribute for field in fields_of(cls).values())}
    declared.update(getattr(cls, "_derived", ()))
    extras = {name: item for name, item in attributes.items() if name not in declared}
    parts = {"parameters": parameters, "state": state_of(value), "extras": extras}
    node: Node = {"class": NAMES[cls]}
    for part, items in parts.items():
        node[part] = {k: encode(v, arrays, f"{cls.__name__}.{k}") for k, v in items.items()}
    return node


def decode(node: Node, arrays: dict[str, Array], migrating: bool = False) -> Any:
    """The inverse of `encode`. It takes each array out of ``arrays``, so none is used twice."""
    if node is None or isinstance(node, bool | int | float | str):
        return node
    [(kind, content)] = node.items()
    if kind == "array":
        return arrays.pop(content)
    if kind == "object":
        return _decode_object(content, arrays, migrating)
    if kind == "dict":
        return {
            decode(key, arrays, migrating): decode(item, arrays, migrating) for key, item in content
        }
    if kind == "scalar":
        return decode(content, arrays, migrating)[()]
    if kind == "type":
        return TYPES[content]
    if kind == "dtype":
        return np.dtype(str(content))
    if kind == "random":
        random_state = np.random.RandomState()
        random_state.set_state(decode(content, arrays, migrating))
        return random_state
    items = [decode(item, arrays, migrating) for item in content]
    if kind == "csr":
        matrix = sparse.csr_array(tuple(items[:3]), shape=items[3])
        matrix.check_format()
        return matrix
    return _BUILDERS[kind](*items)


def _decode_object(content: Node, arrays: dict[str, Array], migrating: bool) -> object:
    parameters, state, extras = (
        {name: decode(node, arrays, migrating) for name, node in content[part].items()}
        for part in ("parameters", "state", "extras")
    )
    migrate = MIGRATIONS.get(content["class"]) if migrating else None
    if migrate and (successor := migrate(parameters, state)) is not None:
        return successor
    cls = CLASSES[content["class"]]
    if dataclasses.is_dataclass(cls):
        if not state:
            raise ValueError(f"{content['class']} is empty")
        built = object.__new__(cls)
    else:
        # The constructor gives parameters that are newer than the file their defaults. Those that
        # only another release of scikit-learn has are kept as they are.
        known = parameter_names(cls)
        built = cls(**{name: value for name, value in parameters.items() if name in known})
        extras |= {name: value for name, value in parameters.items() if name not in known}
    for name, value in extras.items():
        if name.startswith("__") or name == "_derived" or callable(getattr(cls, name, None)):
            raise ValueError(f"{name} is no attribute of a fitted {cls.__name__}")
        vars(built)[name] = value
    restore(built, state)
    complete(built)
    verify(built)
    if state and hasattr(built, "_derive"):
        built._derive()
    if isinstance(built, Pipeline):
        verify_pipeline(built)
    return built
