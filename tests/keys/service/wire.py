"""The service's protocol and its links, for requests that the real client would never send."""

import base64
import contextlib
import socket
import struct

from support.key_links import armour, element

VERSION = 0x706B0001
LOAD, LOAD_WITH_PASSPHRASE, USE, LOAD_SECRET = range(4)
GREETING = b"privcall key service"
BUSY = 40
TAG_SIZE, ID_SIZE, TOKEN_SIZE = 32, 16, 32
HEADER = struct.Struct("=III28siIIII")


def proof_in(link):
    """The id and the token, which are the last two fields."""
    der = base64.b64decode("".join(link.read_text().splitlines()[1:-1]))
    return der[-TOKEN_SIZE - 2 - ID_SIZE : -TOKEN_SIZE - 2] + der[-TOKEN_SIZE:]


def link_text(address, user, proof):
    strings = (bytes(address), user.to_bytes(4), proof[:ID_SIZE], proof[ID_SIZE:])
    fields = element(2, b"\2") + b"".join(element(4, each) for each in strings)
    return armour("PRIVCALL KEY LINK", element(0x30, fields))


def request(
    verb,
    credential,
    message=b"",
    *,
    version=VERSION,
    action=0,
    cpu=-1,
    sizes=None,
    room=4096,
    scheme=b"",
):
    sizes = sizes or (len(credential), len(message), 0)
    return HEADER.pack(version, verb, action, scheme, cpu, room, *sizes) + credential + message


def reply(data, reason=0):
    return struct.pack("=II", reason, len(data)) + data


class Connection(socket.socket):
    def __init__(self, service):
        super().__init__(socket.AF_UNIX)
        self.connect(str(service.socket))
        self.settimeout(90)
        self.stream = self.makefile("rb")
        self.ask(b"")  # the greeting, or a refusal

    def __exit__(self, *_):
        self.stream.close()
        self.close()

    def ask(self, data):
        """Gives whether it succeeded, and the reply's bytes."""
        with contextlib.suppress(BrokenPipeError):
            self.sendall(data)
        reason, size = struct.unpack("=II", self.stream.read(8))
        return reason == 0, self.stream.read(size)

    def is_closed(self):
        with contextlib.suppress(ConnectionResetError):
            return self.stream.read(1) == b""
        return True


def ask(service, data):
    with Connection(service) as connection:
        return connection.ask(data)


def capability_of(service, link):
    proof = proof_in(link)
    is_loaded, loaded = ask(service, request(LOAD, proof))
    assert is_loaded
    return loaded[loaded.rindex(proof[:ID_SIZE]) - TAG_SIZE :]
