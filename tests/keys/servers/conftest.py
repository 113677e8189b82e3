"""Folders that a server's own user can reach, and root for the tests that need it."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from keys.servers.processes import PYTHON
from keys.servers.sites import Site
from support import cmocka
from support.key_service import KeyService
from support.programs import SOURCE, run

PARTS = ["bin/privcall", "lib/libprivcall.so.*", "lib/ossl-modules/*", "lib/privcall/openssl.cnf"]
PARTS += ["lib/privcall/run/*", "lib/privcall/modules/*"]
COMMANDS = ["run", "key", "serve", "audit", "audit-key", "status"]
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


@pytest.fixture(scope="session")
def top():
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="privcall-servers-", dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)
    os.umask(mask)


@pytest.fixture(scope="session")
def privcall(build, top):
    for pattern in [*PARTS, *(f"lib/privcall/privcall-{name}" for name in COMMANDS)]:
        for file in build.glob(pattern):
            copy = top / file.relative_to(build)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
            copy.chmod(0o755)
    return top / "bin/privcall"


@pytest.fixture
def folder(top):
    folder = Path(tempfile.mkdtemp(dir=top))
    folder.chmod(0o755)
    return folder


@pytest.fixture
def make_site(privcall, folder):
    return functools.partial(Site, privcall, folder)


@pytest.fixture
def service(privcall, folder):
    with KeyService(privcall, folder) as service:
        yield service


@pytest.fixture
def encrypted(make_site):
    site = make_site("RSA").write_link()
    site.key.write_bytes(site.encoded(passphrase=b"right horse"))
    return site


def pytest_itemcollected(item):
    """A test that reads its servers' memory needs root where Yama demands it."""
    if item.get_closest_marker("tracer") and YAMA.exists() and YAMA.read_text().strip() != "0":
        item.add_marker("root")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs a test that is marked `root` again, in a pytest that has root."""
    if os.geteuid() == 0 or not pyfuncitem.get_closest_marker("root"):
        return None
    build = f"PRIVCALL_BUILD={pyfuncitem.funcargs['build']}"
    again = [PYTHON, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    result = run([*cmocka.as_root(), "env", build, *again], timeout=800, cwd=SOURCE)
    assert "1 passed" in result.stdout
    return True
