"""Runs the C test programs: as root, as an unprivileged user, or in the guest."""

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.programs import SOURCE, Command, run

GUEST = SOURCE / "scripts" / "guest"
IN_GUEST: Command = [GUEST, "--no-module", "--"]

# Neither root nor the "nobody" that root's helpers become.
DROP_PRIVILEGES = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]

# Tests with these words in their names wait on a clock, or repeat something many times.
SLOW_WORDS = re.compile(
    "time_out|stopped|idle|spinning|sigchld|a_low_|random_[df]|never_loses|deadlock"
    "|only_forks|two_threads|as_long_as"
)


def names_in(*sources: Path) -> list[str]:
    """The tests that these C files define."""
    pattern = re.compile(r"^TEST\(\s*(\w+)\)", re.MULTILINE)
    return [name for source in sorted(sources) for name in pattern.findall(source.read_text())]


def cases(names: list[str]) -> list[object]:
    """The names as pytest parameters, with the slow ones marked."""
    return [
        pytest.param(name, marks=pytest.mark.slow) if SLOW_WORDS.search(name) else name
        for name in names
    ]


def as_user(test: str) -> Command:
    """What to put before a command to run this test without privileges."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if "core_dump" in test and ("/" in pattern or pattern.startswith(("|", "@"))):
        # This machine sends its core dumps where the test cannot read them.
        return [*IN_GUEST, *DROP_PRIVILEGES]
    return DROP_PRIVILEGES if os.geteuid() == 0 else []


@functools.cache
def as_root() -> Command:
    """What to put before a command to run it as root: in the guest, if there is no other way."""
    if os.geteuid() == 0:
        return []
    if shutil.which("sudo") and run(["sudo", "-n", "true"], check=False).returncode == 0:
        return ["sudo", "-n"]
    return IN_GUEST


def accepting_swap() -> Command:
    """On a machine with swap, the largest calls need more locked memory than a user has."""
    has_swap = len(Path("/proc/swaps").read_text().splitlines()) > 1
    return ["env", "PRIVCALL_ACCEPT=swap"] if has_swap else []


@contextmanager
def public_copy(build: Path, *programs: str) -> Iterator[Path]:
    """A folder with these test programs, which any user can run wherever the build is."""
    with tempfile.TemporaryDirectory(prefix="privcall-programs-", dir="/var/tmp") as name:
        top = Path(name)
        libraries = [path.relative_to(build) for path in build.glob("lib/libprivcall.so.*")]
        libraries += [path.relative_to(build) for path in build.glob("lib/privcall/modules/*")]
        for file in [*libraries, *(Path("tests", program) for program in programs)]:
            (top / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(build / file, top / file)
        for path in [top, *top.rglob("*")]:
            path.chmod(0o755)
        yield top / "tests"


def assert_passes(command: Command, count: int = 1, timeout: float = 150) -> None:
    """The program must say that exactly `count` tests ran and passed."""
    output = run(command, timeout=timeout, cwd=Path("/")).stdout
    assert f"{count} passed, 0 failed" in output.splitlines(), output
