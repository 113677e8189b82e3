"""The core builds, installs and works in a tree that lacks the mechanisms' sources."""

import shutil

import pytest

from support import installation
from support.programs import run
from support.toolchain import PING, X86_64, Project

pytestmark = pytest.mark.slow

MECHANISMS = [
    "src/backends/pkey",
    "src/backends/ring",
    "src/codescan/patch",
    "src/regions/smap",
    "src/sealed",
    "tools/rewrite",
    "tools/scan",
]


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    top = tmp_path_factory.mktemp("core")
    clone = installation.clone(top / "clone")
    for folder in MECHANISMS:
        shutil.rmtree(clone / folder)
    settings = ["BUILD=build", "MECHANISMS=OFF", f"PREFIX={top}/prefix"]
    run(["make", "-C", clone, "install", *settings], timeout=800)
    shutil.rmtree(clone)
    return top / "prefix"


def test_the_core_protects_a_secret_and_a_linked_key(core, tmp_path):
    assert not (core / "lib/privcall/modules").exists()
    installation.check_main_job(core, tmp_path / "user")


def test_a_vault_from_the_core_has_only_the_half_for_process(core, tmp_path):
    project = Project(core, tmp_path)
    project.build(PING)
    assert set(project.image().flavours) == {X86_64}
    symbols = run(["nm", core / "lib/privcall/x86_64/runtime.a"]).stdout
    assert "pc_process_half" in symbols and "pc_pkey_half" not in symbols


def test_the_commands_say_what_the_core_lacks(core):
    doctor = run([core / "bin/privcall", "doctor"]).stdout
    for name in ("ring", "pkey", "smap"):
        assert f"{name}: cannot load its module" in doctor
    run([core / "bin/privcall", "audit"])
