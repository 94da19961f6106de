import subprocess
import sys
from pathlib import Path


def test_damaged_models_and_tables_never_crash_hang_or_give_nan():
    command = [sys.executable, "-m", "tests.fuzz", "150"]
    result = subprocess.run(
        command, cwd=Path(__file__).parent.parent, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(" refused\n") == 3
