"""The parameter sets of H.264 and H.265, which say how the pictures after them are coded.

A stream is a series of *units*. Files in MP4 and Matroska put a length before each unit, and keep the parameter sets in
their header. Cameras put a *start code* before each (Annex B of both standards), and may send new sets at any time.
"""

from collections.abc import Iterator
from itertools import takewhile

CODECS = ("h264", "hevc")
_START_CODE = b"\0\0\0\1"
_SHORT_START_CODE = _START_CODE[1:]
# The types of units, from table 7-1 of each standard.
_SEQUENCE_SET = {"h264": 7, "hevc": 33}
_PICTURE_SET = {"h264": 8, "hevc": 34}
_SETS = {"h264": (7, 8), "hevc": (32, 33, 34)}
_SLICES = {"h264": range(1, 6), "hevc": range(32)}
_HEADER_BYTES = {"h264": 1, "hevc": 2}


class ParameterSets:
    """Follows one stream's parameter sets, so that each of its key frames can be made to stand alone."""

    def __init__(self, codec: str, header: bytes | None) -> None:
        """`header` is what FFmpeg calls the stream's extradata."""
        self._codec = codec
        self._sets: dict[tuple[int, int], bytes] = {}  # By the type of unit, and the id of a picture's set.
        self._length_bytes = 0  # Before each unit. It is 0 in a stream that has start codes.
        self._read_header(header or b"")

    @property
    def sequence_set(self) -> bytes:
        """The set that holds the pictures' size, or nothing if none has come."""
        return self._sets.get((_SEQUENCE_SET[self._codec], 0), b"")

    @property
    def in_force(self) -> bytes:
        """All the sets, each after a start code."""
        return b"".join(_START_CODE + unit for _, unit in sorted(self._sets.items()))

    def take(self, data: bytes, is_key: bool, new_header: bytes = b"") -> bytes:
        """Note the sets in the next packet.

        Return the packet with start codes, and a key frame with all of its sets.
        """
        self._read_header(new_header)
        if self._length_bytes:
            data = b"".join(_START_CODE + unit for unit in _counted_units(data, self._length_bytes))
        carried = self._note(list(self._units_before_picture(data)))
        return self.in_force + data if is_key and carried < len(self._sets) else data

    def _read_header(self, header: bytes) -> None:
        if header.startswith((_START_CODE, _SHORT_START_CODE)):
            self._note(list(self._units_before_picture(header)))
        elif header:
            self._length_bytes, units = (
                _read_h264_record(header) if self._codec == "h264" else _read_hevc_record(header)
            )
            self._note(units)

    def _note(self, units: list[bytes]) -> int:
        """Remember the parameter sets among these units, and return how many there are."""
        sets = {self._key(unit): unit for unit in units if unit and self._type(unit[0]) in _SETS[self._codec]}
        is_new_sequence = sets.get((_SEQUENCE_SET[self._codec], 0), self.sequence_set) != self.sequence_set
        if is_new_sequence and any(kind == _PICTURE_SET[self._codec] for kind, _ in sets):
            self._sets = {key: unit for key, unit in self._sets.items() if key[0] != _PICTURE_SET[self._codec]}
        self._sets |= sets
        return len(sets)

    def _units_before_picture(self, data: bytes) -> Iterator[bytes]:
        def is_before_picture(start: int) -> bool:
            return self._type(data[start]) not in _SLICES[self._codec]

        for start in takewhile(is_before_picture, _unit_starts(data)):
            end = data.find(_SHORT_START_CODE, start)
            yield data[start : end if end >= 0 else None].rstrip(b"\0")

    def _type(self, first_byte: int) -> int:
        return first_byte & 0x1F if self._codec == "h264" else first_byte >> 1 & 0x3F

    def _key(self, unit: bytes) -> tuple[int, int]:
        kind = self._type(unit[0])
        return kind, _first_number(unit[_HEADER_BYTES[self._codec] :]) if kind == _PICTURE_SET[self._codec] else 0


def _unit_starts(data: bytes) -> Iterator[int]:
    position = 0
    while 0 <= (position := data.find(_SHORT_START_CODE, position)) < len(data) - len(_SHORT_START_CODE):
        position += len(_SHORT_START_CODE)
        yield position


def _counted_units(data: bytes, length_bytes: int) -> Iterator[bytes]:
    position = 0
    while position + length_bytes < len(data):
        start = position + length_bytes
        position = start + int.from_bytes(data[position:start])
        yield data[start:position]


def _read_units(record: bytes, position: int, count: int) -> tuple[list[bytes], int]:
    """Read units that each have a length of two bytes, and return them with the position after them."""
    units = []
    for _ in range(min(count, len(record))):
        start = position + 2
        position = start + int.from_bytes(record[position:start])
        units.append(record[start:position])
    return units, position


def _read_h264_record(record: bytes) -> tuple[int, list[bytes]]:
    """Return the bytes in a unit's length, and the sets, from an `avcC` box (ISO/IEC 14496-15, 5.3.3)."""
    sequence_sets, position = _read_units(record, 6, int.from_bytes(record[5:6]) & 0x1F)
    picture_sets, _ = _read_units(record, position + 1, int.from_bytes(record[position : position + 1]))
    return (int.from_bytes(record[4:5]) & 3) + 1, sequence_sets + picture_sets


def _read_hevc_record(record: bytes) -> tuple[int, list[bytes]]:
    """Do the same for an `hvcC` box (8.3.3). It has an array for each type of unit: a type, a count and the units."""
    sets = []
    position = 23
    for _ in range(int.from_bytes(record[22:23])):
        units, position = _read_units(record, position + 3, int.from_bytes(record[position + 1 : position + 3]))
        sets += units
    return (int.from_bytes(record[21:22]) & 3) + 1, sets


def _first_number(payload: bytes) -> int:
    """Read an Exp-Golomb code, which is so many zero bits and then the number plus one in one more bit than that."""
    bits = int.from_bytes(payload[:4].ljust(4, b"\0"))
    zeros = 32 - bits.bit_length()
    return (bits >> max(31 - 2 * zeros, 0)) - 1
