"""The dispatcher against hostile input, under ASan and UBSan."""

from pathlib import Path

import pytest

from support import cmocka

HERE = Path(__file__).parent
DISPATCH_TESTS = cmocka.names_in(HERE / "dispatch.c", HERE / "random_frames.c")


@pytest.mark.parametrize("name", cmocka.cases(DISPATCH_TESTS))
def test_dispatch(build, name):
    cmocka.assert_passes([build / "tests" / "unit-dispatch", name])
