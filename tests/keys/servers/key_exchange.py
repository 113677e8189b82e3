"""Just enough of a TLS 1.2 client to send an RSA key exchange with any padding."""

import os
import socket

from keys.servers.clients import connect

VERSION = b"\x03\x03"
CHANGE_CIPHER, ALERT, HANDSHAKE = 20, 21, 22
CLIENT_HELLO, SERVER_HELLO_DONE, CLIENT_KEY_EXCHANGE = 1, 14, 16
AES128_GCM_SHA256 = b"\x00\x9c"
RSA_SHA256_ONLY = bytes.fromhex("000d 0004 0002 0401")
SIZE = 256


def sized(width, content):
    return len(content).to_bytes(width) + content


def record(kind, content):
    return bytes([kind]) + VERSION + sized(2, content)


def handshake(kind, content):
    return record(HANDSHAKE, bytes([kind]) + sized(3, content))


BAD_RECORD_MAC = record(ALERT, bytes([2, 20]))


def blocks():
    def block(start=b"\0\2", secret=VERSION + b"s" * 46, separator=b"\0"):
        return start.ljust(SIZE - len(separator + secret), b"p") + separator + secret

    return {
        "right": block(),
        "wrong first byte": block(start=b"\1\2"),
        "wrong type": block(start=b"\0\1"),
        "early zero": block(start=b"\0\2p\0"),
        "no separator": block(separator=b"p"),
        "short secret": block(secret=VERSION + b"s" * 45),
        "long secret": block(secret=VERSION + b"s" * 47),
        "empty secret": block(secret=b""),
        "wrong version": block(secret=b"\2\2" + b"s" * 46),
    }


def answer_to(port, public_key, block):
    """All that the server says to this block, followed by a Finished that cannot be right."""
    numbers = public_key.public_numbers()
    encrypted = pow(int.from_bytes(block), numbers.e, numbers.n).to_bytes(SIZE)
    offers = sized(1, b"") + sized(2, AES128_GCM_SHA256) + sized(1, b"\0")
    hello = VERSION + os.urandom(32) + offers + sized(2, RSA_SHA256_ONLY)
    with connect(port) as connection, connection.makefile("rb") as incoming:
        connection.sendall(handshake(CLIENT_HELLO, hello))
        message = b""
        while message != bytes([SERVER_HELLO_DONE, 0, 0, 0]):
            header = incoming.read(5)
            assert header[0] == HANDSHAKE
            message = incoming.read(int.from_bytes(header[3:]))
        connection.sendall(
            handshake(CLIENT_KEY_EXCHANGE, sized(2, encrypted))
            + record(CHANGE_CIPHER, b"\1")
            + record(HANDSHAKE, bytes(40))
        )
        connection.shutdown(socket.SHUT_WR)
        return incoming.read()
