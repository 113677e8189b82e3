"""Works out a connection's secrets at its plain end, by RFC 8446 and 5246, and looks for them."""

import ctypes
import hashlib
import hmac
import re

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from keys.servers.key_exchange import sized
from keys.sessions.peers import CLIENT_HELLO, FINISHED, KEY_UPDATE, SERVER_HELLO
from support.memory_search import family_of, forms_of, memory_of, search

CRYPTO, NID_X25519 = ctypes.CDLL("libcrypto.so.3"), 1034
CRYPTO.EVP_PKEY_new_raw_private_key.restype = ctypes.c_void_p
# For each suite's number, its hash and the size of its keys.
SUITES = {
    0x1301: ("sha256", 16),
    0x1302: ("sha384", 32),
    0x1303: ("sha256", 32),
    0xC02B: ("sha256", 16),
    0xC02C: ("sha384", 32),
}
# What a plain program must give away, if it is looked for. It may have wiped the other secrets.
KEPT = {"client key", "server key", "client secret", "server secret", "exporter secret"}
KEPT |= {"master secret", "resumption secret"}
# An X25519 key share, alone or at the end of one of X25519MLKEM768, or in a ServerKeyExchange.
SHARE = rb"(?:\x00\x1d\x00\x20|\x11\xec\x04(?:\xc0.{1184}|\x60.{1088})|\x03\x00\x1d\x20)(.{32})"


def share_in(message):
    return re.search(SHARE, message, re.DOTALL)[1]


def public_key(private_key):
    """Straight from libcrypto, which is many times faster than through `cryptography`."""
    public, size = ctypes.create_string_buffer(32), ctypes.c_size_t(32)
    key = ctypes.c_void_p(CRYPTO.EVP_PKEY_new_raw_private_key(NID_X25519, None, private_key, size))
    assert CRYPTO.EVP_PKEY_get_raw_public_key(key, public, ctypes.byref(size))
    CRYPTO.EVP_PKEY_free(key)
    return public.raw


def find_private_key(pid, share):
    """Tries as an X25519 key all aligned 32 bytes in the program that could well be random."""
    candidates = {
        run[0][at : at + 32]
        for member in family_of(pid)
        for mapping in memory_of(member)
        # One key in 500,000 has three zeros in a row, as most other data has.
        for run in re.finditer(rb"\0?\0?[^\0]+(?:\0\0?[^\0]+)*\0?\0?", mapping)
        for at in range(-run.start() % 8, len(run[0]) - 31, 8)
    }
    likely = (each for each in candidates if len(set(each)) >= 22 and not each.isascii())
    return next((each for each in likely if public_key(each) == share), None)


def logged(key_log):
    lines = [line.split() for line in key_log.read_text().splitlines() if line[0] != "#"]
    return {label: bytes.fromhex(secret) for label, _, secret in lines}


class Schedule:
    """Of the one connection of an s_client or s_server."""

    def __init__(self, peer):
        self.peer, self.log = peer, logged(peer.key_log)
        self.hellos = peer.messages(CLIENT_HELLO)[-1], peer.messages(SERVER_HELLO)[-1]
        at = 39 + self.hellos[1][38]  # after the session id
        self.hash, self.key_size = SUITES[int.from_bytes(self.hellos[1][at : at + 2])]
        self.size = hashlib.new(self.hash).digest_size

    def mac(self, key, text):
        return hmac.digest(key, text, self.hash)

    def expand(self, secret, label, context=b"", size=None):
        size = size or self.size
        info = size.to_bytes(2) + sized(1, b"tls13 " + label) + sized(1, context)
        return self.mac(secret, info + b"\1")[:size]

    def derive(self, secret, label, *messages):
        return self.expand(secret, label, hashlib.new(self.hash, b"".join(messages)).digest())

    def secrets(self):
        """What is in the key log, and all that follows from it."""
        return self.of_tls_12() if "CLIENT_RANDOM" in self.log else self.of_tls_13()

    def of_tls_12(self):
        master = self.log["CLIENT_RANDOM"]
        chain = seed = b"key expansion" + self.hellos[1][6:38] + self.hellos[0][6:38]
        block, size = b"", self.key_size
        while len(block) < 2 * size:
            chain = self.mac(master, chain)
            block += self.mac(master, chain + seed)
        keys = {"client key": block[:size], "server key": block[size : 2 * size]}
        return {"master secret": master, **keys}

    def of_tls_13(self):
        """Both sides must have made the same number of key updates."""
        found = {"exporter secret": self.log["EXPORTER_SECRET"]}
        for side in "client", "server":
            stages = [self.log[f"{side.upper()}_HANDSHAKE_TRAFFIC_SECRET"]]
            stages += [self.log[f"{side.upper()}_TRAFFIC_SECRET_0"]]
            for _ in self.peer.messages(KEY_UPDATE)[::2]:
                stages.append(self.expand(stages[-1], b"traffic upd"))
            names = [*(f"earlier {side} {{}} {i}" for i in range(len(stages) - 1)), f"{side} {{}}"]
            for name, secret in zip(names, stages, strict=True):
                found[name.format("secret")] = secret
                found[name.format("key")] = self.expand(secret, b"key", size=self.key_size)
        return found

    def origins(self, private_key, share):
        """What the logged secrets of a full TLS 1.3 handshake come from."""
        ours = X25519PrivateKey.from_private_bytes(private_key)
        shared, zeros = ours.exchange(X25519PublicKey.from_public_bytes(share)), bytes(self.size)
        handshake = self.mac(self.derive(self.mac(zeros, zeros), b"derived"), shared)
        salt = self.derive(handshake, b"derived")
        master = self.mac(salt, zeros)
        messages = self.peer.messages()
        first, last = (messages.index(each) + 1 for each in self.peer.messages(FINISHED))
        assert self.derive(master, b"exp master", *messages[:first]) == self.log["EXPORTER_SECRET"]
        return {
            "shared secret": shared,
            "handshake secret": handshake,
            "master secret's salt": salt,
            "master secret": master,
            "resumption secret": self.derive(master, b"res master", *messages[:last]),
        }


def assert_found_only_if_plain(pid, secrets, protected):
    forms = {}
    for name, secret in secrets.items():
        forms |= forms_of(name, secret)
    found = search(pid, forms)
    assert found == set() if protected else found >= KEPT & set(secrets), found


def search_for_everything(witness, pid, side, protected):
    """`witness` is the plain end of a connection on X25519, and `pid` is the other, the `side`."""
    schedule = Schedule(witness)
    secrets = schedule.secrets()
    assert search(pid, {"random": schedule.hellos[0][6:38]}), "the search misses the connection"
    if "exporter secret" in secrets:
        shares = [share_in(hello) for hello in schedule.hellos]
        others, witnesses = shares if side == "client" else reversed(shares)
        secrets |= schedule.origins(find_private_key(witness.pid, witnesses), others)
        assert (find_private_key(pid, others) is None) == protected
    assert_found_only_if_plain(pid, secrets, protected)
