"""A connection's secrets are in a plain program's memory, and none is in a protected one's."""

import contextlib
import re
import ssl

import pytest

from keys.servers.clients import HOST, connect, trusting
from keys.servers.processes import PYTHON
from keys.servers.recipes import Apache, Haproxy, Postgres, Python, Redis
from keys.sessions.peers import (
    NEW_TICKET,
    REQUEST,
    SIDES,
    SUITES,
    VERSIONS,
    X25519,
    both_ways,
    cases,
    converse,
    on_each_openssl,
    on_each_openssl_in_ci,
    on_openssl_3,
)
from keys.sessions.schedule import (
    Schedule,
    assert_found_only_if_plain,
    find_private_key,
    logged,
    search_for_everything,
    share_in,
)
from support.programs import SOURCE, run

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

PYTHONS_FETCH = """import ssl, sys, urllib.request
urllib.request.urlopen(sys.argv[1], context=ssl._create_unverified_context())"""
FETCHERS = {
    "curl": ["curl", "--insecure"],
    "Python": [PYTHON, "-I", "-c", PYTHONS_FETCH],
    "Ruby": ["ruby", "-ropen-uri", "-e", "URI.open(ARGV[0], ssl_verify_mode: 0)"],
}


@both_ways
@on_openssl_3
@cases("suite", SUITES, in_ci=["1.3-AES256", "1.2-AES128"])
def test_no_process_of_nginx_has_any_from_the_ephemeral_key_to_the_record_keys(
    tls, suite, protected
):
    with tls.daemon(protected=protected) as server:
        client = tls.client(server.port, *SUITES[suite], *X25519).ask()
        search_for_everything(client, server.master_pid, "server", protected)
        client.ask()
        assert f"{tls.openssl.lib.resolve()}/libssl" in server.master().read("maps")


@both_ways
@on_each_openssl_in_ci
@cases("side", SIDES, in_ci=["client"])
@cases("suite", SUITES, in_ci=["1.3-CHACHA20", "1.2-AES256"])
def test_nor_has_openssls_own_client_or_server(tls, suite, side, protected):
    client, server = tls.pair(side if protected else None, *SUITES[suite], *X25519)
    witness, other = (client, server) if side == "server" else (server, client)
    search_for_everything(witness, other.pid, side, protected)
    converse(client, server)


@pytest.mark.long
@pytest.mark.conda
@both_ways
@cases("side", SIDES)
def test_nor_with_a_post_quantum_group(new_tls, side, protected):
    client, server = new_tls.pair(side if protected else None, "-groups", "X25519MLKEM768")
    witness, other = (client, server) if side == "server" else (server, client)
    schedule = Schedule(witness)
    assert_found_only_if_plain(other.pid, schedule.secrets(), protected)
    share = share_in(schedule.hellos[side == "server"])
    # A plain server has wiped its key by now.
    assert (find_private_key(other.pid, share) is None) == (protected or side == "server")


@both_ways
@on_each_openssl
@cases("side", SIDES, in_ci=["server"])
def test_nor_after_key_updates(tls, side, protected):
    client, server = tls.pair(side if protected else None, "-tls1_3")
    witness, other = (client, server) if side == "server" else (server, client)
    for _ in range(2):
        witness.request_key_update()
        converse(client, server)
        converse(client, server)
    secrets = Schedule(witness).secrets()
    assert "earlier server key 2" in secrets
    assert_found_only_if_plain(other.pid, secrets, protected)


@both_ways
@cases("version", VERSIONS)
def test_nor_after_a_resumption(tls, version, protected):
    first, server = tls.pair("server" if protected else None, version)
    client = tls.resume(first, server, version)
    assert client.is_resumed()
    assert_found_only_if_plain(server.pid, Schedule(client).secrets(), protected)


@both_ways
def test_nor_the_ephemeral_key_in_the_middle_of_a_tls_12_handshake(tls, protected):
    server = tls.server("-tls1_2", "-serverpref", *X25519, protected=protected)
    hello = ssl.MemoryBIO()
    client = trusting(tls.site.certificate).wrap_bio(ssl.MemoryBIO(), hello, False, tls.site.name)
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    with connect(server.port) as connection:
        connection.sendall(hello.read())
        server.wait_until(lambda: server.messages(14), "ServerHelloDone")
        share = share_in(server.messages(12)[0])
        assert (find_private_key(server.pid, share) is None) == protected


@both_ways
def test_nor_the_premaster_secret_that_gnutls_logs(tls, protected):
    server = tls.server("-tls1_2", protected=protected)
    client = tls.start("gnutls-cli", "--insecure", "--debug=9", f"--port={server.port}", HOST)
    client.say("hello\n")
    server.expect("hello")
    names = {"PREMASTER SECRET": "premaster secret", "MASTER SECRET": "master secret"}
    names |= {"CLIENT WRITE KEY": "client key", "SERVER WRITE KEY": "server key"}
    secrets = {
        name: bytes.fromhex(client.expect(rf"INT: {label} ?\[\d+\]: (\w+)\n"))
        for label, name in names.items()
    }
    assert_found_only_if_plain(server.pid, secrets, protected)


@both_ways
@cases("version", VERSIONS, in_ci=["-tls1_3"])
@cases("recipe", [Python, Haproxy, Apache, Postgres, Redis], in_ci=[Python, Haproxy, Redis])
def test_nor_have_the_other_servers(tls, recipe, version, protected):
    with tls.daemon(recipe, protected=protected) as server:
        if recipe is Postgres:
            identity = ["-cert", server.client_certificate, "-key", server.client_key]
            client = tls.client(server.port, version, "-starttls", "postgres", *identity)
            client.ask("\0\0\0\x27\0\3\0\0user\0tester\0database\0postgres\0\0", "server_version")
        elif recipe is Python:  # It would hang up after an answer.
            client = tls.client(server.port, version)
            client.wait_until(lambda: client.messages(NEW_TICKET), "a ticket")
        else:
            request = ("ping\r\n", "PONG") if recipe is Redis else (REQUEST,)
            client = tls.client(server.port, version).ask(*request)
        assert_found_only_if_plain(server.master_pid, Schedule(client).secrets(), protected)
        client.finish()


@both_ways
@cases("version", VERSIONS, in_ci=["-tls1_3"])
@cases("program", FETCHERS, in_ci=["curl"])
def test_nor_have_the_other_clients(tls, program, version, protected):
    server = tls.server(version)
    url = f"https://{HOST}:{server.port}/"
    client = tls.start("env", "no_proxy=*", *FETCHERS[program], url, protected=protected)
    client.wait_until(lambda: "GET / " in server.output(), "a request")
    assert_found_only_if_plain(client.pid, Schedule(server).secrets(), protected)


@both_ways
@cases("version", VERSIONS)
def test_a_protected_programs_key_log_opens_nothing(tls, version, protected):
    client, server = tls.pair("server" if protected else None, version)
    real = set(logged(client.key_log).values())
    assert real and real & set(logged(server.key_log).values()) == (set() if protected else real)


def test_the_heartbeat_example_leaks_session_secrets_only_from_the_plain_server(build):
    output = run([PYTHON, SOURCE / "examples/heartbeat/demo", build]).stdout
    plain, protected = output.split("--session-keys")
    for label in "CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0", "CLIENT_RANDOM":
        assert re.search(f"{label} +LEAKED", plain) and re.search(f"{label} +not found", protected)
    sizes = [int(each) for each in re.findall(r"(\d+) KiB", output)]
    assert "LEAKED" not in protected and min(sizes) > max(sizes) / 2
