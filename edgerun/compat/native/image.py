"""Code and data laid out as one block of memory, for `image.c` to map."""

import mmap

import msgspec
import numpy as np

from edgerun.backends.cpu_acc.runtime.driver import MAILBOX_BYTES, MAX_THREADS, JobField
from edgerun.backends.cpu_acc.runtime.program import ALIGNMENT, ARENA, CONSTANTS, FIRST_BUFFER, Program, Schedule
from edgerun.backends.cpu_acc.runtime.tables import WORD_BYTES, schedule_tables
from edgerun.codegen import library
from edgerun.compat.native.messages import MessageWriter
from edgerun.compat.native.partitions import Partition
from edgerun.graph import Array
from edgerun.integers import round_up

_NO_JOB = -1


class _Image:
    """The code comes first, in pages of its own. Every place is an offset from the start."""

    def __init__(self, encoded_code: bytes | None) -> None:
        code = (
            library.Image(b"", {}) if encoded_code is None else msgspec.msgpack.decode(encoded_code, type=library.Image)
        )
        self.symbols = code.symbols
        self._code_bytes = self._size = round_up(len(code.content), mmap.PAGESIZE)
        self._pieces: dict[int, bytes | memoryview] = {0: code.content}
        self._addresses: list[int] = []  # Where the words are that need the image's own address added.

    def reserve(self, size: int) -> int:
        place = self._size
        self._size = round_up(place + max(size, 1), ALIGNMENT)
        return place

    def add(self, content: bytes | memoryview) -> int:
        place = self.reserve(len(content))
        self._pieces[place] = content
        return place

    def add_words(self, words: Array, addresses: list[int]) -> int:
        """`addresses` says which of the words are places in the image."""
        place = self.add(words.tobytes())
        self._addresses += [place + WORD_BYTES * i for i in addresses]
        return place

    def add_schedule(self, schedule: Schedule, kernels: list[str]) -> int:
        tables = schedule_tables(schedule, [self.symbols[name] for name in kernels])
        tables.words[tables.own_addresses] += self._size
        return self.add_words(tables.words, [*tables.own_addresses.tolist(), *tables.kernel_addresses.tolist()])

    def write(self, message: MessageWriter) -> None:
        message.numbers(self._size, self._code_bytes, len(self._pieces))
        for place, content in self._pieces.items():
            message.numbers(place)
            message.blob(content)
        message.rows(self._addresses)
        imports = [name for name in self.symbols if name.startswith(library.LIBC_PREFIX)]
        message.numbers(len(imports))
        for name in imports:
            message.numbers(self.symbols[name])
            message.text(name.removeprefix(library.LIBC_PREFIX))


def write_driver(message: MessageWriter, code: bytes) -> None:
    image = _Image(code)
    mailboxes = image.reserve(MAX_THREADS * MAILBOX_BYTES)
    image.write(message)
    message.numbers(image.symbols["run"], image.symbols["serve"], image.symbols["dismiss"], mailboxes)


def write_partition(message: MessageWriter, partition: Partition, program: Program | None, threads: int) -> None:
    """The program's buffers are the partition's inputs, and then its outputs that are not constants."""
    image = _Image(None if program is None else program.code)
    job: dict[int, int] = {}  # The fields that are places in the image.
    helpers = 0
    if program is not None:
        serial, parallel = program.schedules[1], program.schedules[threads]
        helpers = parallel.threads - 1
        job[JobField.SERIAL] = image.add_schedule(serial, program.kernels)
        if helpers:
            job[JobField.PARALLEL] = image.add_schedule(parallel, program.kernels)
        job[JobField.BASES + CONSTANTS] = image.add(program.constants)
        job[JobField.BASES + ARENA] = image.reserve(max(serial.arena_bytes, parallel.arena_bytes))

    bound = dict(
        enumerate(partition.inputs, JobField.BASES + FIRST_BUFFER)
    )  # The fields that point to LiteRT's tensors.
    field = JobField.BASES + FIRST_BUFFER + len(bound)
    copies = []
    for number, x in zip(partition.outputs, partition.graph.outputs, strict=True):
        if x.data is not None:
            copies.append((image.add(x.data.tobytes()), number))
            continue
        if number in partition.inputs:  # A variable keeps its old value until the run is over.
            job[field] = image.reserve(x.type.nbytes)
            copies.append((job[field], number))
        else:
            bound[field] = number
        field += 1

    words = np.zeros(field, np.int64)
    words[[*job]] = [*job.values()]
    words[JobField.HELPERS] = helpers
    place = image.add_words(words, [*job])
    image.write(message)
    message.numbers(_NO_JOB if program is None else place, place + WORD_BYTES * JobField.MAILBOXES, helpers)
    message.rows([(place + WORD_BYTES * field, number) for field, number in bound.items()])
    message.rows(copies)
