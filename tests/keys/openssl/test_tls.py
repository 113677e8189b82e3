"""Handshakes between a linked key and GnuTLS, which checks the certificate and the signature."""

import pytest

from support.keys import KINDS
from support.memory_search import forms_of_private_key, search
from support.programs import run
from support.tls_server import server

TLS_12 = "NORMAL:-VERS-ALL:+VERS-TLS1.2"
TLS_13 = "NORMAL:-VERS-ALL:+VERS-TLS1.3"
RSA_EXCHANGE = f"{TLS_12}:-KX-ALL:+RSA:-CIPHER-ALL:+AES-128-GCM"
SIGNATURES = {"RSA": "RSA-PSS-RSAE", "P": "ECDSA", "ED25519": "Ed25519", "ED448": "Ed448"}


def handshake(certificate, port, priority):
    trust = ["--x509cafile", certificate, "--verify-hostname", "localhost"]
    command = ["gnutls-cli", *trust, "--priority", priority, "--port", port, "127.0.0.1"]
    output = run(command, stdin="GET / HTTP/1.0\r\n\r\n").stdout
    assert "The certificate is trusted" in output and "200 ok" in output
    return next(line for line in output.splitlines() if line.startswith("- Description"))


@pytest.mark.parametrize("kind", [*KINDS, pytest.param("RSA-8192", marks=pytest.mark.slow)])
def test_each_key_serves_tls_12_and_13(keys, kind):
    me = keys.identity(kind)
    with server(keys, me.certificate, me.link) as (_, port):
        assert "TLS1.2" in handshake(me.certificate, port, TLS_12)
        description = handshake(me.certificate, port, TLS_13)
        assert "TLS1.3" in description and SIGNATURES[kind.split("-")[0]] in description


@pytest.mark.parametrize("kind", ["RSA-2048", pytest.param("RSA-8192", marks=pytest.mark.slow)])
def test_rsa_serves_every_scheme(keys, kind):
    me = keys.identity(kind)
    with server(keys, me.certificate, me.link) as (_, port):
        assert "(RSA)-(AES-128-GCM)" in handshake(me.certificate, port, RSA_EXCHANGE)
        for digest in ("SHA256", "SHA384", "SHA512"):
            for version, scheme in [
                (TLS_12, "RSA"),
                (TLS_12, "RSA-PSS-RSAE"),
                (TLS_13, "RSA-PSS-RSAE"),
            ]:
                priority = f"{version}:-SIGN-ALL:+SIGN-{scheme}-{digest}:+SIGN-RSA-SHA256"
                priority += ":-KX-ALL:+ECDHE-RSA"
                assert f"({scheme}-{digest})" in handshake(me.certificate, port, priority)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["RSA-2048", "P-256", "ED25519"])
def test_a_plain_key_is_in_the_servers_memory_and_a_linked_one_is_not(keys, kind):
    me = keys.identity(kind)
    forms = forms_of_private_key(kind, me.key)
    for key, is_found in [(me.key, True), (me.link, False)]:
        with server(keys, me.certificate, key) as (process, port):
            handshake(me.certificate, port, TLS_13)
            assert bool(search(process.pid, forms)) == is_found
