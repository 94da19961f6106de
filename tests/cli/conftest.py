import pytest

from mtml._cli.main import main

from .tables import CSV


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_text(CSV)


@pytest.fixture
def run(capsys):
    """Gives the exit status, the output and the errors."""
    return lambda *arguments: (main(arguments), *capsys.readouterr())
