"""A program's other cryptography is untouched, and no setup of its own loses the protection."""

from pathlib import Path

import pytest

from keys.servers.processes import wait_for
from keys.sessions.peers import VERSIONS, both_ways, cases, on_each_openssl, on_each_openssl_in_ci
from keys.sessions.schedule import Schedule, assert_found_only_if_plain
from support.keys import generation_options
from support.programs import run

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

MANNERS = ["library context", "configured library context", "property query"]
MANNERS += ["default properties", "later default properties", "security callback"]


@pytest.fixture
def program(tls, top):
    program = top / f"program-{tls.openssl.version}"
    if not program.exists():
        run(["cc", Path(__file__).with_name("program.c"), "-o", program, *tls.openssl.flags])
    return program


def has_connected(client, server):
    wait_for(lambda: "connected\n" in server.output() or client.has_ended(), "the handshake")
    return not client.has_ended()


@on_each_openssl_in_ci
@cases("version", VERSIONS)
def test_ciphers_kdfs_and_key_agreement_give_the_same_results_even_within_a_handshake(
    tls, program, version
):
    results = []
    for protected in False, True:
        server = tls.server(version, "-groups", "X25519:P-256")
        client = tls.start(program, str(server.port), protected=protected)
        assert has_connected(client, server)
        assert_found_only_if_plain(client.pid, Schedule(server).secrets(), protected)
        # The number of steps in a handshake may differ.
        results.append(set(client.finish().splitlines()))
    assert results[0] == results[1] and len(results[0]) > 25


@on_each_openssl
@cases("kind", ["X25519", "X448", "P-256"], in_ci=["X25519"])
def test_openssls_commands_make_and_use_keys_as_before_and_links_too(tls, keys, kind):
    def command(*words, protected=True):
        return run([*tls.launcher(protected), tls.openssl.program, *words], cwd=keys.folder).stdout

    command("genpkey", *generation_options(kind), "-out", "new")
    command("pkey", "-in", "new", "-pubout", "-out", "new.pub")
    key = keys.key(kind)
    derive = ["pkeyutl", "-derive", "-hexdump", "-peerkey", "new.pub", "-inkey"]
    for words in ["pkey", "-in", "new", "-text", "-check"], [*derive, key]:
        assert command(*words) == command(*words, protected=False) != ""
    assert command(*derive, keys.link(key)) == command(*derive, key, protected=False)


@both_ways
@on_each_openssl
@cases("version", VERSIONS, in_ci=["-tls1_3"])
@cases("manner", MANNERS)
def test_a_program_with_its_own_setup_is_protected_or_refused_with_the_cause(
    tls, program, manner, version, protected
):
    server = tls.server(version)
    client = tls.start(program, str(server.port), manner, protected=protected)
    if has_connected(client, server):
        assert_found_only_if_plain(client.pid, Schedule(server).secrets(), protected)
    else:
        # After such a late change, libssl no longer calls privcall, and the error is OpenSSL's.
        cause = "EVP lib" if manner.startswith("later") else "privcall session keys: "
        assert protected and cause in client.output()


@both_ways
@on_each_openssl
@cases("suite", ["ECDHE-RSA-AES128-SHA256", "AES128-GCM-SHA256", "DHE-RSA-AES128-GCM-SHA256"])
def test_its_own_security_callback_lets_no_unprotected_suite_in(
    tls, rsa_site, program, suite, protected
):
    tls.use(rsa_site)
    server = tls.server("-tls1_2", "-cipher", suite)
    client = tls.start(program, str(server.port), "security callback", protected=protected)
    assert has_connected(client, server) != protected
