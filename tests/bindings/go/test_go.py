"""The Go module, used as the manual says: outside the checkout, on an installed privcall."""

import base64
import contextlib
import functools
import hmac
import http.client
import os
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support import installation, memory_search
from support.key_service import KeyService
from support.programs import SOURCE, run

pytestmark = pytest.mark.long

HERE = Path(__file__).parent
MODULE = "privcall.invalid/privcall.git/bindings/go"
EXAMPLE = (SOURCE / "examples/go/https/main.go").read_text()
ONLY_LOCAL_GIT = '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
PATIENCE_MS = "120000"  # A loaded machine can leave a call waiting for long.
COLUMN = b"users.phone"
TLS_VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]

# Debian 12's is the oldest that we support, and its library comes compiled. CI has the newest first
# on its PATH.
DEBIAN, NEWEST = "/usr/bin/go", "go"
BOTH = [DEBIAN, pytest.param(NEWEST, marks=pytest.mark.thorough)]


class Project:
    """A user's module with our Go tests in it. It gets the module with the manual's commands."""

    def __init__(self, go, folder, env, repository):
        self.folder = folder / "project"
        self.env = env | {
            "PATH": f"{Path(shutil.which(go)).resolve().parent}:{env['PATH']}",
            "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
            "GOMODCACHE": str(folder / "modules"),
        }
        (folder / "gitconfig").write_text(ONLY_LOCAL_GIT)
        others = shutil.ignore_patterns("*.py", "__pycache__", "go.mod")
        shutil.copytree(HERE, self.folder, ignore=others)
        self.go("mod", "init", "checks")
        commands = installation.blocks("go.md", "sh")[0].replace("URL", repository.as_uri())
        run(["sh", "-ec", commands], cwd=self.folder, env=self.env)
        self.built = {}

    def go(self, *words, check=True, **env):
        return run(["go", *words], cwd=self.folder, env=self.env | env, check=check, timeout=850)

    def build(self, name, *words):
        if name not in self.built:
            self.go(words[0], "-ldflags=-s -w", "-o", f"bin/{name}", *words[1:])
            self.built[name] = self.folder / "bin" / name
        return self.built[name]

    def program(self, name, code):
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / "main.go").write_text(code)
        return self.build(name, "build", f"./{name}")

    def checks(self, *options):
        return self.build(re.sub(r"\W", "", f"checks{options}"), "test", "-c", "-vet=off", *options)


@pytest.fixture(scope="module")
def go_environment(build, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run(["cmake", "--install", build, "--prefix", prefix])
    # `go get` also asks whether the bare host is a module. That ends at this port, which refuses.
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        yield installation.environment(prefix) | {
            "HTTPS_PROXY": f"http://127.0.0.1:{nowhere.getsockname()[1]}",
            "GOCACHE": str(build / "go-cache"),
            "GOFLAGS": "-modcacherw -buildvcs=false",
            "GOPROXY": "off",
            "GOROOT": "",
            "GORACE": "atexit_sleep_ms=0",
            "PRIVCALL_TIMEOUT_MS": PATIENCE_MS,
        }


@pytest.fixture(scope="module")
def project_of(go_environment, tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    shutil.copytree(SOURCE / "bindings/go", repository / "bindings/go")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init -b main", "add .", "commit --no-gpg-sign -m test"):
        run([*git, *words.split()])
    return functools.cache(
        lambda go: Project(go, tmp_path_factory.mktemp("go"), go_environment, repository)
    )


@pytest.fixture(scope="module")
def service(build):
    prefix = ["env", f"PRIVCALL_TIMEOUT_MS={PATIENCE_MS}"]
    with (
        tempfile.TemporaryDirectory() as folder,
        KeyService(build / "bin/privcall", Path(folder), prefix) as running,
    ):
        yield running


@pytest.fixture
def run_checks(go_environment, service, keys):
    def run_them(program, pattern, check=True):
        options = [f"-registry={service.registry}", f"-service={service.process.pid}"]
        options += ["-rsa", keys.key("RSA-2048")]
        command = [program, "-test.v", "-test.timeout=10m", "-test.run", pattern, *options]
        return run(command, env=go_environment, check=check, timeout=850).stdout

    return run_them


@pytest.fixture(scope="module")
def changed_checks(project_of):
    """Builds the Go tests on a copy of the module in which some code is replaced."""
    project = project_of(DEBIAN)

    def build(name, *changes):
        copy = shutil.copytree(SOURCE / "bindings/go", project.folder.parent / name)
        for file, old, new in changes:
            code = (copy / file).read_text()
            assert old in code
            (copy / file).write_text(code.replace(old, new))
        modfile = shutil.copy(project.folder / "go.mod", project.folder / f"{name}.mod")
        project.go("mod", "edit", f"-replace={MODULE}={copy}", modfile)
        return project.checks(f"-modfile={name}.mod")

    return build


# The scheduler may move a goroutine here at any time. This makes it do so on every call.
YIELD = ("call.go", "status != 0 {", "status != 0 {\nruntime.Gosched()")


@pytest.fixture(scope="module")
def naive_checks(changed_checks):
    """The control: it neither keeps a goroutine on its thread nor wipes the runtime's variable."""
    no_lock = ("call.go", "runtime.LockOSThread()", "")
    return changed_checks("naive", YIELD, no_lock, ("env.go", "secret[i] = 0", "_ = i"))


def go_tests():
    files = [file for file in sorted(HERE.glob("*_test.go")) if "go:build" not in file.read_text()]
    return [name for file in files for name in re.findall(r"func (Test\w+)\(t ", file.read_text())]


@pytest.mark.parametrize("name", go_tests())
def test_on_debians_go(project_of, run_checks, name):
    assert f"--- PASS: {name} " in run_checks(project_of(DEBIAN).checks(), f"^{name}$")


@pytest.mark.parametrize(
    ("go", "options"),
    [
        # Go compiles its whole library for this, which is quicker with no optimisation.
        (NEWEST, ["-race", "-gcflags=all=-N -l -dwarf=false"]),
        pytest.param(NEWEST, [], marks=pytest.mark.thorough),
        pytest.param(DEBIAN, ["-race"], marks=pytest.mark.thorough),
    ],
    ids=["newest-race", "newest", "debian-race"],
)
def test_all_in_one_process(project_of, run_checks, go, options):
    listing = run_checks(project_of(go).checks(*options), ".")
    assert set(re.findall(r"--- PASS: (\w+) ", listing)) >= set(go_tests())


@pytest.mark.thorough
def test_the_newest_vet_finds_nothing(project_of):
    assert project_of(NEWEST).go("vet", "./...", MODULE).stderr == ""


def test_errors_get_mixed_up_only_if_a_goroutine_may_leave_its_thread(
    changed_checks, naive_checks, run_checks
):
    name = "TestEachErrorBelongsToItsCall"
    assert "--- PASS" in run_checks(changed_checks("yielding", YIELD), name)
    assert "calls got another call's error" in run_checks(naive_checks, name, check=False)


@pytest.mark.parametrize("go", BOTH)
def test_the_examples_of_the_package_work(project_of, go):
    listing = project_of(go).go("test", "-v", "-vet=off", "-ldflags=-s -w", MODULE).stdout
    assert "--- PASS: ExampleHMACFromEnv" in listing


@pytest.mark.parametrize("go", BOTH)
def test_a_build_that_lacks_the_library_says_so(project_of, go, tmp_path):
    env = {"PKG_CONFIG_PATH": "", "PKG_CONFIG_LIBDIR": str(tmp_path)}
    # A new flag keeps Go from using its cache.
    errors = project_of(go).go("build", "-gcflags=-N", MODULE, check=False, **env).stderr
    assert "Package privcall-keys was not found" in errors


@pytest.mark.thorough
@pytest.mark.parametrize("go", BOTH)
def test_a_build_without_cgo_says_so(project_of, go):
    errors = project_of(go).go("build", MODULE, check=False, CGO_ENABLED="0").stderr
    assert "privcall needs cgo" in errors


@pytest.mark.thorough
@pytest.mark.parametrize("go", BOTH)
def test_a_prefix_may_have_a_space_and_a_comma(project_of, build, go, tmp_path):
    project, prefix = project_of(go), tmp_path / "odd, prefix"
    run(["cmake", "--install", build, "--prefix", prefix])
    script = installation.blocks("go.md", "sh")[1] + f"go test -v -vet=off {MODULE}"
    env = project.env | {"PREFIX": str(prefix), "PKG_CONFIG_PATH": ""}
    assert "--- PASS" in run(["sh", "-ec", script], cwd=project.folder, env=env, timeout=850).stdout


class Secrets:
    """A new key of each kind, as Python holds it."""

    def __init__(self):
        self.raw = {
            "hmac": base64.b64encode(os.urandom(36)),
            "fernet": os.urandom(32),
            "aes": os.urandom(32),
        }
        self.lines = {
            "hmac": self.raw["hmac"].decode(),
            "fernet": base64.urlsafe_b64encode(self.raw["fernet"]).decode(),
            "aes": self.raw["aes"].hex(),
        }
        self.fernet, self.aes = Fernet(self.lines["fernet"]), AESGCM(self.raw["aes"])

    def write(self, folder, *older):
        for name in self.lines:
            (folder / "new").touch(0o600)
            (folder / "new").write_text("".join(f"{s.lines[name]}\n" for s in (self, *older)))
            (folder / "new").rename(folder / name)
        return {name: folder / name for name in self.lines}

    def forms(self):
        halves = {"fernet's first half": self.raw["fernet"][:16]}
        halves["fernet's second half"] = self.raw["fernet"][16:]
        return {
            form: data
            for name, raw in (self.raw | halves).items()
            for form, data in memory_search.forms_of(name, raw).items()
        }

    def check_that_they_are_the_newest(self, post):
        text = os.urandom(40)
        assert post("/mac", text) == hmac.digest(self.raw["hmac"], text, "sha256")
        assert self.fernet.decrypt(post("/encrypt", text), ttl=3600) == text
        sealed = post("/seal", text)
        assert self.aes.decrypt(sealed[:12], sealed[12:], COLUMN) == text
        assert self.still_open(post)

    def still_open(self, post):
        text, nonce = os.urandom(40), os.urandom(12)
        answers = {
            post("/decrypt", self.fernet.encrypt(text)),
            post("/open", nonce + self.aes.encrypt(nonce, text, COLUMN)),
        }
        assert answers in ({text}, {b"privcall: invalid token\n"})
        return answers == {text}


def post_to(port, certificate, path, body, version=TLS_VERSIONS[-1]):
    context = ssl.create_default_context(cafile=certificate)
    context.minimum_version = context.maximum_version = version
    context.check_hostname = False
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=120)
    with contextlib.closing(connection):
        connection.request("POST", path, body)
        return connection.getresponse().read()


@contextlib.contextmanager
def started(command, **env):
    with subprocess.Popen(
        command,
        env={"PRIVCALL_TIMEOUT_MS": PATIENCE_MS, **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process.pid, process.stdout.readline()
        finally:
            process.kill()


@contextlib.contextmanager
def serving(program, certificate, sources, **env):
    options = [f"-{name}={source}" for name, source in sources.items()]
    command = [program, "-address=127.0.0.1:0", f"-cert={certificate}", *options]
    with started(command, **env) as (pid, line):
        assert "listening at" in line
        yield pid, functools.partial(post_to, int(line.rpartition(":")[2]), certificate)


def found_under_traffic(pid, post, secrets, forms):
    def visit():
        for version in TLS_VERSIONS:
            secrets.check_that_they_are_the_newest(functools.partial(post, version=version))

    visit()
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(memory_search.search, pid, forms)
        while not search.done():
            visit()
            time.sleep(0.1)
        return search.result()


@pytest.mark.tracer
@pytest.mark.parametrize("go", BOTH)
@pytest.mark.parametrize(
    ("origin", "kind"),
    [("file", "RSA-2048"), ("variable", "P-256"), ("link", "ED25519"), ("service", "P-256")],
)
def test_a_servers_memory_has_no_secret_unlike_its_twins(
    project_of, keys, service, go, origin, kind
):
    project, identity, secrets = project_of(go), keys.identity(kind), Secrets()
    forms = secrets.forms() | memory_search.forms_of_private_key("key", identity.key)
    plain, env = secrets.write(keys.folder) | {"key": identity.key}, {}
    if origin == "variable":
        env = secrets.lines
        plain |= {name: f"env:{name}" for name in env}
    link = {"link": keys.link, "service": service.link}.get(origin, lambda source: source)
    linked = {name: link(source) for name, source in plain.items()}
    server = project.program("server", EXAMPLE)
    twin = project.program("unprotected", EXAMPLE.replace(MODULE, "checks/twin"))

    with serving(server, identity.certificate, linked, **env) as (pid, post):
        assert found_under_traffic(pid, post, secrets, forms) == set()
    with serving(twin, identity.certificate, plain, **env) as (pid, post):
        found = found_under_traffic(pid, post, secrets, forms)
    assert found >= {"hmac", "fernet", "aes"} and found & {"key", "key in little-endian"}


@pytest.mark.tracer
@pytest.mark.parametrize("go", BOTH)
def test_the_runtimes_copy_of_a_variable_is_wiped(project_of, naive_checks, keys, go):
    key, secrets = keys.key("P-256"), Secrets()
    forms = secrets.forms() | memory_search.forms_of_private_key("key", key)
    env = {"KEY": key.read_text()} | {name.upper(): line for name, line in secrets.lines.items()}

    def found_in(program):
        with started([program, "-hold"], **env) as (pid, line):
            assert line.strip() == hmac.digest(secrets.raw["hmac"], b"a message", "sha256").hex()
            return memory_search.search(pid, forms)

    assert found_in(project_of(go).checks()) == set()
    assert found_in(naive_checks) >= {"key in PEM", "hmac", "fernet in base64url", "aes in hex"}


@pytest.mark.parametrize("origin", ["file", "link", "service"])
def test_keys_rotate_while_the_server_runs(project_of, keys, service, origin):
    identity, old, new = keys.identity("P-256"), Secrets(), Secrets()
    link = {"link": keys.link, "service": service.link}.get(origin, lambda source: source)
    sources = {name: link(file) for name, file in old.write(keys.folder).items()}
    server = project_of(DEBIAN).program("server", EXAMPLE)

    with serving(server, identity.certificate, sources | {"key": identity.key}) as (_, post):
        old.check_that_they_are_the_newest(post)
        assert not new.still_open(post)
        new.write(keys.folder, old)
        new.check_that_they_are_the_newest(post)
        assert old.still_open(post)
        new.write(keys.folder)
        assert not old.still_open(post)


def test_the_manuals_server_serves(project_of, keys):
    identity = keys.identity("P-256")
    # Only the paths and the port differ, and the server says which port it got.
    code = (
        installation.blocks("go.md", "go")[0]
        .replace("site.crt", str(identity.certificate))
        .replace("site.key", str(identity.link))
        .replace(':8443",', ':0", BaseContext: say,')
        .replace('"fmt"', '"fmt"; "context"; "net"')
    )
    code += "func say(l net.Listener) context.Context {\n"
    code += "log.Print(l.Addr()); return context.Background()}"

    with started([project_of(DEBIAN).program("manual", code)]) as (_, line):
        port = int(line.rpartition(":")[2])
        for version in TLS_VERSIONS:
            assert post_to(port, identity.certificate, "/", b"", version) == b"hello\n"
