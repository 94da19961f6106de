"""What a fresh process imports, and what it can still find."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mtml

PACKAGE = Path(mtml.__file__).parent
LARGE = {"numpy", "scipy", "sklearn", "joblib", "pandas", "pyarrow", "tqdm"}


def imported_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    command = [sys.executable, "-c", report + code]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PACKAGE.parent)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["fit", "--help"]])
def test_help_needs_no_large_library(arguments):
    code = f"import runpy; sys.argv[1:] = {arguments}; runpy.run_module('mtml', None, '__main__')"
    modules = imported_by(code)
    assert "mtml._cli.arguments" in modules
    assert not modules & LARGE


def test_names_are_listed_before_they_are_loaded():
    assert not imported_by("import mtml; assert set(mtml.__all__) <= set(dir(mtml))") & LARGE


def test_one_estimator_does_not_load_the_others():
    modules = imported_by("from mtml import EmbeddingAdapter")
    assert "mtml._adapter" in modules
    assert not modules & {"mtml._predict", "mtml._compare", "mtml.classic", "mtml._hmtml"}


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse((PACKAGE / "__init__.py").read_text())
    blocks = [node.body for node in tree.body if isinstance(node, ast.If)]
    imports = [node for block in blocks for node in block if isinstance(node, ast.ImportFrom)]
    seen = {alias.name: node.module for node in imports for alias in node.names}
    assert seen == mtml._HOMES | dict.fromkeys(mtml._MODULES)
    assert {*seen, "__version__"} == {*mtml.__all__, "plot", "distributed"}
    with pytest.raises(AttributeError, match="no attribute 'LMMN'"):
        mtml.LMMN  # noqa: B018


def test_loading_a_model_declares_every_saved_class_and_migration():
    declaring = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
        if re.search(r"^\s*@?(saved|migrates)\(", path.read_text(), re.M)
    }
    model = Path(__file__).parent / "saved" / "v2" / "PairClassifier.npz"
    assert len(declaring) > 50
    assert not declaring - imported_by(f"import mtml; mtml.load({str(model)!r})")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_bare_import_is_enough_to_hear_of_a_fork():
    code = """
import os, mtml
if os.fork() == 0:
    from mtml._threads import thread_count
    os._exit(thread_count(4))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
"""
    assert "mtml._threads" in imported_by(code)
