"""Key files and link files as people have them, and what is said about the bad ones."""

import base64
import os
import sys

import pytest

from support.key_files import PASSPHRASE, assert_refused, assert_same_key, load
from support.key_links import armour, element, link_text
from support.programs import run

pytestmark = pytest.mark.slow

BOM = b"\xef\xbb\xbf"
LIMIT = 1 << 20
ENCRYPT = ["-passout", f"pass:{PASSPHRASE}"]
PKCS8 = ["pkcs8", "-topk8", *ENCRYPT]
LEGACY = ["-provider", "legacy", "-provider", "default"]
EC_PARAMETERS = armour("EC PARAMETERS", bytes.fromhex("06082a8648ce3d030107"))

FORMATS = {
    "PKCS#8": ["pkey"],
    "traditional": ["pkey", "-traditional"],
    "PKCS#8 DER": ["pkcs8", "-topk8", "-nocrypt", "-outform", "DER"],
    "traditional DER": ["pkey", "-outform", "DER"],
    "with text": ["pkey", "-text"],
    "encrypted": PKCS8,
    "encrypted DER": [*PKCS8, "-outform", "DER"],
    "encrypted with 3DES": [*PKCS8, "-v1", "PBE-SHA1-3DES"],
    "encrypted with scrypt": [*PKCS8, "-scrypt", "-scrypt_N", "1024"],
    "encrypted traditional": ["pkey", "-traditional", "-aes256", *ENCRYPT],
    "encrypted traditional 3DES": ["pkey", "-traditional", "-des3", *ENCRYPT],
}

EDITS = {
    "CRLF": lambda key, _: key.replace(b"\n", b"\r\n"),
    "CR": lambda key, _: key.replace(b"\n", b"\r"),
    "byte-order mark": lambda key, _: BOM + key,
    "byte-order mark in the middle": lambda key, certificate: certificate + BOM + key,
    "UTF-16": lambda key, _: key.decode().encode("utf-16"),
    "no last line end": lambda key, _: key.rstrip(),
    "indented and double-spaced": lambda key, _: key.replace(b"\n", b" \n\n\t  "),
    "text around": lambda key, _: "Bag Attributes: é\n0 ----\n".encode() + key + b"\0 bye: -\n",
    "old key in a comment": lambda key, _: b"# " + key.replace(b"\n", b"\n# ") + b"\n" + key,
    "certificate first": lambda key, certificate: certificate + key,
    "certificate last": lambda key, certificate: key + certificate,
    "joined without a line end": lambda key, certificate: certificate.rstrip() + key,
    "parameters first": lambda key, _: EC_PARAMETERS + key,
    "parameters last": lambda key, _: key + EC_PARAMETERS,
    "at the size limit": lambda key, _: key.rjust(LIMIT, b"\n"),
}


def convert(key, command):
    converted = key.with_suffix(".converted")
    run(["openssl", *command, "-in", key, "-out", converted])
    return converted


@pytest.mark.parametrize("kind", ["RSA-2048", "P-256", "ED25519"])
def test_every_format_gives_the_same_key(keys, kind):
    me = keys.identity(kind)
    for command in FORMATS.values():
        if kind != "ED25519" or "-traditional" not in command:
            assert_same_key(keys, convert(me.key, command), me.public.read_text())


@pytest.mark.parametrize("form", ["PKCS#8", "encrypted traditional"])
def test_every_edit_gives_the_same_key(keys, form):
    me = keys.identity("P-256")
    clean = convert(me.key, FORMATS[form]).read_bytes()
    for name, edit in EDITS.items():
        (keys.folder / name).write_bytes(edit(clean, me.certificate.read_bytes()))
        assert_same_key(keys, keys.folder / name, me.public.read_text())


def test_a_pasted_key_opens_where_openssl_itself_refuses_it(keys):
    me = keys.identity("P-256")
    encrypted = convert(me.key, FORMATS["encrypted traditional"]).read_bytes()
    lines = encrypted.splitlines()
    pasted = keys.folder / "pasted"
    for content in [
        me.key.read_bytes().replace(b"\n", b" "),
        encrypted.replace(b"\n\n", b"\n"),
        b"\n".join([*lines[:4], b"".join(lines[4:-1]), lines[-1], b""]),
    ]:
        pasted.write_bytes(content)
        assert load(keys, pasted).stdout == me.public.read_text()
        plain = ["openssl", "pkey", "-in", pasted, "-passin", f"pass:{PASSPHRASE}"]
        assert run(plain, check=False).returncode == 1


def test_a_link_follows_a_symlink_that_is_pointed_elsewhere(keys):
    first, second = keys.identity("RSA-2048"), keys.identity("P-256")
    live = keys.folder / "clé privée 'one' $x.pem"
    live.symlink_to(first.key.name)
    link = keys.link(live)
    assert keys.openssl("pkey", "-in", link, "-pubout").stdout == first.public.read_text()
    live.unlink()
    live.symlink_to(second.key.name)
    assert keys.openssl("pkey", "-in", link, "-pubout").stdout == second.public.read_text()


def test_a_file_that_is_no_key_is_named_for_what_it_is(keys):
    me = keys.identity("RSA-2048")
    pem, der = me.key.read_bytes(), convert(me.key, FORMATS["PKCS#8 DER"]).read_bytes()
    future = element(2, b"\0") + element(0x30, element(6, b"\x2a\x03\x04")) + element(4, b"key")
    for cause, content in [
        ("holds a public key", me.public.read_bytes()),
        (
            "holds a public key",
            convert(me.key, ["pkey", "-pubout", "-outform", "DER"]).read_bytes(),
        ),
        ("holds a public key", convert(me.key, ["rsa", "-RSAPublicKey_out"]).read_bytes()),
        (
            "holds a public key",
            convert(me.key, ["rsa", "-RSAPublicKey_out", "-outform", "DER"]).read_bytes(),
        ),
        ("holds a certificate", me.certificate.read_bytes()),
        ("holds a certificate", convert(me.certificate, ["x509", "-outform", "DER"]).read_bytes()),
        ("is itself a link", me.link.read_bytes()),
        ("is cut off", pem[:20]),
        ("is cut off", pem[:900]),
        ("is cut off", pem[:900] + b"\n" + me.certificate.read_bytes()),
        ("is cut off", der[:-1]),
        ("is damaged", pem[:900] + b"*" + pem[901:]),
        ("is damaged", pem[:900] + pem[965:]),
        ("is empty", b""),
        ("holds no private key", b"To do: put the key here\n"),
        ("holds no private key", EC_PARAMETERS),
        ("larger than the limit of 1 MiB", pem.rjust(LIMIT + 1, b"\n")),
        ("is a Java keystore (JKS)", bytes.fromhex("feedfeed00000002")),
        ("is PuTTY's PPK", b"PuTTY-User-Key-File-3: ssh-rsa\r\n"),
        (
            "is Microsoft's PVK",
            convert(me.key, ["rsa", "-outform", "PVK", "-pvk-none"]).read_bytes(),
        ),
        ("is 1.2.3.4", armour("PRIVATE KEY", element(0x30, future))),
        (
            "encryption is obsolete",
            convert(me.key, [*PKCS8, "-v1", "PBE-MD5-DES", *LEGACY]).read_bytes(),
        ),
    ]:
        (keys.folder / "bad").write_bytes(content)
        assert_refused(keys, keys.folder / "bad", cause)


def test_what_is_not_a_regular_file_is_refused_without_a_hang(keys):
    os.mkfifo(keys.folder / "fifo")
    (keys.folder / "device").symlink_to("/dev/zero")
    (keys.folder / "loop").symlink_to("loop")
    for path in keys.folder / "fifo", keys.folder / "device", keys.folder:
        assert_refused(keys, path, "not a regular file")
    assert_refused(keys, keys.folder / "missing", "does not exist")
    assert_refused(keys, keys.folder / "loop", "Too many levels of symbolic links")


@pytest.mark.parametrize("form", [name for name in FORMATS if name.startswith("encrypted")])
def test_a_wrong_passphrase_is_named(keys, form):
    assert_refused(keys, convert(keys.key("P-256"), FORMATS[form]), "wrong passphrase", "tr0ub4dor")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("brainpoolP224r1", "is brainpoolP224r1"),
        ("P-224", "is secp224r1"),
        ("RSA-PSS-1024", "is RSA-1024"),
        ("RSA-2047", "is RSA-2047"),
    ],
)
def test_other_keys_are_refused_by_name(keys, kind, name):
    assert_refused(keys, keys.key(kind), name)


def test_an_sm2_key_that_could_never_finish_a_signature_is_refused(keys):
    order = 0xFFFFFFFEFFFFFFFFFFFFFFFFFFFFFFFF7203DF6B21C6052B53BBF40939D54123
    curve = element(0xA0, element(6, bytes.fromhex("2a811ccf5501822d")))
    for scalar in order - 1, order - 2:
        fields = element(2, b"\1") + element(4, scalar.to_bytes(32)) + curve
        (keys.folder / f"{order - scalar}").write_bytes(element(0x30, fields))
    assert_refused(keys, keys.folder / "1", "is damaged")
    keys.link(keys.folder / "2")


def test_a_file_that_asks_for_endless_work_is_refused_at_once(keys):
    def named(identifier, *parameters):
        return element(0x30, element(6, bytes.fromhex(identifier)) + b"".join(parameters))

    def costs(*numbers):
        counts = b"".join(element(2, each.to_bytes(each.bit_length() // 8 + 1)) for each in numbers)
        return element(0x30, element(4, b"salt") + counts)

    def pbes2(kdf):
        aes = named("60864801650304012a", element(4, bytes(16)))
        return named("2a864886f70d01050d", element(0x30, kdf + aes))

    for scheme in [
        named("2a864886f70d010c0103", costs(10_000_001)),
        pbes2(named("2a864886f70d01050c", costs(10_000_001))),
        pbes2(named("2a864886f70d01050c", costs(2**64 + 1))),
        pbes2(named("2b06010401da47040b", costs(16384, 8, 1000))),  # scrypt
    ]:
        (keys.folder / "slow").write_bytes(element(0x30, scheme + element(4, bytes(64))))
        assert_refused(keys, keys.folder / "slow", "over 10,000,000 iterations")


def test_the_largest_rsa_key_and_one_of_three_primes_sign(keys):
    three = keys.folder / "three.key"
    run(["openssl", "genrsa", "-primes", "3", "-out", three, "2048"])
    for key in keys.key("RSA-16384"), three:
        assert_same_key(keys, key, run(["openssl", "pkey", "-in", key, "-pubout"]).stdout)


def test_an_rsa_key_beyond_libcryptos_own_limit_is_refused_by_name(keys):
    numbers = [0, 2**16384 + 1, 65537, 3, 5, 7, 1, 1, 1]
    fields = b"".join(element(0x02, each.to_bytes(each.bit_length() // 8 + 1)) for each in numbers)
    (keys.folder / "large").write_bytes(element(0x30, fields))
    assert_refused(keys, keys.folder / "large", "is RSA-16385")


def test_key_link_notices_halves_that_do_not_match(keys):
    key = convert(keys.key("P-256"), FORMATS["traditional DER"])
    der = key.read_bytes()
    key.write_bytes(der[:20] + bytes([der[20] ^ 1]) + der[21:])
    result = run([keys.privcall, "key", "link", key, "-o", keys.folder / "out"], check=False)
    assert "do not match" in result.stderr and not (keys.folder / "out").exists()


def test_a_path_cannot_forge_a_line_of_the_log(keys):
    assert "/one?two" in load(keys, "/one\ntwo").stderr


LOAD_IN_PYTHON = """
import ssl, sys
def refuse():
    raise AssertionError("asked for a passphrase")
ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*sys.argv[1:], password=refuse)
"""


@pytest.mark.parametrize(
    "edit",
    [
        "CRLF",
        "byte-order mark",
        "byte-order mark in the middle",
        "no last line end",
        "text around",
        "certificate first",
        "certificate last",
        "parameters first",
    ],
)
def test_a_link_is_found_by_both_of_openssls_readers(keys, edit):
    me = keys.identity("P-256")
    me.link.write_bytes(EDITS[edit](me.link.read_bytes(), me.certificate.read_bytes()))
    assert keys.openssl("pkey", "-in", me.link, "-pubout").stdout == me.public.read_text()
    files = [me.link] if "certificate" in edit else [me.certificate, me.link]
    run([keys.privcall, "run", "--", sys.executable, "-c", LOAD_IN_PYTHON, *files])


def test_reading_the_certificate_beside_a_link_loads_no_key(keys):
    certificate = keys.identity("P-256").certificate.read_bytes()
    (keys.folder / "both").write_bytes(link_text("/missing") + certificate)
    assert keys.openssl("x509", "-in", "both").stdout == certificate.decode()


def test_a_bad_link_is_named(keys):
    good = link_text(keys.key("P-256"))
    for cause, text in [
        ("has a newer version", link_text("/key", version=3)),
        ("is damaged", link_text("relative")),
        ("is damaged", good[:-12]),
        ("is damaged", good.replace(b"\n", b"\n" + base64.encodebytes(bytes(9000)), 1)),
    ]:
        (keys.folder / "link").write_bytes(text)
        assert f"the link file {cause}" in keys.openssl("pkey", "-in", "link", check=False).stderr
