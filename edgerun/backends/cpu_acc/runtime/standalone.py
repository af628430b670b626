"""A network as an ELF object file, which a C program links and runs on one thread.

    void NAME_run(void *arena, inputs..., outputs...)
    void NAME_reset(void *arena)                          only if the network has state

The arena holds the state, a place for its next value, and then the program's own temporaries.
"""

from typing import NamedTuple

import msgspec

from edgerun.backends.cpu_acc.runtime.driver_code import run_alone
from edgerun.backends.cpu_acc.runtime.program import ALIGNMENT, Program
from edgerun.backends.cpu_acc.runtime.tables import schedule_tables
from edgerun.codegen.function import Function, module_text
from edgerun.codegen.library import Image
from edgerun.codegen.llvm import object_code
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import I64, U8
from edgerun.graph import Graph, Tensor
from edgerun.integers import round_up
from edgerun.ops import Operator

_CODE_ALIGNMENT = 4096  # Bytes. Arm's ADRP instructions count pages of this size, whatever the system's are.


class Compiled(NamedTuple):
    """The one stage of a network."""

    graph: Graph[Operator]
    program: Program


class ObjectFile(NamedTuple):
    content: bytes
    arena_bytes: int


def compile_object(name: str, graph: Graph[Operator], stage: Compiled | None, target: Target) -> ObjectFile:
    """`name` must be a C identifier. A network that only passes its inputs on has no `stage`."""
    state_offsets = [0]
    for array in graph.state * 2:
        state_offsets.append(state_offsets[-1] + round_up(array.nbytes, ALIGNMENT))
    functions = {f"{name}_run": _run(graph, stage, state_offsets, target)}
    if graph.state:
        functions[f"{name}_reset"] = _reset(graph, state_offsets, target)
    text = module_text(target, functions) + ("" if stage is None else _code_and_tables(stage.program))
    temporaries = 0 if stage is None else stage.program.schedules[1].arena_bytes
    return ObjectFile(object_code(text, target), round_up(max(state_offsets[-1] + temporaries, 1), ALIGNMENT))


def _run(graph: Graph[Operator], stage: Compiled | None, state_offsets: list[int], target: Target) -> Function:
    states = len(graph.state)
    inputs = len(graph.inputs) - states
    f = Function(target, 1 + inputs + len(graph.outputs) - states)
    arena, *buffers = f.arguments
    *state_places, temporaries = (arena + offset for offset in state_offsets)
    present, following = state_places[:states], state_places[states:]
    destinations = list(zip(graph.outputs, [*buffers[inputs:], *following], strict=True))

    places: dict[Tensor, Pointer] = dict(zip(graph.inputs, [*buffers[:inputs], *present], strict=True))
    for x, destination in destinations:
        places.setdefault(x, destination if x.data is None else _constant(f, x.data.tobytes()))

    if stage is not None:
        weights = _constant(f, bytes(stage.program.constants))
        addresses = [temporaries, weights, *(places[x] for x in (*stage.graph.inputs, *stage.graph.outputs))]
        bases = f.allocate(I64, len(addresses))
        for i, address in enumerate(addresses):
            (bases + i).store(address)
        run_alone(Pointer(f, "@.tables", I64), bases)
    # An output may also be an input, a constant or another output.
    for x, destination in destinations:
        if places[x] is not destination:
            _copy(destination, places[x], x.type.nbytes)
    for place, next_place, array in zip(present, following, graph.state, strict=True):
        _copy(place, next_place, array.nbytes)
    return f


def _reset(graph: Graph[Operator], state_offsets: list[int], target: Target) -> Function:
    f = Function(target, 1)
    for offset, array in zip(state_offsets, graph.state, strict=False):
        _copy(f.arguments[0] + offset, _constant(f, array.tobytes(), "initial"), array.nbytes)
    return f


def _constant(f: Function, data: bytes, kind: str = "constant") -> Pointer:
    name = f"@.{kind}{len(f.declarations)}"
    f.declarations.add(f"{name} = private constant {_byte_array(data)}, align {ALIGNMENT}")
    return Pointer(f, name, U8)


def _copy(destination: Pointer, source: Pointer, size: int) -> None:
    destination.function.call_void("llvm.memcpy.p0.p0.i64", destination, source, f"i64 {size}", "i1 false")


def _code_and_tables(program: Program) -> str:
    """The kernels are machine code already. LLVM takes such bytes as the "prologue" of a function."""
    image = msgspec.msgpack.decode(program.code, type=Image)
    tables = schedule_tables(program.schedules[1], [image.symbols[name] for name in program.kernels])
    words = [f"i64 {word}" for word in tables.words.tolist()]
    for symbol, indices in (("@.tables", tables.own_addresses), ("@.kernels", tables.kernel_addresses)):
        for i in indices.tolist():
            words[i] = f"i64 ptrtoint (ptr getelementptr (i8, ptr {symbol}, {words[i]}) to i64)"
    return f"""
@.tables = private constant [{len(words)} x i64] [{", ".join(words)}]
define internal void @.kernels() #0 align {_CODE_ALIGNMENT} prologue {_byte_array(image.content)} {{
    unreachable
}}"""


def _byte_array(data: bytes) -> str:
    escaped = "\\" + data.hex("\\") if data else ""
    return f'[{len(data)} x i8] c"{escaped}"'
