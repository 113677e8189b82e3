"""The search of memory, on a program that holds just what a test gives it."""

import os
import struct
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization

from keys.servers.processes import PYTHON
from keys.servers.sites import DER, PEM, TRADITIONAL, certify
from keys.servers.test_key_search import as_bytes, holding
from support import cmocka
from support.key_links import armour, element
from support.programs import run
from tools.status.checking import KINDS, has, key_of, keys_in, status

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

GAP = bytes(64)
SLOW_KINDS = ["P-384", "P-521", "Ed448"]
# It keeps a file in one block, and a pointer to the middle of that with some numbers around it.
POINTING = """
import ctypes, sys
block = (ctypes.c_char * 4096).from_buffer_copy(open(sys.argv[1], "rb").read())
before, after = map(int, sys.argv[2:])
pointer = (ctypes.c_uint64 * 3)(before << 32, ctypes.addressof(block) + 2048, after)
print("ready", flush=True)
sys.stdin.read()
"""


def found(site, *parts, manner=""):
    """Each part starts at a multiple of 16, as the blocks of an allocator do."""
    content = b"".join(GAP + part + bytes(-len(part) % 32) for part in parts) + GAP
    with holding(site, content, manner) as pid:
        return keys_in(status(site.privcall, pid)["keys_in_memory"])


def certificate(site):
    return certify(site.secret, site.name, site.kind).tbs_certificate_bytes


def secret(site, order):
    if site.kind.startswith("Ed"):
        return site.encoded(serialization.Encoding.Raw, serialization.PrivateFormat.Raw)
    numbers = site.secret.private_numbers()
    if site.kind == "RSA":
        return as_bytes(numbers.q, order)
    return numbers.private_value.to_bytes((site.secret.key_size + 7) // 8, order)


@pytest.mark.parametrize(
    "kind", [*KINDS, *(pytest.param(each, marks=pytest.mark.long) for each in SLOW_KINDS)]
)
def test_a_bare_secret_is_known_by_its_certificate(make_site, kind):
    site, other = make_site(kind), make_site(kind, "other")
    for order in ["little"] if kind.startswith("Ed") else ["little", "big"]:
        parts = [certificate(site), certificate(other), secret(site, order)]
        assert found(site, *parts) == {key_of(site)}


@pytest.mark.parametrize("kind", KINDS)
def test_public_parts_and_a_secret_of_no_certificate_raise_no_alarm(make_site, kind):
    site, other = make_site(kind), make_site(kind, "other")
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    public = [site.secret.public_key().public_bytes(each, form) for each in (DER, PEM)]
    parts = [*public, site.certificate.read_bytes(), site.link.read_bytes()]
    parts += [site.encoded(passphrase=b"right horse"), secret(other, "little")]
    assert found(site, *parts) == set()


def test_a_service_link_under_a_keys_label_raises_no_alarm(make_site):
    """The three lengths of address give each padding of the base64."""
    site, blocks = make_site(), []
    for address in [b"/a", b"/ab", b"/abc"]:
        fields = [element(0x04, each) for each in (address, bytes(4), *map(os.urandom, (16, 32)))]
        link = element(0x30, element(0x02, b"\2") + b"".join(fields))
        blocks.append(armour("RSA PRIVATE KEY", link))
    assert found(site, *blocks) == set()


@pytest.mark.parametrize("kind", KINDS)
def test_an_encoded_key_is_found_with_no_certificate(make_site, kind):
    site = make_site(kind)
    pem = site.encoded()
    body = b"".join(pem.splitlines(keepends=True)[1:-1])
    for content in [site.encoded(DER), body.replace(b"\n", b"\r\n"), pem[-55:]]:
        assert len(found(site, content)) == 1


def test_a_key_file_of_openssh_is_found(make_site):
    site = make_site()
    assert len(found(site, site.encoded(PEM, serialization.PrivateFormat.OpenSSH))) == 1


@pytest.mark.parametrize("kind", ["RSA", "P-256"])
def test_a_key_is_found_after_the_allocator_has_overwritten_its_start(make_site, kind):
    site = make_site(kind)
    assert len(found(site, site.encoded(DER, TRADITIONAL)[16:])) == 1


@pytest.mark.parametrize("manner", ["across_two_mappings", "in_a_mapped_file", "shared"])
def test_a_key_is_found_wherever_it_is_mapped(make_site, manner):
    site = make_site("Ed25519")
    assert len(found(site, site.encoded(DER), manner=manner)) == 1


@pytest.mark.parametrize(
    ("before", "after"), [(0, 4), (0, 32), (4, 0), (0, 0)], ids=["limbs", "bytes", "GMP", "none"]
)
def test_a_secret_among_random_bytes_is_found_by_a_pointer_with_its_length(
    make_site, before, after
):
    """An allocator such as jemalloc puts nothing between one block and the next."""
    site = make_site()
    file = site.key.with_name("held")
    file.write_bytes(
        certificate(site).ljust(1024, b"\0")
        + os.urandom(1024)
        + secret(site, "little")
        + os.urandom(2016)
    )
    command = [PYTHON, "-ISc", POINTING, file, str(before), str(after)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        held = keys_in(status(site.privcall, holder.pid)["keys_in_memory"])
    assert held == ({key_of(site)} if before or after else set())


def test_bytes_that_only_look_like_a_record_are_no_link(make_site):
    site = make_site()
    fields = struct.pack("<8sQIIQII32s16s4I", b"pcRecord", 0, 1, 0, 9, 0, 2, b"", b"", 0, 8, 8, 0)
    with holding(site, fields + b"/forged\0" + bytes(16)) as pid:
        report = status(site.privcall, pid)
    assert has(report, "unprotected", "no key through a vault") and report["links"] == []


def test_a_process_that_cannot_be_read_gets_no_verdict(make_site):
    site, user = make_site(), cmocka.as_user()
    with holding(site, b"nothing", "with_an_undumpable_child", user) as pid:
        report = status(site.privcall, pid, prefix=user)
    assert has(report, "unknown", "could not be searched") and "as root" in report["next_step"]


def test_the_report_has_no_secret_and_no_control_character(make_site):
    site = make_site(name="s")
    content = site.encoded() + site.certificate.read_bytes()
    with holding(site, content, "under_a_strange_name") as pid:
        result = run([site.privcall, "status", str(pid)], check=False)
    _, holds, searched, verdict, next_step = result.stdout.splitlines()
    assert holds == f'Memory     {pid} (a) ?[2J"?) HOLDS the P-256 key of s.test'
    assert searched.startswith("Memory     searched ") and "restart" in next_step
    assert verdict == f"NOT PROTECTED. Process {pid} has the P-256 key of s.test in its memory."
    assert (result.returncode, result.stderr) == (1, "")
