"""The fixtures of the servers' tests, and TLS programs on each version of OpenSSL."""

import functools
import tempfile
from pathlib import Path

import pytest

from keys.servers import conftest as servers
from keys.servers.sites import Site
from keys.sessions.peers import Programs
from support import openssl as versions

top, privcall, folder = servers.top, servers.privcall, servers.folder
make_site, service = servers.make_site, servers.service
pytest_itemcollected, pytest_pyfunc_call = servers.pytest_itemcollected, servers.pytest_pyfunc_call


@pytest.fixture(scope="session")
def find_openssl(build):
    return functools.cache(lambda version: versions.find(version, build))


@pytest.fixture(scope="session")
def rsa_site(privcall, top):
    return Site(privcall, Path(tempfile.mkdtemp(dir=top)), "RSA", "rsa")


@pytest.fixture
def tls(request, make_site, find_openssl):
    """On the system's OpenSSL, unless the test has a mark from peers.on_openssl."""
    openssl = find_openssl(getattr(request, "param", versions.SYSTEM_VERSION))
    with Programs(make_site(), openssl) as programs:
        yield programs


@pytest.fixture
def new_tls(new_build, make_site, find_openssl):
    """OpenSSL 3.5 in the programs and in the vault. A test needs the marks `long` and `conda`."""
    with Programs(make_site(), find_openssl("3.5"), new_build / "bin/privcall") as programs:
        yield programs
