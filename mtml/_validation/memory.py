"""Whether a job fits in memory."""

import os
import resource
from functools import cache
from pathlib import Path

# Where a container sees its own limit, under cgroup v2 and v1. Past it, the process is killed.
LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def available_bytes() -> int:
    """The machine's memory, or less where a container or ``ulimit`` says so."""
    limits = [Path(name).read_text().strip() for name in LIMIT_FILES if os.access(name, os.R_OK)]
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
