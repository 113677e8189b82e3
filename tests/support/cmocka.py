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


def pretends_to_lack(feature: str) -> bool:
    """PRIVCALL_TEST_WITHOUT_ROOT=1, for one, makes the tests act as on a machine without root."""
    return os.environ.get(f"PRIVCALL_TEST_WITHOUT_{feature}") == "1"


@functools.cache
def as_root() -> Command:
    """What to put before a command to run it as root: in the guest, if there is no other way.

    A test that uses this is marked `root`, and so becomes a `guest` test where it must.
    """
    if pretends_to_lack("ROOT"):
        return IN_GUEST
    if os.geteuid() == 0:
        return []
    if shutil.which("sudo") and run(["sudo", "-n", "true"], check=False).returncode == 0:
        return ["sudo", "-n"]
    return IN_GUEST


def has_core_dumps() -> bool:
    """Whether this machine writes a core dump where the program ran, so that a test can read it."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    is_elsewhere = "/" in pattern or pattern.startswith(("|", "@"))
    return not is_elsewhere and not pretends_to_lack("CORE_DUMPS")


# The marks that may follow a C test's name, and the pytest marks that cases() gives it for each.
C_MARKS = {
    "SLOW": [pytest.mark.slow],
    "ROOT": [pytest.mark.root],
    "CORE_DUMP": [] if has_core_dumps() else [pytest.mark.guest],  # it reads a core dump
    "SWAP": [pytest.mark.guest],  # it needs a machine with swap
    "SIGNAL_FRAMES": [],  # on pkey, it depends on how the kernel writes a signal frame
    "COMMON": [],  # it tests only code that all back ends share, so only thorough guests run it
}
DEFINITION = re.compile(r"^TEST\(([\w,\s]+)\)", re.MULTILINE)
# Each C file whose tests have been asked for. A test holds this to the files that define any.
sources_read: set[Path] = set()


class CTest(str):
    """The name of a test in C, with its marks."""

    marks: list[str]


def defined_in(source: Path) -> Iterator[CTest]:
    for arguments in DEFINITION.findall(source.read_text()):
        name, *marks = arguments.replace(",", " ").split()
        assert set(marks) <= set(C_MARKS), f"{source}: {name} has an unknown mark"
        sources_read.add(source.resolve())
        test = CTest(name)
        test.marks = marks
        yield test


def names_in(*sources: Path) -> list[CTest]:
    """The tests that these C files define. It fails if a glob matched no file."""
    tests = [test for source in sorted(sources) for test in defined_in(source)]
    assert tests, f"no test is defined in {sources}"
    return tests


def marked(mark: str, tests: list[CTest]) -> list[CTest]:
    chosen = [test for test in tests if mark in test.marks]
    assert chosen, f"no test is marked {mark}"
    return chosen


def not_marked(mark: str, tests: list[CTest]) -> list[CTest]:
    assert mark in C_MARKS
    return [test for test in tests if mark not in test.marks]


def cases(tests: list[CTest]) -> list[object]:
    """The tests as pytest parameters."""
    return [
        pytest.param(test, marks=[each for mark in test.marks for each in C_MARKS[mark]])
        for test in tests
    ]


def as_user(test: CTest | None = None) -> Command:
    """What to put before a command to run it without privileges, unless its test is marked ROOT."""
    marks = test.marks if test else []
    if "ROOT" in marks:
        return as_root()
    if "CORE_DUMP" in marks and not has_core_dumps():
        return [*IN_GUEST, *DROP_PRIVILEGES]
    return DROP_PRIVILEGES if os.geteuid() == 0 else []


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
