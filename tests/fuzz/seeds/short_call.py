"""Short calls with each kind of argument, spelt as short_call.c reads them."""

I8, IN, OUT, FILE, PUBLIC_IN, PUBLIC_OUT = 2, 10, 11, 12, 17, 18
ZERO, HALF_THE_LIMIT, ARENA_START, ARENA_END = b"\0\0", b"\1\xe0", b"\4\x80", b"\5\0"
SMALL = b"\0\x20"


def call(*arguments, puts=0):
    parts = (bytes([kind - 1]) + size + address for kind, size, address in arguments)
    return puts.to_bytes(2, "little") + bytes([len(arguments)]) + b"".join(parts)


def seeds():
    yield call((I8, SMALL, ZERO), (FILE, ZERO, ZERO))
    yield call((IN, HALF_THE_LIMIT, ZERO), (OUT, HALF_THE_LIMIT, ZERO), puts=2000)
    yield call((OUT, SMALL, ZERO), puts=33)
    yield call((IN, SMALL, ZERO), (PUBLIC_IN, SMALL, ARENA_START), (PUBLIC_OUT, SMALL, ARENA_END))
