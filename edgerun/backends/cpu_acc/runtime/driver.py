"""What Python and the native driver agree on. The driver is the loop that runs a schedule; see `driver_code.py`.

Its functions have plain C signatures:

    int  run(int64_t *job, struct Control *control)    returns 1 when finished, and 0 when stopped
    void profile(int64_t *job, int64_t *nanoseconds)
    void serve(int32_t *mailbox)
    void dismiss(int32_t *mailbox)
"""

from enum import IntEnum

CALL_BYTES = 32  # Of the record that `kernel.py` describes.
MAILBOX_BYTES = 128  # Two cache lines, since they are fetched in pairs.
MAX_THREADS = 64


class JobField(IntEnum):
    """The int64 fields of the record that describes one context to the driver.

    A schedule is the address of int64s: the number of phases, the number of threads, and then the bounds. Thread t
    makes the calls whose records lie from the address in bounds[phase * threads + t] up to that in the next bound.
    """

    PHASE = 0  # Where a stopped run resumes, and otherwise 0.
    SCHEDULE = 1  # The one of the next two that the run under way has chosen.
    SERIAL = 2
    PARALLEL = 3  # Or 0 if there is none.
    MAILBOXES = 4  # The address of the first helper's.
    HELPERS = 5  # How many of the helpers this job may ask.
    BASES = 6  # From here on: the addresses of the arena, the constants, the inputs and the outputs.
