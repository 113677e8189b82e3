"""Drives the C tests of the key vault's routines."""

from pathlib import Path

import pytest

from support import cmocka


@pytest.fixture(scope="module")
def folder(build):
    with cmocka.public_copy(build, "keys-routines") as copy:
        yield copy


@pytest.mark.parametrize(
    "name", cmocka.cases(cmocka.names_in(Path(__file__).with_name("routines.c")))
)
def test_routines(folder, name):
    cmocka.assert_passes([*cmocka.as_user(name), folder / "keys-routines", name])
