"""Imports go one way, down the layers of docs/contributing.md."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = sorted(
    p for p in (ROOT / "mtml").rglob("*.py") if p.parent.name != "mtml" or "__" not in p.name
)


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
            continue  # a public name
        assert part == own or depth[part] > depth[own], name
        assert not re.fullmatch(r"_[^_].*", name.split(".")[-1]), name


@pytest.mark.parametrize("path", sorted((ROOT / "mtml" / "_cli").glob("*.py")), ids=module_of)
def test_the_command_imports_only_public_names_and_the_files(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    dotted = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    for name in [*imports(path), *modules, *dotted]:
        assert not re.match(r"mtml\.(?!_cli\b|_files\b)(\w+\.)*_(?!_)", name), name


def test_no_modules_import_each_other():
    modules = {module_of(path): path for path in SOURCES}
    graph = {
        module: {n if n in modules else n.rpartition(".")[0] for n in imports(path)}
        for module, path in modules.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(modules) > 50
