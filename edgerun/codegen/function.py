"""Functions and control flow of the IR, written out as LLVM assembly.

Running Python code describes the function: each operation on a `Value` appends one instruction. A `for` over
`Function.range` runs its body once in Python and leaves a loop in the generated code, while a `for` over Python's own
`range` is unrolled. This sums `count` floats:

    state = {"sum": function.constant(0, F32)}
    for i in function.range(0, count, state=state):
        state["sum"] += (numbers + i).load()
    function.finish(state["sum"])
"""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from edgerun.codegen.library import LIBC_PREFIX
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import I64, U8, Argument, DType, Emitter, Index, Value, type_name

# The variables that a loop or a branch assigns to, under any keys. LLVM assigns each name only once, so the loop
# replaces every entry with a phi node. Always read a variable from the mapping, and never keep it in a Python local.
State = MutableMapping[Any, Value]


class Function(Emitter):
    """A function of `arity` pointer arguments, built by running Python code that describes it."""

    def __init__(self, target: Target, arity: int) -> None:
        super().__init__(target)
        self.arguments = [Pointer(self, f"%arg{i}", U8) for i in range(arity)]
        self.result_type = "void"
        self._entry_lines: list[str] = []
        self._current_block = "entry"

    @staticmethod
    def of(operand: Value | Pointer) -> "Function":
        """Return the function that a value or a pointer belongs to, with its control flow."""
        assert isinstance(operand.function, Function)
        return operand.function

    def index(self, value: Index) -> Value:
        """Return an index as a `Value`, even if it is known while the code is generated."""
        return value if isinstance(value, Value) else self.constant(value, I64)

    def allocate(self, dtype: DType, count: int) -> Pointer:
        """Reserve an array on the stack, aligned to a cache line."""
        with self.at_entry():
            return Pointer(self, self.effect(f"alloca [{count * dtype.itemsize} x i8], align 64"), dtype)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Emit straight-line code at the start of the function, where every other point can use its results."""
        saved_lines = self._lines
        saved_results = self._pure_results
        self._lines = self._entry_lines
        self._pure_results = {}
        yield
        self._lines = saved_lines
        self._pure_results = saved_results

    def call_libc(self, name: str, dtype: DType, *arguments: Argument) -> Value:
        """Call a C function, through a pointer that `Library` fills in."""
        self.declarations.add(f"@{LIBC_PREFIX}{name} = dso_local global ptr null")
        function = Pointer(self, f"@{LIBC_PREFIX}{name}", U8).load_pointer(U8)
        return Value(self, self.effect(self._call_instruction(function, type_name(dtype), arguments)), dtype)

    def fence(self) -> None:
        """On Arm, keep LLVM from moving instructions past this point. It emits no code.

        Left alone, LLVM's scheduler starts so many loads and products early that a tile no longer fits the registers.
        It never moves anything past an instruction that claims to change the stack pointer.
        """
        if self.target.has("neon"):
            self.statement('call void asm sideeffect "", "~{sp}"()')

    def _new_label(self) -> str:
        return f"b{next(self._numbers)}"

    def _start_block(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._current_block = label

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Keep the results that are computed inside the block from being reused after it."""
        outer_count = len(self._pure_results)
        yield
        while len(self._pure_results) > outer_count:
            self._pure_results.popitem()

    @contextmanager
    def when(self, condition: Value, state: State | None = None) -> Iterator[None]:
        """Run the block only if the scalar `condition` holds. The block may assign to the entries of `state`."""
        if state is None:
            state = {}
        if_skipped = {key: value.ref for key, value in state.items()}
        block_before = self._current_block
        body = self._new_label()
        after = self._new_label()

        self.statement(f"br {condition.typed}, label %{body}, label %{after}")
        self._start_block(body)
        with self.scope():
            yield
            if_taken = {key: state[key].ref for key in if_skipped}
        end_of_body = self._current_block
        self.statement(f"br label %{after}")

        self._start_block(after)
        for key, old in if_skipped.items():
            value = state[key]
            name = self.effect(f"phi {value.type} [{old}, %{block_before}], [{if_taken[key]}, %{end_of_body}]")
            state[key] = Value(self, name, value.dtype, value.lanes)

    @contextmanager
    def repeat(self, state: State) -> Iterator[None]:
        """Run the block once, and then again for as long as it leaves a true scalar in `state["again"]`."""
        initial = {key: value.ref for key, value in state.items()}
        block_before = self._current_block
        head = self._new_label()
        after = self._new_label()

        self.statement(f"br label %{head}")
        self._start_block(head)
        # A phi node names the value that the body ends with, so its line is completed after the body.
        phi_lines = {}
        for key in initial:
            value = state[key]
            phi_lines[key] = len(self._lines)
            state[key] = Value(self, self.effect(f"phi {value.type}"), value.dtype, value.lanes)
        with self.scope():
            yield
            again = state.pop("again")
            for key, line in phi_lines.items():
                final = state[key].ref
                self._lines[line] += f" [{initial[key]}, %{block_before}], [{final}, %{self._current_block}]"
            self.statement(f"br {again.typed}, label %{head}, label %{after}")
        self._start_block(after)

    def range(self, start: Index, stop: Index, step: int = 1, state: State | None = None) -> Iterator[Index]:
        """Generate a loop. Use it in a `for` statement whose body describes one iteration.

        With constant bounds, an empty loop generates nothing and a single iteration gets a constant index.
        """
        if state is None:
            state = {}
        if isinstance(start, int) and isinstance(stop, int):
            iterations = len(range(start, stop, step))
            if iterations == 1:
                yield start
            elif iterations > 1:
                yield from self._loop_at_least_once(start, stop, step, state)
        else:
            with self.when(self.index(start) < stop, state):
                yield from self._loop_at_least_once(start, stop, step, state)

    def _loop_at_least_once(self, start: Index, stop: Index, step: int, state: State) -> Iterator[Index]:
        counter = object()  # A key that no enclosing loop has.
        state[counter] = self.index(start)
        with self.repeat(state):
            yield state[counter]
            state[counter] = state[counter].derive(f"add nsw {state[counter].typed}, {step}")
            state["again"] = state[counter] < stop
        del state[counter]

    def finish(self, result: Value | None = None) -> None:
        """Return from the function. One that returns nothing need not end with this."""
        if result is None:
            self.result_type = "void"
            self.statement("ret void")
        else:
            self.result_type = result.type
            self.statement(f"ret {result.typed}")
        self._start_block(self._new_label())

    @cached_property
    def body(self) -> str:
        """The function's text without its name, so that equal functions have equal bodies.

        Reading it ends the function: nothing can be added afterwards.
        """
        parameters = ", ".join(argument.typed for argument in self.arguments)
        ending = "ret void" if self.result_type == "void" else "unreachable"
        text = "\n".join([f"({parameters}) #0 {{", "entry:", *self._entry_lines, *self._lines, ending, "}"])
        del self._entry_lines, self._lines, self._pure_results
        return text


def module_text(target: Target, functions: Mapping[str, Function]) -> str:
    """Return the LLVM assembly of a module that exports `functions` under those names."""
    declarations: set[str] = set()
    definitions = []
    for name, function in functions.items():
        declarations |= function.declarations
        definitions.append(f"define {function.result_type} @{name}{function.body}")
    vector_bits = 8 * target.vector_bytes
    attributes = (
        f'attributes #0 = {{ nounwind "no-builtins" "tune-cpu"="{target.name}" '
        f'"prefer-vector-width"="{vector_bits}" "min-legal-vector-width"="{vector_bits}" }}'
    )
    return "\n".join([*sorted(declarations), *definitions, attributes])
