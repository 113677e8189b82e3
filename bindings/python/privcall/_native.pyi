from typing import NewType

KeyHandle = NewType("KeyHandle", object)
SecretHandle = NewType("SecretHandle", object)

SIGN: int
SIGN_WITH_ALL: int
ENCRYPT: int
DECRYPT: int
DERIVE: int
HMAC: int
FERNET: int
AES_GCM: int
SALT_PREFIX: int
SALT_MAC: int
PKCS1: int
OAEP: int
PSS: int
SALT_AS_DIGEST: int
SALT_MAX: int

def load_key(
    source: bytes, is_variable: bool, password: bytes | None, /
) -> tuple[KeyHandle, bytes]:
    """Gives the key, and its public half in DER."""

def load_secret(source: bytes, is_variable: bool, kind: int, /) -> SecretHandle: ...
def use_key(
    key: KeyHandle,
    action: int,
    data: bytes | bytearray | memoryview,
    /,
    hash: int = 0,
    padding: int = 0,
    mask_hash: int = 0,
    salt_length: int = 0,
    label: bytes = b"",
    deterministic: bool = False,
) -> bytes:
    """The optional arguments are the fields of struct privcall_scheme."""

def use_secret(
    secret: SecretHandle,
    action: int,
    data: bytes | bytearray | memoryview,
    label: bytes | bytearray | memoryview,
    not_authentic: type[Exception] = ValueError,
    hash: int = 0,
    variant: int = 0,
    /,
) -> bytes:
    """As pc_secret_use(). It raises `not_authentic` for what does not decrypt."""

def wipe_item(items: dict[str, str] | dict[bytes, bytes], name: str | bytes, /) -> None:
    """Removes the item if it is there, and overwrites its value if nothing else refers to that."""
