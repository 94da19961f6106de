"""The README, the manual and the examples run as written."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import pytest
from numpy.testing import assert_allclose

from mtml._cli.main import main
from tests.pages import run_page

ROOT = Path(__file__).parent.parent
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in p.read_text()
]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
matplotlib.use("agg")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_runs(page):
    run_page(page, main)


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_the_sites_example_classifies_the_new_site(capsys):
    example("sites")
    assert float(capsys.readouterr().out.split()[-1]) > 0.8


def test_the_cross_lingual_example_transfers_and_retrieves():
    found = example("cross_lingual")
    euclidean, learned = (
        found[name].score(found["test"], found["truth"]) for name in ("plain", "model")
    )
    assert learned > euclidean + 0.1
    assert found["recall"] > 0.7


def test_the_custom_loss_example_finds_the_plane():
    assert example("custom_loss")["angle"] < 10


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the examples extra, and a download")
def test_the_encoder_example_improves_a_faiss_search_and_exports_its_matrix():
    found = example("text_search")
    assert found["adapted"] > max(0.9, found["raw"] + 0.2)
    assert_allclose(found["exported"], found["adapter"].transform(found["E_new"]), atol=1e-5)
