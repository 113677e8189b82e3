"""HMAC, Fernet and AES-GCM against published vectors, and against pyca/cryptography."""

import base64
import errno
import hmac
import json
import os
import re
import time
from pathlib import Path

import cryptography_vectors
import pytest
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support.keys_library import AES_GCM, FERNET, HMAC

VECTORS = Path(cryptography_vectors.__file__).parent
KEY = bytes(range(100, 132))
TEXT = base64.urlsafe_b64encode(KEY)
MOST = 4 << 20


@pytest.fixture
def secret_of(library, tmp_path):
    def load(kind, key=KEY, name_for=Path):
        file = tmp_path / f"{kind}.key"
        file.write_bytes(b"base64:" + base64.b64encode(key))
        return library.secret(kind, name_for(file))

    return load


def cases_in(name):
    for paragraph in (VECTORS / name).read_text().split("\n\n"):
        fields = re.findall(r"^(Key|Msg|MD|IV|CT|AAD|Tag|PT) = *(\w*)", paragraph, re.MULTILINE)
        if fields:
            yield {field: bytes.fromhex(value) for field, value in fields}


def error_of(call, *arguments, **options):
    with pytest.raises(OSError) as caught:
        call(*arguments, **options)
    return caught.value.errno


@pytest.mark.parametrize("hash", ["sha256", "sha384", "sha512"])
def test_hmac_gives_the_results_of_rfc_4231(library, secret_of, hash):
    cases = list(cases_in(f"HMAC/rfc-4231-{hash}.txt"))
    assert len(cases) >= 6
    for case in cases:
        secret = secret_of(HMAC, case["Key"])
        assert library.mac(secret, case["Msg"], hash) == case["MD"]
        library.verify(secret, case["MD"], case["Msg"], hash)


@pytest.mark.slow
@pytest.mark.parametrize("bits", [128, 256])
def test_aes_gcm_opens_and_refuses_what_nists_vectors_say(library, secret_of, bits):
    cases = cases_in(f"ciphers/AES/GCM/gcmDecrypt{bits}.rsp")
    cases = [case for case in cases if (len(case["IV"]), len(case["Tag"])) == (12, 16)]
    assert len(cases) == 375 and 100 < sum("PT" in case for case in cases) < 275
    for case in cases:
        sealed = case["IV"] + case["CT"] + case["Tag"]
        arguments = ("decrypt", secret_of(AES_GCM, case["Key"]), sealed, case["AAD"])
        if "PT" in case:
            assert library.gcm(*arguments) == case["PT"]
        else:
            assert error_of(library.gcm, *arguments) == errno.EBADMSG


def test_fernet_opens_and_refuses_what_its_specification_says(library, secret_of):
    (good,), bad = (
        json.loads((VECTORS / f"fernet/{name}.json").read_text()) for name in ("verify", "invalid")
    )
    secret = secret_of(FERNET, base64.urlsafe_b64decode(good["secret"]))
    assert library.fernet_decrypt(secret, good["token"].encode()) == good["src"].encode()
    assert len(bad) == 8
    for case in bad:
        ttl = case["ttl_sec"] if re.search("TS|TTL", case["desc"]) else 0
        expected = errno.EKEYEXPIRED if ttl else errno.EBADMSG
        assert error_of(library.fernet_decrypt, secret, case["token"].encode(), ttl) == expected


def test_a_time_to_live_bounds_a_token_on_both_sides(library, secret_of):
    secret = secret_of(FERNET)

    def open_at(offset, ttl):
        token = Fernet(TEXT).encrypt_at_time(b"m", int(time.time()) + offset)
        return library.fernet_decrypt(secret, token, ttl)

    assert open_at(-500, 1000) == open_at(55, 1000) == open_at(-5000, 2**64 - 1) == b"m"
    assert error_of(open_at, -1001, 1000) == error_of(open_at, 600, 1000) == errno.EKEYEXPIRED
    assert Fernet(TEXT).decrypt(library.fernet_encrypt(secret, b"m"), ttl=600) == b"m"


@pytest.mark.slow
def test_messages_of_any_size_pass_to_and_from_cryptography(library, secret_of, name_for):
    mac, fernet, gcm = (secret_of(kind, KEY, name_for) for kind in (HMAC, FERNET, AES_GCM))
    for size in (0, 1, 15, 16, 17, 3000, 3072, 50_000, MOST):
        message, nonce = os.urandom(size), os.urandom(12)
        assert library.mac(mac, message) == hmac.digest(KEY, message, "sha256")
        assert Fernet(TEXT).decrypt(library.fernet_encrypt(fernet, message)) == message
        assert library.fernet_decrypt(fernet, Fernet(TEXT).encrypt(message)) == message
        sealed = library.gcm("encrypt", gcm, message, message)
        assert AESGCM(KEY).decrypt(sealed[:12], sealed[12:], message) == message
        sealed = nonce + AESGCM(KEY).encrypt(nonce, message, message)
        assert library.gcm("decrypt", gcm, sealed, message) == message
    assert error_of(library.fernet_encrypt, fernet, bytes(MOST + 1)) == errno.E2BIG
    assert error_of(library.gcm, "encrypt", gcm, b"", bytes(MOST + 1)) == errno.E2BIG


def test_any_change_to_a_message_is_refused(library, secret_of):
    mac, fernet, gcm = map(secret_of, (HMAC, FERNET, AES_GCM))
    token = base64.urlsafe_b64decode(library.fernet_encrypt(fernet, b"text"))
    for good, check in [
        (library.mac(mac), lambda data: library.verify(mac, data)),
        (token, lambda data: library.fernet_decrypt(fernet, base64.urlsafe_b64encode(data))),
        (library.gcm("encrypt", gcm, b"text"), lambda data: library.gcm("decrypt", gcm, data)),
    ]:
        check(good)
        for i in range(len(good)):
            assert error_of(check, good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :]) == errno.EBADMSG
            assert error_of(check, good[:i]) == errno.EBADMSG
        assert error_of(check, good + b"\0") == errno.EBADMSG


def test_a_token_may_lose_its_padding_or_gain_a_line_end(library, secret_of):
    token, secret = Fernet(TEXT).encrypt(b"text"), secret_of(FERNET)
    for typed in (token.rstrip(b"="), token + b"\r\n"):
        assert library.fernet_decrypt(secret, typed) == b"text"


def test_too_little_room_names_one_that_will_do(library, secret_of, name_for):
    secret = secret_of(FERNET, KEY, name_for)
    for size in range(0, 50, 7):
        assert error_of(library.fernet_encrypt, secret, bytes(size), room=0) == errno.ENOSPC
        room = library.length.value
        token = library.fernet_encrypt(secret, bytes(size), room=room)
        assert len(token) == room
        assert library.fernet_decrypt(secret, token, room=size) == bytes(size)
    assert error_of(library.fernet_decrypt, secret, token, room=size - 1) == errno.ENOSPC


def test_a_secret_does_only_what_it_was_loaded_for(library, secret_of):
    with pytest.raises(OSError, match="loaded for Fernet, and not for HMAC"):
        library.mac(secret_of(FERNET))
    with pytest.raises(OSError, match="HMAC takes SHA-256"):
        library.mac(secret_of(HMAC), hash="sha1")
    with pytest.raises(OSError, match="is NULL"):
        library.mac(None)
    with pytest.raises(OSError, match="no kind of secret"):
        secret_of(4)
