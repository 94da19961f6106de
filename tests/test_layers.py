"""Imports go one way, down the layers of docs/contributing.md."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = sorted(p for p in (ROOT / "mtml").rglob("*.py") if p != ROOT / "mtml" / "__init__.py")


def layers():
    """Each part of the package, with its line in the manual's table."""
    table = (ROOT / "docs" / "contributing.md").read_text().split("## Layers")[1].split("##")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.M)
    return {name: depth for depth, cell in enumerate(cells) for name in re.findall(r"`(\w+)", cell)}


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports(path):
    """The dotted name of everything that a file imports from the package."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            if base.split(".")[0] == "mtml":
                yield from (f"{base}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", SOURCES, ids=module_of)
def test_a_module_imports_only_from_its_own_part_and_from_lower_layers(path):
    depth, own = layers(), module_of(path).split(".")[1]
    for name in imports(path):
        part = name.split(".")[1]
        if own == "_cli" and part not in depth:
            continue  # the command is a user of the public names
        assert part == own or depth[part] > depth[own], name
        assert not re.fullmatch(r"_[^_].*", name.split(".")[-1]), name


def test_no_modules_import_each_other():
    modules = {module_of(path): path for path in SOURCES}
    graph = {
        module: {n if n in modules else n.rpartition(".")[0] for n in imports(path)}
        for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(modules) > 50
