"""The CPUs that code can be generated for."""

import ctypes
import platform
import sys
from dataclasses import dataclass, field, replace
from functools import cache

from edgerun.cores import identify_fastest_core
from edgerun.errors import BackendError, ConfigError, suggest


@dataclass(frozen=True, slots=True)
class Core:
    """What code is tuned for. A wrong figure here costs time, and never makes code fail."""

    level_1_bytes: int  # Of the data cache.
    level_2_bytes: int  # That one core can count on.
    vector_ops_per_cycle: float = 2  # On whole vectors.
    loads_per_cycle: float = 2  # Of whole vectors.
    cycles_per_far_byte: float = 0.25  # For streaming what the level-2 cache cannot hold.
    in_order: bool = False
    # Whether a `tbx` of four registers takes longer than a `tbl` and an `orr`. In the A76's guide it is 5 slots to 4.
    has_slow_tbx: bool = False
    parts: tuple[int, ...] = ()  # Arm's numbers, in the MIDR register, for the cores that are tuned like this one.


@dataclass(frozen=True, slots=True)
class Target:
    """An instruction set. `name` and `core` only tune the code: LLVM may use nothing but `features`."""

    name: str
    machine: str
    features: tuple[str, ...]
    vector_bytes: int
    registers: int
    # This is left out of the keys of compiled code, so that a bundle serves a board whatever the size of its caches.
    core: Core = field(repr=False, compare=False)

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

    @property
    def pairs_bytes(self) -> bool:
        """Whether it lacks that instruction, but can add two products of bytes in 16 bits, as all of Arm can."""
        return self.has("neon") and not self.dots_bytes

    @property
    def converts_slowly(self) -> bool:
        """Whether converting between integers and floats takes longer than adding; see `shifted_floats`."""
        return self.has("neon")

    @property
    def may_meet_cortex_a53(self) -> bool:
        """Whether its code can run on a Cortex-A53, as an A72's does on an RK3399, and so must avoid its errata."""
        return self.has("neon") and not self.has("dotprod")

    def has(self, feature: str) -> bool:
        return feature in self.features


_SSE4 = ("sse2", "ssse3", "sse4.1", "sse4.2")
_AVX2 = (*_SSE4, "avx", "avx2", "fma", "f16c", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
_ARMV8_2 = ("neon", "dotprod", "fullfp16")
_KIB = 1024

_OLDER_X86 = Core(32 * _KIB, 256 * _KIB, cycles_per_far_byte=0.1)  # Fitted to YOLOv8n and ResNet-18 on a Zen 3.
_NEWER_X86 = Core(32 * _KIB, 1024 * _KIB)
# The rates are those of LLVM's scheduling models, and the part numbers are from Linux's cputype.h. The caches are a
# core's share on a Raspberry Pi 3, a Pi 4, an RK3588's little cores, a Pi 5 and a Radxa Orion O6.
_A53 = Core(32 * _KIB, 128 * _KIB, 1, 0.5, in_order=True, parts=(0xD03, 0xD04))  # And the A35.
_A72 = Core(32 * _KIB, 256 * _KIB, 1, 1, parts=(0xD08, 0xD07, 0xD09))  # And the A57 and A73.
_A55 = Core(32 * _KIB, 128 * _KIB, 1, 0.5, in_order=True, parts=(0xD05, 0xD46, 0xD80))  # And the A510 and A520.
_A76 = Core(64 * _KIB, 512 * _KIB, 2, 2, has_slow_tbx=True)
_A720 = Core(64 * _KIB, 512 * _KIB, 2, 3, has_slow_tbx=True)

# Least capable first: a core that no target lists gets the last one that it can run.
TARGETS = {
    target.name: target
    for target in (
        Target("nehalem", "x86_64", _SSE4, 16, 16, _OLDER_X86),
        Target("haswell", "x86_64", _AVX2, 32, 16, _OLDER_X86),
        Target("alderlake", "x86_64", (*_AVX2, "avxvnni"), 32, 16, _NEWER_X86),
        Target("skylake-avx512", "x86_64", _AVX512, 64, 32, _NEWER_X86),
        Target("cascadelake", "x86_64", (*_AVX512, "avx512vnni"), 64, 32, _NEWER_X86),
        Target("icelake-server", "x86_64", (*_AVX512, "avx512vnni", "avx512vbmi"), 64, 32, _NEWER_X86),
        Target("cortex-a72", "aarch64", ("neon",), 16, 32, _A72),
        Target("cortex-a53", "aarch64", ("neon",), 16, 32, _A53),
        Target("cortex-a55", "aarch64", _ARMV8_2, 16, 32, _A55),
        Target("cortex-a76", "aarch64", _ARMV8_2, 16, 32, _A76),
        Target("cortex-a720", "aarch64", (*_ARMV8_2, "i8mm", "bf16"), 16, 32, _A720),
    )
}

# For each of LLVM's features: an entry of the auxiliary vector, and a bit in it. From Linux's auxvec.h and hwcap.h.
_AT_HWCAP = 16
_AT_HWCAP2 = 26
_ARM_CAPABILITIES = {
    "neon": (_AT_HWCAP, 1),
    "fullfp16": (_AT_HWCAP, 10),
    "dotprod": (_AT_HWCAP, 20),
    "i8mm": (_AT_HWCAP2, 13),
    "bf16": (_AT_HWCAP2, 14),
}


def _is_32_bit() -> bool:
    """The 32-bit Raspberry Pi OS runs a 64-bit kernel, so the machine's name does not tell what this process is."""
    return sys.maxsize < 1 << 32


@cache
def host_features() -> frozenset[str]:
    if _is_32_bit():
        return frozenset()
    if platform.machine() == "aarch64":  # An emulator leaves /proc/cpuinfo as the host's.
        getauxval = ctypes.CDLL(None).getauxval
        return frozenset(name for name, (entry, bit) in _ARM_CAPABILITIES.items() if getauxval(entry) >> bit & 1)
    if platform.machine() != "x86_64":
        return frozenset()
    with open("/proc/cpuinfo") as lines:
        flags = next(line for line in lines if line.startswith("flags")).split()
    return frozenset(flag.replace("sse4_", "sse4.").replace("_", "") for flag in flags)  # As LLVM spells them.


def runnable_targets() -> list[Target]:
    """Return the targets whose code this machine can run. The best for it comes last."""
    runnable = [target for target in TARGETS.values() if host_features().issuperset(target.features)]
    if "neon" in host_features():
        part = identify_fastest_core().arm_part
        runnable.sort(key=lambda target: part in target.core.parts)
    return runnable


def _with_own_caches(target: Target) -> Target:
    """Tune for this board's caches. The maker of a chip chooses them, so they vary for one and the same Arm core."""
    if target.is_x86:
        return target
    found = identify_fastest_core()
    core = replace(
        target.core,
        level_1_bytes=found.level_1_bytes or target.core.level_1_bytes,
        level_2_bytes=found.level_2_bytes or target.core.level_2_bytes,
    )
    return replace(target, core=core)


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
        if _is_32_bit():
            raise BackendError("it needs a 64-bit system, and this Python is 32-bit; install the board's 64-bit OS")
        if not runnable:
            raise BackendError(f"it needs x86-64 with SSE4.2 or aarch64, and this is an {platform.machine()} without")
        return _with_own_caches(runnable[-1])
    target = named_target(name)
    if target not in runnable:
        lacking = ", ".join(feature for feature in target.features if feature not in host_features())
        raise ConfigError(f"cpu_target: this machine cannot run code for {name}, since it lacks {lacking}")
    return target
