"""Runs `privcall status`, and starts the servers that tests/keys/servers has no class for."""

import json
import shutil
from pathlib import Path

import pytest

from keys.servers.clients import HOST
from keys.servers.processes import PYTHON
from keys.servers.recipes import Server
from support.programs import run

STATUSES = {"protected": 0, "unprotected": 1, "unknown": 2}
KINDS = ["RSA", "P-256", "Ed25519"]
NAMES = {"RSA": "RSA-2048"}


def kinds(in_ci):
    """All three kinds, of which CI has time for one."""
    return [
        pytest.param(each, marks=[] if each == in_ci else pytest.mark.thorough) for each in KINDS
    ]


def status(privcall, target, *options, prefix=(), env=None):
    command = [*prefix, privcall, "status", str(target), "--json", "--time-limit=600", *options]
    result = run(command, check=False, timeout=700, env=env)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    print(report)
    assert result.returncode == STATUSES[report["result"]]
    assert report["cause"] and bool(report["next_step"]) == (result.returncode != 0)
    return report


def status_of(server, *options):
    return status(server.site.privcall, server.master_pid, *options)


def has(report, result, words):
    return report["result"] == result and words in report["cause"]


def keys_in(rows):
    return {(row["kind"], row["name"]) for row in rows}


def key_of(site):
    return NAMES.get(site.kind, site.kind), site.name


def ports(report):
    return [row["result"] for row in report["ports"]]


class Node(Server):
    has_lasting_workers = False

    def configure(self):
        self.config.write_text(f"""
            const fs = require("fs");
            const key = fs.readFileSync("{self.key}"), cert = fs.readFileSync("{self.certificate}");
            require("https").createServer({{key, cert}}, (_, out) => out.end()).listen(
                {self.port}, "{HOST}",
                () => fs.writeFileSync("{self.pid_file}", process.pid + ""));
        """)

    def command(self):
        return ["node", "--openssl-shared-config", self.config]


class Mock(Server):
    """See mock_server.py."""

    has_lasting_workers = False

    def __init__(self, site, manner, **options):
        super().__init__(site, **options)
        self.manner, self.pid_file = manner, self.folder / "mock.pid"

    def configure(self):
        self.program = shutil.copy(Path(__file__).with_name("mock_server.py"), self.folder)

    def command(self):
        files = [self.certificate, self.key, self.pid_file]
        return [PYTHON, "-IS", self.program, self.manner, str(self.port), *files]

    def is_up(self):
        return self.pid_file.exists() and self.pid_file.read_text().endswith("\n")
