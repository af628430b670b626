"""The inner loops of every target, runnable here or not: the expected instruction, and no spills."""

import re

import pytest

from edgerun.backends.cpu_acc.compiler import place_layers
from edgerun.backends.cpu_acc.schedule.steps import generate_steps
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen.function import module_text
from edgerun.codegen.llvm import assembly
from edgerun.codegen.targets import TARGETS
from edgerun.network.model_file import open_model
from edgerun.options import ModelOptions
from tests.support import layers
from tests.support.builder import Builder

# The multiplying instruction, for float32 and for int8.
EXPECTED = {
    "nehalem": ("mulps", "pmaddwd"),
    "haswell": (r"vfmadd\d+ps.*ymm", "vpmaddwd.*ymm"),
    "alderlake": (r"vfmadd\d+ps.*ymm", "vpdpbusd.*ymm"),
    "skylake-avx512": (r"vfmadd\d+ps.*zmm", "vpmaddwd.*zmm"),
    "cascadelake": (r"vfmadd\d+ps.*zmm", "vpdpbusd.*zmm"),
    "icelake-server": (r"vfmadd\d+ps.*zmm", "vpdpbusd.*zmm"),
    "cortex-a72": (r"fmla.*\.s\[\d\]", "smull|smlal|sadalp"),
    "cortex-a53": (r"fmla.*\.s\[\d\]", "smull|smlal|sadalp"),
    "cortex-a55": (r"fmla.*\.s\[\d\]", r"sdot.*\.4b\[\d\]"),
    "cortex-a76": (r"fmla.*\.s\[\d\]", r"sdot.*\.4b\[\d\]"),
    "cortex-a720": (r"fmla.*\.s\[\d\]", "smmla"),
}
# At most. Sixteen registers mean smaller tiles, and some targets add each product with a second instruction.
# One smmla does the work of two others, and needs as many loads.
INSTRUCTIONS_PER_PRODUCT = {"nehalem": 5, "haswell": 4, "skylake-avx512": 4, "alderlake": 3, "cortex-a720": 2.5}


def last_kernel(model, target):
    storage = place_layers(open_model(model, ModelOptions()).graph, Settings(target))
    *_, (_, function) = generate_steps(storage, set(), target, "float32")
    return assembly(module_text(target, {"kernel": function}), target)


def inner_loops(text):
    """The instructions of each block that jumps back to its own start."""
    for label, block in re.findall(r"^(\.LBB\w+):(.*?)(?=^\.LBB|\Z)", text, re.S | re.M):
        body, jumps, _ = block.partition(f"{label}\n")
        if jumps:
            yield [line.strip() for line in body.splitlines() if re.match(r"\s+[a-z{]", line)]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(("side", "inputs", "outputs", "size"), [(14, 384, 64, 1), (7, 160, 960, 1), (20, 128, 80, 3)])
@pytest.mark.parametrize("name", TARGETS)
def test_a_convolution_keeps_its_tile_in_registers(name, side, inputs, outputs, size, dtype):
    b = Builder()
    stride = 2 if size == 3 else 1  # Which keeps it from Winograd's algorithm.
    y = layers.conv(b, b.input((1, side * stride, side * stride, inputs), dtype), outputs, size, stride)
    text = last_kernel(b.build(y), TARGETS[name])
    loops = list(inner_loops(text))
    assert loops
    for loop in loops:
        assert [line for line in loop if re.search(r"%rsp|%rbp\b.*Spill|\bsp\b|Spill|Reload", line)] == []
        products = sum(bool(re.search(EXPECTED[name][dtype == "int8"], line)) for line in loop)
        assert products >= len(loop) / INSTRUCTIONS_PER_PRODUCT.get(name, 2), "\n".join(loop)
    assert "pmaddubsw" not in text


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("name", ["haswell", "cortex-a72", "cortex-a53"])
def test_winograd_keeps_the_tile_of_its_products_in_registers(name, dtype):
    b = Builder()
    text = last_kernel(b.build(layers.conv(b, b.input((1, 20, 20, 128), dtype), 80, 3)), TARGETS[name])
    multiplying = [loop for loop in inner_loops(text) if re.search(r"fmla|smlal|fmadd|pmaddwd", "".join(loop))]
    assert multiplying
    assert [line for loop in multiplying for line in loop if re.search("Spill|Reload", line)] == []
