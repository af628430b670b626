"""Models and libraries that only LiteRT or a plug-in can serve."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from edgerun.ops import Operator, Unknown
from tests.support import layers
from tests.support.subgraphs import Subgraph

DOCS = Path(__file__).parents[2] / "docs"

# A delegate that takes no operator, and notes its options and each graph that it is shown.
_DELEGATE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef struct { void *data; int (*prepare)(void *, void *); void *rest[8]; } Delegate;
static void note(const char *key, const char *value) {
    FILE *log = fopen(LOG, "a");
    fprintf(log, "%s=%s\n", key, value);
    fclose(log);
}
static int prepare(void *context, void *delegate) { note("prepared", "yes"); return 0; }
Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
    for (size_t i = 0; i < (unsigned)count; i++) {
        if (!strcmp(keys[i], "colour")) { report("unknown option"); return NULL; }
        note(keys[i], values[i]);
    }
    Delegate *delegate = calloc(1, sizeof(Delegate));
    delegate->prepare = prepare;
    return delegate;
}
void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
"""


def build_delegate(compiler, library):
    """Returns the file that it writes its notes to."""
    notes = library.with_suffix(".log")
    command = [compiler, "-shared", "-fPIC", f'-DLOG="{notes}"', "-x", "c", "-", "-o", library]
    subprocess.run(command, input=_DELEGATE, text=True, check=True)
    return notes


def write_demo_plugin(folder):
    """The example of the manual, as it stands there."""
    folder.mkdir(exist_ok=True)
    (folder / "Demo.py").write_text(re.search(r"```python\n(.*?)```", (DOCS / "plugins.md").read_text(), re.S)[1])
    return folder


@dataclass(frozen=True)
class ReverseSequence(Operator):
    """A built-in operator with options, which edgerun does not define."""

    seq_dim: int
    batch_dim: int

    name = "REVERSE_SEQUENCE"
    options = "ReverseSequenceOptions"


def around(op, *constants):
    """A model with `op` between two convolutions, and arrays to run it on."""
    b = Subgraph()
    x = layers.conv(b, b.input((2, 5, 6, 3)), 4, size=3)
    (y,) = b.unchecked(Unknown(op) if isinstance(op, str) else op, [x, *map(b.constant, constants)], [x.type])
    return b.build(layers.conv(b, y, 3)), b.feed
