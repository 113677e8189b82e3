"""Flask's session cookies, signed in the vault."""

import hmac

from cryptography.hazmat.primitives.hashes import SHA1
from flask import Flask
from flask.sessions import SecureCookieSessionInterface
from itsdangerous import TimestampSigner, URLSafeTimedSerializer
from itsdangerous.signer import SigningAlgorithm

from privcall import Secret, _native

__all__ = ["SessionInterface"]


class _Signer(TimestampSigner):
    def derive_key(self, secret_key: str | bytes | None = None) -> bytes:
        """The vault derives the key, so _Algorithm gets the salt in its place."""
        return self.salt


class _Algorithm(SigningAlgorithm):
    def __init__(self, secret: Secret) -> None:
        self._secret = secret

    def get_signature(self, key: bytes, value: bytes) -> bytes:
        return self._secret._use(_native.SIGN, value, SHA1(), _native.SALT_MAC, key)

    def verify_signature(self, key: bytes, value: bytes, sig: bytes) -> bool:
        macs = self._secret._macs(value, SHA1(), _native.SALT_MAC, key)
        return any(hmac.compare_digest(mac, sig) for mac in macs)


class SessionInterface(SecureCookieSessionInterface):
    """For `app.session_interface`. Its cookies are those of Flask with the same SECRET_KEY."""

    def __init__(self, secret: Secret) -> None:
        if not isinstance(secret, Secret):
            raise TypeError("the secret must be a privcall.Secret")
        self._algorithm = _Algorithm(secret)

    def get_signing_serializer(self, app: Flask) -> URLSafeTimedSerializer:
        if self.key_derivation != "hmac" or self.digest_method().name != "sha1":
            raise ValueError("the vault signs with Flask's own digest_method and key_derivation")
        return URLSafeTimedSerializer(
            b"",
            salt=self.salt,
            serializer=self.serializer,
            signer=_Signer,
            signer_kwargs={"algorithm": self._algorithm},
            # The default of itsdangerous 1.1 would take the salt for a real key.
            fallback_signers=[],
        )
