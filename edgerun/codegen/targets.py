"""The CPUs that code can be generated for."""

import ctypes
import platform
from dataclasses import dataclass
from functools import cache

from edgerun.errors import BackendError, ConfigError, suggest


@dataclass(frozen=True, slots=True)
class Target:
    """An instruction set. `name` only tunes the code: LLVM may use nothing but `features`."""

    name: str
    machine: str
    features: tuple[str, ...]
    vector_bytes: int
    registers: int
    cache_bytes: int  # Of the level-2 cache that one core can count on.

    @property
    def lanes(self) -> int:
        """How many 32-bit values fill a vector."""
        return self.vector_bytes // 4

    @property
    def is_x86(self) -> bool:
        return self.machine == "x86_64"

    @property
    def dots_bytes(self) -> bool:
        """Whether one instruction sums four products of bytes into each 32-bit lane."""
        return self.has("avx512vnni") or self.has("avxvnni") or self.has("dotprod")

    def has(self, feature: str) -> bool:
        return feature in self.features


_SSE4 = ("sse2", "ssse3", "sse4.1", "sse4.2")
_AVX2 = (*_SSE4, "avx", "avx2", "fma", "f16c", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
_KIB = 1024

# Least capable first: detection takes the last one that the host can run.
TARGETS = {
    target.name: target
    for target in (
        Target("nehalem", "x86_64", _SSE4, 16, 16, 256 * _KIB),
        Target("haswell", "x86_64", _AVX2, 32, 16, 256 * _KIB),
        Target("alderlake", "x86_64", (*_AVX2, "avxvnni"), 32, 16, 1024 * _KIB),
        Target("skylake-avx512", "x86_64", _AVX512, 64, 32, 1024 * _KIB),
        Target("cascadelake", "x86_64", (*_AVX512, "avx512vnni"), 64, 32, 1024 * _KIB),
        Target("icelake-server", "x86_64", (*_AVX512, "avx512vnni", "avx512vbmi"), 64, 32, 1024 * _KIB),
        Target("cortex-a72", "aarch64", ("neon",), 16, 32, 256 * _KIB),
        Target("cortex-a53", "aarch64", ("neon",), 16, 32, 256 * _KIB),  # In-order: its schedule suits the others too.
        Target("cortex-a55", "aarch64", ("neon", "dotprod"), 16, 32, 256 * _KIB),
        Target("cortex-a76", "aarch64", ("neon", "dotprod"), 16, 32, 256 * _KIB),
    )
}

# From Linux's auxvec.h and hwcap.h.
_AT_HWCAP = 16
_ARM_CAPABILITIES = {"neon": 1 << 1, "dotprod": 1 << 20}


@cache
def host_features() -> frozenset[str]:
    if platform.machine() == "aarch64":  # An emulator leaves /proc/cpuinfo as the host's.
        bits = ctypes.CDLL(None).getauxval(_AT_HWCAP)
        return frozenset(name for name, bit in _ARM_CAPABILITIES.items() if bits & bit)
    if platform.machine() != "x86_64":
        return frozenset()
    with open("/proc/cpuinfo") as lines:
        flags = next(line for line in lines if line.startswith("flags")).split()
    return frozenset(flag.replace("sse4_", "sse4.").replace("_", "") for flag in flags)  # As LLVM spells them.


def runnable_targets() -> list[Target]:
    return [target for target in TARGETS.values() if host_features().issuperset(target.features)]


def baseline_target(machine: str) -> Target:
    """Return the target whose code runs on every supported CPU of this kind of machine."""
    return next(target for target in TARGETS.values() if target.machine == machine)


def named_target(name: str) -> Target:
    if name not in TARGETS:
        raise ConfigError(f"cpu_target: unknown CPU {name!r}. {suggest(name, TARGETS)}")
    return TARGETS[name]


def choose_target(name: str | None = None) -> Target:
    """Return the named target, which this machine must be able to run, or else the best one that it can."""
    runnable = runnable_targets()
    if name is None:
        if not runnable:
            raise BackendError(f"it needs x86-64 with SSE4.2 or aarch64, and this is an {platform.machine()} without")
        return runnable[-1]
    target = named_target(name)
    if target not in runnable:
        lacking = ", ".join(feature for feature in target.features if feature not in host_features())
        raise ConfigError(f"cpu_target: this machine cannot run code for {name}, since it lacks {lacking}")
    return target
