"""The cores that this process may use: how many, and on a big.LITTLE board which are which."""

import contextlib
import math
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = "/sys/fs/cgroup"
_CPUS = Path("/sys/devices/system/cpu")

_ARM_IMPLEMENTER = 0x41  # From Linux's cputype.h.
# A core with less than this share of the fastest one's capacity is little. Big cores that differ only in their clock
# stay above it, and an in-order core beside an out-of-order one has about half or less.
_LEAST_BIG_CAPACITY = 0.7


def available_cores() -> int:
    """Return the size of the process's affinity mask, capped by the CPU quota of its cgroup and of those above it."""
    return min([len(os.sched_getaffinity(0)), *_quotas()])


def _quotas() -> Iterator[int]:
    """Yield each quota that applies to this process, in whole cores, by either version of cgroups."""
    for membership in read_sysfs(_MEMBERSHIP).splitlines():
        _, controllers, own = membership.split(":", 2)
        for group in (Path(own), *Path(own).parents):
            if not controllers:
                quota, _, period = read_sysfs(Path(f"{_CGROUPS}{group}/cpu.max")).partition(" ")
            elif "cpu" in controllers.split(","):
                quota = read_sysfs(Path(f"{_CGROUPS}/cpu{group}/cpu.cfs_quota_us"))
                period = read_sysfs(Path(f"{_CGROUPS}/cpu{group}/cpu.cfs_period_us"))
            else:
                break
            if quota.isdigit():  # Without a limit it is "max", or -1 in version 1.
                yield math.ceil(int(quota) / int(period))


class Topology(NamedTuple):
    """Linux's numbers for the cores that this thread may use. Where all are alike, all are big."""

    big: frozenset[int]
    little: frozenset[int]

    def cores_for(self, thread: int) -> frozenset[int] | None:
        """Return where the nth of a set of threads belongs: the big cores fill first. None means anywhere."""
        if not self.little:
            return None
        return self.little if self.is_little(thread) else self.big

    def is_little(self, thread: int) -> bool:
        return thread % (len(self.big) + len(self.little)) >= len(self.big)


def topology() -> Topology:
    capacities = {number: _capacity(number) for number in os.sched_getaffinity(0)}
    least_big = _LEAST_BIG_CAPACITY * max(capacities.values())
    big = frozenset(number for number, capacity in capacities.items() if capacity >= least_big)
    return Topology(big, little=frozenset(capacities) - big)


def big_cores() -> int:
    """Return how many threads can share one request without a slow core holding up the others."""
    return min(available_cores(), len(topology().big))


def pin_thread(cores: Collection[int] | None) -> None:
    """Keep the calling thread on these cores, if any are given and they have not been taken away since."""
    if cores:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, cores)


@contextlib.contextmanager
def staying_on(cores: frozenset[int]) -> Iterator[None]:
    """Keep the calling thread, for a while, on those of these cores that it may use."""
    allowed = os.sched_getaffinity(0)
    pin_thread(cores & allowed)
    try:
        yield
    finally:
        pin_thread(allowed)


class CoreIdentity(NamedTuple):
    """What Linux says of one core. A field is None where it says nothing."""

    arm_part: int | None
    level_1_bytes: int | None  # Of the data cache.
    level_2_bytes: int | None  # This core's share.


def identify_fastest_core() -> CoreIdentity:
    # Without capacities, the highest number is taken: most boards list their big cores last.
    number = max(os.sched_getaffinity(0), key=lambda number: (_capacity(number), number))
    folder = _CPUS / f"cpu{number}"
    return CoreIdentity(arm_part(number), _cache_share(folder, level=1), _cache_share(folder, level=2))


def arm_part(number: int) -> int | None:
    """Return the part number in a core's MIDR register, if Arm itself designed the core."""
    midr = int(read_sysfs(_CPUS / f"cpu{number}/regs/identification/midr_el1") or "0", 16)
    return (midr >> 4) & 0xFFF if (midr >> 24) & 0xFF == _ARM_IMPLEMENTER else None


def _capacity(number: int) -> int:
    return int(read_sysfs(_CPUS / f"cpu{number}/cpu_capacity") or 0)


def _cache_share(core: Path, level: int) -> int | None:
    """Return the bytes of a data cache, divided by the number of cores that share it."""
    for folder in core.glob("cache/index*"):
        size = read_sysfs(folder / "size")  # Such as "512K".
        if size and read_sysfs(folder / "level") == str(level) and read_sysfs(folder / "type") != "Instruction":
            sharers = int(read_sysfs(folder / "shared_cpu_map").replace(",", "") or "1", 16).bit_count()
            return int(size.removesuffix("K")) * 1024 // max(sharers, 1)
    return None


def read_sysfs(path: Path) -> str:
    """Return a value from sysfs, or nothing if this kernel or container does not offer it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
