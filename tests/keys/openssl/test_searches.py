"""The searches of memory, on keys that few versions of OpenSSL can serve TLS with."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from support import openssl as versions
from support.programs import run
from tools.status.checking import keys_in, status

NEW = [pytest.mark.long, pytest.mark.conda]
KINDS = [
    "SM2",
    pytest.param("SLH-DSA-SHA2-128f", marks=NEW),
    pytest.param("SLH-DSA-SHAKE-256f", marks=[*NEW, pytest.mark.thorough]),
]
pytestmark = [pytest.mark.slow, pytest.mark.tracer, pytest.mark.parametrize("kind", KINDS)]


@pytest.fixture
def able(request, kind):
    return request.getfixturevalue("keys" if kind == "SM2" else "new_keys")


@pytest.fixture
def signing(build, able, kind):
    openssl = versions.find(versions.SYSTEM_VERSION if kind == "SM2" else "3.5", build)
    program = able.folder / "signer"
    run(["cc", "-o", program, Path(__file__).with_name("signer.c"), *openssl.flags])

    @contextlib.contextmanager
    def start(*files):
        command = [able.privcall, "run", "--", program, *files]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline() == b"ready\n"
                yield process.pid
            finally:
                process.kill()

    return start


def test_the_audit_finds_a_plain_key_and_no_linked_one(able, signing, kind):
    me = able.identity(kind)
    for key, expected in (me.key, "found"), (me.link, "clean"):
        with signing(key, me.certificate) as pid:
            audit = [able.privcall, "audit", "--pid", str(pid), "--key", me.key, "--json"]
            assert json.loads(run(audit, check=False).stdout)["result"] == expected


def test_status_passes_a_link_and_finds_a_plain_key_beside_one(build, able, signing, kind):
    me, der = able.identity(kind), able.folder / "key.der"
    with signing(me.link, me.certificate) as pid:
        report = status(able.privcall, pid)
    assert report["result"] == "protected" and kind in json.dumps(report)
    # The provider would notice a key in PEM. The system's libcrypto may not know this kind.
    run([able.program, "pkey", "-in", me.key, "-outform", "DER", "-out", der])
    with signing(der, me.certificate, able.link(able.key("P-256"))) as pid:
        report = status(build / "bin/privcall", pid)
    assert report["result"] == "unprotected"
    assert "localhost" in {name for _, name in keys_in(report["keys_in_memory"])}
