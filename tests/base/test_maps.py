"""The parser of /proc/PID/maps, under ASan and UBSan."""

from pathlib import Path

import pytest

from support import cmocka

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(HERE / "maps.c")))
def test_maps(build, name):
    cmocka.assert_passes([build / "tests" / "unit-maps", name])
