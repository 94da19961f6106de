"""Counts of what makes the source hard to read, for whichever mtml is imported."""

import ast
import importlib
import inspect
import re
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np

import mtml

from .measure import table

PUBLIC = ["", ".baselines", ".datasets", ".distributed", ".losses", ".metrics", ".plot"]
SHAPE = re.compile(r"shape|\((n_\w+|rank)[,) ]")
JARGON = re.compile(r"\b(told|[Rr]ecipe|caution\w*|spreads?)\b")


def reaches_in(node: ast.AST) -> bool:
    """Whether it is a private attribute of another object than ``self``."""
    is_private = isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr)
    return bool(is_private) and ast.unparse(node.value) not in ("self", "cls", "super()", "sys")


def public_parameters() -> list[inspect.Parameter]:
    functions = set()
    for suffix in PUBLIC:
        module = importlib.import_module(f"mtml{suffix}")
        for found in (getattr(module, name) for name in module.__all__):
            members = inspect.getmembers(found) if inspect.isclass(found) else [("", found)]
            functions |= {
                inspect.unwrap(getattr(member, "__func__", member))
                for name, member in members
                if inspect.isroutine(member) and (name == "__init__" or not name.startswith("_"))
            }
    ours = [f for f in functions if (getattr(f, "__module__", "") or "").startswith("mtml")]
    parameters = [p for f in ours for p in inspect.signature(f).parameters.values()]
    return [p for p in parameters if p.name not in ("self", "cls")]


def functions_given_x() -> int:
    """The package's functions that get X itself as an argument, in one fit."""
    X = np.random.default_rng(0).standard_normal((60, 5))
    root = str(Path(mtml.__file__).parent)
    seen = set()

    def watch(frame: types.FrameType, event: str, argument: Any) -> None:
        is_ours = event == "call" and frame.f_code.co_filename.startswith(root)
        if is_ours and any(value is X for value in frame.f_locals.values()):
            seen.add(frame.f_code)

    sys.setprofile(watch)
    mtml.SharedSubspace().fit(X, np.arange(60) % 3, task=np.arange(60) // 30)
    sys.setprofile(None)
    return len(seen)


def main() -> None:
    texts = [path.read_text() for path in Path(mtml.__file__).parent.rglob("*.py")]
    nodes = [node for text in texts for node in ast.walk(ast.parse(text))]
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    assignments = [node for node in nodes if isinstance(node, ast.Assign)]
    packed = [
        node
        for node in assignments
        if isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple)
    ]
    shaped = [node for node in functions if SHAPE.search(ast.get_docstring(node) or "")]
    parameters = public_parameters()
    untyped = [p for p in parameters if p.annotation is Any]
    rows = [
        ["functions that give shapes", f"{len(shaped)} of {len(functions)}"],
        ["public parameters typed Any", f"{len(untyped)} of {len(parameters)}"],
        ["assignments of a tuple to a tuple", f"{len(packed)} of {len(assignments)}"],
        ["reaches into another object's private names", sum(map(reaches_in, nodes))],
        ["files that name L0", sum(bool(re.search(r"\bL0\b", text)) for text in texts)],
        ["files that name expire", sum("expire" in text for text in texts)],
        ["uses of told, recipe, caution, spread", sum(len(JARGON.findall(t)) for t in texts)],
        ["functions given X in one fit", functions_given_x()],
    ]
    print(table(["", "count"], rows))


if __name__ == "__main__":
    main()
