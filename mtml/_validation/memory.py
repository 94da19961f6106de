"""Whether a job fits in memory."""

import os
import re
import resource
from functools import cache
from pathlib import Path

STATUS = Path("/proc/self/status")
LIBRARY_BYTES = 1 << 30  # more than this is the user's data, which estimates count and may be freed
OWN_GROUPS = Path("/proc/self/cgroup")
# Under cgroup v2 and v1. Past such a limit, the process is killed.
LIMIT_FILES = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


@cache
def available_bytes() -> int:
    """The machine's memory, or less where a container, a scheduler or ``ulimit`` says so."""
    lines = OWN_GROUPS.read_text().splitlines() if os.access(OWN_GROUPS, os.R_OK) else []
    own = [line.split(":", 2) for line in lines]
    groups = [Path(path.lstrip("/")) for _, kind, path in own if kind in ("", "memory")]
    # SLURM and systemd set the limit on some group above the process's own.
    above = {Path(), *groups, *(parent for group in groups for parent in group.parents)}
    files = [file.parent / group / file.name for file in LIMIT_FILES for group in above]
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    caps = [int(limit) for limit in limits if limit.isdecimal()]
    for kind, field in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            caps.append(cap - min(_taken(field), LIBRARY_BYTES, cap))
    return min([physical, *caps])


def _taken(field: str) -> int:
    """The address space that the process has already, which ``ulimit`` counts too."""
    status = STATUS.read_text() if os.access(STATUS, os.R_OK) else ""
    return sum(1024 * int(size) for size in re.findall(rf"{field}:\s*(\d+)", status))


def check_memory(n_values: float, what: str, remedy: str) -> None:
    """Refuse a job whose ``n_values`` float64 values exceed the machine's or container's memory."""
    if 8 * n_values > available_bytes():
        raise MemoryError(
            f"{what} needs about {8 * n_values / 1e9:,.1f} GB, and this machine has "
            f"{available_bytes() / 1e9:,.1f} GB. {remedy}"
        )
