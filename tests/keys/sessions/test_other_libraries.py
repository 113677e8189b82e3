"""A protected program talks with TLS libraries that share no code with OpenSSL."""

from pathlib import Path

import pytest

from keys.servers.clients import HOST, gnutls
from keys.sessions.peers import SUITES, on_openssl_3
from support.programs import run

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
OK = "HTTP/1.1 200"


@pytest.fixture
def nginx(tls):
    with tls.daemon() as server:
        yield server


@on_openssl_3
def test_gnutls_connects_with_each_cipher_and_group_and_resumes(tls, nginx):
    for version, cipher, group in [
        ("1.3", "AES-128-GCM", "X448"),
        ("1.3", "AES-256-GCM", "FFDHE2048:+GROUP-SECP256R1"),
        ("1.3", "CHACHA20-POLY1305", "SECP521R1"),
        ("1.2", "AES-128-GCM", "SECP256R1"),
        ("1.2", "AES-256-GCM:%NO_SESSION_HASH", "X25519:+GROUP-SECP256R1"),
    ]:
        priority = f":-CIPHER-ALL:+{cipher}:-GROUP-ALL:+GROUP-{group}"
        output = gnutls(nginx.port, tls.site, version, priority, ["--resume", "--waitresumption"])
        assert "This is a resumed session" in output


def test_nss_fetches_a_page_with_each_suite(tls, nginx):
    (tls.folder / "request").write_text("GET / HTTP/1.0\r\n\r\n")
    for suite in "1301", "1302", "1303", "C02B", "C02C":
        versions = "tls1.3:tls1.3" if suite < "C" else "tls1.2:tls1.2"
        options = ["-D", "-o", "-V", versions, "-c", f":{suite}", "-A", tls.folder / "request"]
        assert (
            OK in run(["tstclnt", "-h", HOST, "-p", str(nginx.port), *options], check=False).stdout
        )


def assert_serves_a_protected_client(tls, *command):
    port = tls.start(*command).expect(r"listening on .*:(\d+)\n")
    for options in SUITES.values():
        tls.client(port, *options, protected=True).ask()


@on_openssl_3
def test_wolfssl_does_too_and_serves_a_protected_client(tls, nginx):
    peer = tls.folder / "peer"
    run(["cc", HERE / "wolfssl_peer.c", "-o", peer, "-lwolfssl"])
    for *_, suite in SUITES.values():
        assert OK in run([peer, str(nginx.port), suite]).stdout
    assert_serves_a_protected_client(tls, peer, tls.site.certificate, tls.key, "serve")


@pytest.mark.long
def test_go_resumes_as_a_client_and_serves_a_protected_one(build, tls, nginx):
    peer = tls.folder / "peer"
    cache = {"GOCACHE": str(build / "go-cache"), "CGO_ENABLED": "0"}
    run(["/usr/bin/go", "build", "-o", peer, HERE / "peer.go"], env=cache, timeout=600)
    visits = [
        f"{version} {OK} {resumed}" for version in (304, 303) for resumed in ("false", "true")
    ]
    assert run([peer, f"{HOST}:{nginx.port}"]).stdout.splitlines() == visits
    assert_serves_a_protected_client(tls, peer, tls.site.certificate, tls.key)
