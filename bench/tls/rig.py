"""The programs, cores and keys of a run, and the CPU time of the processes that it starts."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path | int]
Cores = Sequence[int]

KEY_OPTIONS = {
    "RSA-2048": ["-newkey", "rsa:2048"],
    "P-256": ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
}
LOCKED_BYTES = 8 << 20
TIMEOUT_SECONDS = 120
PR_SET_CHILD_SUBREAPER = 36


class Failure(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Rig:
    build: Path
    folder: Path
    cores: tuple[int, int]

    def program(self, name: str) -> Path:
        return self.build / f"bench/tls/bench-tls-{name}"

    def launcher(self, subject: str) -> Command:
        """A plain key is measured as people use it today, with no provider of ours loaded."""
        start: Command = [self.build / "bin/privcall", "run"]
        debug = [
            f"PRIVCALL_RUN_SESSIONS_MODULE={self.build}/bench/tls/bench-tls-sessions.so",
            f"BENCH_TLS_CALLS={self.folder}/calls",
            "PRIVCALL_UNPROTECTED=1",
        ]
        return {
            "linked": [*start, "--"],
            "service": [*start, "--"],
            "process": [*start, "--session-keys=process", "--"],
            "pkey": ["env", "PRIVCALL_ACCEPT=code-gaps", *start, "--session-keys=pkey", "--"],
            "debug": [*start, "--session-keys", "--", "env", *debug],
        }.get(subject, [])

    def has_pkey_module(self) -> bool:
        return (self.build / "lib/privcall/modules/pkey.so").exists()

    def vault_calls(self) -> int:
        """How many the servers with a debug build have made. See count_calls.c."""
        counter = self.folder / "calls"
        return int.from_bytes(counter.read_bytes(), sys.byteorder) if counter.exists() else 0

    def make_files(self, sizes_kb: Iterable[int]) -> None:
        (self.folder / "files").mkdir(exist_ok=True)
        for size_kb in sizes_kb:
            (self.folder / f"files/{size_kb}").write_bytes(os.urandom(size_kb * 1024))

    def file(self, key: str, kind: str) -> Path:
        """`kind` is plain, linked or certificate."""
        return self.folder / f"{key}.{kind}"

    def many_keys(self, count: int) -> Path:
        """A folder of distinct P-256 keys and their links."""
        folder = self.folder / f"{count}-keys"
        if not folder.exists():
            folder.mkdir()
            run([self.program("load"), "make", folder, count])
        return folder

    def make_keys(self) -> None:
        for key, options in KEY_OPTIONS.items():
            plain = self.file(key, "plain")
            files: Command = ["-keyout", plain, "-out", self.file(key, "certificate")]
            run(["openssl", "req", "-x509", "-noenc", "-subj", "/CN=localhost", *options, *files])
            run([self.build / "bin/privcall", "key", "link", plain, "-o", self.file(key, "linked")])


def choose_cores() -> tuple[int, int]:
    """Two allowed CPUs, on different physical cores if there are such."""
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise Failure("the server and the client need a CPU each, and only one is allowed")

    def siblings(cpu: int) -> str:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings").read_text()

    return first, next((cpu for cpu in others if siblings(cpu) != siblings(first)), others[0])


def confined(cores: Cores, command: Command) -> Command:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def with_usual_locked_memory(command: Command) -> Command:
    """Root also gives up the capabilities that let it pass the limit, or raise it."""
    dropped = "-ipc_lock,-sys_resource"
    drop = ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"]
    limit = ["prlimit", f"--memlock={LOCKED_BYTES}:{LOCKED_BYTES}"]
    return [*limit, *(drop if os.geteuid() == 0 else []), *command]


def environment(added: Mapping[str, str] | None) -> dict[str, str]:
    """Leaves out the machine's OpenSSL settings, which may prefer another group."""
    return {
        "PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin",
        "OPENSSL_CONF": os.devnull,
        "PRIVCALL_BACKEND": "process",
        **(added or {}),
    }


def run(command: Command, env: Mapping[str, str] | None = None, stdin: str = "") -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        input=stdin,
        capture_output=True,
        text=True,
        env=environment(env),
        timeout=TIMEOUT_SECONDS,
    )
    if done.returncode != 0:
        raise Failure(f"`{' '.join(words)}` exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


@contextlib.contextmanager
def serving(
    command: Command,
    env: Mapping[str, str],
    is_ready: Callable[[], bool],
    log: Path,
    stop: signal.Signals = signal.SIGKILL,
) -> Iterator[None]:
    with log.open("w") as output:
        server = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment(env),
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"a server did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield
    finally:
        if server.returncode is None:
            os.killpg(server.pid, stop)
            server.wait(TIMEOUT_SECONDS)


def adopt_orphans() -> None:
    """A vault's helper leaves its parent. This keeps it among our descendants."""
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise Failure("cannot become a subreaper, and so cannot count the helpers' CPU time")


def reap_orphans() -> None:
    """A server that forks for each connection could fill the process table with ended helpers."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0] != 0:
            pass


def descendants() -> dict[int, str]:
    """The names of the live ones, by process id."""
    children: dict[int, list[tuple[int, str]]] = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has just ended
            head, _, tail = (path / "stat").read_text(errors="replace").rpartition(")")
            state, parent = tail.split()[:2]
            if state != "Z":
                name = head.partition("(")[2]
                children.setdefault(int(parent), []).append((int(path.name), name))
    found = list(children.get(os.getpid(), []))
    for pid, _ in found:
        found += children.get(pid, [])
    return dict(found)


def count_tasks(pid: int) -> int:
    try:
        return len(os.listdir(f"/proc/{pid}/task"))
    except (FileNotFoundError, ProcessLookupError):  # it has just ended
        return 0


def cpu_ns(pid: int) -> int:
    """User and system time of all threads, from the clock that clock_getcpuclockid() names."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def require_vault(server: str) -> None:
    """A server that forks replaces its helpers, and one pass over /proc may miss them all."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while "privcall-vault" not in descendants().values():
        if time.monotonic() > deadline:
            raise Failure(f"{server} has no vault whose CPU time can be counted")
        time.sleep(0.02)
