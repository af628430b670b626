"""Generates the driver: the native loop that runs a schedule, and the loop of the threads that help it.

A helper has a mailbox. In each phase, the thread that runs a request posts a share of the calls to each of its helpers,
makes its own calls, and takes back whatever has not been picked up. So a helper that is asleep or descheduled costs
its help, but never a wait.

The Python here does not run at inference time. Each operation on a `Value` or a `Pointer` appends an instruction to the
function `f`, and `f.when`, `f.range` and `f.repeat` generate branches and loops. A `State` holds the variables that
such a block may change.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from edgerun.backends.cpu_acc.runtime.driver import CALL_BYTES, MAILBOX_BYTES, MAX_THREADS, JobField
from edgerun.codegen.function import Function, State
from edgerun.codegen.jit import compile_library
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import BOOL, I32, I64, U8, Index, Value

_SPIN_NS = 300_000  # How long a waiting thread polls before it sleeps. This bridges the gap between two requests.
_YIELD_AFTER_NS = 20_000  # How long it polls before it starts to offer its core to others.
_FLUSH_DENORMALS = 0x8040  # The FTZ and DAZ bits of x86's MXCSR register.

# From Linux's headers.
_FUTEX_SYSCALL = {"x86_64": 202, "aarch64": 98}
_FUTEX_WAIT_PRIVATE = 128
_FUTEX_WAKE_PRIVATE = 129
_CLOCK_MONOTONIC = 1


class _Control(IntEnum):
    """The int32 fields of `backends.Control`."""

    STOP = 0
    CORES = 1


class _Schedule(IntEnum):
    """The int64 fields of a schedule."""

    PHASES = 0
    THREADS = 1
    BOUNDS = 2


class _Mailbox(IntEnum):
    """The int32 fields of a mailbox."""

    STATE = 0  # A `_Mail`.
    LEASED = 1  # Whether some request has reserved this helper.
    TASK = 2  # Two addresses start here: of the bounds of the calls to make, and of the bases.


class _Mail(IntEnum):
    IDLE = 0
    ASLEEP = 1
    POSTED = 2
    RUNNING = 3
    AWAITED = 4  # Running, and the poster sleeps until it is done.
    CLOSED = 5


def compile_driver(target: Target) -> bytes:
    functions = [(generate.__name__, generate(Function(target, 2))) for generate in (run, profile, serve, dismiss)]
    return compile_library(functions, target)


def run(f: Function) -> Function:
    """Run phases until the last is done or `control` says to stop. `control` may be null."""
    job = f.arguments[0].cast(I64)
    control = f.arguments[1].cast(I32)
    control = control.unless(_is_null(control), _zeros(f, len(_Control)))

    mailboxes = f.allocate(I64, MAX_THREADS)
    helpers = _choose_schedule(job, control, mailboxes)
    schedule = (job + JobField.SCHEDULE).load_pointer(I64)
    phases = (schedule + _Schedule.PHASES).load()
    threads = (schedule + _Schedule.THREADS).load()

    state: State = {"phase": (job + JobField.PHASE).load()}
    with _flushing_denormals(f), f.repeat(state):
        bounds = schedule + _Schedule.BOUNDS + state["phase"] * threads
        _run_phase(bounds, threads, job + JobField.BASES, mailboxes, helpers)
        state["phase"] += 1
        state["again"] = (state["phase"] < phases) & (control + _Control.STOP).atomic_load().equals(0)

    for i in f.range(0, helpers):
        ((mailboxes + i).load_pointer(I32) + _Mailbox.LEASED).exchange(0)
    finished = state["phase"].equals(phases)
    (job + JobField.PHASE).store(finished.select(f.index(0), state["phase"]))
    f.finish(finished.astype(I32))
    return f


def profile(f: Function) -> Function:
    """Run the serial schedule, and note how many nanoseconds each call took."""
    job = f.arguments[0].cast(I64)
    nanoseconds = f.arguments[1].cast(I64)
    schedule = (job + JobField.SERIAL).load_pointer(I64)
    state: State = {"then": _now(f)}
    with _flushing_denormals(f):
        for i in f.range(0, (schedule + _Schedule.PHASES).load(), state=state):
            _run_calls(schedule + _Schedule.BOUNDS + i, job + JobField.BASES)
            now = _now(f)
            (nanoseconds + i).store(now - state["then"])
            state["then"] = now
    return f


def run_alone(schedule: Pointer, bases: Pointer) -> None:
    """Run a serial schedule to its end, in a function that needs neither a job nor libc."""
    f = Function.of(schedule)
    with _flushing_denormals(f):
        for i in f.range(0, (schedule + _Schedule.PHASES).load()):
            _run_calls(schedule + _Schedule.BOUNDS + i, bases)


def serve(f: Function) -> Function:
    """The life of a helper: run what is posted to the mailbox, until it is closed."""
    mailbox = f.arguments[0].cast(I32)
    task = (mailbox + _Mailbox.TASK).cast(I64)
    loop: State = {}
    with _flushing_denormals(f), f.repeat(loop):
        with f.when(_spin_while(mailbox, _Mail.IDLE)), f.when(mailbox.compare_exchange(_Mail.IDLE, _Mail.ASLEEP)):
            _sleep_while(mailbox, _Mail.ASLEEP)
        with f.when(mailbox.compare_exchange(_Mail.POSTED, _Mail.RUNNING)):
            _run_calls(task.load_pointer(I64), (task + 1).load_pointer(I64))
            with f.when(mailbox.exchange(_Mail.IDLE).equals(_Mail.AWAITED)):
                _wake(mailbox)
        loop["again"] = ~mailbox.atomic_load().equals(_Mail.CLOSED)
    return f


def dismiss(f: Function) -> Function:
    """Close a mailbox that no request can be using."""
    mailbox = f.arguments[0].cast(I32)
    mailbox.exchange(_Mail.CLOSED)
    _wake(mailbox)
    return f


def _choose_schedule(job: Pointer, control: Pointer, mailboxes: Pointer) -> Value:
    """Reserve helpers, list them in `mailboxes`, and return how many there are.

    A fresh run takes the parallel schedule if it gets any helper. A resumed run keeps the schedule that it began with.
    """
    f = Function.of(job)
    is_fresh = (job + JobField.PHASE).load().equals(0)
    parallel = (job + JobField.PARALLEL).load()
    began_in_parallel = (job + JobField.SCHEDULE).load().equals(parallel)
    state: State = {"helpers": f.index(0)}
    with f.when(~parallel.equals(0) & (is_fresh | began_in_parallel), state):
        threads = ((job + JobField.PARALLEL).load_pointer(I64) + _Schedule.THREADS).load()
        cores = (control + _Control.CORES).load_index()
        allowed = (cores > 0).select(cores.minimum(threads), threads)
        state["helpers"] = _lease(job, mailboxes, allowed - 1)
    with f.when(is_fresh):
        (job + JobField.SCHEDULE).store((state["helpers"] > 0).select(parallel, (job + JobField.SERIAL).load()))
    return state["helpers"]


def _lease(job: Pointer, mailboxes: Pointer, wanted: Value) -> Value:
    """Reserve up to `wanted` helpers that no other request has, and return how many."""
    f = Function.of(job)
    state: State = {"count": f.index(0)}
    for i in f.range(0, (job + JobField.HELPERS).load(), state=state):
        mailbox = ((job + JobField.MAILBOXES).load_pointer(U8) + i * MAILBOX_BYTES).cast(I32)
        with f.when(state["count"] < wanted, state), f.when((mailbox + _Mailbox.LEASED).compare_exchange(0, 1), state):
            (mailboxes + state["count"]).store(mailbox)
            state["count"] += 1
    return state["count"]


def _run_phase(bounds: Pointer, threads: Value, bases: Pointer, mailboxes: Pointer, helpers: Value) -> None:
    f = Function.of(bounds)

    def helpers_with_work() -> Iterator[tuple[Pointer, Pointer]]:
        """Generate a loop over the helpers whose share is not empty, and yield the mailbox and the share's bounds."""
        for i in f.range(0, helpers):
            share = bounds + 1 + i
            with f.when(share.load() < (share + 1).load()):
                yield (mailboxes + i).load_pointer(I32), share

    # Post the helpers' shares.
    for mailbox, share in helpers_with_work():
        task = (mailbox + _Mailbox.TASK).cast(I64)
        task.store(share)
        (task + 1).store(bases)
        with f.when(mailbox.exchange(_Mail.POSTED).equals(_Mail.ASLEEP)):
            _wake(mailbox)
    # Do this thread's own share, and those for which there is no helper.
    _run_calls(bounds, bases)
    for i in f.range(helpers + 1, threads):
        _run_calls(bounds + i, bases)
    # Take back what has not been picked up.
    for mailbox, share in helpers_with_work():
        with f.when(mailbox.compare_exchange(_Mail.POSTED, _Mail.IDLE)):
            _run_calls(share, bases)
    # Wait for the rest.
    for mailbox, _ in helpers_with_work():
        is_slow = _spin_while(mailbox, _Mail.RUNNING)
        with f.when(is_slow), f.when(mailbox.compare_exchange(_Mail.RUNNING, _Mail.AWAITED)):
            _sleep_while(mailbox, _Mail.AWAITED)


def _run_calls(bounds: Pointer, bases: Pointer) -> None:
    """Make the calls whose records lie from the address in bounds[0] up to that in bounds[1]."""
    f = Function.of(bounds)
    first = bounds.load_pointer(U8)
    for offset in f.range(0, (bounds + 1).load() - bounds.load(), CALL_BYTES):
        call = first + offset
        kernel = call.load_pointer(U8)
        f.call_void(kernel, call, bases)


def _spin_while(word: Pointer, value: int) -> Value:
    """Wait briefly for the word to change, and return whether it still has the value."""
    f = Function.of(word)
    state: State = {"same": word.atomic_load().equals(value)}
    with f.when(state["same"], state):
        start = _now(f)
        with f.repeat(state):
            waited = _now(f) - start  # Reading the clock also paces the loop.
            with f.when(waited > _YIELD_AFTER_NS):
                f.call_libc("sched_yield", I32)
            state["same"] = word.atomic_load().equals(value)
            state["again"] = state["same"] & (waited < _SPIN_NS)
    return state["same"]


def _sleep_while(word: Pointer, value: int) -> None:
    state: State = {}
    with Function.of(word).repeat(state):
        _futex(word, _FUTEX_WAIT_PRIVATE, value)
        state["again"] = word.atomic_load().equals(value)


def _wake(word: Pointer) -> None:
    _futex(word, _FUTEX_WAKE_PRIVATE, 1)


def _futex(word: Pointer, operation: int, value: Index) -> None:
    f = Function.of(word)
    no_timeout = f.index(0)
    number = f.index(_FUTEX_SYSCALL[f.target.machine])
    f.call_libc("syscall", I64, number, word, f.index(operation), f.index(value), no_timeout)


def _now(f: Function) -> Value:
    """Read the clock, in nanoseconds."""
    timespec = f.allocate(I64, 2)
    f.call_libc("clock_gettime", I32, f"i32 {_CLOCK_MONOTONIC}", timespec)
    return timespec.load() * 10**9 + (timespec + 1).load()


def _is_null(pointer: Pointer) -> Value:
    return Value(Function.of(pointer), Function.of(pointer).pure(f"icmp eq {pointer.typed}, null"), BOOL)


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
    saved = f.allocate(I32, 1)
    flushing = f.allocate(I32, 1)
    f.call_void("llvm.x86.sse.stmxcsr", saved)
    flushing.store(saved.load() | _FLUSH_DENORMALS)
    f.call_void("llvm.x86.sse.ldmxcsr", flushing)
    yield
    f.call_void("llvm.x86.sse.ldmxcsr", saved)
