import tempfile
from pathlib import Path

import pytest

from support.key_service import KeyService
from support.keys_library import Library


@pytest.fixture
def library(build):
    with Library(build) as loaded:
        yield loaded


@pytest.fixture
def service(build):
    with (
        tempfile.TemporaryDirectory() as short,
        KeyService(build / "bin/privcall", Path(short)) as running,
    ):
        yield running


@pytest.fixture(params=["file", "file link", "service link"])
def name_for(request, keys):
    """Gives what a program names in place of a file, in each of the three ways."""
    if request.param == "service link":
        return request.getfixturevalue("service").link
    return keys.link if request.param == "file link" else lambda path: path
