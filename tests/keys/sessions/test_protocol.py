"""The features of TLS work between a protected program and a plain one."""

import os
import re
from pathlib import Path

import pytest

from keys.servers.clients import HOST, Traffic
from keys.servers.processes import PYTHON
from keys.servers.recipes import Apache, Haproxy, Postgres
from keys.sessions.peers import (
    CLIENT_HELLO,
    FINISHED,
    KEY_UPDATE,
    SERVER_HELLO,
    SIDES,
    SUITES,
    VERSIONS,
    Workers,
    cases,
    converse,
    on_each_openssl,
    on_each_openssl_in_ci,
    on_openssl_3,
)
from support.programs import run

pytestmark = pytest.mark.slow

GROUPS = {"X25519": 29, "X448": 30, "P-256": 23, "P-384": 24, "P-521": 25}
GROUPS |= {f"ffdhe{bits}": 256 + i for i, bits in enumerate([2048, 3072, 4096, 6144, 8192])}
POST_QUANTUM = {"X25519MLKEM768": 0x11EC, "MLKEM768": 0x201, "MLKEM1024": 0x202}
on_each_side = cases("side", SIDES)
on_each_version = cases("version", VERSIONS)


def group_of(peer):
    """From the key share of TLS 1.3's last ServerHello."""
    hello = peer.messages(SERVER_HELLO)[-1]
    rest = hello[44 + hello[38] :]
    while rest[:2] != b"\0\x33":
        rest = rest[4 + int.from_bytes(rest[2:4]) :]
    return int.from_bytes(rest[4:6])


@on_each_openssl_in_ci
@on_each_side
@cases("suite", SUITES)
def test_each_suite_carries_data_and_exports_the_peers_bytes(tls, suite, side):
    export = ["-keymatexport", "EXPERIMENTAL test", "-keymatexportlen", "100"]
    client, server = tls.pair(side, *SUITES[suite], *export)
    client.expect(f"Cipher is {SUITES[suite][-1]}")
    exported = r"Keying material: (\w{200})\n"
    assert client.expect(exported) == server.expect(exported)


@on_each_version
@cases(
    "label",
    ["key", "iv", "finished", "exporter", "c ap traffic", "EXPORTER-Channel-Binding"],
    in_ci=["key", "iv"],
)
def test_an_exporters_label_may_be_one_of_the_key_schedules(tls, label, version):
    client, server = tls.pair("server", version, "-keymatexport", label, "-keymatexportlen", "32")
    exported = r"Keying material: (\w{64})\n"
    assert client.expect(exported) == server.expect(exported)


@on_each_openssl_in_ci
@on_each_side
@cases("group", GROUPS, in_ci=list(GROUPS)[:6])
def test_each_group_agrees_on_a_secret(tls, group, side):
    client, _ = tls.pair(side, "-tls1_3", "-groups", group)
    assert group_of(client) == GROUPS[group]


@pytest.mark.long
@pytest.mark.conda
@on_each_side
@cases("group", POST_QUANTUM)
def test_so_does_each_post_quantum_group_with_a_vault_of_openssl_35(new_tls, group, side):
    client, _ = new_tls.pair(side, "-groups", group)
    assert group_of(client) == POST_QUANTUM[group]


@pytest.mark.long
@pytest.mark.conda
@on_each_side
def test_such_a_vault_takes_x25519mlkem768_unasked_as_openssl_does(new_tls, side):
    client, _ = new_tls.pair(side)
    assert group_of(client) == POST_QUANTUM["X25519MLKEM768"]


@pytest.mark.long
@pytest.mark.conda
@cases("side", [None, *SIDES])
@cases("group", ["SecP256r1MLKEM768", "SecP384r1MLKEM1024", "MLKEM512"])
def test_it_passes_over_the_other_post_quantum_groups(new_tls, group, side):
    client, _ = new_tls.pair(side, "-groups", f"{group}:X25519")
    assert (group_of(client) == GROUPS["X25519"]) == (side is not None)


@on_each_openssl_in_ci
@on_each_side
def test_a_program_with_no_settings_connects_on_tls_13(tls, side):
    tls.pair(side)[0].expect("New, TLSv1.3")


@on_each_openssl
@on_each_side
@cases("curve", ["X25519", "X448", "P-256", "P-384", "P-521"], in_ci=["P-384"])
def test_tls_12_works_on_each_curve_with_an_rsa_certificate(tls, rsa_site, curve, side):
    tls.use(rsa_site)
    client, _ = tls.pair(side, "-tls1_2", server=["-groups", curve])
    client.expect(r"Cipher is ECDHE-RSA-AES\d+-GCM")
    assert client.messages(12)[0][4:7] == b"\3" + GROUPS[curve].to_bytes(2)


@on_each_openssl
@on_each_side
def test_a_hello_retry_request_changes_the_group(tls, side):
    client, _ = tls.pair(side, client=["-groups", "X25519:P-384"], server=["-groups", "P-384"])
    assert len(client.messages(CLIENT_HELLO)) == 2 and group_of(client) == GROUPS["P-384"]


@on_each_openssl_in_ci
@on_each_side
@cases("suite", list(SUITES)[:3], in_ci=["1.3-CHACHA20"])
def test_either_end_can_update_the_keys(tls, suite, side):
    client, server = tls.pair(side, *SUITES[suite])
    for asker in client, server, client:
        asker.request_key_update()
        converse(client, server)
        converse(client, server)
    assert len(client.messages(KEY_UPDATE)) == 6


@on_each_openssl
@on_each_version
def test_records_can_be_padded_and_limited_in_size(tls, version):
    client, server = tls.pair(
        "server", version, "-record_padding", "4096", client=["-maxfraglen", "512"]
    )
    server.say("long" * 2000 + "\n")
    client.expect("(?:long){2000}\n")


@on_each_openssl
@on_each_side
def test_tls_12_can_renegotiate(tls, side):
    client, server = tls.pair(side, "-tls1_2", server=["-client_renegotiation"])
    client.say("R\n")
    client.wait_until(lambda: len(client.messages(FINISHED)) == 4, "a second handshake")
    converse(client, server)


@on_each_side
@on_each_version
def test_a_client_can_show_a_certificate(tls, make_site, version, side):
    user = make_site("Ed25519", "user")
    identity = ["-cert", user.certificate, "-key", user.link if side == "client" else user.key]
    demand = ["-Verify", "1", "-verify_return_error", "-CAfile", user.certificate]
    _, server = tls.pair(side, version, client=identity, server=demand)
    server.expect("subject=CN ?= ?user.test")


@on_each_openssl
@on_each_side
def test_it_can_do_so_after_the_handshake(tls, side):
    identity = ["-enable_pha", "-cert", tls.site.certificate, "-key", tls.key]
    client, server = tls.pair(side, "-tls1_3", client=identity)
    server.say("c\n")
    server.wait_until(lambda: len(server.messages(FINISHED)) == 3, "the client's Finished")
    converse(client, server)


@on_each_openssl
@on_each_side
def test_an_external_psk_works_on_tls_13(tls, side):
    client, _ = tls.pair(side, *SUITES["1.3-AES128"], "-psk", os.urandom(32).hex())
    assert client.is_resumed()


@on_each_version
@cases("kind", ["file link", "service link"])
def test_the_long_term_key_can_be_a_link_meanwhile(request, tls, kind, version):
    is_served = kind == "service link"
    tls.key = request.getfixturevalue("service").link(tls.key) if is_served else tls.site.link
    converse(*tls.pair("server", version))


@on_openssl_3
def test_nginx_with_links_switches_to_the_site_that_a_client_names(tls, rsa_site):
    other, tls.key = rsa_site, tls.site.link
    server = tls.daemon()
    server.blocks = lambda: server.block(tls.site, tls.key) + server.block(other, other.link)
    with server:
        for version in VERSIONS:
            for site in other, tls.site:
                trust = ["-servername", site.name, "-CAfile", site.certificate]
                client = tls.client(server.port, version, *trust).ask()
                client.expect(f"subject=CN ?= ?{site.name}")
                client.finish()
                again = tls.client(server.port, version, *trust, "-sess_in", client.session).ask()
                assert again.is_resumed()
                again.finish()


@cases("recipe", [Workers, Haproxy, Apache], in_ci=[Workers])
def test_a_server_takes_many_handshakes_at_once(tls, recipe):
    with tls.daemon(recipe) as server, Traffic(server.visit, clients=8) as traffic:
        traffic.let_pass(100)
    assert traffic.failures == []


@pytest.mark.thorough
def test_psql_and_postgres_work_when_both_are_protected(tls):
    with tls.daemon(Postgres) as server:
        settings = f"host={HOST} port={server.port} user=tester dbname=postgres sslmode=require "
        settings += f"sslcert={server.client_certificate} sslkey={server.client_key}"
        psql = [*tls.launcher(True), server.programs / "psql", settings, "-XAtc"]
        assert run([*psql, "select repeat('x', 100000)"]).stdout == "x" * 100_000 + "\n"


@cases("suite", SUITES, in_ci=["1.3-CHACHA20", "1.2-AES256"])
def test_a_large_file_goes_from_a_protected_nginx_to_a_protected_curl(tls, suite):
    content = os.urandom(8_000_001)
    (tls.folder / "large").write_bytes(content)
    version, _, name = SUITES[suite]
    choice = (
        ["--tls13-ciphers", name]
        if version == "-tls1_3"
        else ["--tls-max", "1.2", "--ciphers", name]
    )
    server = tls.daemon(extra=f"root {tls.folder};")
    blocks = server.blocks().replace("return 200;", "")
    server.blocks = lambda: blocks
    with server:
        fetch = ["curl", "-ksSv", "--noproxy", "*", *choice, f"https://{HOST}:{server.port}/large"]
        result = run([*tls.launcher(True), *fetch, "-o", tls.folder / "copy"])
    assert re.search(f"connection using .* {name}", result.stderr)
    assert (tls.folder / "copy").read_bytes() == content


@on_openssl_3
@pytest.mark.parametrize(
    ("side", "manner"), [("server", "thread"), ("server", "fork"), ("client", "thread")]
)
def test_records_of_all_sizes_pass_in_many_threads_and_after_a_fork(tls, side, manner):
    echo = [PYTHON, "-I", Path(__file__).with_name("echo.py"), tls.site.certificate]
    port = tls.start(*echo, tls.key, manner, protected=side == "server").expect(r"port (\d+)\n")
    output = tls.start(*echo, port, protected=side == "client").finish()
    assert output.split() == ["echoed", *["TLSv1.3", "TLSv1.2"] * 3]
