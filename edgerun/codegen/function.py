"""Functions and control flow of the IR, written out as LLVM assembly."""

import itertools
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from edgerun.codegen.library import LIBC_PREFIX
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import I64, U8, DType, Index, Value, literal, type_name

Argument = Value | Pointer | str
# Values that a loop or branch reassigns. It replaces the entries in place, so read them from the dict afterwards.
State = MutableMapping[Any, Value]


class Function:
    """A function of `arity` pointer arguments, built by running Python code that describes it."""

    def __init__(self, target: Target, arity: int) -> None:
        self.target = target
        self.arguments = [Pointer(self, f"%arg{i}", U8) for i in range(arity)]
        self.declarations: set[str] = set()
        self._lines: list[str] = []
        self._entry: list[str] = []
        self._known: dict[str, str] = {}  # The pure instructions that dominate this point.
        self._numbers = itertools.count()
        self._block = "entry"
        self._result = "void"

    def effect(self, instruction: str) -> str:
        """Emit an instruction, and return the name of its result."""
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """Emit an instruction that has no side effects, unless its result is at hand already."""
        name = self._known.get(instruction)
        if name is None:
            name = self._known[instruction] = self.effect(instruction)
        return name

    def statement(self, instruction: str) -> None:
        self._lines.append(instruction)

    def constant(self, value: Any, dtype: DType, lanes: int = 1) -> Value:
        """A number in every lane, or a sequence of numbers."""
        scalar = type_name(dtype)
        listed = hasattr(value, "__len__")
        if listed and len(value) > 1:
            return Value(self, f"<{', '.join(f'{scalar} {literal(v, dtype)}' for v in value)}>", dtype, len(value))
        text = literal(value[0] if listed else value, dtype)
        return Value(self, text if lanes == 1 else f"splat ({scalar} {text})", dtype, lanes)

    def index(self, value: Index) -> Value:
        return value if isinstance(value, Value) else self.constant(value, I64)

    def allocate(self, dtype: DType, count: int) -> Pointer:
        """An array on the stack."""
        with self.at_entry():
            return Pointer(self, self.effect(f"alloca [{count * dtype.itemsize} x i8], align 64"), dtype)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Emit straight-line code at the start of the function, where every other point can use its results."""
        lines, known, self._lines, self._known = self._lines, self._known, self._entry, {}
        yield
        self._lines, self._known = lines, known

    def _call(self, name: str | Pointer, result: str, arguments: Sequence[Argument]) -> str:
        typed = [a if isinstance(a, str) else a.typed for a in arguments]
        if isinstance(name, str):
            types = (
                a.type if isinstance(a, Value) else t.rpartition(" ")[0] for a, t in zip(arguments, typed, strict=True)
            )
            self.declarations.add(f"declare {result} @{name}({', '.join(types)})")
        return f"call {result} {f'@{name}' if isinstance(name, str) else name.ref}({', '.join(typed)})"

    def call(self, name: str, dtype: DType, lanes: int, *arguments: Argument, pure: bool = True) -> Value:
        """Call an intrinsic. A string argument is a typed constant, such as `i32 1`."""
        instruction = self._call(name, type_name(dtype, lanes), arguments)
        return Value(self, self.pure(instruction) if pure else self.effect(instruction), dtype, lanes)

    def call_libc(self, name: str, dtype: DType, *arguments: Argument) -> Value:
        """Call a C function, through a pointer that `Library` fills in."""
        self.declarations.add(f"@{LIBC_PREFIX}{name} = dso_local global ptr null")
        function = Pointer(self, f"@{LIBC_PREFIX}{name}", U8).load_pointer(U8)
        return Value(self, self.effect(self._call(function, type_name(dtype), arguments)), dtype)

    def call_void(self, name: str | Pointer, *arguments: Argument) -> None:
        self.statement(self._call(name, "void", arguments))

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _start(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block = label

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Results computed inside are not reused outside."""
        depth = len(self._known)
        yield
        while len(self._known) > depth:
            self._known.popitem()

    @contextmanager
    def when(self, condition: Value, state: State | None = None) -> Iterator[None]:
        """Run the block only if the scalar `condition` holds."""
        state = {} if state is None else state
        before, origin, body, after = {k: v.ref for k, v in state.items()}, self._block, self._label(), self._label()
        self.statement(f"br {condition.typed}, label %{body}, label %{after}")
        self._start(body)
        with self.scope():
            yield
            changed, last = {key: state[key].ref for key in before}, self._block
        self.statement(f"br label %{after}")
        self._start(after)
        for key, old in before.items():
            value = state[key]
            name = self.effect(f"phi {value.type} [{old}, %{origin}], [{changed[key]}, %{last}]")
            state[key] = Value(self, name, value.dtype, value.lanes)

    @contextmanager
    def repeat(self, state: State) -> Iterator[None]:
        """Run the block, and again for as long as it leaves a true scalar in `state["again"]`."""
        initial, origin, head, after = {k: v.ref for k, v in state.items()}, self._block, self._label(), self._label()
        self.statement(f"br label %{head}")
        self._start(head)
        slots = {}
        for key in initial:
            slots[key] = len(self._lines)
            state[key] = Value(self, self.effect(f"phi {state[key].type}"), state[key].dtype, state[key].lanes)
        with self.scope():
            yield
            again = state.pop("again")
            for key, slot in slots.items():
                final = state[key].ref
                self._lines[slot] += f" [{initial[key]}, %{origin}], [{final}, %{self._block}]"
            self.statement(f"br {again.typed}, label %{head}, label %{after}")
        self._start(after)

    def range(self, start: Index, stop: Index, step: int = 1, state: State | None = None) -> Iterator[Index]:
        """A loop, for use in a `for` statement whose body describes one iteration.

        With constant bounds, an empty loop generates nothing and a single iteration gets a constant index.
        """
        state = {} if state is None else state
        if isinstance(start, int) and isinstance(stop, int):
            count = len(range(start, stop, step))
            yield from self._loop(start, stop, step, state) if count > 1 else [start] * count
        else:
            with self.when(self.index(start) < stop, state):
                yield from self._loop(start, stop, step, state)

    def _loop(self, start: Index, stop: Index, step: int, state: State) -> Iterator[Index]:
        counter = object()
        state[counter] = self.index(start)
        with self.repeat(state):
            yield state[counter]
            following = state[counter].derive(f"add nsw {state[counter].typed}, {step}")
            state[counter], state["again"] = following, following < stop
        del state[counter]

    def finish(self, result: Value | None = None) -> None:
        """Return from the function. One that returns nothing need not end with this."""
        self._result = "void" if result is None else result.type
        self.statement("ret void" if result is None else f"ret {result.typed}")
        self._start(self._label())

    @cached_property
    def body(self) -> str:
        """Everything but the name, so equal functions have equal bodies. Nothing can be added after this."""
        parameters = ", ".join(argument.typed for argument in self.arguments)
        ending = "ret void" if self._result == "void" else "unreachable"
        text = "\n".join([f"({parameters}) #0 {{", "entry:", *self._entry, *self._lines, ending, "}"])
        del self._entry, self._lines, self._known
        return text


def module_text(target: Target, functions: Mapping[str, Function]) -> str:
    """The LLVM assembly of a module that exports `functions` under those names."""
    bits = 8 * target.vector_bytes
    return "\n".join(
        [
            *sorted(set().union(*(f.declarations for f in functions.values()))),
            *(f"define {f._result} @{name}{f.body}" for name, f in functions.items()),
            f'attributes #0 = {{ nounwind "no-builtins" "tune-cpu"="{target.name}" '
            f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}" }}',
        ]
    )
