"""Small images whose flavours are ELF programs of a few segments."""

import struct


def program(segments):
    header = b"\x7fELF\x01\x01\x01".ljust(16, b"\0")
    header += struct.pack("<HHIIIIIHHH6x", 3, 3, 1, 0x1000, 52, 0, 0, 52, 32, segments)
    loads = (struct.pack("<8I", 1, 0, i << 12, 0, 16, 32, 4 + i % 4, 4096) for i in range(segments))
    return header + b"".join(loads)


def image(routines, elf):
    flavours_offset = 104 + 72 * routines
    elf_offset = flavours_offset + 2 * 16
    counts = (1024, routines, 104, 2, flavours_offset, 0)
    header = struct.pack("<8sII64s6I", b"PRIVCALL", 2, elf_offset + len(elf), b"seed", *counts)
    routine = struct.pack("<64sBB6s", b"routine", 0, 4, bytes([1, 10, 13, 16]))
    flavours = b"".join(struct.pack("<4I", kind, 1, elf_offset, len(elf)) for kind in (1, 2))
    return header + routine * routines + flavours + elf


def seeds():
    yield image(1, program(1))
    yield image(3, program(4))
    yield image(1, program(20))
