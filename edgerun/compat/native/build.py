"""Building the library with the user's C compiler."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from edgerun.errors import BackendError, ConfigError

_SOURCES = Path(__file__).parent
_FLAGS = ("-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-D_GNU_SOURCE")
_START_HELPER = f"import sys; sys.path.append(sys.argv[1]); from {__package__}.helper import serve; serve()"


def build_library() -> bytes:
    """Return a library that calls this Python and this edgerun. `CC` and `CFLAGS` have their usual meanings."""
    try:
        compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
        flags = shlex.split(os.environ.get("CFLAGS", ""))
    except ValueError as error:
        raise ConfigError(f"CC or CFLAGS cannot be read: {error}") from None
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "settings.c")
        settings.write_text(_settings())
        library = Path(folder, "library.so")
        sources = [*sorted(_SOURCES.glob("*.c")), settings]
        command = [*compiler, *_FLAGS, *flags, *map(str, sources), "-ldl", "-o", str(library)]
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        except OSError as error:
            raise ConfigError(
                f"cannot run {compiler[0]}: {error.strerror}; install gcc, or name a C compiler as CC"
            ) from None
        if done.returncode or not library.exists():
            raise BackendError(f"{compiler[0]} cannot build the delegate:\n{done.stderr.rstrip()}")
        return library.read_bytes()


def _settings() -> str:
    """With -E and -P, neither the host's PYTHONPATH nor its working directory decides what the helper imports."""
    command = [sys.executable, "-E", "-P", "-c", _START_HELPER, str(_SOURCES.parents[2])]
    missing = f"cannot start {sys.executable}, which this library was built for; run `edgerun delegate` again"
    return (
        f"char *const helper_command[] = {{{', '.join(map(_c_string, command))}, 0}};\n"
        f"const char helper_is_missing[] = {_c_string(missing)};\n"
    )


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
