"""The openssl command with a link in place of a key. GnuTLS gives a second opinion."""

import hashlib
import hmac
import os

import pytest

from support.keys import CURVES, EDDSA, KINDS
from support.programs import run

LARGE_RSA = [pytest.param(f"RSA-{bits}", marks=pytest.mark.slow) for bits in (3072, 4096, 8192)]
RSA = ["RSA-2048", *LARGE_RSA]
PSS = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]


@pytest.fixture(autouse=True)
def message(tmp_path):
    (tmp_path / "message").write_bytes(os.urandom(100_000))
    (tmp_path / "short").write_bytes(os.urandom(32))


def plain(keys, *arguments):
    return run(["openssl", *arguments], cwd=keys.folder).stdout


def options(*settings):
    return [word for setting in settings for word in ("-pkeyopt", setting)]


def read(keys, name):
    return (keys.folder / name).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, ["-sha256"]) for kind in ["RSA-2048", *CURVES]),
        ("P-256", ["-sha512"]),
        ("P-521", ["-sha1"]),
        ("RSA-2048", ["-sha3-384"]),
        ("RSA-2048", ["-sha384", *PSS]),
        ("RSA-2048", ["-sha256", *PSS[:2]]),
        ("RSA-2048", [*PSS[:3], "rsa_pss_saltlen:7", "-sigopt", "rsa_mgf1_md:sha512"]),
    ],
)
def test_dgst_signs_and_verifies(keys, kind, settings):
    me = keys.identity(kind)
    keys.openssl("dgst", "-sign", me.link, *settings, "-out", "signature", "message")
    check = [*settings, "-signature", "signature"]
    assert plain(keys, "dgst", "-verify", me.public, *check, "message") == "Verified OK\n"
    keys.openssl("dgst", "-prverify", me.link, *check, "message")
    assert keys.openssl("dgst", "-prverify", me.link, *check, "short", check=False).returncode == 1


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("RSA-2048", ["-in", "short"]),
        ("RSA-2048", ["-in", "short", *options("digest:sha256")]),
        ("RSA-2048", ["-in", "message", "-rawin", "-digest", "sha512"]),
        ("P-384", ["-in", "short"]),
        *((kind, ["-in", "message", "-rawin"]) for kind in EDDSA),
    ],
)
def test_pkeyutl_signs_as_the_plain_key_does(keys, kind, arguments):
    me = keys.identity(kind)
    keys.openssl("pkeyutl", "-sign", "-inkey", me.link, *arguments, "-out", "ours")
    plain(keys, "pkeyutl", "-sign", "-inkey", me.key, *arguments, "-out", "theirs")
    plain(keys, "pkeyutl", "-verify", "-inkey", me.key, *arguments, "-sigfile", "ours")
    keys.openssl("pkeyutl", "-verify", "-inkey", me.link, *arguments, "-sigfile", "theirs")
    assert (read(keys, "ours") == read(keys, "theirs")) == (kind not in CURVES)


def test_pkeyutl_recovers_what_was_signed(keys):
    link = keys.link(keys.key("RSA-2048"))
    keys.openssl("pkeyutl", "-sign", "-inkey", link, "-in", "short", "-out", "signature")
    keys.openssl("pkeyutl", "-verifyrecover", "-inkey", link, "-in", "signature", "-out", "back")
    assert read(keys, "back") == read(keys, "short")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *((kind, []) for kind in KINDS),
        ("RSA-2048", PSS),
        ("RSA-4096", ["-sha512", *PSS]),
        ("RSA-8192", []),
    ],
)
def test_gnutls_accepts_requests_and_certificates(keys, kind, settings):
    me = keys.identity(kind)
    request = ["req", "-new", "-key", me.link, "-subj", "/CN=localhost", *settings]
    keys.openssl(*request, "-verify", "-out", "request")
    keys.openssl(*request, "-x509", "-out", "certificate")
    report = run(["certtool", "--crq-info", "--infile", "request"], cwd=keys.folder).stdout
    assert "Self signature: verified" in report
    assert plain(keys, "req", "-in", "request", "-noout", "-pubkey") == me.public.read_text()

    leaf = ["-subj", "/CN=leaf", "-force_pubkey", me.public, "-out", "leaf", *settings]
    keys.openssl("x509", "-new", "-CA", "certificate", "-CAkey", me.link, *leaf)
    verify = ["certtool", "--verify", "--load-ca-certificate", me.certificate, "--infile", "leaf"]
    assert "The certificate is trusted" in run(verify, cwd=keys.folder).stdout


OAEP = options("rsa_padding_mode:oaep")
LABELLED = [*OAEP, *options("rsa_oaep_md:sha256", "rsa_mgf1_md:sha384", "rsa_oaep_label:00c0ffee")]


@pytest.mark.parametrize("settings", [[], OAEP, LABELLED], ids=["pkcs1", "oaep", "label"])
@pytest.mark.parametrize("kind", RSA)
def test_pkeyutl_decrypts_and_encrypts(keys, kind, settings):
    key = keys.key(kind)
    link = keys.link(key)
    for sender, receiver in [(key, link), (link, key)]:
        keys.openssl(
            "pkeyutl", "-encrypt", "-inkey", sender, *settings, "-in", "short", "-out", "c"
        )
        keys.openssl("pkeyutl", "-decrypt", "-inkey", receiver, *settings, "-in", "c", "-out", "m")
        assert read(keys, "m") == read(keys, "short")


def test_oaep_refuses_another_label(keys):
    key = keys.key("RSA-2048")
    plain(keys, "pkeyutl", "-encrypt", "-inkey", key, *LABELLED, "-in", "short", "-out", "c")
    decrypt = ["pkeyutl", "-decrypt", "-inkey", keys.link(key), *LABELLED[:-2], "-in", "c"]
    assert "the input does not fit" in keys.openssl(*decrypt, check=False).stderr


def private_exponent(keys, key):
    text = plain(keys, "pkey", "-in", key, "-noout", "-text")
    digits = text.split("privateExponent:")[1].split("prime1:")[0]
    return int("".join(digits.split()).replace(":", ""), 16)


def made_up_message(exponent, ciphertext):
    size = len(ciphertext)
    secret = hmac.digest(hashlib.sha256(exponent.to_bytes(size)).digest(), ciphertext, "sha256")

    def expand(label, count):
        texts = (i.to_bytes(2) + label + (8 * count).to_bytes(2) for i in range(count // 32 + 1))
        return b"".join(hmac.digest(secret, text, "sha256") for text in texts)[:count]

    pairs = expand(b"length", 256)
    modulus = 1 << (size - 10).bit_length()
    lengths = [int.from_bytes(pairs[i : i + 2]) % modulus for i in range(0, 256, 2)]
    return expand(b"message", size)[size - [n for n in lengths if n < size - 10][-1] :]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (b"\0\2" + b"p" * 8 + b"\0" + b"\0m" * 122 + b"m", b"\0m" * 122 + b"m"),
        (b"\0\2" + b"p" * 253 + b"\0", b""),
        (b"\0\2" + b"p" * 7 + b"\0" + b"m" * 246, None),
        (b"\0\2" + b"p" * 254, None),
        (b"\0\1" + b"p" * 200 + b"\0" + b"m" * 53, None),
        (b"\1\2" + b"p" * 200 + b"\0" + b"m" * 53, None),
    ],
    ids=["longest", "empty", "short padding", "no separator", "wrong type", "wrong first byte"],
)
def test_bad_pkcs1_padding_gives_a_made_up_message(keys, block, message):
    key = keys.key("RSA-2048")
    (keys.folder / "block").write_bytes(block)
    raw = options("rsa_padding_mode:none")
    plain(keys, "pkeyutl", "-encrypt", "-inkey", key, *raw, "-in", "block", "-out", "c")
    keys.openssl("pkeyutl", "-decrypt", "-inkey", keys.link(key), "-in", "c", "-out", "m")
    if message is None:
        message = made_up_message(private_exponent(keys, key), read(keys, "c"))
    assert read(keys, "m") == message


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_public_half_can_be_exported(keys, kind):
    me = keys.identity(kind)
    assert keys.openssl("pkey", "-in", me.link, "-pubout").stdout == me.public.read_text()
    assert keys.openssl("pkey", "-in", me.link, "-check", "-noout").stdout == "Key is valid\n"
    for command in [
        ["pkey", "-in"],
        ["pkey", "-traditional", "-in"],
        ["pkey", "-outform", "DER", "-in"],
        ["pkcs8", "-topk8", "-nocrypt", "-in"],
        ["pkcs12", "-export", "-nocerts", "-passout", "pass:", "-inkey"],
    ]:
        if kind not in EDDSA or "-traditional" not in command:
            assert keys.openssl(*command, me.key).stdout
        refused = keys.openssl(*command, me.link, check=False)
        assert (refused.returncode, refused.stdout) == (1, ""), command
    assert "priv" in keys.openssl("pkey", "-noout", "-text", "-in", me.key).stdout
    assert "priv" not in keys.openssl("pkey", "-noout", "-text", "-in", me.link, check=False).stdout
    assert "cannot be exported" in keys.openssl("pkey", "-in", me.link, check=False).stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["RSA-2048", "P-384"])
def test_cms_decrypts_on_every_version(keys, openssl, kind):
    """For RSA, later versions ask for implicit rejection to be off. For EC, it takes ECDH's KDF."""
    me = keys.identity(kind)
    cms = [openssl.program, "cms", "-binary"]
    run([*cms, "-encrypt", "-aes256", "-in", "short", "-out", "c", me.certificate], cwd=keys.folder)
    decrypt = ["-decrypt", "-inkey", me.link, "-recip", me.certificate, "-in", "c", "-out", "m"]
    run([keys.privcall, "run", "--", *cms, *decrypt], cwd=keys.folder)
    assert read(keys, "m") == read(keys, "short")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["P-384", "P-521", "secp256k1", "brainpoolP320r1"])
def test_deterministic_ecdsa_is_the_plain_keys_on_other_curves(keys, openssl, kind):
    """OpenSSL 3.0 has no such parameter, and refuses it for either key."""
    key = keys.key(kind)
    for digest in ["-sha1", "-sha512"]:
        sign = [keys.privcall, "run", "--", openssl.program, "dgst", digest, "-hex"]
        sign += ["-sigopt", "nonce-type:1", "-sign"]
        theirs, ours = (
            run([*sign, each, "short"], cwd=keys.folder, check=openssl.version != "3.0")
            for each in (key, keys.link(key))
        )
        assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
