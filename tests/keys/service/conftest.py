"""An Ed25519 key with a service link, and programs that hold that key."""

import contextlib

import pytest

from keys.servers import conftest as servers
from keys.service.holder import Holder

top, privcall, folder, make_site = servers.top, servers.privcall, servers.folder, servers.make_site
service = servers.service
pytest_itemcollected, pytest_pyfunc_call = servers.pytest_itemcollected, servers.pytest_pyfunc_call


@pytest.fixture
def site(make_site, service):
    site = make_site("Ed25519")
    site.link = service.link(site.key)
    return site


@pytest.fixture
def hold(build):
    with contextlib.ExitStack() as stack:
        yield lambda **env: stack.enter_context(Holder(build, env))
