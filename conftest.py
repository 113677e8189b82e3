"""Rules for every test: a skip fails the run, and nothing waits for ever."""

import os
import signal
from pathlib import Path

import pytest

from support import openssl as openssl_versions
from support import programs
from support.keys import Keys

pytest_plugins = ["support.commands"]

TEST_SECONDS = 180
SLOW_TEST_SECONDS = 900


@pytest.fixture(scope="session")
def build():
    """The CMake build folder, configured with PRIVCALL_TESTS=ON."""
    folder = Path(os.environ.get("PRIVCALL_BUILD", programs.SOURCE / "build")).resolve()
    if not (folder / "CMakeCache.txt").is_file():
        pytest.fail(f"no build in {folder}; run `make test`, or set PRIVCALL_BUILD", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def source():
    """The top of the source tree."""
    return programs.SOURCE


@pytest.fixture(scope="session")
def run():
    """See support.programs.run."""
    return programs.run


@pytest.fixture
def keys(build, tmp_path):
    """Makes keys, links and certificates in the test's folder. See support.keys.Keys."""
    return Keys(build, tmp_path)


@pytest.fixture(params=["file", "file link", "service link"])
def name_for(request, keys):
    """Gives what a program names in place of a file. The test's folder must have a `service`."""
    if request.param == "service link":
        return request.getfixturevalue("service").link
    return keys.link if request.param == "file link" else lambda path: path


@pytest.fixture(scope="session", params=openssl_versions.VERSIONS)
def openssl(request, build):
    """Runs a test once for each version. See support.openssl.OpenSSL."""
    return openssl_versions.find(request.param, build)


def pytest_configure():
    # The developer's own settings must not choose a test's back end or time-out.
    for name in ("BACKEND", "REGION_BACKEND", "TIMEOUT_MS", "ACCEPT", "UNPROTECTED"):
        os.environ.pop(f"PRIVCALL_{name}", None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Bounds a test with its fixtures, and so any subprocess that has no time-out of its own."""
    is_slow = any(item.get_closest_marker(name) for name in ("slow", "long", "guest"))
    seconds = SLOW_TEST_SECONDS if is_slow else TEST_SECONDS

    def give_up(_signal, _frame):
        pytest.fail(f"still running after {seconds} s")

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)


def fail_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a skipped or expected failure is a failure: {report.longrepr}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_if_skipped((yield).get_result())
