"""LLVM's assembly to machine code, for any target on any host.

LLVM ends the process on errors that Python would raise, so it is given only known targets and verified modules.
Child processes import this module, so it imports little.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from edgerun.codegen.targets import Target


def object_code(text: str, target: Target) -> bytes:
    """Compile a module to an ELF object file."""
    with _verified(text) as module, _machine(target) as machine:
        return machine.emit_object(module)


def assembly(text: str, target: Target) -> str:
    """Compile a module to the target's assembly, for people and tools to read."""
    with _verified(text) as module, _machine(target) as machine:
        return machine.emit_assembly(module)


@contextmanager
def _verified(text: str) -> Iterator[Any]:
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        yield module


def _machine(target: Target) -> Any:
    _initialize(target.machine)
    # The erratum: a 64-bit multiply-add straight after a load or a store may give a wrong result.
    fixes = ("fix-cortex-a53-835769",) if target.may_meet_cortex_a53 else ()
    return llvm.Target.from_triple(f"{target.machine}-unknown-linux-gnu").create_target_machine(
        cpu="x86-64" if target.is_x86 else "generic",
        features=",".join(f"+{feature}" for feature in (*target.features, *fixes)),
        opt=2,
        reloc="pic",
        codemodel="small",
    )


@cache
def _initialize(machine: str) -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    if machine != platform.machine():  # The other back ends would add 7 MiB to every cold start.
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
