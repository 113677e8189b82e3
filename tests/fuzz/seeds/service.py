"""Requests with the credentials that service.c accepts, replies, and an entry."""

import hmac
import struct

GREETING = struct.pack("=II", 0, 20) + b"privcall key service"
TAGGED = bytes(16) + b"a sealed key"
CAPABILITY = hmac.digest(bytes(32), TAGGED, "sha256") + TAGGED


SECRET = bytes(16) + b"\1"


def request(verb, credential, message=b"", label=b"", action=0):
    sizes = map(len, (credential, message, label))
    return (
        struct.pack("=III28xiIIII", 0x706B0001, verb, action, -1, 64, *sizes)
        + credential
        + message
        + label
    )


def pieces(*parts):
    return b"".join(struct.pack("<H", len(part)) + part for part in parts)


def seeds():
    use = request(2, CAPABILITY, bytes(32), b"label")
    yield pieces(request(0, bytes(48)), use, use)
    secret = hmac.digest(bytes(32), SECRET, "sha256") + SECRET
    yield pieces(request(3, bytes(48), action=1), request(2, secret, b"data"), use)
    yield pieces(request(1, bytes(48), b"passphrase"))
    yield pieces(use[:2], use[2:40], use[40:80], use[80:-9], use[-9:])
    for reason, size in [(0, 64), (0, 5000), (0, 6000), (3, 20)]:
        yield pieces(GREETING, struct.pack("=II", reason, size), bytes(size))
    yield b"version=1\ntoken-sha256=" + 64 * b"0" + b"\nkey=/k\nlink=/l\n" + 64 * b"user=u\n"
