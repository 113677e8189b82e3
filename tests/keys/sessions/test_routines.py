"""Drives the C tests of the session vault's routines and of its wrapping."""

from pathlib import Path

import pytest

from support import cmocka

NAMES = [
    name
    for file in ("routines.c", "wrap.c")
    for name in cmocka.cases(cmocka.names_in(Path(__file__).with_name(file)))
]


@pytest.mark.parametrize("name", NAMES)
def test_routines(build, name):
    cmocka.assert_passes([build / "tests/sessions-routines", name])
