"""The C library's private keys give what pyca/cryptography accepts."""

import ctypes
import errno
import hashlib
import os

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding

from support.keys_library import HASHES, OAEP, PKCS1, PSS, span
from support.programs import run

SHA256, DIGEST = HASHES["sha256"], hashlib.sha256(b"text").digest()
MASK = padding.MGF1(hashes.SHA256())


@pytest.fixture
def pair(library, keys):
    def load(kind, name_for=os.fspath):
        key = library.key(name_for(keys.key(kind)))
        return key, serialization.load_der_public_key(library.public(key))

    return load


def test_each_kind_of_key_signs(library, pair, name_for):
    key, public = pair("P-256", name_for)
    public.verify(library.use_key("sign", key, DIGEST), b"text", ec.ECDSA(hashes.SHA256()))
    same = {library.use_key("sign", key, DIGEST, hash=SHA256, is_deterministic=1) for _ in "ab"}
    assert len(same) == 1

    key, public = pair("ED25519", name_for)
    public.verify(library.use_key("sign", key, b"text"), b"text")

    key, public = pair("RSA-2048", name_for)
    for fields, theirs in [
        ({"padding": PKCS1}, padding.PKCS1v15()),
        ({"padding": PSS, "salt_len": -1}, padding.PSS(MASK, 32)),
        ({"padding": PSS, "salt_len": -3}, padding.PSS(MASK, 222)),
    ]:
        signature = library.use_key("sign", key, DIGEST, hash=SHA256, **fields)
        public.verify(signature, b"text", theirs, hashes.SHA256())


def test_rsa_decrypts_into_a_buffer_that_just_fits(library, pair):
    key, public = pair("RSA-2048")
    sealed = public.encrypt(b"text", padding.OAEP(MASK, hashes.SHA256(), b"label"))
    fields = {"hash": SHA256, "padding": OAEP, "label": b"label", "label_len": 5}
    assert library.use_key("decrypt", key, sealed, room=4, **fields) == b"text"
    with pytest.raises(OSError) as caught:
        library.use_key("decrypt", key, sealed, room=3, **fields)
    assert (caught.value.errno, library.length.value) == (errno.ENOSPC, 256)


def test_a_key_exchange_agrees_with_the_peer(library, pair):
    (key, public), peer = pair("P-384"), ec.generate_private_key(ec.SECP384R1())
    point = peer.public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )
    assert library.output("key_exchange", key, *span(point)) == peer.exchange(ec.ECDH(), public)


@pytest.mark.parametrize("form", [("-param_enc", "explicit"), ("-conv_form", "compressed")])
def test_the_public_key_has_a_named_curve_and_a_whole_point(library, keys, tmp_path, form):
    usual, odd = keys.key("P-256"), tmp_path / "odd.key"
    run(["openssl", "ec", "-in", usual, "-out", odd, *form])
    assert library.public(library.key(odd)) == library.public(library.key(usual))


def test_an_encrypted_key_needs_its_passphrase(library, keys, tmp_path):
    locked = tmp_path / "locked.key"
    run(
        [
            "openssl",
            "pkey",
            "-in",
            keys.key("P-256"),
            "-out",
            locked,
            "-aes128",
            "-passout",
            "pass:sesame",
        ]
    )
    for wrong in (None, b"guess"):
        with pytest.raises(OSError, match="passphrase"):
            library.key(locked, wrong)
    assert library.use_key("sign", library.key(locked, b"sesame"), DIGEST)


def test_a_key_from_the_environment_is_taken_out_of_it_only_if_it_loads(library, keys, monkeypatch):
    getenv = ctypes.CDLL(None).getenv
    monkeypatch.setenv("SITE_KEY", "no key")
    with pytest.raises(OSError, match="holds no private key.*SITE_KEY"):
        library.key("SITE_KEY", origin="env")
    assert getenv(b"SITE_KEY")

    monkeypatch.setenv("SITE_KEY", keys.key("P-256").read_text())
    assert library.use_key("sign", library.key("SITE_KEY", origin="env"), DIGEST)
    assert not getenv(b"SITE_KEY")
    with pytest.raises(FileNotFoundError, match="was wiped by an earlier load"):
        library.key("SITE_KEY", origin="env")
