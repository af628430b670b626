"""How many cores this process may use."""

import math
import os
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = "/sys/fs/cgroup"


def available_cores() -> int:
    """The process's affinity, capped by the CPU quota of its cgroup and of every one above it."""
    cores = len(os.sched_getaffinity(0))
    try:
        groups = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return cores
    own = Path(next((line[3:] for line in groups if line.startswith("0::")), "/"))
    limits = (Path(f"{_CGROUPS}{group}/cpu.max") for group in (own, *own.parents))
    quotas = (limit.read_text().split() for limit in limits if os.access(limit, os.R_OK))
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in quotas if quota != "max")])
