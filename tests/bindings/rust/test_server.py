"""The example server: its handshakes, its memory beside its twin's, links, and rotation."""

import base64
import contextlib
import hmac
import http.client
import os
import secrets
import ssl
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from support.key_service import KeyService
from support.memory_search import forms_of, forms_of_private_key, search
from support.programs import run

pytestmark = pytest.mark.long

MESSAGE = b"a message"
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


class Site:
    """A server's keys. `paths` are what it is given: the files, until they are linked."""

    def __init__(self, keys, kind="P-256"):
        self.identity = keys.identity(kind)
        self.fernet_file, self.aes_file = keys.folder / "fernet.key", keys.folder / "aes.key"
        self.paths = [self.identity.key, self.fernet_file, self.aes_file]
        self.mac_key = secrets.token_urlsafe(32)
        self.fernet_keys, self.aes_keys = [], []
        self.rotate(keep=0)
        self.context = ssl.create_default_context(cafile=self.identity.certificate)
        self.context.check_hostname = False

    def rotate(self, keep):
        self.fernet_keys = [Fernet.generate_key(), *self.fernet_keys[:keep]]
        self.aes_keys = [secrets.token_bytes(32), *self.aes_keys[:keep]]
        aes_lines = [key.hex().encode() for key in self.aes_keys]
        for file, lines in ((self.fernet_file, self.fernet_keys), (self.aes_file, aes_lines)):
            partial = file.with_suffix(".new")
            partial.touch(0o600)
            partial.write_bytes(b"\n".join(lines) + b"\n")
            partial.rename(file)

    def command(self, program):
        return [program, "127.0.0.1:0", self.identity.certificate, *self.paths]

    @contextlib.contextmanager
    def serving(self, program, stderr=None):
        env = {**os.environ, "MAC_KEY": self.mac_key, "PRIVCALL_TIMEOUT_MS": "120000"}
        command = self.command(program)
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=stderr) as process:
            try:
                line = process.stdout.readline()
                assert line.startswith(b"listening at")
                self.port = int(line.rpartition(b":")[2])
                yield process
            finally:
                process.kill()

    def post(self, path, body, status=200):
        client = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.context)
        with contextlib.closing(client):
            client.request("POST", path, body)
            response = client.getresponse()
            answer = response.read()
        assert response.status == status, answer
        return answer

    def use_each_key(self):
        """Checks that the server has the newest keys. Gives what it encrypted, by path."""
        assert self.post("/mac", MESSAGE) == hmac.digest(self.mac_key.encode(), MESSAGE, "sha256")
        fernet, aes, nonce = Fernet(self.fernet_keys[0]), AESGCM(self.aes_keys[0]), os.urandom(12)
        token = self.post("/fernet/encrypt", MESSAGE)
        assert fernet.decrypt(token) == MESSAGE
        assert self.post("/fernet/decrypt", fernet.encrypt(MESSAGE)) == MESSAGE
        sealed = self.post("/aes-gcm/encrypt", MESSAGE)
        assert aes.decrypt(sealed[:12], sealed[12:], None) == MESSAGE
        assert self.post("/aes-gcm/decrypt", nonce + aes.encrypt(nonce, MESSAGE, None)) == MESSAGE
        return {"/fernet/decrypt": token, "/aes-gcm/decrypt": sealed}

    def forms(self):
        """Each form of each secret, under the secret's name."""
        fernet_key = base64.urlsafe_b64decode(self.fernet_keys[0])
        key = load_pem_private_key(self.identity.key.read_bytes(), None)
        # ring keeps only this form, so the twin has the others only in freed memory.
        montgomery = (key.private_numbers().private_value << 256) % P256_ORDER
        in_ring = {"TLS in Montgomery form": montgomery.to_bytes(32, "little")}
        return {
            "TLS": forms_of_private_key("TLS", self.identity.key) | in_ring,
            "HMAC": forms_of("HMAC", self.mac_key.encode()),
            "Fernet": forms_of("Fernet", fernet_key),
            "AES": forms_of("AES", self.aes_keys[0]),
        }

    def secrets_in(self, process):
        """Searches while two clients keep the server busy."""
        groups, done = self.forms(), threading.Event()
        forms = {name: form for group in groups.values() for name, form in group.items()}

        def keep_busy():
            while not done.is_set():
                self.use_each_key()

        self.use_each_key()
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(keep_busy) for _ in range(2)]
            try:
                found = search(process.pid, forms)
            finally:
                done.set()
        for client in clients:
            client.result()
        return {secret for secret, group in groups.items() if found & group.keys()}


@pytest.fixture(params=["files", "file links", "service links"])
def site(request, keys):
    site = Site(keys)
    with contextlib.ExitStack() as stack:
        if request.param == "file links":
            site.paths = list(map(keys.link, site.paths))
        elif request.param == "service links":
            short = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            service = stack.enter_context(KeyService(keys.privcall, short))
            site.paths = list(map(service.link, site.paths))
        yield site


@pytest.mark.tracer
def test_the_twins_memory_has_every_secret(programs, keys):
    site = Site(keys)
    with site.serving(programs["twin"]) as twin:
        assert site.secrets_in(twin) == {"TLS", "HMAC", "Fernet", "AES"}


@pytest.mark.tracer
def test_the_servers_memory_has_none_even_after_a_rotation(programs, site):
    with site.serving(programs["server"]) as server:
        assert site.secrets_in(server) == set()
        site.rotate(keep=1)
        assert site.secrets_in(server) == set()


def test_old_data_opens_after_a_rotation_until_its_key_is_dropped(programs, site):
    with site.serving(programs["server"]):
        old = site.use_each_key()
        site.rotate(keep=1)
        site.use_each_key()
        assert [site.post(path, data) for path, data in old.items()] == [MESSAGE, MESSAGE]
        site.rotate(keep=1)
        for path, data in old.items():
            site.post(path, data, status=400)


@pytest.mark.parametrize(
    ("kind", "schemes"),
    [
        ("P-256", ["ecdsa_secp256r1_sha256"]),
        ("P-384", ["ecdsa_secp384r1_sha384"]),
        ("P-521", ["ecdsa_secp521r1_sha512"]),
        ("ED25519", ["ed25519"]),
        (
            "RSA-2048",
            [f"rsa_{pad}_sha{n}" for pad in ("pss_rsae", "pkcs1") for n in (256, 384, 512)],
        ),
    ],
)
def test_openssl_verifies_each_scheme_in_tls_1_2_and_1_3(programs, keys, kind, schemes):
    site = Site(keys, kind)
    with site.serving(programs["server"]):
        client = ["openssl", "s_client", "-brief", "-connect", f"127.0.0.1:{site.port}"]
        client += ["-verify_return_error", "-CAfile", site.identity.certificate]
        for scheme in schemes:
            for minor in (2,) if "pkcs1" in scheme else (2, 3):
                report = run([*client, f"-tls1_{minor}", "-sigalgs", scheme]).stderr
                assert f"TLSv1.{minor}\n" in report and "Verification: OK" in report
        assert run([*client, "-sigalgs", "ed448"], check=False).returncode != 0


def test_a_handshake_fails_with_the_cause_once_the_link_is_revoked(programs, keys):
    site = Site(keys)
    with tempfile.TemporaryDirectory() as short, KeyService(keys.privcall, Path(short)) as service:
        site.paths[0] = service.link(site.identity.key)
        with site.serving(programs["server"], stderr=subprocess.PIPE) as server:
            site.use_each_key()
            service.key("revoke", site.paths[0])
            with pytest.raises((ssl.SSLError, ConnectionError)):
                site.use_each_key()
            assert any(b"it was revoked" in line for line in server.stderr)


@pytest.mark.parametrize("backend", ["pkey", "ring"])
def test_another_back_end_is_refused_and_not_replaced(programs, keys, backend):
    site = Site(keys)
    env = {"MAC_KEY": site.mac_key, "PRIVCALL_BACKEND": backend}
    outcome = run(site.command(programs["server"]), env=env, check=False)
    assert (outcome.returncode, outcome.stdout) == (1, "")
    assert f"{backend}: the copy of privcall in this program has only" in outcome.stderr
