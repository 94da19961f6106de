"""Whether a job fits in memory."""

import os
import resource
from functools import cache
from pathlib import Path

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
    caps = [
        resource.getrlimit(resource_id)[0]
        for resource_id in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    ]
    caps += [int(limit) for limit in limits if limit.isdecimal()]
    return min([physical, *(cap for cap in caps if cap != resource.RLIM_INFINITY)])


def check_memory(n_values: float, what: str, remedy: str) -> None:
    """Refuse a job whose ``n_values`` float64 values exceed the machine's or container's memory."""
    if 8 * n_values > available_bytes():
        raise MemoryError(
            f"{what} needs about {8 * n_values / 1e9:,.1f} GB, and this machine has "
            f"{available_bytes() / 1e9:,.1f} GB. {remedy}"
        )
