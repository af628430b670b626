"""Tensors in files and on the console: ExecuteNetwork's text, and NumPy's `.npy`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgerun.errors import ConfigError, InputError
from edgerun.graph import FLOAT32, Array, DType
from edgerun.network.interface import TensorSpec

BYTES_PER_VALUE = 64  # A text file may take this much for each value of its tensor, and `SPARE_BYTES` more.
SPARE_BYTES = 1 << 20
_TOKEN = re.compile(r"[^\s,:]+")
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan)", re.IGNORECASE)


def read_tensor(path: str, spec: TensorSpec, dtype: DType) -> Array:
    """Values of `dtype`. Text is given the tensor's shape; a `.npy` file keeps its own."""
    try:
        return _read_npy(path, dtype) if path.casefold().endswith(".npy") else _read_text(path, spec, dtype)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None


def _read_npy(path: str, dtype: DType) -> Array:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # A header cannot then claim more memory than there is file.
    except ValueError as error:
        raise InputError(f"{path}: this is not a whole .npy file of numbers: {error}") from None
    found = array.dtype.newbyteorder("=")
    if found != dtype and (found.name, dtype.name) != ("float64", "float32"):
        raise InputError(f"{path}: it holds {found} values, but {dtype} ones are needed")
    return np.array(array, dtype)


def _read_text(path: str, spec: TensorSpec, dtype: DType) -> Array:
    count = math.prod(spec.shape)
    limit = count * BYTES_PER_VALUE + SPARE_BYTES
    with Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{path}: the file is past the limit of {limit} bytes for {count} values")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not text in UTF-8") from None
    values = list(_values(path, text, _skip_name(text, count), dtype))
    if len(values) != count:
        wanted = f"{spec.name!r} of shape {list(spec.shape)} takes {count}"
        raise InputError(f"{path}: it has {len(values)} values, but {wanted}")
    return np.array(values, dtype).reshape(spec.shape)


def _skip_name(text: str, count: int) -> int:
    """Where the values start. A written output begins `NAME: `, and a name may itself have colons and digits."""
    name, colon, _ = text.partition("\n")[0].rpartition(": ")
    start = len(name + colon)
    named = len(_TOKEN.findall(text, start)) == count or not all(map(_NUMBER.fullmatch, _TOKEN.findall(name)[:1]))
    return start if named else 0


def _values(path: str, text: str, start: int, dtype: DType) -> Iterator[float]:
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(FLOAT32)
    low, high = (0, 1) if dtype.kind == "b" else (int(limits.min), int(limits.max))
    for number, token in enumerate(_TOKEN.finditer(text, start), 1):
        word = token[0]
        if len(word) > BYTES_PER_VALUE or not _NUMBER.fullmatch(word):
            problem = "is not a number"
        elif (
            math.isfinite(value := int(word) if word.lstrip("+-").isdigit() else float(word))
            and not low <= value <= high
        ):
            problem = f"is out of range for {dtype}"
        elif dtype.kind in "iub" and value % 1 != 0:
            problem = f"is not a whole number, as {dtype} values are (-q takes real numbers for a quantised input)"
        else:
            yield value
            continue
        line = text.count("\n", 0, token.start()) + 1
        column = token.start() - text.rfind("\n", 0, token.start())
        raise InputError(f"{path}:{line}:{column}: value {number}, {word[:24]!r}, {problem}")


def console_line(name: str, array: Array) -> str:
    pattern = "%f " if array.dtype.kind == "f" else "%s " if array.dtype.kind == "c" else "%d "
    return f"{name}: " + "".join(pattern % value for value in array.ravel().tolist())


def write_tensor(path: str, name: str, array: Array) -> None:
    """Text has as many digits as it takes to read the same floats back."""
    try:
        with Path(path).open("wb") as file:
            if path.casefold().endswith(".npy"):
                np.save(file, array)
            else:
                values = array.astype(np.uint8) if array.dtype.kind == "b" else array
                file.write((f"{name}: " + "".join(f"{value!s} " for value in values.flat)).encode())
    except OSError as error:
        raise ConfigError(f"{path}: cannot write the file: {error.strerror}") from None
