import os
import signal
import stat
import subprocess
import sys

import pytest

import mtml
from mtml._io.drafts import replacing

KILLED = """
import os, signal, sys
from mtml._io.drafts import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("given", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(given, tmp_path):
    path = tmp_path / "model.npz"
    path.touch()
    path.chmod(given)
    with replacing(path) as draft:
        assert mode(draft) == 0o600
    mtml.save(mtml.LMNN(), path)
    assert mode(path) == given


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    mtml.save(mtml.LMNN(), tmp_path / "model.npz")
    assert mode(tmp_path / "model.npz") == mode(tmp_path / "usual")


def test_a_save_clears_the_draft_of_a_killed_one_but_not_of_a_live_one(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "model.npz"])
    assert (killed.returncode, len(os.listdir(tmp_path))) == (-signal.SIGKILL, 1)
    with replacing(tmp_path / "other") as draft:
        draft.write_text("whole")
        mtml.save(mtml.LMNN(), tmp_path / "model.npz")
    assert sorted(os.listdir(tmp_path)) == ["model.npz", "other"]
    assert (tmp_path / "other").read_text() == "whole"
