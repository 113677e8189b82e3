"""Private keys, held to what cryptography does with the same key file."""

import copy
import datetime
import hashlib
import os
import pickle

import jwt
import pytest
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from support.programs import run

MGF = padding.MGF1(hashes.SHA256())


@pytest.fixture
def pair(privcall, keys):
    """Gives our key and cryptography's."""

    def load(kind):
        path = keys.key(kind)
        return privcall.load_private_key(path), plain_key(path)

    return load


def plain_key(path):
    return serialization.load_pem_private_key(path.read_bytes(), None)


@pytest.mark.parametrize(
    ("kind", "algorithms"),
    [
        ("P-256", ["ES256"]),
        ("P-521", ["ES512"]),
        ("RSA-2048", ["RS256", "PS256", "PS512"]),
        ("ED25519", ["EdDSA"]),
        ("ED448", ["EdDSA"]),
    ],
)
def test_pyjwt_signs_with_it(pair, kind, algorithms):
    ours, plain = pair(kind)
    for algorithm in algorithms:
        token = jwt.encode({"sub": "me"}, ours, algorithm=algorithm)
        assert jwt.decode(token, plain.public_key(), algorithms=[algorithm]) == {"sub": "me"}


def test_a_key_loads_from_a_file_or_either_link(privcall, keys, name_for):
    path = keys.key("ED25519")
    assert privcall.load_private_key(name_for(path)).sign(b"hi") == plain_key(path).sign(b"hi")


@pytest.mark.parametrize("kind", ["RSA-2048", "P-256", "ED25519"])
def test_openssl_accepts_its_certificate_request_and_crl(privcall, keys, kind):
    key = privcall.load_private_key(keys.key(kind))
    digest = None if kind == "ED25519" else hashes.SHA256()
    name = x509.Name.from_rfc4514_string("CN=localhost")
    start, end = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    builders = {
        "certificate": x509.CertificateBuilder(name, name, key.public_key(), 1, start, end),
        "request": x509.CertificateSigningRequestBuilder(name),
        "crl": x509.CertificateRevocationListBuilder(name, start, end),
    }
    for file, builder in builders.items():
        (keys.folder / file).write_bytes(builder.sign(key, digest).public_bytes(Encoding.PEM))

    for command in (
        "verify -check_ss_sig -CAfile certificate certificate",
        "req -noout -verify -in request",
        "crl -noout -CAfile certificate -in crl",
    ):
        result = run(["openssl", *command.split()], cwd=keys.folder)
        assert (result.stdout + result.stderr).endswith("OK\n")


def test_rsa_signs_with_each_hash_and_salt(pair):
    ours, plain = pair("RSA-2048")
    for each in "SHA1", "SHA224", "SHA384", "SHA512_224", "SHA512_256", "SHA3_256", "SHA3_512":
        arguments = b"hi", padding.PKCS1v15(), getattr(hashes, each)()
        assert ours.sign(*arguments) == plain.sign(*arguments)
    for asked, length in (0, 0), (padding.PSS.DIGEST_LENGTH, 48), (padding.PSS.MAX_LENGTH, 206):
        signature = ours.sign(b"hi", padding.PSS(MGF, asked), hashes.SHA384())
        plain.public_key().verify(signature, b"hi", padding.PSS(MGF, length), hashes.SHA384())
    with pytest.raises(ValueError, match="AUTO"):
        ours.sign(b"hi", padding.PSS(MGF, padding.PSS.AUTO), hashes.SHA256())
    with pytest.raises(UnsupportedAlgorithm, match="md5"):
        ours.sign(b"hi", padding.PKCS1v15(), hashes.MD5())


def test_rsa_decrypts(pair):
    ours, plain = pair("RSA-2048")
    labelled = padding.OAEP(MGF, hashes.SHA512(), b"label")
    for scheme in padding.PKCS1v15(), padding.OAEP(MGF, hashes.SHA256(), None), labelled:
        ciphertext = plain.public_key().encrypt(b"hi", scheme)
        assert ours.decrypt(ciphertext, scheme) == b"hi"
    with pytest.raises(ValueError, match="does not fit"):
        ours.decrypt(ciphertext, padding.OAEP(MGF, hashes.SHA512(), b"other"))
    with pytest.raises(ValueError, match="as long as the key"):
        ours.decrypt(ciphertext[1:], labelled)


def test_ecdsa_signs_a_digest_of_the_right_size(pair):
    ours, plain = pair("P-384")
    prehashed = ec.ECDSA(utils.Prehashed(hashes.SHA256()))
    signature = ours.sign(hashlib.sha256(b"hi").digest(), prehashed)
    plain.public_key().verify(signature, b"hi", ec.ECDSA(hashes.SHA256()))
    assert (ours.curve.name, ours.key_size) == ("secp384r1", 384)
    with pytest.raises(ValueError, match="2 bytes, not 32"):
        ours.sign(b"hi", prehashed)


def test_ecdsa_is_deterministic_when_asked(pair):
    class Deterministic(ec.ECDSA):
        deterministic_signing = True  # which older versions of cryptography lack

    ours, plain = pair("P-256")
    (signature,) = {ours.sign(b"hi", Deterministic(hashes.SHA256())) for _ in range(2)}
    plain.public_key().verify(signature, b"hi", ec.ECDSA(hashes.SHA256()))


def test_ecdh_agrees_on_the_same_curve_only(pair):
    ours, plain = pair("P-256")
    peer = ec.generate_private_key(ec.SECP256R1())
    assert ours.exchange(ec.ECDH(), peer.public_key()) == peer.exchange(
        ec.ECDH(), plain.public_key()
    )
    with pytest.raises(ValueError, match="another curve"):
        ours.exchange(ec.ECDH(), ec.generate_private_key(ec.SECP256K1()).public_key())


@pytest.mark.parametrize(("kind", "other"), [("X25519", "ED25519"), ("X448", "X25519")])
def test_x25519_and_x448_agree_with_their_own_kind_only(pair, kind, other):
    ours, plain = pair(kind)
    peer = ours.generate()
    assert ours.exchange(peer.public_key()) == peer.exchange(plain.public_key())
    with pytest.raises(TypeError, match="same kind"):
        ours.exchange(pair(other)[1].public_key())


def test_a_key_cannot_be_exported(pair):
    key, _ = pair("P-256")
    with pytest.raises(TypeError, match="cannot be exported"):
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
    with pytest.raises(TypeError, match="cannot be exported"):
        key.private_numbers()
    assert copy.deepcopy(key) is key


def test_an_encrypted_key_fails_as_in_cryptography_and_is_not_pickled(privcall, keys):
    path = keys.key("ED25519")
    plain, encryption = plain_key(path), serialization.BestAvailableEncryption(b"right")
    path.write_bytes(plain.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption))

    with pytest.raises(TypeError, match="is encrypted"):
        privcall.load_private_key(path)
    with pytest.raises(ValueError, match="wrong passphrase"):
        privcall.load_private_key(path, b"wrong")
    key = privcall.load_private_key(path, password=b"right")
    assert key.sign(b"") == plain.sign(b"")
    with pytest.raises(TypeError, match="with a password"):
        pickle.dumps(key)


def test_a_pickle_is_refused_once_the_file_has_another_key(privcall, keys):
    path = keys.key("ED25519")
    pickled = pickle.dumps(privcall.load_private_key(path))
    assert pickle.loads(pickled).sign(b"") == plain_key(path).sign(b"")
    keys.key("ED448").replace(path)
    with pytest.raises(ValueError, match="another key"):
        pickle.loads(pickled)


def test_a_key_loads_from_a_variable_which_is_then_gone(privcall, keys, monkeypatch):
    path = keys.key("ED25519")
    monkeypatch.setenv("SITE_KEY", path.read_text())
    assert privcall.load_private_key_from_env("SITE_KEY").sign(b"") == plain_key(path).sign(b"")
    assert "SITE_KEY" not in os.environ


def test_what_is_no_usable_key_is_refused_with_the_cause(privcall, keys):
    path = keys.folder / os.fsdecode(b"odd \xff name")
    with pytest.raises(FileNotFoundError, match="odd"):
        privcall.load_private_key(path)
    path.write_text("hello")
    with pytest.raises(ValueError, match="no private key"):
        privcall.load_private_key(bytes(path))
    with pytest.raises(ValueError, match="null"):
        privcall.load_private_key(f"{keys.key('P-256')}\0")
    with pytest.raises(UnsupportedAlgorithm):
        privcall.load_private_key(keys.key("SM2"))
