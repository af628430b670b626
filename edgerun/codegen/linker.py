"""ELF object files into one `Image`. Generated code refers only to its own constants, so few relocations occur."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from edgerun.codegen.library import Image
from edgerun.errors import BackendError

# The numbers and layouts here are those of the ELF-64 format, and of its supplements for x86-64 and AArch64.
_SYMBOL_TABLE = 2  # Types of section.
_RELOCATIONS = 4
_NO_BITS = 8
_ALLOCATED = 2  # The flag of a section that the running code needs.
_GLOBAL = 1  # The binding of a symbol that other files may use.

_SECTION_TABLE = struct.Struct("<40xQ12xH")  # From the file's header: the table's offset and length.
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")  # The fields of `_Section`.
_SYMBOL = struct.Struct("<IBxHQ8x")  # Where its name starts, its binding and type, its section, and its offset there.
_RELOCATION = struct.Struct("<QIIq")  # Where to patch, how, for which symbol, and what to add to its address.

_X86_RELATIVE = (2, 4)  # PC32 and PLT32.
_ARM_PAGE = 275  # ADR_PREL_PG_HI21
_ARM_PAGE_BYTES = 4096
_ADRP_BIT = 1 << 31  # Without it, the instruction is an ADR.
_ADR_REACH_BYTES = 1 << 20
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
    """Add an object file's sections to `content`, relocate them, and return the offsets of its global symbols."""
    table, count = _SECTION_TABLE.unpack_from(code)
    sections = [_Section(*fields) for fields in _SECTION.iter_unpack(code[table : table + _SECTION.size * count])]

    def data(section: _Section) -> bytes:
        return bytes(section.size) if section.kind == _NO_BITS else code[section.start : section.start + section.size]

    places = {}
    for i, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            content += bytes(-len(content) % max(section.alignment, 1))
            places[i] = len(content)
            content += data(section)

    (symbol_table,) = (section for section in sections if section.kind == _SYMBOL_TABLE)
    names = data(sections[symbol_table.link])
    addresses = []
    exported = {}
    for start, info, index, value in _SYMBOL.iter_unpack(data(symbol_table)):
        name = names[start : names.index(0, start)].decode()
        if name and not index:
            raise BackendError(f"the generated code would need {name}")
        addresses.append(places.get(index, 0) + value)
        if info >> 4 == _GLOBAL:
            exported[name] = addresses[-1]

    for section in (section for section in sections if section.kind == _RELOCATIONS and section.info in places):
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(data(section)):
            here = places[section.info] + offset
            (word,) = struct.unpack_from("<I", content, here)
            struct.pack_into("<I", content, here, _relocated(word, kind, here, addresses[symbol] + addend))
    return exported


def _relocated(word: int, kind: int, here: int, there: int) -> int:
    """Return the 32 bits at `here`, patched to refer to `there`."""
    if kind in _X86_RELATIVE:
        return (there - here) & 0xFFFFFFFF
    if kind == _ARM_PAGE:
        return _page_address(word, here, there)
    if kind in _ARM_OFFSET_SCALES:
        return word | (there & 0xFFF) >> _ARM_OFFSET_SCALES[kind] << 10
    raise BackendError(f"the generated code would need a relocation of type {kind}")


def _page_address(adrp: int, here: int, there: int) -> int:
    """Complete an ADRP, which gives the address of the page that `there` is in.

    A Cortex-A53 may compute a wrong address from one in the last two words of a page (erratum 843419). Such a one
    becomes an ADR of the same page, as in GNU ld. An object's constants lie well within its reach.
    """
    page = there - there % _ARM_PAGE_BYTES
    if here % _ARM_PAGE_BYTES < _ARM_PAGE_BYTES - 8:
        return _with_distance(adrp, page // _ARM_PAGE_BYTES - here // _ARM_PAGE_BYTES)
    if abs(page - here) >= _ADR_REACH_BYTES:
        raise BackendError("the generated code is too far from its constants")
    return _with_distance(adrp & ~_ADRP_BIT, page - here)


def _with_distance(instruction: int, distance: int) -> int:
    """ADR and ADRP keep the low 2 bits of their distance in one field, and the next 19 in another."""
    return instruction | (distance & 3) << 29 | (distance >> 2 & 0x7FFFF) << 5
