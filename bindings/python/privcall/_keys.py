"""Private keys, as subclasses of cryptography's abstract ones.

cryptography has no public way to read a padding's or a Prehashed's settings, so this reads the
private attributes, as its own back ends do.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa, x448, x25519
from cryptography.hazmat.primitives.asymmetric.padding import (
    OAEP,
    PSS,
    AsymmetricPadding,
    PKCS1v15,
)
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed
from cryptography.hazmat.primitives.hashes import HashAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from privcall import _environment, _native
from privcall._loaded import Buffer, Loaded, StrOrBytesPath, absolute, hash_number

# Any stands for X25519 and X448. To name them would make a type checker refuse the key for signing.
PrivateKey = (
    rsa.RSAPrivateKey
    | ec.EllipticCurvePrivateKey
    | ed25519.Ed25519PrivateKey
    | ed448.Ed448PrivateKey
    | Any
)
_Public = TypeVar("_Public")
_NO_EXPORT = "a private key in privcall's vault cannot be exported"


def _digest(data: Buffer, algorithm: object) -> tuple[bytes, int]:
    """Gives the digest to sign, and its hash's number."""
    if isinstance(algorithm, Prehashed):
        digest = bytes(memoryview(data))
        if len(digest) != algorithm.digest_size:
            raise ValueError(f"the digest has {len(digest)} bytes, not {algorithm.digest_size}")
        return digest, hash_number(algorithm._algorithm.name)
    if not isinstance(algorithm, HashAlgorithm):
        raise TypeError("the algorithm must be a HashAlgorithm or a Prehashed")
    number = hash_number(algorithm.name)
    return hashlib.new(algorithm.name.replace("-", "_"), data).digest(), number


def _salt_length(padding: PSS) -> int:
    if isinstance(padding._salt_length, int):
        return padding._salt_length
    if padding._salt_length is PSS.MAX_LENGTH:
        return _native.SALT_MAX
    if padding._salt_length is PSS.DIGEST_LENGTH:
        return _native.SALT_AS_DIGEST
    raise ValueError("a salt length of PSS.AUTO is only for verifying")


class _Key(Loaded, Generic[_Public]):
    def __init__(self, handle: "_native.KeyHandle", public: _Public, path: Path | None) -> None:
        self._handle, self._public, self._path = handle, public, path

    def public_key(self) -> _Public:
        return self._public

    def private_bytes(
        self, encoding: object, format: object, encryption_algorithm: object
    ) -> bytes:
        raise TypeError(_NO_EXPORT)

    def private_bytes_raw(self) -> bytes:
        raise TypeError(_NO_EXPORT)

    def private_numbers(self) -> NoReturn:
        raise TypeError(_NO_EXPORT)

    def __reduce__(self) -> tuple[Callable[[Path, bytes], object], tuple[Path, bytes]]:
        return _unpickle, (self._path_to_pickle(), _public_der(self))


class RSAPrivateKey(_Key[rsa.RSAPublicKey], rsa.RSAPrivateKey):
    @property
    def key_size(self) -> int:
        return self._public.key_size

    def sign(self, data: Buffer, padding: AsymmetricPadding, algorithm: object) -> bytes:
        digest, number = _digest(data, algorithm)
        if isinstance(padding, PKCS1v15):
            return _native.use_key(self._handle, _native.SIGN, digest, number, _native.PKCS1)
        if not isinstance(padding, PSS):
            raise UnsupportedAlgorithm("RSA signs with PKCS1v15 or PSS")
        mask, salt = hash_number(padding._mgf._algorithm.name), _salt_length(padding)
        return _native.use_key(self._handle, _native.SIGN, digest, number, _native.PSS, mask, salt)

    def decrypt(self, ciphertext: Buffer, padding: AsymmetricPadding) -> bytes:
        if memoryview(ciphertext).nbytes != (self.key_size + 7) // 8:
            raise ValueError("the ciphertext must be as long as the key")
        if isinstance(padding, PKCS1v15):
            return _native.use_key(self._handle, _native.DECRYPT, ciphertext, padding=_native.PKCS1)
        if not isinstance(padding, OAEP):
            raise UnsupportedAlgorithm("RSA decrypts with OAEP or PKCS1v15")
        return _native.use_key(
            self._handle,
            _native.DECRYPT,
            ciphertext,
            hash=hash_number(padding._algorithm.name),
            padding=_native.OAEP,
            mask_hash=hash_number(padding._mgf._algorithm.name),
            label=padding._label or b"",
        )


class EllipticCurvePrivateKey(_Key[ec.EllipticCurvePublicKey], ec.EllipticCurvePrivateKey):
    @property
    def curve(self) -> ec.EllipticCurve:
        return self._public.curve

    @property
    def key_size(self) -> int:
        return self._public.key_size

    def sign(self, data: Buffer, signature_algorithm: ec.EllipticCurveSignatureAlgorithm) -> bytes:
        if not isinstance(signature_algorithm, ec.ECDSA):
            raise UnsupportedAlgorithm("an elliptic-curve key signs with ECDSA")
        digest, number = _digest(data, signature_algorithm.algorithm)
        # cryptography has this from version 43.
        if getattr(signature_algorithm, "deterministic_signing", False):
            return _native.use_key(self._handle, _native.SIGN, digest, number, deterministic=True)
        return _native.use_key(self._handle, _native.SIGN, digest, number)

    def exchange(self, algorithm: ec.ECDH, peer_public_key: ec.EllipticCurvePublicKey) -> bytes:
        if not isinstance(algorithm, ec.ECDH):
            raise UnsupportedAlgorithm("an elliptic-curve key exchanges with ECDH")
        if not isinstance(peer_public_key, ec.EllipticCurvePublicKey):
            raise TypeError("the peer's key must be an EllipticCurvePublicKey")
        if peer_public_key.curve.name != self.curve.name:
            raise ValueError("the peer's key is on another curve")
        point = peer_public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return _native.use_key(self._handle, _native.DERIVE, point)


class _EdDSAKey(_Key[_Public]):
    def sign(self, data: Buffer) -> bytes:
        return _native.use_key(self._handle, _native.SIGN, data)


class Ed25519PrivateKey(_EdDSAKey[ed25519.Ed25519PublicKey], ed25519.Ed25519PrivateKey):
    pass


class Ed448PrivateKey(_EdDSAKey[ed448.Ed448PublicKey], ed448.Ed448PrivateKey):
    pass


class _ExchangeKey(_Key[_Public]):
    def exchange(self, peer_public_key: x25519.X25519PublicKey | x448.X448PublicKey) -> bytes:
        if type(peer_public_key) is not type(self._public):
            raise TypeError("the peer's key must be a public key of the same kind")
        raw = peer_public_key.public_bytes(Encoding.Raw, PublicFormat.Raw)
        return _native.use_key(self._handle, _native.DERIVE, raw)


class X25519PrivateKey(_ExchangeKey[x25519.X25519PublicKey], x25519.X25519PrivateKey):
    pass


class X448PrivateKey(_ExchangeKey[x448.X448PublicKey], x448.X448PrivateKey):
    pass


_CLASSES: dict[type, type[_Key[Any]]] = {
    rsa.RSAPublicKey: RSAPrivateKey,
    ec.EllipticCurvePublicKey: EllipticCurvePrivateKey,
    ed25519.Ed25519PublicKey: Ed25519PrivateKey,
    ed448.Ed448PublicKey: Ed448PrivateKey,
    x25519.X25519PublicKey: X25519PrivateKey,
    x448.X448PublicKey: X448PrivateKey,
}


def _wrap(handle: "_native.KeyHandle", public_der: bytes, path: Path | None) -> PrivateKey:
    public = load_der_public_key(public_der)
    for public_class, private_class in _CLASSES.items():
        if isinstance(public, public_class):
            return private_class(handle, public, path)
    raise UnsupportedAlgorithm("the key is not RSA, EC, Ed25519, Ed448, X25519 or X448")


def _public_der(key: Any) -> bytes:
    der: bytes = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return der


def _unpickle(path: Path, public_der: bytes) -> PrivateKey:
    key = load_private_key(path)
    if _public_der(key) != public_der:
        raise ValueError(f"{path} has another key than the one that was pickled")
    return key


def load_private_key(path: StrOrBytesPath, password: bytes | None = None) -> PrivateKey:
    """Loads a key file or a link into the vault. cryptography takes the key for one of its own."""
    handle, public_der = _native.load_key(os.fsencode(path), False, password)
    return _wrap(handle, public_der, absolute(path) if password is None else None)


def load_private_key_from_env(name: str, password: bytes | None = None) -> PrivateKey:
    """Loads the PEM in an environment variable into the vault, and wipes the variable."""
    handle, public_der = _native.load_key(os.fsencode(name), True, password)
    _environment.wipe(name)
    return _wrap(handle, public_der, None)
