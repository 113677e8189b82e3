"""Tests reach each version of OpenSSL, or the run says that they did not."""

import sys

import pytest

from support.programs import SOURCE, run

pytestmark = pytest.mark.slow

PRINT_VERSIONS = r"""
#include <openssl/crypto.h>
#include <stdio.h>
int main(void) { printf("%s\n%s\n", OPENSSL_VERSION_STR, OpenSSL_version(OPENSSL_VERSION_STRING)); }
"""


def test_a_program_gets_the_headers_and_library_of_its_version(openssl, tmp_path):
    program = tmp_path / "program"
    run(["cc", "-xc", "-", "-o", program, *openssl.flags], stdin=PRINT_VERSIONS)
    headers, library = run([program]).stdout.split()
    assert headers.startswith(openssl.version) and library.startswith(openssl.version)


def run_without_micromamba(folder, ci):
    for tool in ("realpath", "dirname", "mkdir", "flock"):
        (folder / tool).symlink_to(f"/usr/bin/{tool}")
    (folder / "CMakeCache.txt").touch()
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", "conda", __file__]
    command += ["--command", "test"]
    env = {"PATH": str(folder), "PRIVCALL_BUILD": str(folder), "CI": ci}
    return run(command, check=False, cwd=SOURCE, env=env)


def test_a_run_without_micromamba_says_what_it_left_out(tmp_path):
    result = run_without_micromamba(tmp_path, ci="")
    assert result.returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "Left 2 tests to `make test-thorough`" in result.stdout


def test_ci_fails_without_micromamba(tmp_path):
    result = run_without_micromamba(tmp_path, ci="true")
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert "OpenSSL 4.0 needs micromamba" in result.stdout
