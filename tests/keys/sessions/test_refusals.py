"""What cannot be protected is not negotiated, whatever the program's own settings ask for."""

import re
import select
import socket

import pytest

from keys.servers.clients import HOST
from keys.servers.processes import wait_for
from keys.sessions.peers import (
    SIDES,
    VERSIONS,
    Workers,
    both_ways,
    cases,
    connects,
    on_each_openssl,
    on_each_openssl_in_ci,
    on_openssl_3,
)
from keys.sessions.schedule import assert_found_only_if_plain, logged

pytestmark = pytest.mark.slow

GOOD = "ECDHE-RSA-AES128-GCM-SHA256"
PSK = ["-psk", "ab" * 16]


def old_suite(name, *more):
    return ["-tls1_2", *more, "-cipher"], name, f"{name}:{GOOD}"


# The options, then a last word that allows only the unprotected thing, and one that prefers it.
UNPROTECTED = {
    "CBC": old_suite("ECDHE-RSA-AES128-SHA256"),
    "RSA key exchange": old_suite("AES128-GCM-SHA256"),
    "DHE": old_suite("DHE-RSA-AES128-GCM-SHA256"),
    "ChaCha20 on TLS 1.2": old_suite("ECDHE-RSA-CHACHA20-POLY1305"),
    "ARIA": old_suite("ECDHE-ARIA128-GCM-SHA256"),
    "PSK on TLS 1.2": old_suite("PSK-AES128-GCM-SHA256", *PSK),
    "no cipher": (
        ["-tls1_2", "-cipher"],
        "ECDHE-RSA-NULL-SHA:@SECLEVEL=0",
        f"ECDHE-RSA-NULL-SHA:{GOOD}:@SECLEVEL=0",
    ),
    "CCM": (
        ["-tls1_3", "-ciphersuites"],
        "TLS_AES_128_CCM_SHA256",
        "TLS_AES_128_CCM_SHA256:TLS_AES_128_GCM_SHA256",
    ),
    "TLS 1.1": (
        ["-cipher", "ALL:@SECLEVEL=0", "-min_protocol", "TLSv1", "-max_protocol"],
        "TLSv1.1",
        "TLSv1.2",
    ),
    "another curve": (
        ["-tls1_2", "-cipher", GOOD, "-groups"],
        "brainpoolP256r1",
        "brainpoolP256r1:X25519",
    ),
}


@on_each_openssl_in_ci
@cases("side", [None, *SIDES], in_ci=[None, "server"])
@cases(
    "what", UNPROTECTED, in_ci=["CBC", "RSA key exchange", "DHE", "CCM", "TLS 1.1", "another curve"]
)
def test_a_peer_that_insists_is_refused_and_one_with_a_choice_is_served(tls, rsa_site, what, side):
    tls.use(rsa_site)
    options, only, preferred = UNPROTECTED[what]
    for peers_choice in only, preferred:
        words = {each: preferred if each == (side or "server") else peers_choice for each in SIDES}
        server = tls.server(*options, words["server"], protected=side == "server")
        client = tls.client(server.port, *options, words["client"], protected=side == "client")
        assert connects(client, server) == (side is None or peers_choice == preferred)
    if side:
        client.expect(r"Cipher is (ECDHE-RSA-|TLS_)AES_?\d+.GCM")
        assert "brainpool" not in client.output()


@both_ways
@on_openssl_3
def test_nginx_cannot_allow_them_even_for_a_site_that_a_client_names(tls, rsa_site, protected):
    settings = "ssl_ciphers ALL:@SECLEVEL=0; ssl_protocols TLSv1.1; ssl_prefer_server_ciphers on;"
    server = tls.daemon(extra=settings, protected=protected)
    server.blocks = lambda: "".join(server.block(each, each.key) for each in (tls.site, rsa_site))
    named = ["-servername", rsa_site.name, "-CAfile", rsa_site.certificate]
    with server:
        for what in "CBC", "RSA key exchange", "TLS 1.1":
            options, only, _ = UNPROTECTED[what]
            client = tls.client(server.port, *named, *options, only)
            client.expect("SSL alert number") if protected else client.ask()
            client.finish()
        tls.client(server.port, *named, "-tls1_2").ask().finish()


@pytest.mark.tracer
@both_ways
@on_each_openssl
def test_dtls_12_is_protected(tls, protected):
    client, server = tls.pair("server" if protected else None, "-dtls1_2")
    master = logged(client.key_log)["CLIENT_RANDOM"]
    assert_found_only_if_plain(server.pid, {"master secret": master}, protected)


class TwoNames(Workers):
    def blocks(self):
        return super().blocks().replace(self.site.name + ";", "other.test;") + super().blocks()


@both_ways
@cases("version", VERSIONS, in_ci=["-tls1_3"])
def test_no_key_is_handed_to_the_kernel(tls, version, protected):
    """OpenSSL tries kTLS even if the kernel lacks it. A name makes nginx set its options again."""
    trace = tls.folder / "trace"
    tls.wrapper = ["strace", "-fqqo", trace, "--seccomp-bpf", "-e", "trace=setsockopt"]
    with tls.daemon(TwoNames, "ssl_conf_command Options KTLS;", protected) as server:
        tls.wrapper = []
        first = tls.client(server.port, version).ask().ask()
        first.finish()
        named = ["-servername", tls.site.name]
        tls.client(server.port, version, *named, "-sess_in", first.session).ask().finish()
        tls.client(server.port, version, *named).ask().finish()
    assert ("SOL_TLS" in trace.read_text()) != protected


@pytest.mark.conda
@both_ways
@pytest.mark.parametrize("tls", ["3.5"], indirect=True)
def test_quic_is_refused_with_the_cause(tls, protected):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((HOST, 0))
        client = tls.client(listener.getsockname()[1], "-quic", "-alpn", "h3", protected=protected)

        def has_sent():
            return bool(select.select([listener], [], [], 0)[0])

        wait_for(lambda: has_sent() or client.has_ended(), "a first packet")
        assert has_sent() != protected
    assert bool(re.search("privcall.*QUIC", client.output())) == protected
