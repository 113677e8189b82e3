"""The key search takes the same passphrases as `privcall key link`."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.programs import run

LONGEST = b"x" * 1023


@pytest.mark.slow
def test_a_passphrase_past_the_limit_is_refused_and_not_cut(build, tmp_path):
    key, passphrase = tmp_path / "key", tmp_path / "passphrase"
    key.write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(LONGEST),
        )
    )
    pid_limit = 1 << 22
    command = [build / "bin/privcall", "audit", "--pid", str(pid_limit), "--key", key]

    def error_with(text):
        passphrase.write_bytes(text + b"\n")
        outcome = run([*command, "--passphrase-file", passphrase], check=False)
        assert outcome.returncode == 2
        return outcome.stdout + outcome.stderr

    assert "longer than the limit of 1023 bytes" in error_with(LONGEST + b"y")
    # With the right one it gets as far as the process, which cannot exist.
    assert str(pid_limit) in error_with(LONGEST)
