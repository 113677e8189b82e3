"""The core builds, installs and works in a tree that lacks the mechanisms' sources.

Its libraries go in a multiarch folder.
"""

import shutil

import pytest

from support import installation
from support.cpu import CPU
from support.pkeys import KEYED_MARKS, with_keys
from support.programs import run
from support.toolchain import NATIVE, PING, Project

pytestmark = pytest.mark.long

LIBDIR = f"lib/{CPU}-linux-gnu"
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
    settings = ["BUILD=build", "MECHANISMS=OFF", f"PREFIX={top}/prefix", f"LIBDIR={LIBDIR}"]
    run(["make", "-C", clone, "install", *settings], timeout=800)
    shutil.rmtree(clone)
    return top / "prefix"


def test_the_core_protects_a_secret_and_a_linked_key(core, tmp_path):
    assert not (core / LIBDIR / "privcall/modules").exists()
    installation.check_main_job(core, tmp_path / "user")


def test_cmake_finds_the_package_in_a_multiarch_folder(core, tmp_path):
    user = installation.write_tutorial(tmp_path / "user")
    (user / "CMakeLists.txt").write_text(installation.blocks("building.md", "cmake")[0])
    run(["cmake", "-B", "b", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={core}"], cwd=user)
    run(["cmake", "--build", "b"], cwd=user)

    assert [path.name for path in (core / "lib").iterdir()] == [f"{CPU}-linux-gnu"]
    assert run([user / "b/app", "key", "hello"], cwd=user).stdout == installation.SIGNATURE


def test_a_vault_from_the_core_has_only_the_half_for_process(core, tmp_path):
    project = Project(core, tmp_path)
    project.build(PING)
    assert set(project.image().flavours) == {NATIVE}
    symbols = run(["nm", core / LIBDIR / f"privcall/{CPU}/runtime.a"]).stdout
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
