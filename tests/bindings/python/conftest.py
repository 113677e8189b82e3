"""The package as the build made it, and a key service for its links."""

import importlib
import sys
import tempfile
from pathlib import Path

import pytest

from support import cmocka
from support.key_service import KeyService


@pytest.fixture(scope="session")
def privcall(build):
    """installed/test_package.py runs these tests again in a virtual environment with the wheel."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.prefix == sys.base_prefix:
            patch.syspath_prepend(build / "python")
        return importlib.import_module("privcall")


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    monkeypatch.setenv("PRIVCALL_TIMEOUT_MS", "600000")  # for a busy machine
    if cmocka.accepting_swap():
        monkeypatch.setenv("PRIVCALL_ACCEPT", "swap")


@pytest.fixture
def service(build):
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        KeyService(build / "bin/privcall", Path(folder)) as service,
    ):
        yield service
