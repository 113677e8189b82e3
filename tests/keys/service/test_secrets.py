"""What a client with a secret's link can get from the service, and what it cannot."""

import hashlib
import hmac
import select
import struct

import pytest

from keys.service import wire
from keys.service.wire import LOAD, LOAD_SECRET, USE, request
from support.keys_library import AES_GCM, FERNET, HASHES, HMAC

pytestmark = pytest.mark.slow

SIGN, DECRYPT, DERIVE, ENCRYPT, SIGN_WITH_ALL = range(5)
SALT_PREFIX, SALT_MAC = 5, 6
NEW, OLD = b"the-new-key" * 3 + b"0123456789", b"the-old-key" * 3 + b"0123456789"


@pytest.fixture
def link(service, folder):
    (folder / "app.key").write_bytes(NEW + b"\n" + OLD)
    return service.link(folder / "app.key")


def load(service, link, kind):
    """Gives the capability, or None."""
    proof = wire.proof_in(link)
    is_loaded, loaded = wire.ask(service, request(LOAD_SECRET, proof, action=kind))
    return loaded[loaded.rindex(proof[: wire.ID_SIZE]) - wire.TAG_SIZE :] if is_loaded else None


def use(service, capability, action, data=b"data", salt=b"", hash="sha256", variant=0):
    scheme = struct.pack("=4xi16xH", HASHES[hash], variant)
    sizes = (len(capability), len(data), len(salt))
    asked = request(USE, capability, data + salt, action=action, scheme=scheme, sizes=sizes)
    is_answered, result = wire.ask(service, asked)
    return result if is_answered else None


def test_a_frameworks_mac_is_given_and_the_key_that_it_derives_is_not(service, link):
    capability = load(service, link, HMAC)
    for hash, variant, derive in [
        ("sha1", SALT_MAC, lambda key: hmac.digest(key, b"salt", "sha1")),
        ("sha256", SALT_PREFIX, lambda key: hashlib.sha256(b"salt" + key).digest()),
    ]:
        macs = use(service, capability, SIGN_WITH_ALL, b"data", b"salt", hash, variant)
        assert macs == b"".join(hmac.digest(derive(key), b"data", hash) for key in (NEW, OLD))
    # A plain MAC of the salt would be the derived key, if one hash could do both.
    assert use(service, capability, SIGN, b"salt") == hmac.digest(NEW, b"salt", "sha256")
    assert use(service, capability, SIGN, salt=b"salt", variant=SALT_MAC) is None
    assert use(service, capability, SIGN, b"salt", hash="sha1") is None
    assert use(service, capability, SIGN, hash="sha1", variant=SALT_PREFIX) is None


def test_a_private_key_is_no_secret_and_a_secret_no_private_key(service, link, site):
    assert [load(service, site.link, kind) for kind in (HMAC, FERNET, AES_GCM)] == [None] * 3
    assert not wire.ask(service, request(LOAD, wire.proof_in(link)))[0]
    assert [load(service, link, kind) for kind in (0, 4, 257)] == [None] * 3

    private = wire.capability_of(service, site.link)
    assert wire.ask(service, request(USE, private, b"data"))[0]
    for action in (ENCRYPT, SIGN_WITH_ALL):
        assert not wire.ask(service, request(USE, private, b"data", action=action))[0]


def test_each_kind_of_secret_does_only_its_own_work(service, link):
    mac, gcm = load(service, link, HMAC), load(service, link, AES_GCM)
    assert use(service, gcm, DECRYPT, use(service, gcm, ENCRYPT)) == b"data"
    assert [use(service, gcm, action) for action in (SIGN, DERIVE, SIGN_WITH_ALL)] == [None] * 3
    assert [use(service, mac, action) for action in (DECRYPT, DERIVE, ENCRYPT)] == [None] * 3
    assert use(service, mac[:-1] + bytes([AES_GCM]), ENCRYPT) is None


def test_an_old_capability_keeps_no_retired_key(service, link, folder):
    capability = load(service, link, HMAC)
    assert hmac.digest(OLD, b"data", "sha256") in use(service, capability, SIGN_WITH_ALL)
    (folder / "app.key").write_bytes(NEW)
    assert use(service, capability, SIGN_WITH_ALL) == hmac.digest(NEW, b"data", "sha256")
    (folder / "app.key").unlink()
    service.restart()
    assert use(service, capability, SIGN_WITH_ALL) is None


def test_a_client_that_leaves_a_large_result_unread_is_dropped(service, link):
    capability, size = load(service, link, AES_GCM), 4 << 20
    asked = request(USE, capability, bytes(size), action=ENCRYPT, room=2**32 - 1)
    assert len(wire.ask(service, asked)[1]) == size + 28
    with wire.Connection(service) as connection:
        connection.sendall(asked)
        assert use(service, capability, ENCRYPT)
        waiting = select.poll()
        waiting.register(connection, select.POLLRDHUP)
        assert waiting.poll(90_000)
        assert len(connection.stream.read()) < size
