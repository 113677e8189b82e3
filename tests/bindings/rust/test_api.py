"""Runs the tests in api/, and those in the crate's own documentation."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from support.key_service import KeyService
from support.keys import Keys
from support.programs import run

pytestmark = pytest.mark.long

NAMES = [
    f"{file.stem}::{name}"
    for file in sorted(Path(__file__).parent.glob("api/*.rs"))
    for name in re.findall(r"^#\[test\]\nfn (\w+)", file.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def files(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for kind in ("RSA-2048", "P-256", "P-384", "ED25519", "ED448"):
        Keys(build, folder).identity(kind)
    encrypt = ["-aes256", "-passout", "pass:sesame", "-out", "encrypted.key"]
    run(["openssl", "pkey", "-in", "P-256.key", *encrypt], cwd=folder)
    with tempfile.TemporaryDirectory() as short:
        KeyService(build / "bin/privcall", Path(short)).link(folder / "P-256.key")

    rsa = serialization.load_pem_public_key((folder / "RSA-2048.pub").read_bytes())
    for name, scheme in {
        "oaep-sha1": padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None),
        "oaep-sha256": padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), b"label"),
        "pkcs1v15": padding.PKCS1v15(),
    }.items():
        (folder / name).write_bytes(rsa.encrypt(b"a message", scheme))
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_api(programs, files, tmp_path, name):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    env = {"SITE_KEY": (files / "P-256.key").read_text(), "PRIVCALL_TIMEOUT_MS": "120000"}
    command = [programs["api"], "--test-threads=1", "--exact", name]
    assert " 1 passed;" in run(command, cwd=tmp_path, env=env, timeout=600).stdout


def test_the_examples_in_rustdoc_compile(cargo):
    assert " 2 passed;" in cargo("test", "--all-features", "--doc").stdout


@pytest.mark.thorough
@pytest.mark.parametrize("feature", ["", "ecdsa", "ed25519", "rsa", "rustls"])
def test_each_feature_is_clean_and_documented_by_itself(cargo, feature):
    cargo("clippy", "--quiet", "--features", feature, "--", "-D", "warnings")
    assert cargo("doc", "--quiet", "--no-deps", "--features", feature).stderr == ""
