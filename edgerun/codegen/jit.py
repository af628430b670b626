"""LLVM assembly to machine code, and machine code into this process.

LLVM ends the process on errors that Python would raise, so everything it could object to is checked first.
"""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from edgerun.codegen.targets import Target
from edgerun.errors import BackendError


@cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()


def _machine(target: Target) -> Any:
    _initialize()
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


def compile_object(text: str, target: Target) -> bytes:
    code: bytes = _emit(text, target, "emit_object")
    if strangers := _undefined_symbols(code):
        raise BackendError(f"the code for {target.name} would need {', '.join(sorted(strangers))}")
    return code


def _undefined_symbols(code: bytes) -> set[str]:
    sections = {section.name(): section.data() for section in llvm.ObjectFileRef.from_data(code).sections()}
    symbols, names = sections[b".symtab"], sections[b".strtab"]
    entries = (symbols[start : start + 24] for start in range(24, len(symbols), 24))  # Elf64_Sym; the first is null.
    starts = (int.from_bytes(entry[:4], "little") for entry in entries if entry[6:8] == b"\0\0")
    return {names[start : names.index(0, start)].decode() for start in starts}


class Library:
    """An object file from `compile_object`, loaded for as long as this lives."""

    def __init__(self, code: bytes, target: Target, libc: Sequence[str] = ()) -> None:
        """`libc` names the C functions that the code calls."""
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(target), use_lmm=True)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        for name in libc:
            slot = ctypes.c_void_p.from_address(self._engine.get_global_value_address(f"libc.{name}"))
            slot.value = ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)
