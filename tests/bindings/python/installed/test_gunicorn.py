"""The example application under gunicorn --preload, and a twin of it with the usual libraries."""

import base64
import contextlib
import hmac
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from keys.servers.processes import Process, wait_for
from support.memory_search import family_of, forms_of, forms_of_private_key, search
from support.programs import SOURCE

pytestmark = pytest.mark.long

SECRETS = ["cookies", "fields", "backups"]
NAMES = [*SECRETS, "site"]
WORKERS = 2
EXAMPLE = (SOURCE / "examples/python/web/notes.py").read_text()
FROM_LINKS = EXAMPLE.replace('.key"', '.link"')
FROM_VARIABLES = (
    EXAMPLE.replace('.key"', '"').replace("from_file", "from_env").replace("key(", "key_from_env(")
)
PLAIN_KEYS = """
import base64, os, pathlib, types
import flask, jwt
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.serialization import load_pem_private_key

def read(name):
    return pathlib.Path(name).read_bytes().strip()

def seal(data):
    nonce = os.urandom(12)
    return nonce + cipher.encrypt(nonce, data, None)

app = flask.Flask(__name__)
app.secret_key = read("cookies.key")
fields = Fernet(read("fields.key"))
cipher = AESGCM(base64.urlsafe_b64decode(read("backups.key")))
backups = types.SimpleNamespace(encrypt=seal)
signing_key = load_pem_private_key(read("site.key"), None)
"""
TWIN = PLAIN_KEYS + EXAMPLE[EXAMPLE.index("@app") :]


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


class Server:
    def __init__(self, pid, port, site):
        self.pid, self.port, self.site = pid, port, site

    def key(self, name):
        """The newest."""
        return (self.site / f"{name}.key").read_text().split()[0]

    def derived_key(self):
        return hmac.digest(self.key("cookies").encode(), b"cookie-session", "sha1")

    def ask(self, method, path, body=None, cookie=""):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 300)) as link:
            link.request(method, path, body, {"Cookie": f"session={cookie}"})
            response = link.getresponse()
            assert response.status == 200
            return response.read(), response.getheader("Set-Cookie")

    def visit(self):
        """Checks that each answer was made with the newest key, and gives the session's cookie."""
        receipt, header = self.ask("PUT", "/note", b"a note")
        cookie = re.match("session=([^;]+)", header)[1]
        public = load_pem_private_key((self.site / "site.key").read_bytes(), None).public_key()
        assert jwt.decode(receipt, public, ["ES256"]) == {"length": 6}
        value, _, signature = cookie.rpartition(".")
        assert decode(signature) == hmac.digest(self.derived_key(), value.encode(), "sha1")
        session = decode(value.split(".")[-2])
        session = json.loads(zlib.decompress(session) if value.startswith(".") else session)
        assert Fernet(self.key("fields")).decrypt(session["note"]) == b"a note"
        backup, _ = self.ask("GET", "/backup", cookie=cookie)
        cipher = AESGCM(decode(self.key("backups")))
        assert cipher.decrypt(backup[:12], backup[12:], None) == b"a note"
        return cookie

    def workers(self):
        return [Process(0, pid, "worker", self.pid) for pid in family_of(self.pid)[1:]]

    def each_worker(self):
        """Stops the others meanwhile, so that each in turn takes the requests."""
        for worker in (workers := self.workers()):
            others = set(workers) - {worker}
            for other in others:
                other.stall()
            yield worker
            for other in others:
                other.resume()

    def secrets_in_memory(self):
        """Searches the master and the workers while requests go on."""
        forms = forms_of_private_key("site", self.site / "site.key")
        forms |= forms_of("cookies as derived", self.derived_key())
        for name in SECRETS:
            forms |= forms_of(f"{name} as text", self.key(name).encode())
            forms |= forms_of(name, decode(self.key(name)))
        for _ in self.each_worker():
            self.visit()
        is_done = threading.Event()

        def keep_visiting():
            while not is_done.wait(0.02):
                self.visit()

        with ThreadPoolExecutor() as pool:
            traffic = pool.submit(keep_visiting)
            try:
                found = search(self.pid, forms)
            finally:
                is_done.set()
            traffic.result()
        return {name.split()[0] for name in found}


@pytest.fixture
def serve(python, site):
    @contextlib.contextmanager
    def start(source, *options, **variables):
        (site / "notes.py").write_text(source)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [python("newest"), "-m", "gunicorn", "--preload", "--no-control-socket"]
            command += [f"--workers={WORKERS}", "--timeout=0", f"--bind=fd://{listener.fileno()}"]
            process = subprocess.Popen(
                [*command, *options, "notes:app"],
                cwd=site,
                env={**os.environ, **variables},
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
            server = Server(process.pid, listener.getsockname()[1], site)
        try:
            # Until the application has loaded, a child may be a vault that is starting.
            server.visit()
            wait_for(lambda: len(server.workers()) == WORKERS, "the workers")
            yield server
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return start


@pytest.mark.tracer
def test_each_secret_is_in_the_twins_memory(serve):
    with serve(TWIN) as server:
        assert server.secrets_in_memory() == set(NAMES)


@pytest.mark.tracer
def test_no_secret_is_in_memory_and_each_worker_follows_a_rotation(serve, site, name_for):
    for name in NAMES:
        (site / f"{name}.link").symlink_to(name_for(site / f"{name}.key"))
    with serve(FROM_LINKS) as server:
        assert server.secrets_in_memory() == set()
        from_before, workers = server.visit(), server.workers()

        for file in (site / f"{name}.key" for name in SECRETS):
            file.write_bytes(Fernet.generate_key() + b"\n" + file.read_bytes())

        for _ in server.each_worker():
            server.visit()
            assert server.ask("GET", "/note", cookie=from_before)[0] == b"a note"
        assert server.workers() == workers
        assert server.secrets_in_memory() == set()


@pytest.mark.tracer
@pytest.mark.parametrize("wipes", [True, False], ids=["wiped", "control"])
def test_a_variable_leaves_no_copy_since_pythons_own_are_wiped(serve, site, wipes):
    variables = {name: (site / f"{name}.key").read_text() for name in NAMES}
    control = "import privcall._environment as module\nmodule.wipe = lambda name: None\n"
    with serve(("" if wipes else control) + FROM_VARIABLES, **variables) as server:
        assert server.secrets_in_memory() == (set() if wipes else set(NAMES))


def test_workers_with_threads_serve_many_visitors_at_once(serve):
    with serve(EXAMPLE, "--threads=4") as server, ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: server.visit(), range(100)))) == 100
