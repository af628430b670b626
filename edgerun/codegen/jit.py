"""LLVM assembly to machine code.

LLVM ends the process on errors that Python would raise, so it is given only known targets and verified modules.
"""

import platform
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import msgspec

from edgerun.codegen.function import Function, module_text
from edgerun.codegen.linker import link
from edgerun.codegen.targets import Target

_BATCH_CHARACTERS = 400_000  # Of one module. Smaller ones take less memory, and more turns at the GIL.


@cache
def _initialize(machine: str) -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    if machine != platform.machine():  # The other back ends would add 7 MiB to every cold start.
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()


def _machine(target: Target) -> Any:
    _initialize(target.machine)
    return llvm.Target.from_triple(f"{target.machine}-unknown-linux-gnu").create_target_machine(
        cpu="x86-64" if target.is_x86 else "generic",
        features=",".join(f"+{feature}" for feature in target.features),
        opt=2,
        reloc="pic",
        codemodel="small",
    )


def _emit(text: str, target: Target, method: str) -> Any:
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module, _machine(target) as machine:
        module.verify()
        return getattr(machine, method)(module)


def assembly(text: str, target: Target) -> str:
    """The machine code as text, for any target on any host."""
    return _emit(text, target, "emit_assembly")


def compile_library(functions: Iterable[tuple[str, Function]], target: Target) -> bytes:
    """What `Library` loads. LLVM works on a thread of its own, while later functions are still being generated."""
    objects, batch, size = [], {}, 0
    with ThreadPoolExecutor(1, "edgerun compiler") as compiler:
        for name, function in functions:
            batch[name], size = function, size + len(function.body)
            if size > _BATCH_CHARACTERS:
                objects.append(compiler.submit(_emit, module_text(target, batch), target, "emit_object"))
                batch, size = {}, 0
        last = _emit(module_text(target, batch), target, "emit_object")
    return msgspec.msgpack.encode(link([*(code.result() for code in objects), last]))
