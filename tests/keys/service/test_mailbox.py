"""The page that a busy connection shares with the service changes nothing but speed."""

import contextlib
import ctypes
import mmap
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from keys.servers.processes import wait_for
from keys.service import wire
from keys.service.test_trust import BOB, as_user
from keys.service.wire import USE, request
from support.key_service import KeyService

pytestmark = pytest.mark.slow

SUCCESSES_BEFORE_OFFER = 8  # the greeting is the first
MAX_UNREAD_OFFERS = 128
LISTENING, POSTED = 1, 2


class Page(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ["state", "is_mapped", "request_size", "reply_size"]),
        ("bytes", ctypes.c_ubyte * 4080),
    )


def mailboxes_of(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("privcall-mailbox")


def page_of(pid):
    """Gives a copy, or an empty page if the process has none."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    if not (found := re.search(r"^(\w+)-.*privcall-mailbox", maps, re.MULTILINE)):
        return Page()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(found[1], 16))
        return Page.from_buffer_copy(memory.read(ctypes.sizeof(Page)))


def keep_busy(holder, site):
    """Signs until a signature has come through the page, which must keep nothing of it."""
    pid = int(holder.ask("pid").split()[1])

    def signs_in_page():
        for _ in range(SUCCESSES_BEFORE_OFFER):
            holder.assert_signs_with(site.secret)
        return page_of(pid).reply_size != 0

    wait_for(signs_in_page, "a reply in the page")
    assert not any(page_of(pid).bytes)
    return holder


def ask_until_offer(connection, use):
    """Leaves the reply that brings the offer unread."""
    for _ in range(SUCCESSES_BEFORE_OFFER - 2):
        assert connection.ask(use)[0]
    connection.sendall(use)
    connection.recv(1, socket.MSG_PEEK)


@contextlib.contextmanager
def offer(service, use):
    with wire.Connection(service) as connection, contextlib.ExitStack() as stack:
        ask_until_offer(connection, use)
        fds = socket.recv_fds(connection, 4096, 1)[1]
        for fd in fds:
            stack.callback(os.close, fd)
        yield connection, fds[0] if fds else None


@contextlib.contextmanager
def stopped(service):
    service.process.send_signal(signal.SIGSTOP)
    os.waitpid(service.process.pid, os.WUNTRACED)
    yield
    service.process.send_signal(signal.SIGCONT)


def post(service, use, data, size=None, meanwhile=lambda: None):
    """Gives the reply. Python has no compare-and-swap, so this posts to a stopped service."""

    def try_posting(connection, page):
        assert connection.ask(use)[0]
        with stopped(service):
            if page.state != LISTENING:
                return False
            page.bytes[: len(data)] = data
            page.request_size, page.state = size or len(data), POSTED
            meanwhile()
        return True

    with offer(service, use) as (connection, fd):
        page = Page.from_buffer(mmap.mmap(fd, 0))
        page.is_mapped = 1
        wait_for(lambda: try_posting(connection, page), "the service to listen")
        wait_for(lambda: page.state != POSTED, "a reply")
        return bytes(page.bytes[: page.reply_size])


@pytest.fixture
def capability(service, site):
    return wire.capability_of(service, site.link)


@pytest.fixture
def use(capability):
    return request(USE, capability, b"first")


def test_a_posted_request_is_answered_in_the_page(service, site, capability, use):
    reply = post(service, use, request(USE, capability, b"second"))
    assert reply == wire.reply(site.secret.sign(b"second"))


def test_a_posted_request_is_checked_as_one_on_the_socket_is(service, site, capability, use):
    forged = bytes([capability[0] ^ 1]) + capability[1:]
    assert b"did not load it" in post(service, use, request(USE, forged))
    assert b"malformed" in post(service, use, request(wire.LOAD, wire.proof_in(site.link)))
    assert b"malformed" in post(service, use, use, size=0xFFFFFFFF)
    assert b"No such file" in post(
        service, use, use, meanwhile=lambda: service.key("revoke", site.link)
    )


def test_the_page_has_its_memory_and_a_client_cannot_resize_it(service, use):
    with offer(service, use) as (connection, fd):
        assert os.fstat(fd).st_blocks > 0
        for size in [0, 1 << 30]:
            with pytest.raises(PermissionError):
                os.ftruncate(fd, size)
        assert connection.ask(use)[0]


def test_offers_that_nobody_reads_stop_at_a_limit_and_signing_goes_on(service, use):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(wire.Connection(service)) for _ in range(MAX_UNREAD_OFFERS)]
        for connection in held:
            ask_until_offer(connection, use)
        with offer(service, use) as (connection, fd):
            assert fd is None and connection.ask(use)[0]
        assert held[0].ask(b"")[0] and held[0].ask(use)[0]
        with offer(service, use) as (_, fd):
            assert fd is not None


def test_a_busy_program_has_a_page_until_it_frees_its_key(service, site, hold):
    holder = keep_busy(hold().do("load", site.link), site)
    assert mailboxes_of(holder.process.pid) == 1
    for size in [3900, 10, 3900, 10]:  # which take the socket and the page in turn
        assert holder.ask("sign", size * "x") == f"ok {site.secret.sign(size * b'x').hex()}"
    holder.do("free")
    assert mailboxes_of(holder.process.pid) == 0


@pytest.mark.parametrize("fork", ["fork", "fork-without-handlers"])
def test_a_child_lacks_its_parents_page(site, hold, fork):
    holder = keep_busy(hold().do("load", site.link), site).do(fork)
    child = int(holder.ask("pid").split()[1])
    assert (mailboxes_of(holder.process.pid), mailboxes_of(child)) == (1, 0)
    keep_busy(keep_busy(holder, site).do("exit"), site)


def test_a_busy_program_outlives_the_service_and_its_own_descriptors(service, site, hold, folder):
    holder = keep_busy(hold().do("load", site.link), site)
    service.restart()
    keep_busy(holder, site).do("reuse-descriptors", folder / "log")
    keep_busy(holder, site)
    service.restart()
    keep_busy(holder, site)
    assert (folder / "log").read_bytes() == b""


def test_a_request_that_is_posted_to_a_killed_service_is_sent_again(service, site, hold):
    holder = hold().do("load", site.link)

    def dies_while_it_listens():
        keep_busy(holder, site)
        service.restart()
        return page_of(holder.process.pid).state == LISTENING

    wait_for(dies_while_it_listens, "the service to listen")
    holder.assert_signs_with(site.secret)


def test_a_service_that_stalls_while_it_listens_gives_an_error(service, site, hold):
    holder = hold(PRIVCALL_TIMEOUT_MS="1000")
    wait_for(lambda: holder.ask("load", site.link) == "ok", "the key")

    def stalls_while_it_listens():
        for _ in range(SUCCESSES_BEFORE_OFFER):
            holder.ask("sign", "x")
        with stopped(service):
            listens = page_of(holder.process.pid).state == LISTENING
            assert not listens or "timed out" in holder.ask("sign", "late")
        return listens

    wait_for(stalls_while_it_listens, "the service to listen")
    wait_for(lambda: holder.ask("sign", "x") == f"ok {site.secret.sign(b'x').hex()}", "a signature")


@pytest.mark.root
def test_a_program_maps_no_page_of_a_strangers_service(privcall, make_site, hold, folder):
    home, site = folder / "bob", make_site("Ed25519")
    home.mkdir()
    (home / "key").write_bytes(site.encoded())
    os.chown(home, BOB, BOB)
    with KeyService(privcall, home, as_user(BOB)) as service:
        holder = hold().do("load", service.link(home / "key", "--user=0"))
        for _ in range(2 * SUCCESSES_BEFORE_OFFER):
            holder.assert_signs_with(site.secret)
        assert (mailboxes_of(service.process.pid), mailboxes_of(holder.process.pid)) == (1, 0)
        assert len(os.listdir(f"/proc/{holder.process.pid}/fd")) == 4
