"""Private keys and secrets in a vault that the rest of the process cannot read."""

from privcall._keys import load_private_key, load_private_key_from_env
from privcall._secrets import AESGCM, Fernet, Secret

__all__ = ["AESGCM", "Fernet", "Secret", "load_private_key", "load_private_key_from_env"]
