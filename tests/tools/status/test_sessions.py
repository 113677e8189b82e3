"""What the report says of session keys, and that they never pass for a protected long-term key."""

import contextlib
import os

import pytest

from keys.servers.processes import PYTHON, Family, wait_for
from keys.servers.recipes import IS_ROOT, Nginx
from support.pkeys import KEYED_MARKS, with_keys
from support.programs import PYTEST_IN_GUEST, SOURCE, run
from tools.status.checking import has, key_of, keys_in, status, status_of

pytestmark = [pytest.mark.slow, pytest.mark.tracer]

BACKEND = os.environ.get("PRIVCALL_TEST_SESSION_KEYS", "process")
CLIENT = """
import ctypes, socket, ssl, sys, time
context = ssl.create_default_context(cafile=sys.argv[3])
if sys.argv[1] == "mixed":
    ctypes.CDLL("libgnutls.so.30")
if sys.argv[1] in ("connected", "mixed"):
    plain = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    connection = context.wrap_socket(plain, server_hostname="site.test")
print("ready", flush=True)
time.sleep(600)
"""


def asking(privcall, *wrapper):
    return [privcall, "run", f"--session-keys={BACKEND}", "--", *wrapper]


def nginx(site, *wrapper, **options):
    server = Nginx(site, env={"PRIVCALL_ACCEPT": "code-gaps"}, **options)
    server.worker_count, server.launcher = 2, asking(site.privcall, *wrapper)
    return server


def sessions(report):
    return [each["session_keys"] for each in report["processes"] if each["result"] == "searched"]


def states(report):
    return [(each["result"], each["backend"]) for each in sessions(report)]


@contextlib.contextmanager
def running(command, folder):
    log = folder / "program.log"
    family = Family(command, log)
    try:
        wait_for(lambda: "ready" in log.read_text() or family.has_ended(), "the program")
        assert "ready" in log.read_text(), log.read_text()
        yield family.members()[0].pid
    finally:
        family.kill()


def test_the_master_and_each_worker_are_shown_with_their_back_end(make_site):
    with nginx(make_site()) as server:
        report = status_of(server)
        text = run([server.site.privcall, "status", str(server.master_pid), "--time-limit=600"])
        for worker in server.workers():
            assert f"{worker.pid} (nginx): protected on {BACKEND}" in text.stdout
            assert worker.status("Uid") != 0 or not IS_ROOT
    assert has(report, "protected", "Its session keys are in a vault")
    assert states(report) == [("protected", BACKEND)] * 3
    assert sum(each["exchanges"] for each in sessions(report)) > 0


@pytest.mark.parametrize("backend", [pytest.param("pkey", marks=KEYED_MARKS)])
@pytest.mark.thorough
def test_the_same_holds_on_pkey(build, backend):
    settings = [f"PRIVCALL_BUILD={build}", f"PRIVCALL_TEST_SESSION_KEYS={backend}"]
    test = f"{__file__}::test_the_master_and_each_worker_are_shown_with_their_back_end"
    command = ["env", *settings, *PYTEST_IN_GUEST, test]
    assert "1 passed" in run([*with_keys(), *command], cwd=SOURCE, timeout=600).stdout


def test_a_check_without_capabilities_leaves_the_server_no_larger(make_site):
    """It cannot then see which shared pages are unused, and to read one is to allocate it."""
    prefix = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] * IS_ROOT
    with nginx(make_site()) as server:
        report = status(server.site.privcall, server.master_pid, prefix=prefix)
        assert states(report) == [("protected", BACKEND)] * 3
        assert max(worker.status("RssShmem") for worker in server.workers()) < 4096


def test_a_server_that_did_not_ask_passes_and_is_told_so(make_site):
    with Nginx(make_site()) as server:
        report = status_of(server)
        text = run([server.site.privcall, "status", str(server.master_pid)]).stdout
    assert report["result"] == "protected" and "session" not in report["cause"]
    assert states(report) == [("not-asked", None)] * 2
    assert "Sessions   not protected" in text


def test_protected_session_keys_do_not_excuse_a_plain_key(make_site):
    site = make_site()
    with nginx(site, key=site.key) as server:
        report = status_of(server)
    assert has(report, "unprotected", "in its memory") and report["links"] == []
    assert keys_in(report["keys_in_memory"]) == {key_of(site)}
    assert states(report) == [("protected", BACKEND)] * 3


def test_a_server_that_never_loaded_the_provider_fails_though_its_key_is_linked(make_site):
    """The inner command stands for a server that has the provider for links in its own settings."""
    site = make_site()
    inner = [site.privcall, "run", "--", "env", "PRIVCALL_RUN_SESSION_KEYS=process"]
    server = Nginx(site)
    server.launcher = inner
    with server:
        report = status_of(server)
    assert has(report, "unprotected", "has not loaded the provider") and report["links"]
    assert states(report) == [("not-in-force", None)] * 2


def test_a_vault_that_cannot_start_is_reported_with_its_cause(make_site):
    """pkey never opens unless its gaps are accepted. `privcall run` would see that itself."""
    with nginx(make_site(), "env", "PRIVCALL_RUN_SESSION_KEYS=pkey", "PRIVCALL_ACCEPT=") as server:
        report = status_of(server)
    assert has(report, "unprotected", "refuses every handshake") and "pkey" in report["cause"]
    assert states(report) == [("refused", None)] * 3


@pytest.mark.parametrize(
    ("manner", "result", "state", "words"),
    [
        ("connected", "protected", "protected", "Its session keys are in a vault"),
        ("unconnected", "unknown", "protected", "no handshake has used their vault"),
        ("mixed", "unknown", "mixed", "libgnutls.so.30"),
    ],
)
def test_a_client_passes_only_on_proof(make_site, folder, manner, result, state, words):
    site = make_site()
    with Nginx(site) as server:
        client = [PYTHON, "-IS", "-c", CLIENT, manner, str(server.port), site.certificate]
        with running([*asking(site.privcall), *client], folder) as pid:
            report = status(site.privcall, pid)
    assert has(report, result, words) and states(report) == [(state, BACKEND)]


def test_a_program_with_another_tls_behind_a_shell_fails(privcall, folder):
    program = "import ctypes, time; ctypes.CDLL('libgnutls.so.30'); print('ready'); time.sleep(600)"
    shell = ["sh", "-c", f'{PYTHON} -ISu -c "{program}"; true']
    with running([*asking(privcall), *shell], folder) as pid:
        report = status(privcall, pid)
    assert has(report, "unprotected", "libgnutls.so.30")
    assert states(report) == [("no-tls", None), ("not-in-force", None)]
