import pytest

from keys.servers import conftest as servers
from support.keys_library import Library

top, privcall, folder, service = servers.top, servers.privcall, servers.folder, servers.service
pytest_itemcollected, pytest_pyfunc_call = servers.pytest_itemcollected, servers.pytest_pyfunc_call


@pytest.fixture
def library(build):
    with Library(build) as loaded:
        yield loaded
