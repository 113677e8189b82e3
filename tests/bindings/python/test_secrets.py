"""HMAC, Fernet and AES-GCM, held to cryptography's and Python's own."""

import hmac
import os
import pickle
import time

import pytest
from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support.programs import run

# Each is a key of all three kinds.
NEW, OLD, OTHER = (Fernet.generate_key() for _ in range(3))
LIMIT = 4 << 20


@pytest.fixture
def file(tmp_path):
    (tmp_path / "secret.key").write_bytes(NEW + b"\n" + OLD + b"\n")
    return tmp_path / "secret.key"


def test_the_newest_key_makes_a_mac_and_each_verifies(privcall, file, name_for):
    secret = privcall.Secret.from_file(name_for(file))

    assert secret.mac(b"data") == hmac.digest(NEW, b"data", "sha256")
    assert secret.mac(bytearray(), hashes.SHA512()) == hmac.digest(NEW, b"", "sha512")
    secret.verify(hmac.digest(NEW, b"data", "sha256"), b"data")
    secret.verify(hmac.digest(OLD, b"data", "sha384"), b"data", hashes.SHA384())
    for wrong in hmac.digest(OTHER, b"data", "sha256"), secret.mac(b"data")[:16], b"":
        with pytest.raises(InvalidSignature):
            secret.verify(wrong, b"data")


def test_fernets_tokens_are_cryptographys(privcall, file, name_for):
    fernet = privcall.Fernet.from_file(name_for(file))
    for message in (os.urandom(size) for size in (0, 15, 16, 17, 100_000)):
        assert Fernet(NEW).decrypt(fernet.encrypt(message)) == message
        token = Fernet(OLD).encrypt(message)
        assert fernet.decrypt(token) == fernet.decrypt(token.decode() + "\n") == message
    for wrong in Fernet(OTHER).encrypt(b""), token[:-8], b"", "é\udcff", bytes(7 << 20):
        with pytest.raises(InvalidToken):
            fernet.decrypt(wrong)


@pytest.mark.parametrize(
    ("ttl", "now", "is_valid"),
    [
        (10, 1010, True),
        (10, 1011, False),
        (0, 1000, True),
        (0, 1001, False),
        (10, 940, True),
        (10, 939, False),
        (10**12, 5000, True),
    ],
)
def test_a_token_expires_when_cryptographys_does(privcall, file, ttl, now, is_valid):
    for fernet in privcall.Fernet.from_file(file), Fernet(NEW):
        token = fernet.encrypt_at_time(b"text", 1000)
        if is_valid:
            assert fernet.decrypt_at_time(token, ttl, now) == b"text"
        else:
            with pytest.raises(InvalidToken):
                fernet.decrypt_at_time(token, ttl, now)


def test_rotating_a_token_keeps_its_age(privcall, file):
    fernet, then = privcall.Fernet.from_file(file), int(time.time()) - 10_000
    token = fernet.rotate(Fernet(OLD).encrypt_at_time(b"text", then).decode())

    assert Fernet(NEW).extract_timestamp(token) == fernet.extract_timestamp(token) == then
    assert fernet.decrypt(token, ttl=20_000) == fernet.decrypt(fernet.encrypt(b"text"), ttl=5000)
    with pytest.raises(InvalidToken, match="expired"):
        fernet.decrypt(token, ttl=5000)
    with pytest.raises(InvalidToken):
        fernet.extract_timestamp(Fernet(OTHER).encrypt(b""))


def test_aes_gcm_has_the_nonce_in_front(privcall, file, name_for):
    new, old, nonce = os.urandom(32), os.urandom(16), os.urandom(12)
    file.write_text(f"{new.hex()}\n{old.hex()}\n")
    cipher = privcall.AESGCM.from_file(name_for(file))

    for row in None, b"row 7":
        sealed = cipher.encrypt(b"text", row)
        assert AESGCM(new).decrypt(sealed[:12], sealed[12:], row) == b"text"
        assert cipher.decrypt(nonce + AESGCM(old).encrypt(nonce, b"text", row), row) == b"text"
    assert cipher.encrypt(b"text", row)[:12] != sealed[:12]
    assert cipher.decrypt(cipher.encrypt(b"")) == b""
    for wrong in (sealed, b"row 8"), (sealed[:-1], row), (b"", None):
        with pytest.raises(InvalidTag):
            cipher.decrypt(*wrong)


@pytest.mark.parametrize("kind", ["Fernet", "AESGCM"])
def test_a_message_may_be_as_long_as_the_limit(privcall, file, kind):
    cipher = getattr(privcall, kind).from_file(file)
    assert cipher.decrypt(cipher.encrypt(bytes(LIMIT))) == bytes(LIMIT)
    with pytest.raises(ValueError, match="4 MiB"):
        cipher.encrypt(bytes(LIMIT + 1))


def test_a_variable_is_gone_from_python_and_from_children(privcall, monkeypatch):
    monkeypatch.setenv("COOKIES", NEW.decode())
    secret = privcall.Secret.from_env("COOKIES")

    assert secret.mac(b"") == hmac.digest(NEW, b"", "sha256")
    assert "COOKIES" not in os.environ and b"COOKIES" not in os.environb
    assert "COOKIES" not in run(["env"]).stdout
    with pytest.raises(KeyError, match="wiped by an earlier load: COOKIES"):
        privcall.Secret.from_env("COOKIES")
    with pytest.raises(TypeError, match="came from the environment"):
        pickle.dumps(secret)


def test_a_value_that_the_program_holds_does_not_become_a_key_of_zeros(privcall, monkeypatch):
    monkeypatch.setenv("COOKIES", NEW.decode())
    held = os.environb[b"COOKIES"]
    privcall.Secret.from_env("COOKIES")
    assert held == NEW


def test_mistakes_are_named(privcall, file):
    secret = privcall.Secret.from_file(file)
    with pytest.raises(TypeError, match="bytes-like"):
        secret.mac("text")
    with pytest.raises(TypeError, match="HashAlgorithm"):
        secret.mac(b"", "sha256")
    with pytest.raises(UnsupportedAlgorithm, match="SHA-256"):
        secret.mac(b"", hashes.SHA1())
    with pytest.raises(TypeError, match="Fernet.from_file"):
        privcall.Fernet(NEW)
    with pytest.raises(FileNotFoundError, match="absent"):
        privcall.Fernet.from_file(file.with_name("absent"))
    file.write_text("too short")
    with pytest.raises(ValueError, match="32 bytes in base64"):
        privcall.Fernet.from_file(file)
