"""PostgreSQL on loopback, with `ssl = on` and its key in a file or in a vault."""

import contextlib
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from rig import Command, Failure, Rig, confined, reap_orphans, require_vault, run, serving
from webserver import free_port

CLIENTS = 4
# PostgreSQL refuses to run as root.
OWNER = "www-data"

SETTINGS = """
listen_addresses = '127.0.0.1'
port = {port}
unix_socket_directories = ''
shared_buffers = 16MB
autovacuum = off
fsync = off
ssl = on
ssl_cert_file = 'certificate'
ssl_key_file = '{subject}'
"""
# Any local user can reach the port, so the only role that may connect has no privileges.
ACCESS = "host postgres bench 127.0.0.1/32 trust\n"


def program(name: str) -> Path:
    found = list(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise Failure(f"PostgreSQL's {name} is missing; run `scripts/install-deps bench-tls`")
    return max(found)


def as_owner(home: Path, command: Command) -> Command:
    switch = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
    return [*(switch if os.geteuid() == 0 else []), "env", "-C", home, *command]


def hand_over(home: Path) -> None:
    if os.geteuid() == 0:
        run(["chown", "-R", OWNER, home])


@dataclass(frozen=True)
class Cluster:
    """An empty database, and a rig in a folder that its owner can reach."""

    rig: Rig
    empty: Path


@contextlib.contextmanager
def cluster(rig: Rig) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="bench-tls-") as folder:
        home = Path(folder)
        run(["cp", "-a", rig.build / "bin", rig.build / "lib", home])
        own_rig, empty = replace(rig, build=home, folder=home), home / "empty"
        own_rig.make_keys()
        hand_over(home)
        run(as_owner(home, [program("initdb"), "--no-sync", "--no-locale", "-Areject", empty]))
        alone: Command = [program("postgres"), "--single", "-F", "-D", empty, "postgres"]
        run(as_owner(home, alone), stdin="create role bench login\n")
        (empty / "pg_hba.conf").write_text(ACCESS)
        yield Cluster(own_rig, empty)


@contextlib.contextmanager
def postgres(cluster: Cluster, key: str, subject: str) -> Iterator[int]:
    """Gives the server's port."""
    rig, port = cluster.rig, free_port()
    data = shutil.copytree(cluster.empty, rig.folder / f"{key}.{subject}.data")
    for kind in ("certificate", subject):
        shutil.copyfile(rig.file(key, kind), data / kind)
        (data / kind).chmod(0o600)
    (data / "postgresql.conf").write_text(SETTINGS.format(port=port, subject=subject))
    hand_over(data)
    log = data / "log"

    def is_ready() -> bool:
        return "ready to accept connections" in log.read_text()

    command = as_owner(data, [*rig.launcher(subject), program("postgres"), "-D", data])
    # SIGKILL would leave its shared memory behind.
    with serving(confined(rig.cores, command), {}, is_ready, log, stop=signal.SIGQUIT):
        if subject == "linked":
            require_vault("PostgreSQL")
        yield port


def connections_per_second(rig: Rig, port: int, ssl_mode: str, count: int) -> float:
    """Each client makes `count` connections, with one query on each."""
    server = f"host=127.0.0.1 port={port} user=bench dbname=postgres"
    options: Command = ["--connect", "--no-vacuum", "-c", CLIENTS, "-j", CLIENTS, "-t", count]
    command = [program("pgbench"), *options, "-f", "-", server]
    env = {"PGSSLMODE": ssl_mode, "PGGSSENCMODE": "disable", "HOME": str(rig.folder)}
    output = run(confined(rig.cores, command), env, stdin="select 1;\n")
    reap_orphans()
    rate = re.search(r"^tps = ([\d.]+) \(including reconnection", output, re.MULTILINE)
    if not rate or f"processed: {CLIENTS * count}/" not in output:
        raise Failure(f"pgbench did not make every connection:\n{output}")
    return float(rate[1])
