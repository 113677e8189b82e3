"""A plain key is in a server's memory, and a linked one is not."""

import re
import struct

import pytest
from cryptography.hazmat.primitives import serialization

from keys.servers.audit import audit, results
from keys.servers.clients import Traffic, connect, trusting
from keys.servers.processes import Family, wait_for
from keys.servers.recipes import Apache, Haproxy, Nginx, Postgres, Python
from keys.servers.sites import DER
from support.programs import run

pytestmark = pytest.mark.slow

KINDS = ["RSA", "P-256", "Ed25519"]


def audit_under_traffic(server):
    with Traffic(server.visit, clients=2) as traffic:
        traffic.let_pass(4)
        before = traffic.count()
        report = audit(server.site, server.master().pid, server.key)
        assert report["result"] == "found" or traffic.count() > before
    assert traffic.failures == []
    return report


@pytest.mark.tracer
@pytest.mark.parametrize("kind", KINDS)
def test_the_audit_finds_a_plain_key_in_nginx_and_never_a_linked_one(make_site, kind):
    site = make_site(kind)
    for key, expected in [(site.key, "found"), (site.link, "clean")]:
        server = Nginx(site, key)
        server.worker_count = 2
        with server:
            everyone = [server.master(), *server.workers()]
            report = audit_under_traffic(server)
            assert results(report) == {process.pid: expected for process in everyone}


@pytest.mark.tracer
@pytest.mark.parametrize("recipe", [Haproxy, Apache, Postgres, Python])
@pytest.mark.parametrize(("file", "expected"), [("key", "found"), ("link", "clean")])
def test_the_audit_tells_the_same_of_the_other_servers(make_site, recipe, file, expected):
    site = make_site("RSA")
    with recipe(site, getattr(site, file)) as server:
        assert audit_under_traffic(server)["result"] == expected


@pytest.mark.tracer
def test_the_audit_names_vaults_and_does_not_count_them(make_site):
    with Nginx(make_site()) as server:
        helpers = server.settled_helpers()
        report = audit(server.site, server.family.supervisor.pid)
        assert report["result"] == "clean"
        vaults = {pid for pid, result in results(report).items() if result == "vault"}
        assert vaults == {helper.pid for helper in helpers}
        assert audit(server.site, helpers[0].pid)["result"] == "unknown"


def heartbeat(port, site, payload, claimed):
    with trusting(site.certificate).wrap_socket(connect(port), server_hostname=site.name) as peer:
        peer.sendall(struct.pack("!I", claimed) + payload)
        return b"".join(iter(lambda: peer.recv(1 << 16), b""))


def over_read(build, site, key):
    """What the example gives away, over three handshakes."""
    log = key.with_suffix(".log")
    command = [site.privcall, "run", "--", build / "examples/heartbeat", site.certificate, key]
    family = Family(command, log)
    try:
        line = wait_for(lambda: re.search(r"on 127\.0\.0\.1:(\d+)\n", log.read_text()), "its port")
        assert heartbeat(int(line[1]), site, b"hello", 5) == b"hello"
        return b"".join(heartbeat(int(line[1]), site, b"hello", 2**32 - 1) for _ in range(3))
    finally:
        family.kill()


def private_values(site):
    """As OpenSSL keeps them, the one that is enough to make the key again first."""
    if site.kind == "Ed25519":
        return [site.encoded(serialization.Encoding.Raw, serialization.PrivateFormat.Raw)]
    names = ["p", "q", "d", "dmp1", "dmq1", "iqmp"] if site.kind == "RSA" else ["private_value"]
    numbers = [getattr(site.secret.private_numbers(), name) for name in names]
    return [number.to_bytes((number.bit_length() + 7) // 8, "little") for number in numbers]


@pytest.mark.parametrize("kind", KINDS)
def test_an_over_read_gives_up_a_plain_key_and_not_a_linked_one(build, make_site, kind):
    site = make_site(kind)
    plain, linked = (over_read(build, site, key) for key in (site.key, site.link))
    values = private_values(site)
    assert values[0] in plain

    # It reaches as far as before, and what OpenSSL keeps of the certificate is there.
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    assert len(linked) > len(plain) / 2
    assert site.secret.public_key().public_bytes(DER, form) in linked
    for value in [*values, *(value[::-1] for value in values)]:
        assert not any(value[at : at + 8] in linked for at in range(0, len(value) - 7, 8))
    # An EC key's last lines are its public point, and an RSA key's first ones are its modulus.
    lines = site.key.read_bytes().splitlines()[1:-1]
    assert not any(line in linked for line in (lines[7:-1] if kind == "RSA" else lines[:2]))


def test_the_leaky_example_is_not_installed(build, tmp_path):
    assert (build / "examples/heartbeat").is_file()
    run(["cmake", "--install", build, "--prefix", tmp_path])
    assert list(tmp_path.rglob("privcall-audit-key")) and not list(tmp_path.rglob("*heartbeat*"))
