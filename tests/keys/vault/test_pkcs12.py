"""PKCS#12 files, as each program exports them."""

import json
import re
import shlex

import pytest

from support.key_files import PASSPHRASE, assert_refused, assert_same_key
from support.key_links import element
from support.programs import run
from support.tls_server import server

pytestmark = pytest.mark.slow

TRIPLE_DES = ["-keypbe", "PBE-SHA1-3DES", "-certpbe", "PBE-SHA1-3DES", "-macalg", "sha1"]
EXPORTS = {
    "AES": [],
    "RC2 and 3DES, as from OpenSSL 1 and Java 8": ["-legacy"],
    "3DES, with Windows' attributes": [*TRIPLE_DES, "-LMK", "-keyex", "-CSP", "A provider"],
    "no MAC": ["-nomac", "-certpbe", "AES-128-CBC"],
    "no certificate": ["-nocerts"],
    "no encryption": ["-keypbe", "NONE", "-certpbe", "NONE"],
}


def export(me, options, passphrase=PASSPHRASE):
    path = me.key.with_suffix(".p12")
    command = ["openssl", "pkcs12", "-export", "-inkey", me.key, "-in", me.certificate]
    run([*command, *options, "-passout", f"pass:{passphrase}", "-out", path])
    return path


def bundle(*safes):
    return element(0x30, element(2, b"\3") + data(*safes))


def named(identifier, content):
    return element(0x30, element(6, bytes.fromhex(f"2a864886f70d01{identifier}")) + content)


def data(*parts):
    return named("0701", element(0xA0, element(4, element(0x30, b"".join(parts)))))


def in_der(key):
    der = key.with_suffix(".der")
    run(["openssl", "pkcs8", "-topk8", "-nocrypt", "-in", key, "-outform", "DER", "-out", der])
    return der


def key_bag(key):
    return named("0c0a0101", element(0xA0, in_der(key).read_bytes()))


@pytest.mark.parametrize("kind", ["P-256", pytest.param("RSA-2048", marks=pytest.mark.thorough)])
def test_each_export_gives_the_same_key(keys, kind):
    me = keys.identity(kind)
    for options in EXPORTS.values():
        assert_same_key(keys, export(me, options), me.public.read_text())


@pytest.mark.parametrize("options", [[], TRIPLE_DES])
def test_an_empty_password_is_not_asked_for(keys, options):
    me = keys.identity("ED25519")
    link = keys.link(export(me, options, ""))  # with no terminal
    assert keys.openssl("pkey", "-in", link, "-pubout").stdout == me.public.read_text()


def with_no_password(me, iterations):
    def derive(purpose, size):
        settings = ["digest:SHA1", "pass:", "salt:saltsalt", f"iter:{iterations}", f"id:{purpose}"]
        options = [word for each in settings for word in ("-kdfopt", each)]
        output = run(["openssl", "kdf", "-keylen", size, *options, "PKCS12KDF"]).stdout
        return output.strip().replace(":", "")

    path = me.key.with_name("none.p12")
    count = iterations.to_bytes(iterations.bit_length() // 8 + 1)
    cipher = ["-des-ede3-cbc", "-K", derive(1, "24"), "-iv", derive(2, "8")]
    run(["openssl", "enc", *cipher, "-in", in_der(me.key), "-out", path])
    scheme = named("0c0103", element(0x30, element(4, b"saltsalt") + element(2, count)))
    shrouded = element(0x30, scheme + element(4, path.read_bytes()))
    path.write_bytes(bundle(data(named("0c0a0102", element(0xA0, shrouded)))))
    return path


def test_nor_is_no_password_which_gives_another_key_than_an_empty_one(keys):
    me = keys.identity("P-256")
    link = keys.link(with_no_password(me, 1))
    assert keys.openssl("pkey", "-in", link, "-pubout").stdout == me.public.read_text()


@pytest.mark.thorough
def test_those_two_tries_share_the_limit_of_work(keys):
    path = with_no_password(keys.identity("P-256"), 5_000_001)
    command = [keys.privcall, "key", "link", path, "-o", keys.folder / "out"]
    result = run(["setsid", "-w", *command], env={"PRIVCALL_TIMEOUT_MS": "80000"}, check=False)
    assert "the key file is encrypted" in result.stderr


@pytest.mark.thorough
@pytest.mark.parametrize("password", [["--empty-password"], ["--password", "secret"]])
def test_an_export_of_gnutls_gives_the_same_key(keys, password):
    me, path = keys.identity("P-256"), keys.folder / "gnutls.p12"
    command = ["certtool", "--to-p12", "--p12-name", "name", *password, "--outder"]
    run(
        [
            *command,
            "--load-privkey",
            me.key,
            "--load-certificate",
            me.certificate,
            "--outfile",
            path,
        ]
    )
    assert_same_key(keys, path, me.public.read_text(), "secret")


def test_a_key_is_found_in_a_nested_bag_and_in_an_encrypted_safe(keys):
    me, path = keys.identity("P-256"), keys.folder / "odd.p12"
    bags = element(0x30, key_bag(me.key))
    path.write_bytes(bundle(data(named("0c0a0106", element(0xA0, bags)))))
    assert_same_key(keys, path, me.public.read_text())

    (keys.folder / "bags").write_bytes(bags)
    cipher = ["enc", "-aes-256-cbc", "-iter", "1", "-S", "00" * 8, "-k", PASSPHRASE]
    iv = re.search(r"iv *=(\w+)", run(["openssl", *cipher, "-P"]).stdout)[1]
    run(["openssl", *cipher, "-in", "bags", "-out", "sealed"], cwd=keys.folder)
    sha256 = element(0x30, element(6, bytes.fromhex("2a864886f70d0209")))
    kdf = named("050c", element(0x30, element(4, bytes(8)) + element(2, b"\1") + sha256))
    aes = element(6, bytes.fromhex("60864801650304012a")) + element(4, bytes.fromhex(iv))
    scheme = named("050d", element(0x30, kdf + element(0x30, aes)))
    inner = named("0701", scheme + element(0x80, (keys.folder / "sealed").read_bytes()))
    path.write_bytes(bundle(named("0706", element(0xA0, element(0x30, element(2, b"\0") + inner)))))
    assert_same_key(keys, path, me.public.read_text())
    assert_refused(keys, path, "wrong passphrase", "tr0ub4dor")


def test_a_bad_file_is_refused_with_the_cause(keys):
    me, path = keys.identity("P-256"), keys.folder / "bad.p12"
    good = export(me, []).read_bytes()
    assert_refused(keys, export(me, []), "wrong passphrase", "tr0ub4dor")
    assert_refused(keys, export(me, ["-nokeys"]), "holds a certificate but no private key")
    for cause, content in [
        ("is cut off", good[:-1]),
        ("holds no private key", bundle()),
        ("is damaged", bundle(named("0701", b""))),
        ("holds several keys", bundle(data(key_bag(me.key)), data(key_bag(keys.key("P-384"))))),
    ]:
        path.write_bytes(content)
        assert_refused(keys, path, cause)


def test_the_error_for_a_key_in_rc2_has_a_command_that_converts_it(keys):
    me = keys.identity("P-256")
    old = export(me, ["-legacy", "-keypbe", "PBE-SHA1-RC2-40"]).rename(keys.folder / "OLD")
    assert_refused(keys, old, "is encrypted with PBE-SHA1-RC2-40")
    error = run([keys.privcall, "key", "link", old, "-o", "out"], check=False).stderr
    command = shlex.split(re.search("`(.*)`", error)[1])
    run([*command, "-passin", f"pass:{PASSPHRASE}", "-passout", "pass:next"], cwd=keys.folder)
    assert_same_key(keys, keys.folder / "NEW", me.public.read_text(), "next")


@pytest.mark.tracer
def test_the_audit_reads_the_same_key(keys):
    me = keys.identity("P-256")
    path = export(me, [], "")
    for served, expected in (me.key, "found"), (keys.link(path), "clean"):
        with server(keys, me.certificate, served) as (process, _):
            audit = [keys.privcall, "audit", "--pid", str(process.pid), "--key", path, "--json"]
            assert json.loads(run(audit, check=False).stdout)["result"] == expected
