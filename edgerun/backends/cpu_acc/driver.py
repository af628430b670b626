"""The native loop that runs a schedule, and the loop of the threads that help it.

A helper has a mailbox. The thread that runs a request posts a chunk of calls there for each phase, does its own chunk,
and takes back whatever has not been picked up. So a helper that is asleep or descheduled costs its help, never a wait.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from edgerun.codegen.function import Function, State
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import BOOL, I32, I64, U8, Index, Value

CALL_BYTES = 32
MAILBOX_BYTES = 128  # Two cache lines, since they are fetched in pairs.
MAX_THREADS = 64

_SPIN_NS = 300_000  # Before a waiting thread sleeps...
_POLITE_NS = 20_000  # ...and before it starts to offer its core to others.
_FUTEX = {"x86_64": 202, "aarch64": 98}
_FUTEX_WAIT, _FUTEX_WAKE = 128, 129
_FLUSH_DENORMALS = 0x8040


class Job(IntEnum):
    """The int64 fields of a context. A schedule is a pointer to (phases, threads, bounds...)."""

    PHASE = 0
    SCHEDULE = 1
    SERIAL = 2
    PARALLEL = 3
    MAILBOXES = 4
    HELPERS = 5
    BUFFERS = 6
    BASES = 7


class Box(IntEnum):
    """The int32 fields of a mailbox; two pointers start at `TASK`."""

    STATE = 0
    LEASED = 1
    TASK = 2


class Mail(IntEnum):
    IDLE = 0
    ASLEEP = 1
    POSTED = 2
    RUNNING = 3
    AWAITED = 4  # Running, and the poster sleeps.
    CLOSED = 5


def build(target: Target) -> bytes:
    """A library of the four functions that follow."""
    from edgerun.codegen.jit import compile_library  # A warm start has no use for LLVM.

    return compile_library([(f.__name__, f(Function(target, 3))) for f in (run, profile, serve, dismiss)], target)


def run(f: Function) -> Function:
    """run(job, buffers, control) -> finished"""
    job, buffers, control = f.arguments[0].cast(I64), f.arguments[1], f.arguments[2].cast(I32)
    control = control.unless(_is_null(control), _zeros(f, 2))
    _bind(job, buffers)
    boxes = f.allocate(I64, MAX_THREADS)
    team: State = {"size": f.index(0)}
    fresh, parallel = (job + Job.PHASE).load().equals(0), (job + Job.PARALLEL).load()
    with f.when(~parallel.equals(0) & (fresh | (job + Job.SCHEDULE).load().equals(parallel)), team):
        cores, threads = (control + 1).load_index(), ((job + Job.PARALLEL).load_pointer(I64) + 1).load()
        team["size"] = _lease(job, boxes, (cores > 0).select(cores.minimum(threads), threads) - 1)
    helpers = team["size"]
    with f.when(fresh):
        (job + Job.SCHEDULE).store((helpers > 0).select(parallel, (job + Job.SERIAL).load()))

    schedule = (job + Job.SCHEDULE).load_pointer(I64)
    phases, threads = schedule.load(), (schedule + 1).load()
    state: State = {"phase": (job + Job.PHASE).load()}
    with _flushing_denormals(f), f.repeat(state):
        _run_phase(schedule + 2 + state["phase"] * threads, threads, job + Job.BASES, boxes, helpers)
        state["phase"] += 1
        state["again"] = (state["phase"] < phases) & control.atomic_load().equals(0)
    for i in f.range(0, helpers):
        ((boxes + i).load_pointer(I32) + Box.LEASED).exchange(0)
    finished = state["phase"].equals(phases)
    (job + Job.PHASE).store(finished.select(f.index(0), state["phase"]))
    f.finish(finished.astype(I32))
    return f


def profile(f: Function) -> Function:
    """profile(job, buffers, nanoseconds): run the serial schedule, and note how long each call took."""
    job, buffers, times = f.arguments[0].cast(I64), f.arguments[1], f.arguments[2].cast(I64)
    _bind(job, buffers)
    schedule = (job + Job.SERIAL).load_pointer(I64)
    state: State = {"then": _now(f)}
    with _flushing_denormals(f):
        for i in f.range(0, schedule.load(), state=state):
            _run_calls(schedule + 2 + i, job + Job.BASES)
            now = _now(f)
            (times + i).store(now - state["then"])
            state["then"] = now
    return f


def serve(f: Function) -> Function:
    """serve(mailbox): run what is posted until the mailbox is closed."""
    box = f.arguments[0].cast(I32)
    task = (box + Box.TASK).cast(I64)
    loop: State = {}
    with _flushing_denormals(f), f.repeat(loop):
        with f.when(_spin_while(box, Mail.IDLE)), f.when(box.compare_exchange(Mail.IDLE, Mail.ASLEEP)):
            _sleep_while(box, Mail.ASLEEP)
        with f.when(box.compare_exchange(Mail.POSTED, Mail.RUNNING)):
            _run_calls(task.load_pointer(I64), (task + 1).load_pointer(I64))
            with f.when(box.exchange(Mail.IDLE).equals(Mail.AWAITED)):
                _futex(box, _FUTEX_WAKE, 1)
        loop["again"] = ~box.atomic_load().equals(Mail.CLOSED)
    return f


def dismiss(f: Function) -> Function:
    """dismiss(mailbox), when no request can be using it."""
    box = f.arguments[0].cast(I32)
    box.exchange(Mail.CLOSED)
    _futex(box, _FUTEX_WAKE, 1)
    return f


def _bind(job: Pointer, buffers: Pointer) -> None:
    """Read each array's address from the Python tuple: asking in Python takes longer than small models run."""
    items = (buffers + tuple.__basicsize__).cast(I64)
    for i in job.function.range(0, (job + Job.BUFFERS).load()):
        data = ((items + i).load_pointer(U8) + object.__basicsize__).cast(I64)  # As NumPy's PyArray_DATA reads it.
        (job + (Job.BASES + 2) + i).store(data.load())


def _lease(job: Pointer, boxes: Pointer, wanted: Value) -> Value:
    """Reserve up to `wanted` helpers that no other request has, and return how many."""
    f = job.function
    state: State = {"count": f.index(0)}
    for i in f.range(0, (job + Job.HELPERS).load(), state=state):
        box = ((job + Job.MAILBOXES).load_pointer(U8) + i * MAILBOX_BYTES).cast(I32)
        with f.when(state["count"] < wanted, state), f.when((box + Box.LEASED).compare_exchange(0, 1), state):
            (boxes + state["count"]).store(box)
            state["count"] += 1
    return state["count"]


def _run_phase(bounds: Pointer, threads: Value, bases: Pointer, boxes: Pointer, helpers: Value) -> None:
    f = bounds.function

    def offers() -> Iterator[tuple[Pointer, Pointer]]:
        for i in f.range(0, helpers):
            chunk = bounds + 1 + i
            with f.when(chunk.load() < (chunk + 1).load()):
                yield (boxes + i).load_pointer(I32), chunk

    for box, chunk in offers():
        task = (box + Box.TASK).cast(I64)
        task.store(chunk)
        (task + 1).store(bases)
        with f.when(box.exchange(Mail.POSTED).equals(Mail.ASLEEP)):
            _futex(box, _FUTEX_WAKE, 1)
    _run_calls(bounds, bases)
    for i in f.range(helpers + 1, threads):
        _run_calls(bounds + i, bases)
    for box, chunk in offers():
        with f.when(box.compare_exchange(Mail.POSTED, Mail.IDLE)):
            _run_calls(chunk, bases)
    for box, _ in offers():
        with f.when(_spin_while(box, Mail.RUNNING)), f.when(box.compare_exchange(Mail.RUNNING, Mail.AWAITED)):
            _sleep_while(box, Mail.AWAITED)


def _run_calls(bounds: Pointer, bases: Pointer) -> None:
    """Make the calls from the address in bounds[0] up to that in bounds[1]."""
    f, first = bounds.function, bounds.load_pointer(U8)
    for offset in f.range(0, (bounds + 1).load() - bounds.load(), CALL_BYTES):
        call = first + offset
        f.call_void(call.load_pointer(U8), call, bases)


def _spin_while(word: Pointer, value: int) -> Value:
    """Wait briefly for the word to change. True if it has not."""
    f = word.function
    state: State = {"same": word.atomic_load().equals(value)}
    with f.when(state["same"], state):
        start = _now(f)
        with f.repeat(state):
            waited = _now(f) - start  # Which also paces the loop.
            with f.when(waited > _POLITE_NS):
                f.call_libc("sched_yield", I32)
            state["same"] = word.atomic_load().equals(value)
            state["again"] = state["same"] & (waited < _SPIN_NS)
    return state["same"]


def _sleep_while(word: Pointer, value: int) -> None:
    state: State = {}
    with word.function.repeat(state):
        _futex(word, _FUTEX_WAIT, value)
        state["again"] = word.atomic_load().equals(value)


def _futex(word: Pointer, operation: int, value: Index) -> None:
    f = word.function
    f.call_libc("syscall", I64, f.index(_FUTEX[f.target.machine]), word, *map(f.index, (operation, value, 0)))


def _now(f: Function) -> Value:
    time = f.allocate(I64, 2)
    f.call_libc("clock_gettime", I32, "i32 1", time)
    return time.load() * 10**9 + (time + 1).load()


def _is_null(pointer: Pointer) -> Value:
    return Value(pointer.function, pointer.function.pure(f"icmp eq {pointer.typed}, null"), BOOL)


def _zeros(f: Function, count: int) -> Pointer:
    array = f.allocate(I32, count)
    array.store(f.constant(0, I32, count))
    return array


@contextmanager
def _flushing_denormals(f: Function) -> Iterator[None]:
    """On x86, arithmetic on the tiniest floats is a hundred times slower unless they are taken for zero."""
    if not f.target.is_x86:
        yield
        return
    saved, flushing = f.allocate(I32, 1), f.allocate(I32, 1)
    f.call_void("llvm.x86.sse.stmxcsr", saved)
    flushing.store(saved.load() | _FLUSH_DENORMALS)
    f.call_void("llvm.x86.sse.ldmxcsr", flushing)
    yield
    f.call_void("llvm.x86.sse.ldmxcsr", saved)
