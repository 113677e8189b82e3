"""The cipher against its published vectors, and the paper's byte ranges."""

from pathlib import Path

import pytest

from support import cmocka


@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(Path(__file__).with_name("units.c"))))
def test_qarma(build, name):
    cmocka.assert_passes([build / "tests" / "sealed-qarma-units", name])


@pytest.mark.slow
def test_no_branch_or_address_depends_on_a_secret(build, run, tmp_path):
    # Valgrind 3.19 cannot read clang's debugging information.
    program = tmp_path / "secrets"
    run(["objcopy", "--strip-debug", build / "tests" / "sealed-qarma-secrets", program])
    command = ["valgrind", "--quiet", "--error-exitcode=1", program]

    assert run(command).stderr == ""
    assert "uninitialised value" in run([*command, "look-up"], check=False).stderr
