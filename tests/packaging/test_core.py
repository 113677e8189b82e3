"""The core builds, installs and works in a tree that lacks the mechanisms' sources."""

import shutil

import pytest

from support import installation
from support.cpu import CPU
from support.pkeys import KEYED_MARKS, with_keys
from support.programs import run
from support.toolchain import NATIVE, PING, Project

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
    assert set(project.image().flavours) == {NATIVE}
    symbols = run(["nm", core / f"lib/privcall/{CPU}/runtime.a"]).stdout
    assert "pc_process_half" in symbols and "pc_pkey_half" not in symbols


@pytest.mark.x86
def test_the_commands_say_what_the_core_lacks(core):
    doctor = run([core / "bin/privcall", "doctor"]).stdout
    for name in ("ring", "pkey", "smap"):
        assert f"{name}: cannot load its module" in doctor
    run([core / "bin/privcall", "audit"])


@pytest.mark.parametrize("backend", [pytest.param("pkey", marks=KEYED_MARKS)])
def test_a_whole_library_says_why_a_vault_from_the_core_cannot_run(core, build, tmp_path, backend):
    Project(core, tmp_path / "core").build(PING)
    project = Project(build, tmp_path / "whole")
    project.write_program("(void)result;")
    project.compile(["gcc", "-I../core/out"], "app.c", "../core/out/v.o", *project.link_flags())
    settings = [f"PRIVCALL_BACKEND={backend}", "PRIVCALL_ACCEPT=code-gaps"]

    assert project.run("./a.out").stdout == "done\n"
    output = run([*with_keys(), "env", *settings, project.folder / "a.out"], check=False).stdout
    assert "PRIVCALL_MECHANISMS=OFF" in output
