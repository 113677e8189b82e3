"""Runs `privcall audit --pid`."""

import json

from support.programs import run

STATUSES = {"clean": 0, "found": 1, "unknown": 2}


def command(site, pid, key=None):
    return [site.privcall, "audit", "--pid", str(pid), "--key", key or site.key]


def audit(site, pid, key=None, options=(), prefix=()):
    result = run([*prefix, *command(site, pid, key), "--json", *options], check=False, timeout=400)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == STATUSES[report["result"]]
    return report


def finds(report):
    return {(each["part"], each["form"]) for row in report["processes"] for each in row["found"]}


def results(report):
    return {row["pid"]: row["result"] for row in report["processes"]}
