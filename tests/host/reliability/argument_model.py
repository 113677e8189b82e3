"""Random routines and calls, and what docs/reference.md says must come of each."""

import ctypes
import errno
import random
import zlib
from dataclasses import dataclass, field

IN, OUT, FILE, FILE_OUT = "privcall_in", "privcall_out", "privcall_file", "privcall_file_out"
INTEGERS = {"bool": ctypes.c_bool} | {
    f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}")
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
WINDOWS = [64 << 10, 256 << 10]
CALL_LIMIT = 16 << 20
# No zeros, so that a byte which was lost always shows.
PATTERN = random.Random(0).randbytes(1 << 20).replace(b"\0", b"\1") * 2


@dataclass
class Call:
    kinds: list[str]
    values: dict[int, int | bytes] = field(default_factory=dict)  # integers, inputs and files
    puts: dict[int, int] = field(default_factory=dict)  # bytes, for outputs of both kinds
    rooms: dict[int, int] = field(default_factory=dict)
    piece: int = 1 << 30
    error: int = 0
    is_by_number: bool = False

    def __str__(self):
        values = {i: f"{len(v)} bytes" if type(v) is bytes else v for i, v in self.values.items()}
        return str({**vars(self), "values": values})


@dataclass
class Outcome:
    error: int
    result: int = 0
    lengths: dict[int, int] = field(default_factory=dict)
    outputs: dict[int, bytes] = field(default_factory=dict, repr=False)


def random_signatures(rng, count):
    mixes = [[*INTEGERS], [IN, OUT], [*INTEGERS, *[IN, OUT] * 4, *[FILE, FILE_OUT] * 2]]
    return [rng.choices(mixes[i % 3], k=i % 7) for i in range(count)]


def vault_source(signatures):
    lines = ['#include "witness.h"']
    for number, kinds in enumerate(signatures):
        arguments = "".join(f", {kind}, a{i}" for i, kind in enumerate(kinds))
        lines += [f"PRIVCALL_DEFINE(r{number}{arguments})", "{", "uint32_t crc = 0;"]
        for i, kind in enumerate(kinds):
            if kind in INTEGERS:
                lines.append(f"crc = see_integer(crc, a{i});")
            elif kind in (IN, FILE):
                lines.append(f"crc = see_bytes(crc, a{i}.data, a{i}.len + 1);")
        sinks = places_of(kinds, OUT, FILE_OUT)
        lines += [f"put_planned(a{i}.sink, {i}, crc);" for i in sinks]
        lines += ["return planned_result(crc);", "}"]
    return "\n".join(lines) + "\n"


def places_of(kinds, *wanted):
    return [i for i, kind in enumerate(kinds) if kind in wanted]


def range_of(kind):
    bits = 1 if kind == "bool" else 8 * ctypes.sizeof(INTEGERS[kind])
    low = -(1 << bits - 1) if kind.startswith("int") else 0
    return low, low + (1 << bits) - 1


def random_sizes(rng, count):
    """The arguments of a stream travel back to back, so it is their ends that seek the edges."""
    edges = [0, 4096, *WINDOWS, *(2 * window for window in WINDOWS)]
    ends = sorted(
        max(0, rng.choice(edges) + rng.randint(-1, 1)) if rng.random() < 0.6 else rng.randrange(999)
        for _ in range(count)
    )
    return [end - start for start, end in zip([0, *ends], ends, strict=False)]


def bytes_in(call):
    return sum(call.puts.values()) + sum(len(v) for v in call.values.values() if type(v) is bytes)


def random_call(rng, kinds):
    call = Call(kinds, piece=rng.choice([1000, 4096, 1 << 30]), is_by_number=rng.random() < 0.5)
    for i in places_of(kinds, *INTEGERS):
        low, high = range_of(kinds[i])
        call.values[i] = rng.choice([low, high, 0, 1, max(low, -1), rng.randint(low, high)])
    for kind in (IN, FILE, OUT, FILE_OUT):
        places = places_of(kinds, kind)
        for i, size in zip(places, random_sizes(rng, len(places)), strict=True):
            if kind in (IN, FILE):
                start = rng.randrange(4096)
                call.values[i] = PATTERN[start : start + size]
            else:
                call.puts[i] = size
            if kind == OUT:
                call.rooms[i] = max(0, size + rng.choice([0, 0, 0, 1, 1, 5000, 5000, -1]))
    if rng.random() < 0.1:
        call.error = rng.choice([errno.EPERM, errno.EIO, 4095])
    add_an_extreme(rng, call)
    return call


def add_an_extreme(rng, call):
    narrow = [i for i in places_of(call.kinds, *INTEGERS) if "64" not in call.kinds[i]]
    inputs = places_of(call.kinds, IN, FILE)
    if narrow and call.is_by_number and rng.random() < 0.2:
        i = rng.choice(narrow)
        low, high = range_of(call.kinds[i])
        call.values[i] = rng.choice([low - 1, high + 1, 1 << 32, 1 << 63])
    elif inputs and rng.random() < 0.02:
        call.error = 0
        call.values[rng.choice(inputs)] += bytes(CALL_LIMIT - bytes_in(call) + rng.randint(0, 1))


def expected(call):
    failure = Outcome(
        0, lengths=dict.fromkeys(call.rooms, 0), outputs=dict.fromkeys(call.puts, b"")
    )
    crc = 0
    for i, value in sorted(call.values.items()):
        if type(value) is bytes:
            crc = zlib.crc32(b"\0", zlib.crc32(value, crc))
            continue
        low, high = range_of(call.kinds[i])
        crc = zlib.crc32((value % 2**64).to_bytes(8, "little"), crc)
        if not low <= value <= high:
            failure.error = errno.ERANGE
    lengths = {i: call.puts[i] for i in call.rooms}

    failure.error = failure.error or call.error or errno.E2BIG * (bytes_in(call) > CALL_LIMIT)
    if not failure.error and any(call.puts[i] > room for i, room in call.rooms.items()):
        failure.error, failure.lengths = errno.ENOSPC, lengths
    if failure.error:
        return failure
    outputs = {i: PATTERN[(crc + i) % 4096 :][:size] for i, size in call.puts.items()}
    return Outcome(0, ctypes.c_int64(crc << 32 | 1).value, lengths, outputs)
