"""The image reader against hostile input, under ASan and UBSan."""

from pathlib import Path

import pytest

from support import cmocka

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(HERE / "image.c")))
def test_image(build, name):
    cmocka.assert_passes([build / "tests" / "unit-image", name])
