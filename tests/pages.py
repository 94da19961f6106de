"""Runs a page of the manual as a reader would: its Python, and its ``mtml`` commands, in order.

It needs nothing else from the tests, so that it can try an installed package.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.S | re.M)


def run_page(page, run_command):
    """``run_command`` takes the arguments of ``mtml``, and gives its exit status."""
    blocks = BLOCK.findall(page.read_text())
    assert any(language == "python" for language, _ in blocks)
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            if line.startswith("mtml "):
                assert run_command(shlex.split(line, comments=True)[1:]) == 0, line


if __name__ == "__main__":
    command = Path(sys.executable).with_name("mtml")
    for name in sys.argv[1:]:
        run_page(Path(name), lambda arguments: subprocess.call([command, *arguments]))
