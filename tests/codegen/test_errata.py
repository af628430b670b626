"""Code that may meet a Cortex-A53 has neither of the sequences that its errata 835769 and 843419 describe."""

import msgspec
import numpy as np
import pytest

from edgerun.backends.cpu_acc.compiler import compile_program
from edgerun.backends.cpu_acc.runtime.driver_code import compile_driver
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen import linker
from edgerun.codegen.function import Function, module_text
from edgerun.codegen.library import Image
from edgerun.codegen.llvm import object_code
from edgerun.codegen.targets import TARGETS
from edgerun.codegen.values import F32, I64
from edgerun.network.model_file import open_model
from edgerun.options import ModelOptions
from tests.support import networks

WORDS_PER_PAGE = 1024


def words_of(image):
    return np.frombuffer(image.content[: len(image.content) // 4 * 4], np.uint32)


def is_adrp(words):
    return words & 0x9F000000 == 0x90000000


def multiply_adds_after_memory(words):
    """The positions of 64-bit multiply-adds, other than plain multiplies, straight after a load or a store."""
    touches_memory = words & 0x0A000000 == 0x08000000
    is_multiply_add = (words & 0xFF000000 == 0x9B000000) & np.isin(words >> 21 & 7, (0, 1, 5))
    adds_a_register = words >> 10 & 31 != 31
    return np.flatnonzero(touches_memory[:-1] & (is_multiply_add & adds_a_register)[1:]).tolist()


def page_addresses_at_page_ends(words):
    """The positions of ADRPs in the last two words of a page, whatever follows them."""
    return [at for at in np.flatnonzero(is_adrp(words)).tolist() if at % WORDS_PER_PAGE >= WORDS_PER_PAGE - 2]


@pytest.mark.parametrize(("name", "dtype"), [("cortex-a53", "int8"), ("cortex-a72", "float32")])
def test_a_network_and_the_driver_have_neither(name, dtype):
    graph = open_model(networks.yolo(dtype, 64)[0], ModelOptions()).graph
    for code in (compile_program(graph, Settings(TARGETS[name])).code, compile_driver(TARGETS[name])):
        words = words_of(msgspec.msgpack.decode(code, type=Image))
        assert (multiply_adds_after_memory(words), page_addresses_at_page_ends(words)) == ([], [])


@pytest.mark.parametrize(("name", "is_avoided"), [("cortex-a53", True), ("cortex-a72", True), ("cortex-a76", False)])
def test_a_multiply_add_is_kept_away_from_a_load(name, is_avoided):
    f = Function(TARGETS[name], 1)
    numbers = f.arguments[0].cast(I64)
    numbers.store(numbers.load() * (numbers + 1).load() + (numbers + 2).load())
    image = linker.link([object_code(module_text(f.target, {"f": f}), f.target)])
    assert (multiply_adds_after_memory(words_of(image)) == []) == is_avoided


def test_a_page_address_is_right_wherever_it_lands():
    f = Function(TARGETS["cortex-a53"], 1)
    f.arguments[0].cast(F32).store(f.constant(np.arange(32.0), F32))
    code = object_code(module_text(f.target, {"f": f}), f.target)
    rewritten = 0
    for start in range(4096 - 256, 4096, 4):
        content = bytearray(start)
        entry = linker._append(content, code)["f"]
        words = words_of(Image(bytes(content), {}))
        assert page_addresses_at_page_ends(words) == []
        for at in np.flatnonzero(words & 0x1F000000 == 0x10000000).tolist():  # ADR and ADRP.
            word = int(words[at])
            field = (word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3
            distance = field - (field >> 20 << 21)
            page = (4 * at // 4096 + distance) * 4096 if is_adrp(word) else 4 * at + distance
            assert page in (0, 4096) and 4 * at >= entry
            rewritten += not is_adrp(word)
    assert rewritten
