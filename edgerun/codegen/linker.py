"""ELF object files into one `Image`. Generated code refers only to its own constants, so few relocations occur."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from edgerun.codegen.library import Image
from edgerun.errors import BackendError

_SYMBOL_TABLE, _RELOCATIONS, _NO_BITS = 2, 4, 8  # Types of section.
_ALLOCATED, _GLOBAL = 2, 1

_X86_RELATIVE = (2, 4)  # PC32 and PLT32.
_ARM_PAGE = 275  # ADR_PREL_PG_HI21
_ARM_OFFSET_SCALES = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}  # ADD and LDST8 to LDST128, all _ABS_LO12_NC.


class _Section(NamedTuple):
    kind: int
    flags: int
    start: int
    size: int
    link: int
    info: int
    alignment: int


def link(objects: Iterable[bytes]) -> Image:
    content = bytearray()
    symbols: dict[str, int] = {}
    for code in objects:
        symbols |= _append(content, code)
    return Image(bytes(content), symbols)


def _append(content: bytearray, code: bytes) -> dict[str, int]:
    """Returns the places of the object's global symbols."""
    table, count = struct.unpack_from("<Q12xH", code, 40)
    sections = [_Section(*fields) for fields in struct.iter_unpack("<4xIQ8xQQIIQ8x", code[table : table + 64 * count])]

    def data(section: _Section) -> bytes:
        return bytes(section.size) if section.kind == _NO_BITS else code[section.start : section.start + section.size]

    places = {}
    for i, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            content += bytes(-len(content) % max(section.alignment, 1))
            places[i] = len(content)
            content += data(section)

    (symbol_table,) = (section for section in sections if section.kind == _SYMBOL_TABLE)
    names, addresses, exported = data(sections[symbol_table.link]), [], {}
    for start, info, index, value in struct.iter_unpack("<IBxHQ8x", data(symbol_table)):
        name = names[start : names.index(0, start)].decode()
        if name and not index:
            raise BackendError(f"the generated code would need {name}")
        addresses.append(places.get(index, 0) + value)
        if info >> 4 == _GLOBAL:
            exported[name] = addresses[-1]

    for section in (section for section in sections if section.kind == _RELOCATIONS and section.info in places):
        for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", data(section)):
            here = places[section.info] + offset
            (word,) = struct.unpack_from("<I", content, here)
            struct.pack_into("<I", content, here, _relocated(word, kind, here, addresses[symbol] + addend))
    return exported


def _relocated(word: int, kind: int, here: int, there: int) -> int:
    if kind in _X86_RELATIVE:
        return (there - here) & 0xFFFFFFFF
    if kind == _ARM_PAGE:
        pages = (there >> 12) - (here >> 12)
        return word | (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5
    if kind in _ARM_OFFSET_SCALES:
        return word | (there & 0xFFF) >> _ARM_OFFSET_SCALES[kind] << 10
    raise BackendError(f"the generated code would need a relocation of type {kind}")
