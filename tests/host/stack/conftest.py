import pytest

from support.keys import Keys


@pytest.fixture
def keys(build, tmp_path):
    return Keys(build, tmp_path)
