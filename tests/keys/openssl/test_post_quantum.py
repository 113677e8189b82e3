"""Post-quantum keys, in a vault that was built with OpenSSL 3.5 and in one that was not."""

import json
import os
import tempfile
from pathlib import Path

import pytest

from support import openssl as versions
from support.key_links import link_text
from support.key_service import KeyService
from support.keys import ML_DSA, ML_KEM, SLH_DSA
from support.programs import run
from support.tls_server import server

pytestmark = [pytest.mark.slow, pytest.mark.conda]

# As RFC 9881 has them, and as earlier programs wrote them.
FORMS = ["seed-priv", "seed-only", "priv-only", "bare-seed", "bare-priv", "oqskeypair"]


def options(*settings):
    return [word for setting in settings for word in ("-pkeyopt", setting)]


def plain(keys, *arguments):
    return run([keys.program, *arguments], cwd=keys.folder).stdout


def read(keys, name):
    return (keys.folder / name).read_bytes()


def assert_serves(keys, kind, certificate, link):
    with server(keys, certificate, link) as (_, port):
        client = [keys.program, "s_client", "-connect", f"127.0.0.1:{port}", "-ign_eof"]
        client += ["-CAfile", certificate, "-verify_return_error"]
        # The second shows that using the key has not changed how the server makes its own.
        for group in "X25519", "X25519MLKEM768":
            output = run([*client, "-groups", group], stdin="GET / HTTP/1.0\r\n\r\n").stdout
            assert "New, TLSv1.3" in output and "200 ok" in output
            assert f"Peer signature type: mldsa{kind[-2:]}" in output


@pytest.mark.long
@pytest.mark.parametrize("kind", ML_DSA)
def test_ml_dsa_serves_tls_13(new_keys, kind):
    me = new_keys.identity(kind)
    assert_serves(new_keys, kind, me.certificate, me.link)


@pytest.mark.long
def test_the_largest_key_does_so_through_the_service(new_keys):
    me = new_keys.identity("ML-DSA-87")
    with (
        tempfile.TemporaryDirectory() as short,
        KeyService(new_keys.privcall, Path(short)) as service,
    ):
        assert_serves(new_keys, "ML-DSA-87", me.certificate, service.link(me.key))


@pytest.mark.long
@pytest.mark.parametrize("kind", ["ML-DSA-87", "SLH-DSA-SHA2-128f"])
def test_a_link_signs_as_the_plain_key_does(new_keys, kind):
    me = new_keys.identity(kind)
    (new_keys.folder / "message").write_bytes(os.urandom(100_000))
    for is_deterministic in 0, 1:
        common = ["-in", "message", *options("context-string:here")]
        sign = ["pkeyutl", "-sign", *common, *options(f"deterministic:{is_deterministic}")]
        new_keys.openssl(*sign, "-inkey", me.link, "-out", "ours")
        plain(new_keys, *sign, "-inkey", me.key, "-out", "theirs")
        plain(new_keys, "pkeyutl", "-verify", *common, "-inkey", me.key, "-sigfile", "ours")
        assert (read(new_keys, "ours") == read(new_keys, "theirs")) == is_deterministic


@pytest.mark.long
@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(each, marks=[] if each == "SLH-DSA-SHA2-256f" else pytest.mark.thorough)
        for each in SLH_DSA
    ],
)
def test_a_new_slh_dsa_key_signs_a_certificate_through_the_service(new_keys, kind):
    key = new_keys.folder / "key"
    run([new_keys.privcall, "key", "generate", key, "--type", kind])
    with (
        tempfile.TemporaryDirectory() as short,
        KeyService(new_keys.privcall, Path(short)) as service,
    ):
        link = service.link(key)
        new_keys.openssl("req", "-x509", "-key", link, "-subj", "/CN=root", "-out", "root")
    plain(new_keys, "verify", "-check_ss_sig", "-CAfile", "root", "root")
    public = plain(new_keys, "pkey", "-in", key, "-pubout")
    assert plain(new_keys, "x509", "-in", "root", "-pubkey", "-noout") == public
    assert f"Signature Algorithm: {kind}" in plain(new_keys, "x509", "-in", "root", "-text")


@pytest.mark.long
@pytest.mark.parametrize("is_served", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_the_slowest_signature_may_outlast_the_usual_time_out(new_keys, is_served):
    key, link = new_keys.key("SLH-DSA-SHAKE-192s"), new_keys.folder / "link"
    link.write_bytes(link_text(key))
    hurried = ["env", "PRIVCALL_TIMEOUT_MS=2000"]
    with (
        tempfile.TemporaryDirectory() as short,
        KeyService(new_keys.privcall, Path(short), hurried) as service,
    ):
        sign = [new_keys.program, "pkeyutl", "-sign", "-in", link, "-out", "signature", "-inkey"]
        sign.append(service.link(key) if is_served else link)
        run([*hurried, new_keys.privcall, "run", "--", *sign], cwd=new_keys.folder)
    plain(new_keys, "pkeyutl", "-verify", "-in", link, "-inkey", key, "-sigfile", "signature")


@pytest.mark.long
@pytest.mark.parametrize("kind", ML_KEM)
def test_ml_kem_gives_the_senders_secret(new_keys, kind):
    key = new_keys.key(kind)
    plain(new_keys, "pkeyutl", "-encap", "-inkey", key, "-out", "sent", "-secret", "theirs")
    decapsulate = ["pkeyutl", "-decap", "-inkey", new_keys.link(key), "-in", "sent"]
    new_keys.openssl(*decapsulate, "-secret", "ours")
    assert read(new_keys, "ours") == read(new_keys, "theirs") != b""


@pytest.mark.long
@pytest.mark.parametrize("kind", ["ML-DSA-87", "ML-KEM-1024"])
def test_the_seed_and_the_expanded_forms_give_the_same_key(new_keys, kind):
    key, sizes = new_keys.key(kind), set()
    public = plain(new_keys, "pkey", "-in", key, "-pubout")
    for form in FORMS:
        choice = f"{kind[:6].lower()}.output_formats={form}"
        plain(new_keys, "pkey", "-in", key, "-provparam", choice, "-outform", "DER", "-out", form)
        sizes.add(len(read(new_keys, form)))
        link = new_keys.link(new_keys.folder / form)  # which tries the key
        assert new_keys.openssl("pkey", "-in", link, "-pubout").stdout == public
    assert len(sizes) == len(FORMS)


@pytest.mark.long
@pytest.mark.parametrize("kind", [*ML_DSA, *ML_KEM])
def test_key_generate_makes_such_a_key(new_keys, kind):
    key = new_keys.folder / "key"
    run([new_keys.privcall, "key", "generate", key, "--type", kind])
    assert f"{kind} Private-Key" in plain(new_keys, "pkey", "-in", key, "-check", "-text")


def test_key_generate_names_an_older_vault_as_the_cause(keys):
    key = keys.folder / "key"
    result = run([keys.privcall, "key", "generate", key, "--type", "ml-dsa-65"], check=False)
    is_old_vault = versions.SYSTEM_VERSION == "3.0"
    assert ("build privcall with OpenSSL 3.5" in result.stderr) == is_old_vault != key.exists()


@pytest.mark.long
def test_a_damaged_key_is_not_taken_for_an_unknown_one(new_keys):
    plain(new_keys, "pkey", "-in", new_keys.key("ML-DSA-44"), "-outform", "DER", "-out", "bad")
    der = read(new_keys, "bad")
    (new_keys.folder / "bad").write_bytes(der[:-1] + bytes([der[-1] ^ 1]))
    link = [new_keys.privcall, "key", "link", "bad", "-o", "out"]
    assert "is damaged" in run(link, check=False, cwd=new_keys.folder).stderr


@pytest.mark.long
@pytest.mark.tracer
@pytest.mark.parametrize("form", ["seed-only", "priv-only"])
def test_the_audit_finds_a_plain_key_and_no_linked_one(new_keys, form):
    me, key = new_keys.identity("ML-DSA-87"), new_keys.folder / form
    choice = f"ml-dsa.output_formats={form}"
    plain(new_keys, "pkey", "-in", me.key, "-provparam", choice, "-out", key)
    for served, expected in (key, "found"), (new_keys.link(key), "clean"):
        with server(new_keys, me.certificate, served) as (process, _):
            audit = [new_keys.privcall, "audit", "--pid", str(process.pid), "--key", key, "--json"]
            assert json.loads(run(audit, check=False).stdout)["result"] == expected


def test_an_older_openssl_is_offered_no_such_keys(build, keys):
    for version, is_offered in ("3.0", False), ("3.5", True):
        command = [keys.privcall, "run", "--", versions.find(version, build).program]
        managers = run([*command, "list", "-key-managers"]).stdout.splitlines()
        ours = [line for line in managers if line.endswith("@ privcall")]
        assert any("ED25519" in line for line in ours)
        for family in "ML-", "SLH-":
            assert any(family in line for line in ours) == is_offered


@pytest.mark.parametrize("kind", ["ML-DSA-65", "SLH-DSA-SHAKE-256f", "ML-KEM-768"])
def test_an_older_vault_or_program_names_the_cause(build, keys, kind):
    key, link = keys.folder / "key", keys.folder / "link"
    run([versions.find("3.5", build).program, "genpkey", "-algorithm", kind, "-out", key])
    link.write_bytes(link_text(key))
    program = versions.find("3.0", build).program
    result = run([keys.privcall, "run", "--", program, "pkey", "-in", link], check=False)
    is_old_vault = versions.SYSTEM_VERSION == "3.0"
    cause = "build privcall with OpenSSL 3.5" if is_old_vault else "the program's OpenSSL lacks"
    assert cause in result.stderr and f"is {kind}" in result.stderr
