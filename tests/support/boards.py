"""Big.LITTLE boards, faked: their sysfs, and the affinity of each thread."""

import os
import threading
from typing import NamedTuple

from edgerun import cores


class Cluster(NamedTuple):
    cores: int
    capacity: int
    midr: int
    level_2: str
    shares_level_2: bool


# The capacities are from Linux's device trees, scaled by the clocks.
RK3588 = (Cluster(4, 414, 0x412FD050, "128K", False), Cluster(4, 1024, 0x414FD0B0, "512K", False))
RK3399 = (Cluster(4, 381, 0x410FD034, "512K", True), Cluster(2, 1024, 0x410FD082, "1024K", True))
PI_4 = (Cluster(4, 1024, 0x410FD083, "1024K", True),)


class FakeBoard:
    def __init__(self, clusters, folder, monkeypatch):
        self.cores = set()
        for cluster in clusters:
            numbers = range(len(self.cores), len(self.cores) + cluster.cores)
            self.cores.update(numbers)
            for number in numbers:
                sharers = numbers if cluster.shares_level_2 else [number]
                _describe(folder / f"cpu{number}", cluster, sum(1 << sharer for sharer in sharers))
        self.pinned = {}  # By thread.
        monkeypatch.setattr(cores, "_CPUS", folder)
        monkeypatch.setattr(cores, "_MEMBERSHIP", folder / "absent")
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: self.affinity())
        monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: self._pin(cpus))

    def affinity(self, thread=None):
        return self.pinned.get(thread or threading.current_thread(), self.cores)

    def _pin(self, cpus):
        self.pinned[threading.current_thread()] = set(cpus)


def _describe(folder, cluster, sharers):
    files = {"cpu_capacity": cluster.capacity, "regs/identification/midr_el1": f"{cluster.midr:#018x}"}
    caches = [(1, "Instruction", "48K", 1), (1, "Data", "32K", 1), (2, "Unified", cluster.level_2, sharers)]
    for index, (level, kind, size, mask) in enumerate(caches):
        facts = {"level": level, "type": kind, "size": size, "shared_cpu_map": f"{mask:02x}"}
        files |= {f"cache/index{index}/{key}": value for key, value in facts.items()}
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
