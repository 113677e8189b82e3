"""The experiments. Each yields cases, in which subjects take turns, round after round."""

import contextlib
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import database
from rig import (
    KEY_OPTIONS,
    TIMEOUT_SECONDS,
    Command,
    Cores,
    Failure,
    Rig,
    confined,
    count_tasks,
    cpu_ns,
    descendants,
    run,
    with_usual_locked_memory,
)
from webserver import P11_KIT_CLIENT, PIN, Server, key_service, nginx, softhsm

Turn = dict[str, float]
Round = dict[str, Turn]  # by subject

PAIR = ("plain", "linked")
FILE_SIZES_KB = (1, 5, 20, 50, 100, 500)
PAUSES_US = {"dense": 0, "sparse": 300}
SSL_MODES = {"without TLS": "disable", "with TLS": "require"}
WORKERS = 4


@dataclass(frozen=True)
class Case:
    name: tuple[str, ...]
    rounds: list[Round]


@dataclass(frozen=True)
class Scale:
    handshake_rounds: int = 120
    handshake_turn_ms: int = 60
    signature_rounds: int = 50
    load_rounds: int = 4
    keys: int = 1000
    file_rounds: int = 12
    requests: int = 1000
    connection_rounds: int = 20
    connections: int = 25
    round_robin_rounds: int = 12
    settling_ms: int = 1000
    token_rounds: int = 24
    session_starts: int = 6
    session_rounds: int = 8
    session_turn_ms: int = 30


FULL = Scale()
QUICK = Scale(3, 20, 3, 2, 10, 2, 20, 2, 1, 2, 100, 2, 1, 2, 4)


def interleave(count: int, subjects: Sequence[str], turn: Callable[[str], Turn]) -> list[Round]:
    """Each round starts with the next subject, so that none gains from its place."""
    starts = (number % len(subjects) for number in range(count))
    return [{name: turn(name) for name in [*subjects[at:], *subjects[:at]]} for at in starts]


def cpu_times(pids: Iterable[int]) -> dict[int, int]:
    """Of those that still live: the helpers of an earlier server end a moment after it."""
    times = {}
    for pid in pids:
        with contextlib.suppress(OSError):
            times[pid] = cpu_ns(pid)
    return times


def shake_hands(rig: Rig, servers: dict[str, Server], cores: Cores, ms: int, subject: str) -> Turn:
    """Counts every live process as the server's: those of the other subjects are asleep."""
    processes = descendants()
    before = cpu_times(processes)
    output = run(confined(cores, [rig.program("client"), servers[subject].port, ms]))
    used = {pid: ns - before[pid] for pid, ns in cpu_times(before).items()}
    count, elapsed_ns, client_ns = map(int, output.split())
    helpers_ns = sum(ns for pid, ns in used.items() if processes[pid] != "nginx")
    return {
        "per_second": count * 1e9 / elapsed_ns,
        "server_us": sum(used.values()) / count / 1e3,
        "helper_us": helpers_ns / count / 1e3,
        "client_us": client_ns / count / 1e3,
    }


def handshakes(rig: Rig, scale: Scale) -> Iterator[Case]:
    subjects = (*PAIR, "service", "softhsm")
    layouts = {"pinned": (rig.cores[:1], rig.cores[1:]), "unpinned": (rig.cores, rig.cores)}
    for key in KEY_OPTIONS:
        for layout, (cores, client_cores) in layouts.items():
            with contextlib.ExitStack() as stack:
                start = partial(nginx, rig, key, cores=cores, workers=len(cores), tickets=0)
                servers = {subject: stack.enter_context(start(subject)) for subject in subjects}
                for server in servers.values():  # has every worker start its helper's threads
                    server.worker()
                    run(confined(client_cores, [rig.program("client"), server.port, 100]))
                turn = partial(shake_hands, rig, servers, client_cores, scale.handshake_turn_ms)
                yield Case((key, layout), interleave(scale.handshake_rounds, subjects, turn))


def connect(rig: Rig, ports: dict[str, int], ssl_mode: str, count: int, subject: str) -> Turn:
    return {"per_second": database.connections_per_second(rig, ports[subject], ssl_mode, count)}


def connections(rig: Rig, scale: Scale) -> Iterator[Case]:
    with database.cluster(rig) as cluster:
        for key in KEY_OPTIONS:
            with contextlib.ExitStack() as stack:
                start = partial(database.postgres, cluster, key)
                ports = {subject: stack.enter_context(start(subject)) for subject in PAIR}
                for name, ssl_mode in SSL_MODES.items():
                    turn = partial(connect, rig, ports, ssl_mode, scale.connections)
                    yield Case((key, name), interleave(scale.connection_rounds, PAIR, turn))


def settled_tasks(others: set[int], scale: Scale) -> Turn:
    """Counts the tasks of all descendants but `others`, once their number has stopped changing."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    previous = None
    while time.monotonic() < deadline:
        processes = {pid: name for pid, name in descendants().items() if pid not in others}
        now: Turn = {"processes": len(processes), "tasks": sum(map(count_tasks, processes))}
        if now == previous and list(processes.values()).count("nginx") > WORKERS:
            return now
        previous = now
        time.sleep(scale.settling_ms / 1e3)
    raise Failure("the number of nginx's tasks did not settle")


def use_every_worker(rig: Rig, server: Server, scale: Scale) -> None:
    run(confined(rig.cores, [rig.program("client"), server.port, scale.handshake_turn_ms]))
    workers = set()
    for _ in range(100 * WORKERS):
        workers.add(server.worker())
        if len(workers) == WORKERS:
            return
    raise Failure(f"only {len(workers)} of nginx's workers answer")


def tasks(rig: Rig, scale: Scale) -> Iterator[Case]:
    """A count needs no second round."""
    idle, used = {}, {}
    for subject in PAIR:
        others = set(descendants())
        with nginx(rig, "P-256", subject, rig.cores, workers=WORKERS, tickets=0) as server:
            idle[subject] = settled_tasks(others, scale)
            use_every_worker(rig, server, scale)
            used[subject] = settled_tasks(others, scale)
    yield Case(("idle",), [idle])
    yield Case(("after handshakes",), [used])


def signing_rounds(
    command: Command, average: Callable[[list[int]], float], env: dict[str, str] | None = None
) -> list[Round]:
    rounds: list[Round] = []
    for name, *ns in map(str.split, run(command, env).splitlines()):
        if not rounds or name in rounds[-1]:
            rounds.append({})
        rounds[-1][name] = {"us": average(list(map(int, ns))) / 1e3}
    return rounds


def signatures(rig: Rig, scale: Scale) -> Iterator[Case]:
    program = [*rig.launcher("linked"), rig.program("sign"), rig.many_keys(1), 1]
    for layout, cores in {"pinned": rig.cores[:1], "unpinned": rig.cores}.items():
        for pace, pause_us in PAUSES_US.items():
            command = confined(cores, [*program, scale.signature_rounds, pause_us])
            yield Case((layout, pace), signing_rounds(command, statistics.median))


def pkcs11(rig: Rig, scale: Scale) -> Iterator[Case]:
    module = rig.build / "lib/pkcs11/privcall-pkcs11.so"
    tokens: Command = [
        *("softhsm", P11_KIT_CLIENT, "bench"),
        *("service", module, "service"),
        *("linked", module, "linked"),
    ]
    for key in KEY_OPTIONS:
        plain = rig.file(key, "plain")
        for layout, cores in {"pinned": rig.cores[:1], "unpinned": rig.cores}.items():
            home = Path(tempfile.mkdtemp(dir=rig.folder))
            (home / "linked.pem").symlink_to(rig.file(key, "linked"))
            (home / "service.pem").symlink_to("key")
            with key_service(rig, plain, home, cores), softhsm(plain, home, cores) as server:
                address = server["P11_KIT_SERVER_ADDRESS"]
                env = {"P11_KIT_SERVER_ADDRESS": address, "PRIVCALL_PKCS11_DIR": str(home)}
                program: Command = [rig.program("token"), scale.token_rounds, plain, PIN, *tokens]
                rounds = signing_rounds(confined(cores, program), statistics.median, env)
            yield Case((key, layout), rounds)


def round_robin(rig: Rig, scale: Scale) -> Iterator[Case]:
    """A turn is a mean over all keys, since a median would hide those that miss a cache."""
    program = [*rig.launcher("linked"), rig.program("sign"), rig.many_keys(10 * scale.keys)]
    for count in (scale.keys, 10 * scale.keys):
        command = with_usual_locked_memory([*program, count, scale.round_robin_rounds, 0])
        yield Case((f"{count:,}",), signing_rounds(confined(rig.cores, command), statistics.fmean))


def loading(rig: Rig, scale: Scale) -> Iterator[Case]:
    """Both numbers of keys are in the same rounds, since the report compares them."""
    counts = {"few": scale.keys, "many": 10 * scale.keys}
    folder = rig.many_keys(counts["many"])

    def turn(name: str) -> Turn:
        amount, subject = name.split()
        command = [*rig.launcher(subject), rig.program("load"), subject, folder, counts[amount]]
        return {"ms": int(run(confined(rig.cores, command))) / 1e6}

    subjects = [f"{amount} {subject}" for amount in counts for subject in PAIR]
    names = tuple(f"{count:,}" for count in counts.values())
    yield Case(names, interleave(scale.load_rounds, subjects, turn))


def fetch(
    rig: Rig, servers: dict[str, Server], size_kb: int, keeps_alive: bool, count: int, subject: str
) -> Turn:
    address = f"https://127.0.0.1:{servers[subject].port}/{size_kb}"
    options = ["-k"] if keeps_alive else []
    output = run(confined(rig.cores, ["ab", "-q", "-n", count, *options, address]))
    fields = dict(re.findall(r"^([\w -]+): +([\d.]+)", output, re.MULTILINE))
    expected = {
        "Complete requests": count,
        "Failed requests": 0,
        "HTML transferred": count * size_kb * 1024,
        "Keep-Alive requests": count if keeps_alive else 0,
    }
    if any(int(fields.get(name, 0)) != value for name, value in expected.items()):
        raise Failure(f"ab did not get every file whole:\n{output}")
    return {"us": 1e6 / float(fields["Requests per second"])}


def files(rig: Rig, scale: Scale) -> Iterator[Case]:
    rig.make_files(FILE_SIZES_KB)
    modes = {"keep-alive": (True, scale.requests), "new each time": (False, scale.requests // 20)}
    with contextlib.ExitStack() as stack:
        # ab uses no ticket, but unless one comes, its request waits 40 ms for a delayed ACK.
        start = partial(nginx, rig, "RSA-2048", cores=rig.cores, workers=1, tickets=1)
        servers = {subject: stack.enter_context(start(subject)) for subject in PAIR}
        for server in servers.values():
            server.worker()
        for mode, (keeps_alive, count) in modes.items():
            for size_kb in FILE_SIZES_KB:
                turn = partial(fetch, rig, servers, size_kb, keeps_alive, count)
                yield Case((mode, str(size_kb)), interleave(scale.file_rounds, PAIR, turn))
