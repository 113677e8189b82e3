"""A session resumes wherever its secret can be used, and elsewhere there is a full handshake."""

import os
import tempfile
from pathlib import Path

import pytest

from keys.servers.clients import HOST
from keys.servers.recipes import Apache, Haproxy, Nginx, Redis
from keys.sessions.peers import (
    NEW_TICKET,
    SIDES,
    VERSIONS,
    both_ways,
    cases,
    connects,
    converse,
    on_each_openssl,
    on_each_openssl_in_ci,
    on_openssl_3,
)

pytestmark = pytest.mark.slow

CACHE = "ssl_session_tickets off; ssl_session_cache shared:sessions:1m;"
# Where a session is made, and where it is then offered. True is a protected program.
MOVES = {
    "plain to plain": (False, False),
    "plain to protected": (False, True),
    "protected to plain": (True, False),
    "to another run": (True, True),
}
# Outside a ticket, a plain program cannot tell a protected one's TLS 1.2 session from its own.
TOLD_APART = [move for move in MOVES if move != "protected to plain"]


@pytest.fixture
def tickets(folder):
    """nginx's setting for tickets that outlast a reload or a restart."""
    (folder / "ticket.key").write_bytes(os.urandom(80))
    return f"ssl_session_ticket_key {folder}/ticket.key;"


def visit(tls, server, version, earlier=None):
    offer = ["-sess_in", earlier.session] if earlier else []
    client = tls.client(server.port, version, *offer).ask()
    client.finish()
    return client


@on_openssl_3
@cases("version", VERSIONS)
@cases("store", ["tickets", "cache"])
def test_each_worker_of_nginx_resumes_also_after_a_reload(tls, tickets, store, version):
    with tls.daemon(extra=tickets if store == "tickets" else CACHE) as server:
        first, *others = server.workers()
        with server.only(first):
            earlier = visit(tls, server, version)
        assert not earlier.is_resumed()
        for worker in others:
            with server.only(worker):
                assert visit(tls, server, version, earlier).is_resumed()
        server.reload()
        assert visit(tls, server, version, earlier).is_resumed()


@pytest.mark.thorough
@cases("version", VERSIONS)
@cases("recipe", [Haproxy, Apache, Redis])
def test_the_other_servers_resume(tls, recipe, version):
    request = ("ping\r\n", "PONG") if recipe is Redis else ()
    with tls.daemon(recipe) as server:
        earlier = tls.client(server.port, version).ask(*request)
        earlier.finish()
        client = tls.client(server.port, version, "-sess_in", earlier.session).ask(*request)
        assert client.is_resumed()
        client.finish()


@pytest.mark.thorough
@on_openssl_3
@cases("version", VERSIONS)
def test_nginx_as_a_proxy_resumes_with_its_back_end(tls, version):
    back_end = tls.server(version, "-www")
    server = tls.daemon(Nginx, f"upstream back {{ server {HOST}:{back_end.port}; }}")
    proxy = "location / { proxy_pass https://back; proxy_ssl_protocols TLSv1.2 TLSv1.3; }"
    blocks = server.blocks().replace("return 200;", proxy)
    server.blocks = lambda: blocks
    with server:
        client = tls.client(server.port).ask(answer="</HTML>").ask(answer="</HTML>")
        assert "Reused, TLS" in client.finish()


@on_openssl_3
@cases("version", VERSIONS, in_ci=["-tls1_2"])
@cases("move", MOVES)
def test_a_ticket_from_elsewhere_resumes_on_tls_13_and_starts_afresh_on_12(
    tls, tickets, move, version
):
    client = None
    for protected in MOVES[move]:
        with tls.daemon(extra=tickets, protected=protected) as server:
            client = visit(tls, server, version, client)
    assert client.is_resumed() == (version == "-tls1_3" or move == "plain to plain")


@cases("move", TOLD_APART, in_ci=["plain to plain", "to another run"])
def test_so_does_a_tls_12_session_in_a_cache_on_disk(tls, move):
    """Apache empties its cache as it starts, so the test puts the first run's back."""
    cache = Path(tempfile.mkdtemp(dir=tls.folder))
    cache.chmod(0o777)
    module = "LoadModule socache_dbm_module /usr/lib/apache2/modules/mod_socache_dbm.so"
    settings = f"{module}\nSSLSessionCache dbm:{cache}/sessions\nSSLSessionTickets off"
    settings += "\nServerName site.test:443"  # A session is bound to this.
    client, saved = None, {}
    for protected in MOVES[move]:
        with tls.daemon(Apache, settings, protected) as server:
            for file, content in saved.items():
                file.write_bytes(content)
            client = visit(tls, server, "-tls1_2", client)
            saved = {file: file.read_bytes() for file in cache.iterdir()}
    assert client.is_resumed() == (move == "plain to plain")


@on_each_openssl
@cases("kind", ["-tls1_3", "-tls1_2", "-tls1_2 -no_ticket"], in_ci=["-tls1_3", "-tls1_2"])
@cases("move", TOLD_APART)
def test_so_does_a_session_that_a_client_has_saved(tls, move, kind):
    before, after = MOVES[move]
    earlier, server = tls.pair("client" if before else None, *kind.split())
    client = tls.resume(earlier, server, *kind.split(), protected=after)
    assert client.is_resumed() == (kind == "-tls1_3" or move == "plain to plain")


def test_a_plain_client_fails_once_with_a_protected_ones_tls_12_session(tls):
    earlier, server = tls.pair("client", "-tls1_2")
    earlier.finish()
    assert not connects(tls.client(server.port, "-sess_in", earlier.session), server)


@on_each_openssl_in_ci
@cases("store", ["", "-no_ticket"])
def test_a_client_resumes_its_own_tls_12_sessions(tls, store):
    server = tls.server("-tls1_2", *store.split())
    client = tls.client(server.port, "-reconnect", protected=True)
    client.expect("Reused, TLSv1.2", count=5)
    converse(client, server)


def test_a_cached_session_is_left_as_it_is_when_a_client_takes_a_ticket_for_it(tls):
    """Other threads may be using it."""
    earlier, server = tls.pair("server", "-tls1_2", client=["-no_ticket"])
    with_ticket = tls.resume(earlier, server, "-tls1_2")
    assert with_ticket.is_resumed() and with_ticket.messages(NEW_TICKET)
    with_ticket.finish()
    offer = ["-tls1_2", "-sess_in", earlier.session, "-no_ticket"]
    assert tls.client(server.port, *offer).is_resumed()


@both_ways
@on_each_openssl_in_ci
def test_a_server_passes_over_early_data_since_its_key_follows_from_the_ticket(tls, protected):
    (tls.folder / "early").write_text("sent early\n")
    earlier, server = tls.pair("server" if protected else None, "-tls1_3", server=["-early_data"])
    client = tls.resume(earlier, server, "-early_data", tls.folder / "early")
    assert client.is_resumed()
    assert (client.expect(r"Early data was (\w+)") == "accepted") != protected
    assert ("sent early" in server.output()) != protected


@on_each_openssl
def test_a_client_sends_none_and_says_why(tls):
    (tls.folder / "early").write_text("sent early\n")
    earlier, server = tls.pair(None, "-tls1_3", server=["-early_data"])
    earlier.finish()
    offer = ["-sess_in", earlier.session, "-early_data", tls.folder / "early"]
    tls.client(server.port, *offer, protected=True).expect("privcall.*early data")
    converse(tls.client(server.port), server)
    assert "sent early" not in server.output()


@on_each_openssl
@cases("side", [None, *SIDES])
def test_no_session_resumes_without_a_key_exchange(tls, side):
    earlier, server = tls.pair(side, "-tls1_3", "-groups", "P-256", "-allow_no_dhe_kex")
    earlier.finish()
    # With no group in common, the ticket is the only way.
    offer = ["-sess_in", earlier.session, "-groups", "X25519", "-allow_no_dhe_kex"]
    client = tls.client(server.port, *offer, protected=side == "client")
    assert connects(client, server) == (side is None)
