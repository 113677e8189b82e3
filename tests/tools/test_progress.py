"""Long commands show progress on a terminal, and only there."""

import contextlib
import os
import re
import subprocess

import pytest

from support.programs import run
from support.toolchain import PING, Project

pytestmark = pytest.mark.slow

ERASE = "\r\x1b[K"
QUICK_BENCH = "bench --rounds 1 --only one-core,paper --pace dense --size 0"


def on_terminal(command, folder, kind="xterm"):
    """Gives what reached the terminal, which is standard error, and what went to the output."""
    ours, theirs = os.openpty()
    shown = b""
    with (
        (folder / "output").open("w") as output,
        subprocess.Popen(
            command, stdout=output, stderr=theirs, cwd=folder, env=os.environ | {"TERM": kind}
        ) as process,
    ):
        os.close(theirs)
        with contextlib.suppress(OSError):  # a terminal's end of file
            while piece := os.read(ours, 4096):
                shown += piece
        os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode(), (folder / "output").read_text()


@pytest.fixture
def many_sources(build, tmp_path):
    project = Project(build, tmp_path)
    sources = [project.write(f"{name}.c", f"int {name};") for name in "abc"]
    return [build / "bin/privcall", "build", "-o", "v", project.source(PING), *sources]


@pytest.mark.mechanisms
def test_a_build_of_many_sources_shows_each(many_sources, tmp_path):
    shown, _ = on_terminal(many_sources, tmp_path)

    assert "privcall build: [1/4] x86_64: v.c" in shown and "[4/4] i386: c.c" in shown
    assert shown.endswith(ERASE)
    assert run(many_sources, cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("words", ["audit", QUICK_BENCH])
def test_audit_and_bench_count_their_steps_apart_from_the_report(build, tmp_path, words):
    shown, report = on_terminal([build / "bin/privcall", *words.split(), "--json"], tmp_path)

    assert f"privcall {words.split()[0]}: [1/" in shown and re.search(r"\[(\d+)/\1\]", shown)
    assert shown.endswith(ERASE)
    assert report.startswith("{") and "\x1b" not in report


def test_a_pipe_and_a_dumb_terminal_get_no_progress(build, tmp_path):
    command = [build / "bin/privcall", *QUICK_BENCH.split()]

    assert run(command).stderr == ""
    assert on_terminal(command, tmp_path, "dumb")[0] == ""
