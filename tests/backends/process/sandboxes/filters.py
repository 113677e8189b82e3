"""Runs filtered.c, with the calls that the manual lists or that systemd's groups have."""

import functools
import re

from support.programs import SOURCE, run


def documented(row: str = "") -> set[str]:
    """The calls in the items of the manual's list that start with `row`."""
    page = (SOURCE / "docs/reference.md").read_text()
    section = page.partition("\n### System calls\n")[2].partition("\n#")[0]
    items = re.findall(rf"^- \*\*{row}.*?\*\*(.*\n(?:  .*\n)*)", section, re.MULTILINE)
    assert items, row
    return set(re.findall(r"`([a-z0-9_]+)`", "".join(items)))


@functools.cache
def expand(name: str) -> frozenset[str]:
    if not name.startswith("@"):
        return frozenset([name])
    lines = run(["systemd-analyze", "syscall-filter", name]).stdout.splitlines()[1:]
    return frozenset().union(*(expand(line.strip()) for line in lines if "#" not in line))


def service_filter(without: str) -> list[str]:
    """The options for SystemCallFilter=@system-service, followed by ~`without`."""
    allowed = expand("@system-service").difference(*map(expand, without.split()))
    return ["-a", " ".join(sorted(allowed))]


def facts_in(output: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in output.splitlines())
    return {key: value.strip() for key, _, value in pairs}


def named_calls(error: str) -> list[str]:
    named = re.search(r"a system-call filter forbids ([\w ]+); allow", error)
    assert named, error
    return named[1].split()
