"""What to call this machine and its cores, in reports."""

import platform
from collections import Counter
from pathlib import Path

from edgerun.cores import arm_part, read_sysfs, topology

_DEVICE_TREE_MODEL = Path("/sys/firmware/devicetree/base/model")
_DMI_PRODUCT = Path("/sys/class/dmi/id/product_name")
_CPUINFO = Path("/proc/cpuinfo")

# By the part number in the MIDR register, from Linux's cputype.h.
_ARM_CORE_NAMES = {
    0xD03: "Cortex-A53",
    0xD04: "Cortex-A35",
    0xD05: "Cortex-A55",
    0xD07: "Cortex-A57",
    0xD08: "Cortex-A72",
    0xD09: "Cortex-A73",
    0xD0A: "Cortex-A75",
    0xD0B: "Cortex-A76",
    0xD0C: "Neoverse-N1",
    0xD0D: "Cortex-A77",
    0xD41: "Cortex-A78",
    0xD42: "Cortex-A78AE",
    0xD46: "Cortex-A510",
    0xD47: "Cortex-A710",
    0xD4D: "Cortex-A715",
    0xD80: "Cortex-A520",
    0xD81: "Cortex-A720",
}


def board_name() -> str:
    """Return the name that the firmware gives, such as "Raspberry Pi 5 Model B Rev 1.0"."""
    return read_sysfs(_DEVICE_TREE_MODEL).rstrip("\0") or read_sysfs(_DMI_PRODUCT) or "unnamed"


def describe_cores() -> str:
    """Count the cores that this process may use, as in "4 x Cortex-A76 and 4 x Cortex-A55 (little)"."""
    cores = topology()
    names = [_core_name(number) for number in sorted(cores.big)]
    names += [f"{_core_name(number)} (little)" for number in sorted(cores.little)]
    return " and ".join(f"{count} x {name}" for name, count in Counter(names).items())


def _core_name(number: int) -> str:
    if (part := arm_part(number)) is not None:
        return _ARM_CORE_NAMES.get(part, f"Arm part {part:#x}")
    lines = (line.partition(":") for line in read_sysfs(_CPUINFO).splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == "model name"), platform.machine())
