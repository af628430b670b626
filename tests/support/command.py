"""edgerun's command line, as a process of its own."""

import subprocess
import sys
from contextlib import contextmanager

from tests.support.footage import PATIENCE


def command(*arguments, before=""):
    """`before` is Python to run first."""
    return [sys.executable, "-c", f"{before}\nfrom edgerun.cli import main; main()", *map(str, arguments)]


@contextmanager
def started(path, before="", **keywords):
    """`edgerun run`, which is killed if it outlasts the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("run", path, before=before), text=True, **pipes | keywords) as child:
        try:
            yield child
        finally:
            child.kill()


def finish(process):
    out, errors = process.communicate(timeout=PATIENCE)
    return process.returncode, out, errors


def run(path, before=""):
    with started(path, before) as process:
        return finish(process)


def with_a_full_disk(limit):
    """Python for `before`. A limit on the size of files fails a write part of the way through, as a full disk does."""
    return f"import resource as r, sys; sys.dont_write_bytecode = True; r.setrlimit(r.RLIMIT_FSIZE, ({limit},) * 2)"
