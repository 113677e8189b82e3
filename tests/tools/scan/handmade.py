"""ELF files that no linker would make."""

import struct
from typing import NamedTuple

PAGE = 4096
WRPKRU = bytes.fromhex("0f01ef")
XRSTOR = bytes.fromhex("0fae2c")
CHECKED_WRPKRU = WRPKRU + bytes.fromhex("3d000000f0 7302 0f0b")
READ, EXECUTE = 4, 5


class Segment(NamedTuple):
    address: int
    offset: int
    size: int
    flags: int = EXECUTE
    zeros: int = 0


def program(segments, contents, size=4 * PAGE):
    """`contents` maps file offsets to bytes; the rest is zeros."""
    data = bytearray(size)
    header = (b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, len(segments), 0, 0, 0)
    struct.pack_into("<16sHHIQQQI6H", data, 0, *header)
    for i, (address, offset, length, flags, zeros) in enumerate(segments):
        fields = (1, flags, offset, address, address, length, length + zeros, PAGE)
        struct.pack_into("<II6Q", data, 64 + 56 * i, *fields)
    for offset, piece in contents.items():
        data[offset : offset + len(piece)] = piece
    return bytes(data)


def holding(code):
    return program([Segment(PAGE, PAGE, PAGE)], {PAGE: code})


def patched(data, offset, layout, value):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, value)
    return bytes(data)
