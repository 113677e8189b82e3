"""Keys for HMAC, Fernet and AES-GCM."""

import base64
import hmac
import operator
import os
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Self

from cryptography.exceptions import InvalidSignature, InvalidTag, UnsupportedAlgorithm
from cryptography.fernet import InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256, HashAlgorithm

from privcall import _environment, _native
from privcall._loaded import Buffer, Loaded, StrOrBytesPath, absolute, hash_number

_SHA256 = SHA256()
_CLOCK_SKEW_SECONDS = 60  # as in cryptography
_TIME_WINDOW = struct.Struct("=QQ")  # struct pc_time_window


class _Keys(Loaded):
    _KIND: ClassVar[int]
    _handle: "_native.SecretHandle"

    def __init__(self, *args: object) -> None:
        name = type(self).__name__
        raise TypeError(f"a key must not pass through Python; use {name}.from_file or .from_env")

    @classmethod
    def _load(cls, source: StrOrBytesPath, path: Path | None) -> Self:
        self = cls.__new__(cls)
        self._handle = _native.load_secret(os.fsencode(source), path is None, cls._KIND)
        self._path = path
        return self

    @classmethod
    def from_file(cls, path: StrOrBytesPath) -> Self:
        """Loads a link, or a file with one key a line, the newest first.

        Each use goes by the file as it is then.
        """
        return cls._load(path, absolute(path))

    @classmethod
    def from_env(cls, name: str) -> Self:
        """Loads an environment variable with one key a line, and wipes the variable."""
        self = cls._load(name, None)
        _environment.wipe(name)
        return self

    def __reduce__(self) -> tuple[Callable[[Path], Self], tuple[Path]]:
        return self.from_file, (self._path_to_pickle(),)


class Secret(_Keys):
    """Keys for HMAC. The newest makes MACs, and all of them verify."""

    _KIND = _native.HMAC

    def mac(self, data: Buffer, algorithm: HashAlgorithm = _SHA256) -> bytes:
        """The algorithm may be SHA256, SHA384 or SHA512."""
        return self._use(_native.SIGN, data, algorithm)

    def verify(self, signature: Buffer, data: Buffer, algorithm: HashAlgorithm = _SHA256) -> None:
        """Raises InvalidSignature unless `signature` is the whole MAC under one of the keys."""
        if not any(hmac.compare_digest(mac, signature) for mac in self._macs(data, algorithm)):
            raise InvalidSignature("none of the secret's keys made this MAC")

    def _use(
        self,
        action: int,
        data: Buffer,
        algorithm: HashAlgorithm,
        variant: int = 0,
        salt: bytes = b"",
    ) -> bytes:
        """With a variant, the vault derives the MAC's key from the secret and the salt."""
        if not isinstance(algorithm, HashAlgorithm):
            raise TypeError("the algorithm must be a HashAlgorithm, such as hashes.SHA256()")
        if variant != _native.SALT_MAC and algorithm.name not in ("sha256", "sha384", "sha512"):
            raise UnsupportedAlgorithm("HMAC takes SHA-256, SHA-384 or SHA-512")
        number = hash_number(algorithm.name)
        return _native.use_secret(self._handle, action, data, salt, ValueError, number, variant)

    def _macs(
        self, data: Buffer, algorithm: HashAlgorithm, variant: int = 0, salt: bytes = b""
    ) -> list[bytes]:
        """One for each key, the newest first."""
        macs = self._use(_native.SIGN_WITH_ALL, data, algorithm, variant, salt)
        size = algorithm.digest_size
        return [macs[start : start + size] for start in range(0, len(macs), size)]


def _token_bytes(token: bytes | str) -> bytes:
    return token.encode("ascii", "replace") if isinstance(token, str) else token


class Fernet(_Keys):
    """As cryptography's MultiFernet: the newest key encrypts, and all of them decrypt."""

    _KIND = _native.FERNET

    def encrypt(self, data: Buffer) -> bytes:
        return _native.use_secret(self._handle, _native.ENCRYPT, data, int(time.time()).to_bytes(8))

    def encrypt_at_time(self, data: Buffer, current_time: int) -> bytes:
        return _native.use_secret(self._handle, _native.ENCRYPT, data, current_time.to_bytes(8))

    def decrypt(self, token: bytes | str, ttl: int | None = None) -> bytes:
        """Raises InvalidToken for a token that no key made, or one older than `ttl` seconds."""
        if ttl is not None:
            return self.decrypt_at_time(token, ttl, int(time.time()))
        token = _token_bytes(token)
        return _native.use_secret(self._handle, _native.DECRYPT, token, b"", InvalidToken)

    def decrypt_at_time(self, token: bytes | str, ttl: int, current_time: int) -> bytes:
        earliest = max(0, operator.index(current_time) - operator.index(ttl))
        window = _TIME_WINDOW.pack(earliest, current_time + _CLOCK_SKEW_SECONDS)
        token = _token_bytes(token)
        return _native.use_secret(self._handle, _native.DECRYPT, token, window, InvalidToken)

    def extract_timestamp(self, token: bytes | str) -> int:
        """Raises InvalidToken for a token that no key made."""
        self.decrypt(token)
        return _timestamp(token)

    def rotate(self, token: bytes | str) -> bytes:
        """Gives a token under the newest key, with the same message and timestamp."""
        return self.encrypt_at_time(self.decrypt(token), _timestamp(token))


def _timestamp(token: bytes | str) -> int:
    # The vault takes a token that has lost its padding.
    return int.from_bytes(base64.urlsafe_b64decode(_token_bytes(token) + b"==")[1:9])


class AESGCM(_Keys):
    """AES-GCM with nonces that the vault chooses. The newest key encrypts, and all decrypt."""

    _KIND = _native.AES_GCM

    def encrypt(self, data: Buffer, associated_data: Buffer | None = None) -> bytes:
        """Gives a nonce of 12 bytes, the ciphertext, and a tag of 16 bytes."""
        return _native.use_secret(self._handle, _native.ENCRYPT, data, associated_data or b"")

    def decrypt(self, data: Buffer, associated_data: Buffer | None = None) -> bytes:
        """Raises InvalidTag for what no key made with that associated data."""
        label = associated_data or b""
        return _native.use_secret(self._handle, _native.DECRYPT, data, label, InvalidTag)
