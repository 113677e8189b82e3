"""SM2 keys, with the `openssl` command of each version and the plain key as the judge."""

import os
import tempfile
from pathlib import Path

import pytest

from support import openssl as versions
from support.key_service import KeyService
from support.keys import Keys
from support.programs import run
from support.tls_server import server

pytestmark = pytest.mark.slow

LIMIT = 49_856


@pytest.fixture
def keys(build, openssl, tmp_path):
    return Keys(build, tmp_path, openssl.program)


@pytest.fixture(params=["file", pytest.param("service", marks=pytest.mark.long)])
def link(request, keys):
    if request.param == "file":
        yield keys.link(keys.key("SM2"))
        return
    with tempfile.TemporaryDirectory() as short, KeyService(keys.privcall, Path(short)) as service:
        yield service.link(keys.key("SM2"))


def plain(keys, *arguments, check=True):
    return run([keys.program, *arguments], cwd=keys.folder, check=check)


def test_a_signature_holds_for_the_signers_name_alone(keys, link):
    (keys.folder / "message").write_bytes(os.urandom(100_000))
    names = [[], ["-sigopt", "distid:alice@example.org"]]
    for name in names:
        keys.openssl("dgst", "-sm3", "-sign", link, *name, "-out", "signature", "message")
        for other in names:
            verify = ["dgst", "-sm3", "-prverify", "SM2.key", "-signature", "signature", *other]
            assert plain(keys, *verify, "message", check=False).returncode == (other != name)


def test_decryption_gives_a_message_up_to_the_limit(keys, link):
    for size in 1, LIMIT, LIMIT + 1:
        (keys.folder / "message").write_bytes(message := os.urandom(size))
        plain(keys, "pkeyutl", "-encrypt", "-inkey", "SM2.key", "-in", "message", "-out", "sent")
        decrypt = ["pkeyutl", "-decrypt", "-inkey", link, "-in", "sent", "-out", "got"]
        result = keys.openssl(*decrypt, check=size <= LIMIT)
        assert ((keys.folder / "got").read_bytes() == message) == (size <= LIMIT)
    assert "over 49,856 bytes" in result.stderr


@pytest.mark.thorough
@pytest.mark.parametrize("name", [[], ["distid:1234567812345678"], ["hexdistid:00ff"]])
def test_pkeyutl_req_and_x509_sign(keys, link, name):
    def given(option):
        return [word for each in name for word in (option, each)]

    (keys.folder / "message").write_bytes(os.urandom(32))
    for how in [], ["-rawin", "-digest", "sm3", *given("-pkeyopt")]:
        keys.openssl("pkeyutl", "-sign", "-inkey", link, "-in", "message", *how, "-out", "made")
        verify = ["pkeyutl", "-verify", "-inkey", "SM2.key", "-in", "message", "-sigfile", "made"]
        assert "Verified Successfully" in plain(keys, *verify, *how).stdout
    signing, checking = given("-sigopt"), given("-vfyopt")
    keys.openssl("req", "-new", "-key", link, "-subj", "/CN=leaf", *signing, "-out", "csr")
    assert "failure" not in plain(keys, "req", "-in", "csr", "-verify", *checking).stderr
    keys.openssl("req", "-x509", "-key", link, "-subj", "/CN=root", *signing, "-out", "root")
    issue = ["x509", "-req", "-in", "csr", "-CA", "root", "-CAkey", link, "-out", "leaf"]
    keys.openssl(*issue, *signing, *checking)
    assert plain(keys, "verify", "-CAfile", "root", *checking, "leaf").stdout == "leaf: OK\n"


@pytest.mark.thorough
@pytest.mark.parametrize(
    "encoding", [["-conv_form", "compressed"], ["-param_enc", "explicit"], ["-no_public"]]
)
def test_a_key_in_another_encoding_keeps_it_and_signs(keys, encoding):
    plain(keys, "ec", "-in", keys.key("SM2"), *encoding, "-out", "key")
    link = keys.link(keys.folder / "key")
    public = plain(keys, "pkey", "-in", "key", "-pubout").stdout
    assert keys.openssl("pkey", "-in", link, "-pubout").stdout == public
    keys.openssl("dgst", "-sm3", "-sign", link, "-out", "signature", link)
    plain(keys, "dgst", "-sm3", "-prverify", "key", "-signature", "signature", link)


@pytest.mark.conda
@pytest.mark.parametrize("openssl", ["4.0"], indirect=True)
def test_it_serves_tls_13_on_openssl_4(keys, link):
    certificate = keys.identity("SM2").certificate
    with server(keys, certificate, link, "-sigalgs", "sm2sig_sm3") as (_, port):
        client = [keys.program, "s_client", "-connect", f"127.0.0.1:{port}", "-ign_eof"]
        client += ["-CAfile", certificate, "-verify_return_error", "-sigalgs", "sm2sig_sm3"]
        assert "200 ok" in run(client, stdin="GET / HTTP/1.0\r\n\r\n").stdout


@pytest.mark.parametrize("openssl", [versions.SYSTEM_VERSION], indirect=True)
def test_key_generate_makes_such_a_key(keys):
    run([keys.privcall, "key", "generate", keys.folder / "key", "--type", "sm2"])
    assert "ASN1 OID: SM2" in plain(keys, "pkey", "-in", "key", "-check", "-text").stdout
