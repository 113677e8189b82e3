"""usage: checks.py NAME. Runs one check of the Python package of sample.c, as its user would."""

import array
import copy
import errno
import gc
import gzip
import os
import pickle
import pty
import select
import signal
import socket
import sys
import termios
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import sample


def failure(number, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except OSError as error:
        assert error.errno == number, error
        return error
    raise AssertionError("the call succeeded")


def start_waiting(vault, pool):
    """This thread can go on only because the call has released the GIL."""
    call = pool.submit(vault.wait)
    while vault.waiting() == 0:
        time.sleep(0.001)
    return call


def check_integers_keep_their_width_and_sign(vault):
    lowest = [-(1 << bits - 1) for bits in (8, 16, 32, 64)]
    highest = [(1 << bits) - 1 for bits in (8, 16, 32, 64)]
    for method, values, step in [
        (vault.show_signed, [*lowest, False], -1),
        (vault.show_signed, [*(~value for value in lowest), True], 1),
        (vault.show_unsigned, [0] * 4, -1),
        (vault.show_unsigned, highest, 1),
    ]:
        assert method(*values, 80) == (0, b" ".join(b"%d" % value for value in values))
        for i, name in zip(range(len(values)), "abcde", strict=False):
            beyond = [*values[:i], values[i] + step, *values[i + 1 :]]
            assert failure(errno.ERANGE, method, *beyond, 80).strerror.startswith(f"{name} must")


def check_wrong_types_are_refused(vault):
    for method, *arguments in [
        (vault.give, 1.0),
        (vault.give, None),
        (vault.swap, "text", 9, b"", 9),
        (vault.swap, 3, 9, b"", 9),
        (vault.load, "path"),
    ]:
        try:
            method(*arguments)
        except TypeError:
            continue
        raise AssertionError(arguments)


def check_bytes_go_in_and_out_and_a_routine_runs_once(vault):
    assert vault.swap(b"a\0b", 9, bytearray(b"cd"), 3) == (1, b"cd", b"a\0b")
    assert vault.swap(b"", 0, bytearray(), 0) == (2, b"", b"")
    words = memoryview(array.array("H", [1, 2]))
    assert vault.swap(words, 9, memoryview(b"abcd")[::2], 9) == (3, b"ac", b"\1\0\2\0")
    error = pickle.loads(pickle.dumps(failure(errno.ENOSPC, vault.swap, b"12345", 9, b"", 4)))
    assert (error.needed, error.strerror) == (5, "sample_swap: an output needs room for 5 bytes")
    for room in (-1, (16 << 20) + 1):
        failure(errno.ERANGE, vault.swap, b"", room, b"", 0)
    large = os.urandom(3 << 20)
    assert vault.swap(large, 0, b"", 16 << 20) == (5, b"", large)


def check_files_are_objects_or_descriptors(vault):
    with open(__file__, "rb") as source, open("copy", "w+b") as target:
        target.write(b"first ")
        vault.copy(source, target)
        source.seek(0), target.seek(0)
        assert target.read() == b"first " + source.read()
        target.seek(0)
        assert vault.load(target.fileno()) == os.path.getsize("copy")
    failure(errno.EBADF, vault.load, -1)
    failure(errno.ERANGE, vault.load, 1 << 32)
    vault.lock()
    assert isinstance(failure(errno.EPERM, vault.load, 0), PermissionError)


def check_lines_streams_and_a_routines_own_error_text(vault):
    ours, theirs = socket.socketpair()
    with ours, theirs, open("large", "w+b") as source, open("relayed", "wb") as target:
        source.truncate(17 << 20)
        theirs.sendall(b"title\n\n")
        assert vault.relay(ours, source, target) == 5
        assert os.path.getsize("relayed") == 5 + (17 << 20)
        error = failure(errno.ENOKEY, vault.relay, ours, source, target)
        assert error.strerror == "sample_relay: the routine failed: the title is 100% empty"
    os.remove("relayed")


def check_ctrl_c_ends_the_wait_at_a_prompt_and_the_vault_lives_on(vault):
    def has_echo():
        return termios.tcgetattr(terminal)[3] & termios.ECHO

    def type_at_the_prompt(keys):
        while has_echo():
            time.sleep(0.001)
        os.write(terminal, keys)

    interrupted, tell = os.pipe()
    child, terminal = pty.fork()
    if child == 0:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with open(os.devnull, "r+b") as nothing:
            try:
                vault.relay(sys.stdin, nothing, nothing)
            except KeyboardInterrupt:
                os.write(tell, b"%d" % bool(termios.tcgetattr(0)[3] & termios.ECHO))
                os._exit(vault.relay(sys.stdin, nothing, nothing))
        os._exit(0)
    os.close(tell)
    type_at_the_prompt(b"half\x03")
    assert os.read(interrupted, 1) == b"1"
    type_at_the_prompt(b"sesame\n")
    assert os.waitstatus_to_exitcode(os.wait()[1]) == len("sesame")


def check_a_negative_value_is_an_error(vault):
    assert vault.give((1 << 63) - 1) == (1 << 63) - 1
    assert failure(errno.EIO, vault.give, -17280).result == -17280


def check_an_error_belongs_to_its_call(vault):
    def fail(number):
        assert failure(number, vault.give, -number).strerror.endswith(os.strerror(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fail, [1, 2, 3, 4] * 200))

    # A handler runs on the caller's own thread, as soon as the call has returned.
    signal.signal(signal.SIGALRM, lambda *_: fail(errno.EDOM))
    for microseconds in list(range(1, 50)) * 20:
        signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
        fail(errno.EPERM)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, lambda *_: None)


def check_options_reach_the_library(vault):
    assert vault.backend == "process"
    assert "nonesuch" in failure(errno.EINVAL, sample.Vault, backends="nonesuch").strerror
    failure(errno.EINVAL, sample.Vault, backends="process\0")
    for timeout in (-1, 1e7, float("nan")):
        failure(errno.ERANGE, sample.Vault, timeout=timeout)
    with sample.Vault(timeout=60, no_fork=True, accept_swap=True) as other:
        if os.fork() == 0:
            os._exit("NO_FORK" not in failure(errno.EOWNERDEAD, other.give, 1).strerror)
        assert os.wait()[1] == 0


def check_a_call_times_out(_):
    with sample.Vault(timeout=5) as vault:
        assert "5000 ms" in failure(errno.ETIMEDOUT, vault.wait).strerror


def check_a_restart_goes_back_to_the_checkpoint(_):
    with sample.Vault(restart=True) as vault:
        vault.lock()
        vault.swap(b"", 0, b"", 0)
        vault.checkpoint(vault.restarts)
        vault.swap(b"", 0, b"", 0)
        failure(errno.EOWNERDEAD, vault.crash)
        assert (vault.swap(b"", 0, b"", 0)[0], vault.restarts) == (2, 1)
        failure(errno.ESTALE, vault.checkpoint, 0)


def check_close_waits_for_calls_and_refuses_later_ones(vault):
    def call_until_closed():
        try:
            while True:
                assert vault.give(7) == 7
        except OSError as error:
            return error.errno

    with ThreadPoolExecutor(4) as pool:
        waiter = start_waiting(vault, pool)
        callers = [pool.submit(call_until_closed) for _ in range(2)]
        assert vault.release() == 1
        pool.submit(vault.close)
        vault.close()
        assert waiter.result() == 1
        assert [caller.result() for caller in callers] == [errno.EBADF] * 2
    assert "sample is closed" in failure(errno.EBADF, vault.lock).strerror


def check_a_child_can_close_what_other_threads_were_calling(vault):
    is_done = threading.Event()

    def call():
        while not is_done.is_set():
            vault.give(1)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(call)
        for _ in range(5):
            if os.fork() == 0:
                value = vault.give(3)
                vault.close()
                os._exit(value)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        is_done.set()


def check_a_fork_lets_a_thread_feed_a_call_in_flight(vault):
    source, feed = os.pipe()
    os.write(feed, b"title\n")
    with ThreadPoolExecutor(1) as pool, open(os.devnull, "wb") as nothing:
        call = pool.submit(vault.relay, source, source, nothing)
        while select.select([source], [], [], 0)[0]:
            time.sleep(0.001)
        threading.Timer(0.2, os.close, [feed]).start()
        if os.fork() == 0:
            os._exit(vault.give(0))
        assert os.wait()[1] == 0 and call.result() == len("title")


def check_a_file_that_python_would_transform_is_refused(vault):
    with open(os.devnull) as empty, gzip.open(os.devnull, "wt") as packed:
        try:
            vault.copy(empty, packed)
        except TypeError as error:
            assert "would bypass gzip" in str(error)
        else:
            raise AssertionError("the call succeeded")


def check_a_forgotten_vault_is_closed_once_nothing_can_call_it(_):
    def mappings():
        gc.collect()
        with open("/proc/self/maps") as maps:
            return maps.read().count("memfd:")

    before = mappings()
    twin = copy.copy(sample.Vault())
    assert mappings() > before and twin.give(1) == 1
    del twin
    assert mappings() == before


def check_names_that_clash_still_work(vault):
    assert vault.close_(self_=1, type=2, len=3, err=4, result=5, call=6) == 21
    assert vault.lock_(1, 1, 2, 3, 4, 5) == (15, b"x")
    with open(os.devnull) as empty:
        assert vault.get_http_key(b"ab", empty, 1, 2, 3) == 8
    names = "import_ bytes_ int_ new into init read_byte open x2fa len drop self".split()
    assert [getattr(vault, name)() for name in names] == list(range(1, 13))


if __name__ == "__main__":
    # From Python 3.12 on, a fork beside threads warns, and some checks are of just that.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    with sample.Vault() as opened:
        globals()[f"check_{sys.argv[1]}"](opened)
    print("done")
