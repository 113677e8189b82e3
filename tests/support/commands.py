"""A pytest plug-in that gives each test to one of the three commands, by its marks.

Every x86-64 machine collects the same tests. What a machine lacks changes only a test's marks.
"""

import os
import shutil
from collections import Counter

import pytest

from support import cmocka
from support.cpu import IS_X86
from support.programs import SOURCE

COMMANDS = ["test", "test-emulated", "test-thorough"]
# Each test in these folders gets the mark `mechanisms`.
MECHANISMS = [
    SOURCE / "tests" / folder
    for folder in (
        "backends/pkey",
        "backends/ring",
        "codescan",
        "sealed",
        "tools/rewrite",
        "tools/scan",
    )
]
# It has a program that fails in place of each emulator, of Verilator and of Yosys.
STAND_INS = SOURCE / "tests/support/stand_ins"

# For each reason to leave tests out, the end of the sentence "Left 7 tests ...", and how many.
LEFT = pytest.StashKey[dict[str, int]]()


def pytest_addoption(parser):
    parser.addoption(
        "--command",
        choices=[*COMMANDS, "test-quick"],
        help="run only the tests of this target of the Makefile",
    )
    parser.addoption(
        "--mechanisms",
        choices=["ON", "OFF"],
        default="ON",
        help="OFF leaves out the tests that need more than the core",
    )


def has_mark(item, *names):
    return any(item.get_closest_marker(name) for name in names)


def add_implied_marks(item):
    if any(item.path.is_relative_to(folder) for folder in MECHANISMS):
        item.add_marker("mechanisms")
    if has_mark(item, "root") and cmocka.as_root() == cmocka.IN_GUEST:
        item.add_marker("guest")
    # CI must test every version of OpenSSL, so there these fail for want of micromamba.
    if has_mark(item, "conda") and not shutil.which("micromamba") and os.getenv("CI") != "true":
        item.add_marker("thorough")


def command_of(item):
    if has_mark(item, "thorough"):
        return "test-thorough"
    return "test-emulated" if has_mark(item, "guest", "verilog", "long") else "test"


def reason_to_leave(item, config):
    if not IS_X86 and has_mark(item, "x86", "mechanisms", "guest"):
        return "out, since they need x86-64"
    if config.getoption("mechanisms") == "OFF" and has_mark(item, "mechanisms"):
        return "out, since they need the mechanisms"
    asked, own = config.getoption("command"), command_of(item)
    is_quick = own == "test" and not has_mark(item, "slow")
    if asked in (None, own) or (asked == "test-quick" and is_quick):
        return None
    return f"to `make {own}`"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """It comes before pytest's own -m, which must see the implied marks."""
    for item in items:
        add_implied_marks(item)
    reasons = {item: reason_to_leave(item, config) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if reasons[item]])
    items[:] = [item for item in items if not reasons[item]]
    config.stash[LEFT] = dict(Counter(filter(None, reasons.values())))
    # Under xdist the workers collect, and the first process reports.
    getattr(config, "workeroutput", {})["left"] = config.stash[LEFT]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    if left := getattr(node, "workeroutput", {}).get("left"):
        node.config.stash[LEFT] = left


def pytest_terminal_summary(config, terminalreporter):
    for reason, count in sorted(config.stash.get(LEFT, {}).items()):
        terminalreporter.write_line(f"Left {count} tests {reason}.", yellow=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """A test that starts an emulator, but is not marked so, gets a stand-in and fails."""
    with pytest.MonkeyPatch.context() as patch:
        if not has_mark(item, "guest", "verilog"):
            patch.setenv("PATH", str(STAND_INS), prepend=os.pathsep)
        yield
