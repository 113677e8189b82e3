import pytest

from keys.servers import conftest as servers
from support.keys_library import Library

top, privcall, folder, service = servers.top, servers.privcall, servers.folder, servers.service
pytest_itemcollected, pytest_pyfunc_call = servers.pytest_itemcollected, servers.pytest_pyfunc_call


@pytest.fixture
def library(build):
    with Library(build) as loaded:
        yield loaded


@pytest.fixture(params=["file", "file link", "service link"])
def name_for(request, keys):
    """Gives what a program names in place of a file, in each of the three ways."""
    if request.param == "service link":
        return request.getfixturevalue("service").link
    return keys.link if request.param == "file link" else lambda path: path
