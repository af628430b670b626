"""The names of FFmpeg's options, so that one which it would ignore in silence can be reported.

PyAV does not list a demuxer's or a protocol's options, so this asks the FFmpeg libraries that PyAV has loaded.
"""

import ctypes
import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import av

from edgerun.config.where import Where
from edgerun.errors import suggest
from edgerun.notices import log

_FOR_READING = 2  # AV_OPT_FLAG_DECODING_PARAM.
_NAMED_CONSTANT = 11  # AV_OPT_TYPE_CONST: a value that an option can take, which is listed among the options.


class _Option(ctypes.Structure):
    """The start of FFmpeg's AVOption."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("help", ctypes.c_char_p),
        ("offset", ctypes.c_int),
        ("type", ctypes.c_int),
        ("default", ctypes.c_int64),
        ("least", ctypes.c_double),
        ("most", ctypes.c_double),
        ("flags", ctypes.c_int),
    )


class _Demuxer(ctypes.Structure):
    """The start of FFmpeg's AVInputFormat."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("long_name", ctypes.c_char_p),
        ("flags", ctypes.c_int),
        ("extensions", ctypes.c_char_p),
        ("codec_tags", ctypes.c_void_p),
        ("options", ctypes.c_void_p),
    )


def report_unknown_options(options: Mapping[str, str], demuxer: str | None, is_remote: bool, where: Where) -> None:
    """Warn of each option that has no effect on this demuxer; or on any, if it is not yet known which will read."""
    if not options:
        return
    known = _format_options(demuxer) | decoder_options() | (_protocol_options() if is_remote else set())
    for name in options:
        if name not in known:
            hint = suggest(name, known).partition("Choose from")[0]  # There are hundreds.
            log.warning("%s: FFmpeg has no option %r for this source, and ignores it. %s", where / name, name, hint)


@cache
def decoder_options() -> frozenset[str]:
    decoders = _function("avcodec_get_class")()
    return _names_in(decoders, *_children(decoders))


def _format_options(demuxer: str | None) -> frozenset[str]:
    formats = _function("avformat_get_class")()
    if demuxer is None:
        return _names_in(formats, *_children(formats))
    found = _function("av_find_input_format", ctypes.c_char_p)(demuxer.partition(",")[0].encode())
    return _names_in(formats, _Demuxer.from_address(found).options)


def _protocol_options() -> frozenset[str]:
    """The classes of the protocols are the third generation below that of the formats."""
    classes = [_function("avformat_get_class")()]
    for _ in range(2):
        classes = [child for parent in classes for child in _children(parent)]
    return _names_in(*classes, *itertools.chain.from_iterable(map(_children, classes)))


def _function(name: str, *argument_types: Any) -> Callable[..., int]:
    """Look up a function that returns a pointer. PyAV's own library leads to FFmpeg's, wherever they are."""
    return ctypes.CFUNCTYPE(ctypes.c_void_p, *argument_types)((name, ctypes.CDLL(av._core.__file__)))


def _children(option_class: int) -> Iterator[int]:
    following = _function("av_opt_child_class_iterate", ctypes.c_void_p, ctypes.c_void_p)
    cursor = ctypes.c_void_p()
    while child := following(option_class, ctypes.byref(cursor)):
        yield child


def _names_in(*option_classes: int | None) -> frozenset[str]:
    following = _function("av_opt_next", ctypes.c_void_p, ctypes.c_void_p)
    names = set()
    for option_class in filter(None, option_classes):
        stand_in = ctypes.c_void_p(option_class)  # FFmpeg wants an object, whose first member is its class.
        address = None
        while address := following(ctypes.byref(stand_in), address):
            option = _Option.from_address(address)
            if option.flags & _FOR_READING and option.type != _NAMED_CONSTANT:
                names.add(option.name.decode())
    return frozenset(names)
