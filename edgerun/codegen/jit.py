"""Compiling many functions into one library, on every core.

llvmlite lets only one thread of a process into LLVM at a time, so each further core gets a child process.
"""

import queue
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import msgspec

from edgerun.child import Child, ChildLost
from edgerun.codegen.function import Function, module_text
from edgerun.codegen.linker import link
from edgerun.codegen.llvm import object_code
from edgerun.codegen.targets import Target
from edgerun.cores import available_cores

# Of LLVM's assembly in one module, which is about a quarter of a second of work on a server. Smaller modules share
# the work out more evenly, and each costs a few milliseconds to set up.
_BATCH_CHARACTERS = 200_000
_MOST_CHILDREN = 3  # Each takes about 70 MiB, which a small board has to find.


def compile_library(
    functions: Iterable[tuple[str, Function]], target: Target, on_compiled: Callable[[int], None] = lambda count: None
) -> bytes:
    """Return what `Library` loads. LLVM starts on the first functions while later ones are still being generated.

    `on_compiled` is told, on some other thread, each time that a number of functions are done.
    """
    # In a frozen application, `sys.executable` is the application and not Python.
    children = 0 if getattr(sys, "frozen", False) else min(available_cores() - 1, _MOST_CHILDREN)
    # None stands for this process. It is on top, so a child is started only when two batches wait at once.
    idle: queue.LifoQueue[Child | None] = queue.LifoQueue()

    def compile_batch(text: str, count: int) -> bytes:
        compiler = idle.get()
        try:
            return _compile_in(compiler, text, target)
        finally:
            idle.put(compiler)
            on_compiled(count)

    with ExitStack() as stack:
        for _ in range(children):
            idle.put(stack.enter_context(closing(Child())))
        idle.put(None)
        threads = ThreadPoolExecutor(1 + children, "edgerun compiler")
        stack.callback(threads.shutdown, cancel_futures=True)
        futures = [threads.submit(compile_batch, module_text(target, b), len(b)) for b in _batches(functions)]
        objects = [future.result() for future in futures]
    return msgspec.msgpack.encode(link(objects))


def _batches(functions: Iterable[tuple[str, Function]]) -> Iterator[dict[str, Function]]:
    """Group the functions by size alone, so that the library is the same on any number of cores."""
    batch = {}
    characters = 0
    for name, function in functions:
        batch[name] = function
        characters += len(function.body)
        if characters > _BATCH_CHARACTERS:
            yield batch
            batch = {}
            characters = 0
    if batch:
        yield batch


def _compile_in(child: Child | None, text: str, target: Target) -> bytes:
    if child is not None:
        try:
            return child.call(object_code, text, target)
        except ChildLost:  # As when memory is short. It only helps, so this process does its work from now on.
            child.interrupt()
    return object_code(text, target)
