"""Files in each form that a key can have, and tokens after a NUL."""

import base64

from cryptography.fernet import Fernet

KEY = base64.urlsafe_b64encode(bytes(range(32)))


def seeds():
    yield KEY + b"\n\0" + Fernet(KEY).encrypt(b"a message")
    yield b"\xef\xbb\xbf# new\r\n base64:" + KEY + b"\r\n\r\n" + b"ab" * 16 + b"\0" + bytes(40)
    yield (KEY + b"\n") * 200
    yield b"k" * 1024 + "\né\n".encode()
    yield bytes(range(200, 232))
