"""Time, peak memory and tables. Imports nothing of mtml, so that the peers can use it too."""

import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def _status_megabytes(field: str) -> float:
    match = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024 / 1e6


def resident_megabytes() -> float:
    return _status_megabytes("VmRSS")


def measure(job: Callable[[], Any]) -> tuple[Any, float, float]:
    """The job's result, its seconds, and its peak resident MB above the start. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = resident_megabytes(), time.perf_counter()
    result = job()
    return result, time.perf_counter() - began, _status_megabytes("VmHWM") - before


def elsewhere(job: Callable[[], Any]) -> tuple[Any, float]:
    """The job's result, and the share of the machine that other processes took. Linux only."""

    def others() -> float:
        user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()

    before, began = others(), time.perf_counter()
    result = job()
    capacity = (time.perf_counter() - began) * (os.cpu_count() or 1)
    return result, max(0.0, others() - before) / capacity


def best_seconds(job: Callable[[], Any], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def table(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> str:
    """A Markdown table that also reads well in a terminal."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
