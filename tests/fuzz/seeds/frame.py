"""Calls of each kind of argument, spelt as frame.c reads them."""

I8, U32, IN, OUT, FILE, FILE_OUT = 2, 7, 10, 11, 12, 13
LINE, STREAM, STREAM_OUT, PUBLIC_IN, PUBLIC_OUT = 14, 15, 16, 17, 18
CONTINUE, LOCK = 2, 3
WINDOW = 256 << 10
FAILS, FILES_HAVE_TEXT, HAS_A_TEXT, IS_REFUSED = 1, 32, 64, 128


def value(number):
    return b"\x0f" + number.to_bytes(8, "little")


def routine(*kinds, is_setup=False):
    return bytes([is_setup << 7 | len(kinds), *(kind - 1 for kind in kinds)])


def step(request, *arguments, conduct=0, puts=0):
    values = b"".join(map(value, arguments))
    return bytes([request, len(arguments)]) + values + bytes([conduct]) + value(puts)


def seeds():
    yield routine() + routine(I8, U32) + step(0) + step(1, 5, 6)
    yield routine(IN, is_setup=True) + routine(OUT) + step(0, 9) + step(LOCK) + step(0, 9)
    streaming = step(0, WINDOW + 1, 2 * WINDOW) + step(CONTINUE, puts=WINDOW + 1) + step(CONTINUE)
    yield routine(IN, OUT) + routine() + streaming
    yield routine(FILE, FILE_OUT) + routine() + step(0, conduct=FILES_HAVE_TEXT, puts=10)
    line = step(0, conduct=FILES_HAVE_TEXT, puts=4096) + step(CONTINUE, 9) + step(CONTINUE, 5000)
    yield routine(LINE, OUT) + routine() + line
    yield routine(STREAM, STREAM_OUT) + routine() + step(0, conduct=FILES_HAVE_TEXT, puts=5500)
    yield routine() + routine(IN) + step(1, 9, conduct=FAILS | HAS_A_TEXT | IS_REFUSED, puts=250)
    public = routine(IN, PUBLIC_IN, PUBLIC_OUT, OUT) + routine()
    yield public + step(0, 70, 16384, 16400, 16400, puts=16400)
    yield public + step(0, 20000, WINDOW - 16384, WINDOW, 9) + step(CONTINUE, puts=9)
