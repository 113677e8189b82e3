"""ERIM's experiment: one pinned nginx worker, with its session keys in a vault or not."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen

from experiments import Case, Round, Scale, Turn, cpu_times, interleave
from rig import (
    KEY_OPTIONS,
    TIMEOUT_SECONDS,
    Failure,
    Rig,
    confined,
    descendants,
    environment,
    run,
)
from webserver import Server, nginx

VERSIONS = ("1.2", "1.3")
SIZES_KB = (0, 1, 2, 4, 8, 16, 32, 64, 128)
PAPERS_KEY = "RSA-2048"
# Another process's CPU clock is exact only once it sleeps.
SETTLING_SECONDS = 0.002

# Takes the milliseconds of a turn, and gives a count and the nanoseconds that it took.
Load = Callable[[int], str]
Client = Callable[[Server], contextlib.AbstractContextManager[Load]]


def has_protection_keys() -> bool:
    return "ospke" in Path("/proc/cpuinfo").read_text().split()


@contextlib.contextmanager
def keep_alive(rig: Rig, version: str, size_kb: int, server: Server) -> Iterator[Load]:
    command = confined(rig.cores[1:], [rig.program("keep-alive"), server.port, version, size_kb])
    words = [str(word) for word in command]
    with Popen(words, stdin=PIPE, stdout=PIPE, text=True, env=environment(None)) as client:

        def read_line() -> str:
            if client.stdout is None or not (line := client.stdout.readline()):
                raise Failure(f"the client did not get a file of {size_kb} KB")
            return line

        def load(ms: int) -> str:
            print(ms, file=client.stdin, flush=True)
            return read_line()

        read_line()
        yield load
        client.communicate(timeout=TIMEOUT_SECONDS)
    if client.returncode != 0:
        raise Failure("the last answer on a connection did not decrypt")


@contextlib.contextmanager
def new_connections(rig: Rig, version: str, server: Server) -> Iterator[Load]:
    yield lambda ms: run(confined(rig.cores[1:], [rig.program("client"), server.port, ms, version]))


def take_turn(rig: Rig, loads: dict[str, Load], pids: list[int], ms: int, subject: str) -> Turn:
    """Counts all the servers' processes, since those of the other subjects are asleep."""
    calls = rig.vault_calls()
    before = cpu_times(pids)
    count, elapsed_ns, *_ = map(int, loads[subject](ms).split())
    time.sleep(SETTLING_SECONDS)
    used_ns = sum(ns - before[pid] for pid, ns in cpu_times(before).items())
    return {
        "per_second": count * 1e9 / elapsed_ns,
        "server_us": used_ns / count / 1e3,
        "busy": used_ns / elapsed_ns,
        "calls": (rig.vault_calls() - calls) / count,
    }


def cases_for(rig: Rig, key: str) -> Iterator[tuple[tuple[str, str], Client]]:
    for version in VERSIONS:
        for size_kb in SIZES_KB if key == PAPERS_KEY else ():
            yield (version, f"{size_kb} KB"), partial(keep_alive, rig, version, size_kb)
        yield (version, f"{key} handshake"), partial(new_connections, rig, version)


def measure_key(
    rig: Rig, scale: Scale, subjects: list[str], key: str
) -> Iterator[tuple[tuple[str, str], list[Round]]]:
    with contextlib.ExitStack() as stack:
        start = partial(nginx, rig, key, cores=rig.cores[:1], workers=1, tickets=0)
        servers = {subject: stack.enter_context(start(subject)) for subject in subjects}
        for subject, server in servers.items():
            server.worker()
            if server.takes_cbc() != (subject == "plain"):
                raise Failure(f"the session keys of the server '{subject}' are not where it says")
        pids = list(descendants())
        for name, open_load in cases_for(rig, key):
            with contextlib.ExitStack() as clients:
                loads = {each: clients.enter_context(open_load(servers[each])) for each in servers}
                for load in loads.values():  # to warm up
                    load(scale.session_turn_ms // 4)
                turn = partial(take_turn, rig, loads, pids, scale.session_turn_ms)
                rounds = interleave(scale.session_rounds, subjects, turn)
            yield name, rounds


def compare(rig: Rig, scale: Scale, subjects: list[str]) -> Iterator[Case]:
    """Two starts of one server differ by a percent or two, so the servers are started often."""
    rig.make_files(SIZES_KB)
    rounds: dict[tuple[str, str], list[Round]] = defaultdict(list)
    for _ in range(scale.session_starts):
        for key in KEY_OPTIONS:
            for name, more in measure_key(rig, scale, subjects, key):
                rounds[name] += more
    for name in sorted(rounds, key=lambda name: name[0]):
        yield Case(name, rounds[name])


def throughput(rig: Rig, scale: Scale) -> Iterator[Case]:
    keyed = ["pkey"] if has_protection_keys() and rig.has_pkey_module() else []
    return compare(rig, scale, ["plain", "process", "debug", *keyed])
