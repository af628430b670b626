"""How many cores this process may use."""

import math
import os
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = "/sys/fs/cgroup"


def available_cores() -> int:
    """Return the size of the process's affinity mask, capped by the CPU quota of its cgroup and of those above it."""
    cores = len(os.sched_getaffinity(0))
    try:
        memberships = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return cores
    own = Path(next((line.removeprefix("0::") for line in memberships if line.startswith("0::")), "/"))
    for group in (own, *own.parents):
        limit = Path(f"{_CGROUPS}{group}/cpu.max")
        if os.access(limit, os.R_OK):
            quota, period = limit.read_text().split()
            if quota != "max":
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores
