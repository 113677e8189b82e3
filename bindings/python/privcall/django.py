"""Django's SECRET_KEY, in the vault.

Django has no hook for this, but all that it signs goes through salted_hmac(). So this replaces that
function, and the two others that look inside a key. Any other reader of the key gets an error.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import django
from cryptography.hazmat.primitives.hashes import SHA256, SHA384, SHA512
from django.conf import settings
from django.core import signing
from django.core.checks.security import base as checks
from django.core.exceptions import ImproperlyConfigured
from django.utils import crypto
from django.utils.encoding import force_bytes

from privcall import Secret, _native

__all__ = ["install"]

if django.VERSION < (4, 2):
    raise ImportError("privcall.django needs Django 4.2 or later")

_HASHES = {each.name: each for each in (SHA256(), SHA384(), SHA512())}
_plain_salted_hmac: Any = crypto.salted_hmac
_plain_cookie_signer_key = vars(signing)["_cookie_signer_key"]
_plain_check_secret_key = vars(checks)["_check_secret_key"]


@dataclass(frozen=True)
class _Key:
    """Stands for one of the secret's keys. It has no text, so that none can be used as a key."""

    secret: Secret
    index: int = 0
    prefix: bytes = b""

    def __str__(self, *args: object) -> NoReturn:
        raise ImproperlyConfigured(
            "SECRET_KEY is in privcall's vault, and only Django's signing functions can use it; "
            "give this code a key of its own"
        )

    __bytes__ = encode = __str__

    def mac(self, salt: bytes, value: bytes, algorithm: str) -> bytes:
        if algorithm not in _HASHES:
            raise crypto.InvalidAlgorithm(
                f"privcall's SECRET_KEY takes sha256, sha384 or sha512, but not {algorithm}"
            )
        arguments = value, _HASHES[algorithm], _native.SALT_PREFIX, salt + self.prefix
        if self.index == 0:
            return self.secret._use(_native.SIGN, *arguments)
        return self.secret._macs(*arguments)[: self.index + 1][-1]


class _Fallbacks(list[Any]):
    """The older keys that the secret has at the moment, and then any that were appended."""

    def __init__(self, secret: Secret, others: Iterable[Any] = ()) -> None:
        super().__init__(others)
        self._secret = secret

    def __iter__(self) -> Iterator[Any]:
        # One more than it has, since a rotation may move them down while Django tries each.
        for index in range(len(self._secret._macs(b"", SHA256()))):
            yield _Key(self._secret, index + 1)
        yield from super().__iter__()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __add__(self, more: list[Any]) -> list[Any]:
        return _Fallbacks(self._secret, [*super().__iter__(), *more])

    __radd__ = __add__


@dataclass(frozen=True)
class _Mac:
    value: bytes

    def digest(self) -> bytes:
        return self.value

    def hexdigest(self) -> str:
        return self.value.hex()


def _salted_hmac(key_salt: object, value: object, secret: object = None, **options: str) -> Any:
    key = settings.SECRET_KEY if secret is None else secret
    if not isinstance(key, _Key):
        return _plain_salted_hmac(key_salt, value, secret, **options)
    algorithm = options.get("algorithm", "sha1")
    return _Mac(key.mac(force_bytes(key_salt), force_bytes(value), algorithm))


def _cookie_signer_key(key: object) -> Any:
    if not isinstance(key, _Key):
        return _plain_cookie_signer_key(key)
    return replace(key, prefix=_plain_cookie_signer_key(b""))


def _check_secret_key(key: object) -> Any:
    return isinstance(key, _Key) or _plain_check_secret_key(key)


def install(secret: Secret) -> tuple[Any, list[Any]]:
    """Makes Django sign in the vault. Gives the values of SECRET_KEY and SECRET_KEY_FALLBACKS."""
    if not isinstance(secret, Secret):
        raise TypeError("the secret must be a privcall.Secret")
    # Django's modules import the function by its name.
    for name, module in sys.modules.copy().items():
        if name.startswith("django.") and vars(module).get("salted_hmac") is _plain_salted_hmac:
            vars(module)["salted_hmac"] = _salted_hmac
    vars(signing)["_cookie_signer_key"] = _cookie_signer_key
    vars(checks)["_check_secret_key"] = _check_secret_key
    return _Key(secret), _Fallbacks(secret)
