"""libprivcall-keys, called as a C program calls it."""

import ctypes
import os
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

HMAC, FERNET, AES_GCM = 1, 2, 3
HASHES = {"sha1": 64, "sha256": 672, "sha384": 673, "sha512": 674}
PKCS1, OAEP, PSS = 1, 4, 6


class Scheme(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, ctypes.c_int32) for name in ("hash", "padding", "mask_hash", "salt_len")),
        ("is_deterministic", ctypes.c_int32),
        ("label", ctypes.c_char_p),
        ("label_len", c_size_t),
    )


def span(data: bytes):
    return data, c_size_t(len(data))


class Library:
    """Failures raise OSError. Leaving a `with` frees all that was loaded."""

    def __init__(self, build: Path) -> None:
        self.c = ctypes.CDLL(str(build / "lib/libprivcall-keys.so"))
        self.c.privcall_error.restype = ctypes.c_char_p
        self.c.privcall_key_public.restype = c_void_p
        self.loaded = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self.loaded:
            free, handle = self.loaded.pop()
            free(handle)

    def call(self, name, *arguments):
        if error := getattr(self.c, f"privcall_{name}")(*arguments):
            raise OSError(-error, self.c.privcall_error().decode(errors="replace"))

    def output(self, name, *arguments, room=4096) -> bytes:
        buffer, self.length = ctypes.create_string_buffer(room), c_size_t(room)
        self.call(name, *arguments, buffer, byref(self.length))
        return buffer.raw[: self.length.value]

    def load(self, thing, origin, *arguments) -> c_void_p:
        handle = c_void_p()
        self.call(f"{thing}_from_{origin}", byref(handle), *arguments)
        self.loaded.append((getattr(self.c, f"privcall_{thing}_free"), handle))
        return handle

    def secret(self, kind, source, origin="file"):
        return self.load("secret", origin, kind, os.fsencode(source))

    def key(self, source, passphrase=None, origin="file"):
        size = c_size_t(len(passphrase or b""))
        return self.load("key", origin, os.fsencode(source), passphrase, size)

    def public(self, key) -> bytes:
        size = c_size_t()
        return ctypes.string_at(self.c.privcall_key_public(key, byref(size)), size.value)

    def use_key(self, name, key, data, room=4096, **fields) -> bytes:
        scheme = byref(Scheme(ctypes.sizeof(Scheme), **fields)) if fields else None
        return self.output(f"key_{name}", key, scheme, *span(data), room=room)

    def mac(self, secret, data=b"data", hash="sha256") -> bytes:
        return self.output("hmac", secret, HASHES[hash], *span(data))

    def verify(self, secret, mac, data=b"data", hash="sha256") -> None:
        self.call("hmac_verify", secret, HASHES[hash], *span(data), *span(mac))

    def fernet_encrypt(self, secret, message, room=None) -> bytes:
        room = 2 * len(message) + 200 if room is None else room
        return self.output("fernet_encrypt", secret, *span(message), room=room)

    def fernet_decrypt(self, secret, token, ttl=0, room=None) -> bytes:
        room = len(token) if room is None else room
        return self.output("fernet_decrypt", secret, *span(token), c_uint64(ttl), room=room)

    def gcm(self, name, secret, data, associated=b"") -> bytes:
        return self.output(
            f"aes_gcm_{name}", secret, *span(data), *span(associated), room=len(data) + 28
        )
