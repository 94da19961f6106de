"""How a class declares what a model file holds of it.

The names given here are the format. Classes and attributes may be renamed or moved freely.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

from . import checks
from .checks import Check, Sizes

Class = TypeVar("Class", bound=type)
REQUIRED = object()
ABSENT = object()

# The only classes that a file can name.
CLASSES: dict[str, type] = {}
NAMES: dict[type, str] = {}
# Takes an object's decoded parameters and state, as formats 1 and 2 have them. It changes them in
# place and gives None or, if the class is gone, gives what stands for the object.
Migration: TypeAlias = Callable[[dict[str, Any], dict[str, Any]], object]
MIGRATIONS: dict[str, Migration] = {}
_FIELDS: dict[type, dict[str, "Field"]] = {}


@dataclass(frozen=True)
class Field:
    """One part of a fitted object's state.

    If a file lacks it, the attribute gets ``default``, or stays unset if that is ABSENT. So a new
    field with a default needs no new format version.
    """

    attribute: str
    check: Check
    default: object = REQUIRED


# The record that every iterative fit leaves.
ITERATIONS = {
    "n_iter": Field("n_iter_", checks.instance(Integral)),
    "history": Field("history_", checks.history),
    "status": Field(
        "status_", checks.one_of(None, "converged", "stalled", "stopped", "max_iter"), None
    ),
}


def saved(name: str | None = None, /, **fields: Field) -> Callable[[Class], Class]:
    """Declare a class's name in files, and the fields that it adds to those of its bases.

    A class without a name only lends its fields. Where shapes cannot say that fields fit together,
    give the class a method ``_verify_saved`` that raises ValueError. Attributes that only speed up
    its work are named in ``_derived``, and rebuilt by ``_derive``: no file holds them.
    """

    def declare(cls: Class) -> Class:
        _FIELDS[cls] = fields
        if name is not None:
            CLASSES[name] = cls
            NAMES[cls] = name
        return cls

    return declare


def migrates(*names: str) -> Callable[[Migration], Migration]:
    """Declare how objects that have these names in a file of format 2 become those of format 3."""

    def declare(migration: Migration) -> Migration:
        MIGRATIONS.update(dict.fromkeys(names, migration))
        return migration

    return declare


def fields_of(cls: type) -> dict[str, Field]:
    return {
        name: field
        for base in reversed(cls.__mro__)
        for name, field in _FIELDS.get(base, {}).items()
    }


def state_of(fitted: object) -> dict[str, object]:
    """The fields that are set, by their names in a file. An unfitted estimator has none."""
    attributes = vars(fitted)
    return {
        name: attributes[field.attribute]
        for name, field in fields_of(type(fitted)).items()
        if field.attribute in attributes
    }


def restore(fitted: object, state: dict[str, object]) -> None:
    """The inverse of `state_of`."""
    fields = fields_of(type(fitted))
    if unknown := set(state) - set(fields):
        raise ValueError(f"{NAMES[type(fitted)]} has no field {sorted(unknown)}")
    for name, field in fields.items() if state else ():
        value = state.get(name, field.default)
        if value is not REQUIRED and value is not ABSENT:
            vars(fitted)[field.attribute] = value


def verify(fitted: object) -> None:
    """Raise ValueError unless the state is empty, or whole and consistent."""
    owner = NAMES[type(fitted)]
    state = state_of(fitted)
    if not state:
        return
    sizes = Sizes()
    for name, field in fields_of(type(fitted)).items():
        try:
            if name in state:
                field.check(state[name], sizes)
            elif field.default is REQUIRED:
                raise ValueError("is missing")
        except ValueError as fault:
            raise ValueError(f"{name} of {owner} {fault}") from None
    try:
        getattr(fitted, "_verify_saved", lambda: None)()
    except ValueError as fault:
        raise ValueError(f"{owner} {fault}") from None
