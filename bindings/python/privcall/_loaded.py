"""What private keys and secrets have in common."""

import os
from pathlib import Path
from typing import Self

from cryptography.exceptions import UnsupportedAlgorithm

Buffer = bytes | bytearray | memoryview
StrOrBytesPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# enum privcall_hash, by cryptography's names.
_HASHES = {
    "sha1": 64,
    "sha224": 675,
    "sha256": 672,
    "sha384": 673,
    "sha512": 674,
    "sha512-224": 1094,
    "sha512-256": 1095,
    "sha3-224": 1096,
    "sha3-256": 1097,
    "sha3-384": 1098,
    "sha3-512": 1099,
}


def hash_number(name: str) -> int:
    if name not in _HASHES:
        raise UnsupportedAlgorithm(f"the vault takes SHA-1, SHA-2 and SHA-3, but not {name}")
    return _HASHES[name]


def absolute(path: StrOrBytesPath) -> Path:
    """The process that unpickles a key may have another working directory."""
    return Path(os.fsdecode(path)).absolute()


class Loaded:
    """Something in the vault. A pickle of it has only its path."""

    # None if the path is not enough to load it again.
    _path: Path | None

    def _path_to_pickle(self) -> Path:
        if self._path is None:
            raise TypeError(
                "cannot pickle a key that came from the environment or with a password; "
                "load it in the other process, or let a forked process inherit it"
            )
        return self._path

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self
